//! Drift as a whole: what the cluster has beyond the document's lists.

use std::collections::BTreeSet;

use converge_eks::access::same_identity;
use eks_iam_role::Purpose;

use crate::document::{Document, Item, List};
use crate::marks::{self, CREATOR_TAG};
use crate::present::{AGENT, NETWORKING};
use crate::roles::Role;
use crate::survey::{Association, Member, Survey};

#[derive(Default)]
pub struct Unlisted {
    /// What is in the cluster, by list and id.
    pub members: BTreeSet<(List, String)>,
    pub roles: Vec<Role>,
}

impl Unlisted {
    /// `supplied` has the paths of the parts that the platform adds to the document's.
    pub fn find(document: &Document, survey: &Survey, supplied: &BTreeSet<String>) -> Self {
        let mut members = BTreeSet::new();
        for list in [List::Nodegroups, List::FargateProfiles, List::Addons, List::Capabilities] {
            members.extend(names(document, survey, list).map(|name| (list, name)));
        }
        let contents = &survey.contents;
        members
            .extend(contents.identity_providers.iter().map(|name| (List::IdentityProviders, name.clone())));
        members.extend(entries(survey).map(|principal| (List::AccessEntries, principal.clone())));
        members.extend(associations(document, survey).map(|id| (List::Associations, id)));
        members.retain(|(list, id)| {
            let path = list.path(id);
            !document.lists(*list, id) && !supplied.contains(&path) && !document.is_unmanaged(&path)
        });

        let mut unlisted = Self { members, roles: Vec::new() };
        if unlisted.keeps_an_association(survey) {
            unlisted.members.remove(&(List::Addons, AGENT.to_owned()));
        }
        let text = if survey.roles.is_empty() { String::new() } else { document.as_text().to_lowercase() };
        let is_stray = |role: &&Role| {
            List::ALL.into_iter().any(|list| list.key() == role.section && document.has(list))
                && !supplied.contains(&role.part_name())
                && !document.is_unmanaged(&role.part_name())
                && !text.contains(&format!("/{}\"", role.name.to_lowercase()))
                && !unlisted.keeps_a_user_of(role, document, survey)
        };
        let roles = survey.roles.iter().filter(is_stray).cloned().collect();
        unlisted.roles = roles;
        unlisted
    }

    pub fn has(&self, list: List, id: &str) -> bool {
        self.members.contains(&(list, id.to_owned()))
    }

    pub fn paths(&self) -> Vec<String> {
        let members = self.members.iter().map(|(list, id)| list.path(id));
        members.chain(self.roles.iter().map(Role::part_name)).collect()
    }

    /// Whether any pods will still get their credentials from the agent.
    fn keeps_an_association(&self, survey: &Survey) -> bool {
        let mut loose = survey.contents.associations.iter().filter(|it| it.owner_arn.is_none());
        let mut owners =
            survey.contents.addons.iter().filter(|(_, it)| !it.pod_identity_associations.is_empty());
        loose.any(|it| !self.has(List::Associations, &it.id()))
            || owners.any(|(name, _)| !self.has(List::Addons, name) || NETWORKING.contains(&name.as_str()))
    }

    fn keeps_a_user_of(&self, role: &Role, document: &Document, survey: &Survey) -> bool {
        let is_it = |arn: &Option<String>| arn.as_ref().is_some_and(|arn| role.is(&survey.site, arn));
        let stays = |list: List, name: &str| {
            !self.has(list, name)
                && !document.item(list, name).is_some_and(|item| names_its_role(item, role.purpose))
        };
        let is_used_in = |list: List| {
            survey.members(list).iter().any(|(name, it)| {
                (is_it(&it.role_arn) || (list == List::Addons && role.addon.as_ref() == Some(name)))
                    && stays(list, it.stands_in_for().unwrap_or(name))
            })
        };
        let mut associations = survey.contents.associations.iter();
        [List::Nodegroups, List::FargateProfiles, List::Addons].into_iter().any(is_used_in)
            || associations.any(|it| is_it(&it.role_arn) && !self.has(List::Associations, &it.id()))
    }
}

/// Whether an item says which role of this purpose it has, so that the platform has none to give it.
pub fn names_its_role(item: &Item, purpose: Purpose) -> bool {
    match purpose {
        Purpose::PodIdentity => item.has("pod_identity_associations"),
        Purpose::Irsa => {
            item.has("service_account_role_arn") || item.get("purge_service_account_role") == true
        }
        _ => item.has("node_role") || item.has("role_arn"),
    }
}

/// A stand-in goes by the name of what it stands in for, whose removal takes both.
pub fn names<'a>(
    document: &Document,
    survey: &'a Survey,
    list: List,
) -> impl Iterator<Item = String> + use<'a> {
    let is_given = document.has(list);
    // Of these, the platform marks only the add-ons that it supplies. On anything else the mark is a copy.
    let is_supplied = move |it: &Member| list == List::Addons && survey.site.has_marked(&it.tags);
    let members = survey.members(list).iter().filter(move |(_, it)| is_given && !is_supplied(it));
    members.map(|(name, it)| it.stands_in_for().unwrap_or(name).to_owned())
}

fn entries(survey: &Survey) -> impl Iterator<Item = &String> {
    let creator =
        survey.cluster.as_ref().filter(|_| survey.is_ours()).and_then(|it| it.tags.get(CREATOR_TAG));
    survey.contents.other_entries.iter().filter(move |principal| {
        let mut roles = survey.contents.capabilities.values().filter_map(|it| it.role_arn.as_ref());
        creator != Some(&marks::identity(principal)) && !roles.any(|role| same_identity(role, principal))
    })
}

fn associations<'a>(document: &'a Document, survey: &'a Survey) -> impl Iterator<Item = String> {
    let is_loose =
        |it: &&Association| it.owner_arn.is_none() && !it.tags.contains_key(eks_karpenter::OWNER_TAG);
    survey.contents.associations.iter().filter(is_loose).filter_map(|it| {
        let role = Role::of_service_account(&survey.site, &it.id(), Purpose::PodIdentity);
        let is_ours = it.role_arn.as_ref().is_some_and(|arn| role.is(&survey.site, arn));
        (document.has(List::Associations) || (is_ours && document.has(List::ServiceAccounts)))
            .then(|| it.id())
    })
}

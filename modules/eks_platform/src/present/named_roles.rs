//! An export names the platform's own roles by ARN. Those last only as long as their platform, so nothing new may
//! rest on one that is gone, or on one whose teardown, in another region, cannot see who uses it.

use converge_common::{Error, Fields, Part};
use serde_json::Value;

use super::{Blueprint, CLUSTER, Stage};
use crate::document::{Item, List};

const NAMING_A_ROLE: [&str; 4] = ["role_arn", "node_role", "node_role_arn", "service_account_role_arn"];

/// The roles that `arguments` name, at any depth.
fn roles_in(arguments: &Fields) -> Vec<&str> {
    let mut roles = Vec::new();
    for (name, value) in arguments {
        match value {
            Value::String(arn) if NAMING_A_ROLE.contains(&name.as_str()) => roles.push(arn.as_str()),
            Value::Object(inner) if name == "auto_mode" => roles.extend(roles_in(inner)),
            Value::Array(all) => roles.extend(all.iter().filter_map(Value::as_object).flat_map(roles_in)),
            _ => {}
        }
    }
    roles
}

impl Blueprint<'_> {
    /// Adds a part that refuses, for each such role.
    pub(super) fn check_named_roles(&mut self) {
        let (document, survey) = (self.document, self.survey);
        let is_new = |item: &&Item| match item.list {
            List::Associations => survey.contents.associations.iter().all(|it| it.id() != item.id),
            list => survey.find(list, &item.id).is_none(),
        };
        let lists =
            [List::Nodegroups, List::FargateProfiles, List::Addons, List::Associations, List::Capabilities];
        let items = lists.into_iter().flat_map(|list| document.items(list)).filter(is_new);
        let cluster = document.params.cluster.iter().filter(|_| survey.cluster.is_none());
        for (at, given) in cluster.map(|it| (CLUSTER, it)).chain(items.map(|it| (it.at.as_str(), &it.given)))
        {
            for arn in roles_in(given) {
                let Some((name, fault)) = self.fault_of(arn) else { continue };
                let name = format!("roles/{name}");
                if !self.stages.contains_key(&name) {
                    let cause = format!(
                        "{fault}; name another role, or leave it out to have one supplied (for pods, by `service_accounts`)"
                    );
                    let part = Part::new(name, async move |_, _| Err(Error::refused(cause.clone())));
                    self.add(Stage::Build, part.at(at));
                }
            }
        }
    }

    /// The name of a platform's role, and why it cannot be used.
    fn fault_of<'r>(&self, arn: &'r str) -> Option<(&'r str, String)> {
        let site = &self.survey.site;
        let steps: Vec<&str> = arn.split_once(":role/converge/")?.1.split('/').collect();
        let [region, cluster, section, _, .., name] = steps[..] else { return None };
        if section != CLUSTER && List::ALL.iter().all(|list| list.key() != section) {
            None
        } else if region != site.region {
            Some((name, format!("it belongs to platform {cluster} in {region}, and is deleted with that")))
        } else {
            let is_gone = cluster == site.cluster && !self.survey.roles.iter().any(|it| it.is(site, arn));
            is_gone.then(|| (name, "it was an earlier platform's, and is not in this account".to_owned()))
        }
    }
}

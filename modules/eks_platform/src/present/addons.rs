//! The add-ons' parts: those that are listed, those that the platform supplies, and their roles.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Fields, Part, Results, Run, fields, reads};
use converge_eks::Resource;
use eks_iam_role::Purpose;
use serde_json::{Value, json};

use super::{Blueprint, PROVIDER, Stage, UPGRADE, cluster};
use crate::document::{Item, List, add_tag, supply};
use crate::marks::PLATFORM_TAG;
use crate::offers::Offer;
use crate::roles::Role;
use crate::unlisted::names_its_role;

pub const AGENT: &str = "eks-pod-identity-agent";
const CNI: &str = "vpc-cni";
const DNS: &str = "coredns";
pub const NETWORKING: [&str; 3] = [CNI, "kube-proxy", DNS];
/// Nodes need these to become ready. They are daemon sets, so they are healthy without nodes.
pub const BEFORE_NODES: [&str; 3] = [CNI, "kube-proxy", AGENT];

impl Blueprint<'_> {
    fn may_supply(&self, addon: &str) -> bool {
        let document = self.document;
        !self.has_auto_mode()
            && !document.lists(List::Addons, addon)
            && !document.is_unmanaged(&List::Addons.path(addon))
    }

    fn supplied_networking(&self) -> impl Iterator<Item = &'static str> {
        let has_room_for_dns =
            self.document.items(List::Nodegroups).next().is_some() || self.system_profile().is_some();
        let is_supplied =
            move |it: &&str| self.survey.is_ours() && self.may_supply(it) && (*it != DNS || has_room_for_dns);
        NETWORKING.into_iter().filter(is_supplied)
    }

    /// Whether the cluster is about to be created without EKS's own copies of the networking add-ons, which
    /// is so by default if the platform installs all of them.
    pub(super) fn starts_bare(&self) -> bool {
        let listed = NETWORKING.iter().filter(|addon| self.document.lists(List::Addons, addon));
        let installs_all = self.supplied_networking().count() + listed.count() == NETWORKING.len();
        let bootstraps = self.document.of_cluster("bootstrap_self_managed_addons").as_bool();
        self.survey.cluster.is_none() && !bootstraps.unwrap_or(!installs_all)
    }

    /// The add-ons that may be installed, and whose roles or versions the plan then depends on.
    pub(super) fn addons_to_ask_about(&self) -> Vec<String> {
        let listed = self.document.items(List::Addons).map(|item| item.id.as_str());
        let mut names: Vec<String> = listed.map(str::to_owned).collect();
        names.extend(
            self.supplied_networking().chain(self.upgrade.as_ref().map(|_| AGENT)).map(str::to_owned),
        );
        names.retain(|name| self.survey.find(List::Addons, name).is_none());
        names
    }

    /// The version that an add-on names may be one that only the upgraded cluster takes.
    fn follows_upgrade(&self, addon: &str) -> bool {
        self.upgrade.is_some()
            && self.document.item(List::Addons, addon).is_some_and(|item| item.has("version"))
    }

    /// The name of an add-on's part, for a part of the first stage to wait for.
    pub(super) fn early_addon(&self, addon: &str) -> Option<String> {
        (!self.follows_upgrade(addon)).then(|| List::Addons.path(addon))
    }

    pub(super) fn add_addons(&mut self) {
        let (document, survey) = (self.document, self.survey);
        let cni = survey.find(List::Addons, CNI);
        self.cni_has_role =
            cni.is_some_and(|it| it.role_arn.is_some() || !it.pod_identity_associations.is_empty());
        document.items(List::Addons).for_each(|item| self.add_addon(item));
        self.supplied_networking().collect::<Vec<_>>().into_iter().for_each(|addon| self.supply_addon(addon));

        let agent = survey.find(List::Addons, AGENT);
        let is_ours = agent.is_some_and(|it| survey.site.has_marked(&it.tags));
        let is_owed = self.needs_agent.is_some_and(|is_new| is_new || survey.is_ours());
        if self.may_supply(AGENT) && (is_ours || (is_owed && agent.is_none())) {
            self.supply_addon(AGENT);
        } else if self.needs_agent.is_some() {
            self.also_supplied.insert(List::Addons.path(AGENT));
        }
    }

    fn supply_addon(&mut self, name: &str) {
        let mut given = fields::of(json!({"name": name}));
        if name == DNS && self.survey.find(List::Addons, DNS).is_none() && !self.has_nodegroups() {
            supply(&mut given, "configuration", json!({"computeType": "Fargate"}));
        }
        self.supplied_addons.push(name.to_owned());
        self.add_addon(&Item {
            list: List::Addons,
            id: name.to_owned(),
            at: List::Addons.key().to_owned(),
            given,
        });
    }

    fn add_addon(&mut self, item: &Item) {
        let (document, survey, name) = (self.document, self.survey, item.id.clone());
        let (there, mut arguments) = (survey.find(List::Addons, &name), document.in_cluster(&item.given));
        let is_supplied = !document.lists(List::Addons, &name);
        if there.is_none() && is_supplied {
            add_tag(&mut arguments, PLATFORM_TAG, &survey.site.mark());
        }
        let is_installed = there.is_some_and(|it| !it.lifecycle.has_failed());
        if !is_installed
            && !self.starts_bare()
            && (is_supplied || (survey.is_ours() && NETWORKING.contains(&name.as_str())))
        {
            supply(&mut arguments, "resolve_conflicts", "OVERWRITE_ON_CREATE");
        }

        let mut needs = Vec::new();
        match there {
            Some(_) => self.keep_roles(item),
            // In another's cluster the VPC CNI runs already, with credentials that work. Without nodes it needs none.
            None if name == CNI && (!survey.is_ours() || (is_supplied && !self.has_nodegroups())) => {}
            None => needs = self.supply_roles(item, &mut arguments),
        }
        let binds = arguments
            .get("pod_identity_associations")
            .and_then(Value::as_array)
            .is_some_and(|all| !all.is_empty());
        let assumes = arguments.contains_key("service_account_role_arn");
        if binds || there.is_some_and(|it| !it.pod_identity_associations.is_empty()) {
            let is_new = there.is_none_or(|it| it.pod_identity_associations.is_empty());
            self.needs_agent = Some(is_new || self.needs_agent == Some(true));
            // In a new cluster no pod starts before the nodes, which wait for the agent.
            needs.extend(self.early_addon(AGENT).filter(|_| name != AGENT && survey.cluster.is_some()));
        }
        if assumes {
            self.needs_provider |= there.is_none_or(|it| it.role_arn.is_none());
            needs.push(PROVIDER.to_owned());
        }

        // An add-on whose pods have nowhere to run is installed and not waited for. That is also how
        // it is planned while its nodes are still to come.
        let has_no_room = !BEFORE_NODES.contains(&name.as_str()) && !self.has_room_for_pods();
        let host = self.first_host().filter(|_| has_no_room);
        // The upgrade could not move a new add-on that has nowhere to run, so that is installed after it.
        let would_stop_upgrade = self.upgrade.is_some() && there.is_none() && has_no_room && host.is_none();
        let is_late = self.follows_upgrade(&name) || would_stop_upgrade;
        self.cni_has_role |= name == CNI && (binds || assumes) && !is_late;
        let (site, waits_at_its_turn) = (&survey.site, !has_no_room || host.is_some());
        let work = async move |run: &Run<'_>, earlier: &Results| {
            let mut arguments = arguments.clone();
            supply(&mut arguments, "wait", if run.is_check() { !has_no_room } else { waits_at_its_turn });
            let foreseen = if is_late {
                after_upgrade(&site.cluster, &name, earlier)
            } else {
                cluster::planned(survey, earlier)
            };
            reads::foreseeing(foreseen, eks_addon::as_part(arguments.into(), run)).await
        };
        let part = self.in_the_cluster(Part::new(item.path(), work).at(&item.at)).after(needs).after(host);
        match is_late {
            true => self.add(Stage::AfterUpgrade, part.using(UPGRADE)),
            false => self.add(Stage::Build, part),
        }
    }

    /// The roles that an add-on got at its installation. Their policies stay as they are.
    fn keep_roles(&mut self, item: &Item) {
        let is_its =
            |role: &&Role| role.addon.as_ref() == Some(&item.id) && !names_its_role(item, role.purpose);
        for role in self.survey.roles.iter().filter(is_its) {
            self.add_role(role, &Fields::new(), Some(&item.at));
        }
    }

    /// Gives a new add-on the policies that EKS recommends, and returns the names of the roles' parts.
    fn supply_roles(&mut self, item: &Item, arguments: &mut Fields) -> Vec<String> {
        let Offer { accounts, namespace, .. } = self.offers.get(&item.id).cloned().unwrap_or_default();
        if accounts.is_empty()
            || names_its_role(item, Purpose::Irsa)
            || names_its_role(item, Purpose::PodIdentity)
        {
            return Vec::new();
        }
        let namespace = item.get("namespace_config")["namespace"]
            .as_str()
            .or(namespace.as_deref())
            .unwrap_or("kube-system");
        let (site, mut parts) = (&self.survey.site, Vec::new());
        let (identity, presets) =
            (self.identity(None, namespace), (item.id == CNI && self.is_ipv6()).then_some(["vpc_cni_ipv6"]));
        let mut add = |is_for: &str, given: Value| {
            let (role, mut given) = (Role::of_addon(site, &item.id, is_for, identity), fields::of(given));
            supply(&mut given, "presets", presets);
            parts.push(role.part_name());
            self.add_role(&role, &given, Some(&item.at))
        };
        if identity == Purpose::Irsa {
            // An add-on takes only one such role.
            let policies: BTreeSet<_> =
                accounts.iter().flat_map(|it| &it.recommended_managed_policies).collect();
            let subjects: Vec<_> = accounts
                .iter()
                .map(|it| json!({"namespace": namespace, "name": it.service_account}))
                .collect();
            let arn = add(&item.id, json!({"managed_policies": policies, "service_accounts": subjects}));
            supply(arguments, "service_account_role_arn", arn);
        } else {
            let bindings = accounts.iter().map(|it| {
                let arn =
                    add(&it.service_account, json!({"managed_policies": it.recommended_managed_policies}));
                json!({"service_account": it.service_account, "role_arn": arn})
            });
            supply(arguments, "pod_identity_associations", bindings.collect::<Vec<_>>());
        }
        parts
    }
}

/// The cluster and the add-on as the upgrade leaves them.
fn after_upgrade(cluster: &str, addon: &str, earlier: &Results) -> BTreeMap<String, Value> {
    let mut foreseen = BTreeMap::from([(
        Resource::Cluster.key(cluster),
        json!({"version": earlier.field(UPGRADE, "version")}),
    )]);
    let moves = earlier.field(UPGRADE, "addons");
    if let Some(moved) = moves.as_array().into_iter().flatten().find(|it| it["name"] == addon) {
        foreseen
            .insert(Resource::Addon(addon.to_owned()).key(cluster), json!({"addon_version": moved["to"]}));
    }
    foreseen
}

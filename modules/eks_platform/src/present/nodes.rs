//! The parts that pods run on: node groups and Fargate profiles, with their roles.

use converge_common::{Fields, Part, Results, Run, fields, reads};
use converge_eks::Resource;
use serde_json::json;
use wildmatch::WildMatch;

use super::addons::BEFORE_NODES;
use super::{Blueprint, Stage, cluster, made};
use crate::document::{Item, List, supply};
use crate::roles::Role;
use crate::survey::Member;

const SYSTEM: &str = "kube-system";

fn matches(pattern: &str, namespace: &str) -> bool {
    WildMatch::new(pattern).matches(namespace)
}

impl<'a> Blueprint<'a> {
    /// The members of `list` that are there, and that this run does not prune.
    fn staying(&self, list: List) -> impl Iterator<Item = (&'a str, &'a Member)> + use<'a> {
        let document = self.document;
        let members =
            self.survey.members(list).iter().map(|(name, it)| (it.stands_in_for().unwrap_or(name), it));
        members.filter(move |(name, it)| {
            let is_kept = !document.params.prune || !document.has(list) || document.lists(list, name);
            !it.lifecycle.is_deleting() && (is_kept || document.is_unmanaged(&list.path(name)))
        })
    }

    /// Whether a listed profile selects `namespace`: by its own selectors, or else by those that it has.
    fn selects(&self, profile: &Item, namespace: &str) -> bool {
        match profile.get("selectors").as_array() {
            Some(all) => {
                all.iter().filter_map(|it| it["namespace"].as_str()).any(|it| matches(it, namespace))
            }
            None => self.survey.find(profile.list, &profile.id).is_some_and(|it| it.selects(namespace)),
        }
    }

    pub(super) fn fargate_selects(&self, namespace: &str) -> bool {
        let list = List::FargateProfiles;
        self.document.items(list).any(|it| self.selects(it, namespace))
            || self.staying(list).any(|(name, it)| !self.document.lists(list, name) && it.selects(namespace))
    }

    pub(super) fn system_profile(&self) -> Option<&'a Item> {
        self.document.items(List::FargateProfiles).find(|it| self.selects(it, SYSTEM))
    }

    pub(super) fn has_nodegroups(&self) -> bool {
        self.document.items(List::Nodegroups).next().is_some()
            || self.staying(List::Nodegroups).next().is_some()
    }

    /// Whether an add-on's pods can start without any part's help.
    pub(super) fn has_room_for_pods(&self) -> bool {
        let contents = &self.survey.contents;
        let is_up = |it: &Member| it.lifecycle.is_serving() || it.lifecycle.is_degraded();
        let has_nodes = |it: &Member| it.scaling_config["desired_size"] != 0;
        let lacks_pools =
            self.document.of_cluster("auto_mode")["node_pools"].as_array().is_none_or(Vec::is_empty)
                && self.survey.cluster.as_ref().is_none_or(|it| it.compute_config.node_pools.is_empty());
        (self.has_auto_mode() && !lacks_pools)
            || contents.nodegroups.values().any(|it| is_up(it) && has_nodes(it))
            || contents.profiles.values().any(|it| is_up(it) && it.selects(SYSTEM))
    }

    /// The part after which they can: the first group with nodes, an untainted one if there is any.
    pub(super) fn first_host(&self) -> Option<String> {
        let has_nodes = |group: &&Item| {
            let (sizes, there) = (group.get("scaling_config"), self.survey.find(group.list, &group.id));
            let stays_empty = there.is_some_and(|it| it.scaling_config["desired_size"] == 0)
                && sizes["min_size"].as_i64() < Some(1);
            sizes["desired_size"].as_i64().map_or(!stays_empty, |size| size > 0)
                && !self.group_follows_upgrade(group)
        };
        let groups = || self.document.items(List::Nodegroups).filter(has_nodes);
        let untainted = groups().find(|it| it.get("taints").as_array().is_none_or(Vec::is_empty));
        self.system_profile().or(untainted).or_else(|| groups().next()).map(Item::path)
    }

    pub(super) fn add_nodes(&mut self) {
        let (document, survey) = (self.document, self.survey);
        for profile in document.items(List::FargateProfiles) {
            let role = Role::of_fargate(&survey.site);
            let (arguments, role) = self.arguments(profile, "role_arn", &role, &Fields::new());
            self.add(Stage::Build, self.node_part(profile, arguments, role));
        }
        let (role, policies) = (Role::of_nodes(&survey.site), self.policies_of_nodes());
        for group in document.items(List::Nodegroups) {
            let (mut arguments, role) = self.arguments(group, "node_role", &role, &policies);
            if survey.find(group.list, &group.id).is_none() && !group.has("launch_template") {
                self.supply_launch_settings(group, &mut arguments);
            }
            self.leave_version_to_upgrade(group, &mut arguments);
            let addons = BEFORE_NODES.iter().filter_map(|addon| self.early_addon(addon));
            let part = self.node_part(group, arguments, role).after(addons);
            match self.upgrade.as_ref().filter(|_| self.group_follows_upgrade(group)) {
                Some(upgrade) => {
                    let upgraded = json!({"version": upgrade.target()});
                    self.add(
                        Stage::AfterUpgrade,
                        part.foreseeing(Resource::Cluster.key(document.name()), upgraded),
                    );
                }
                None => self.add(Stage::Build, part),
            }
        }
    }

    /// EKS lets `source_sg` in only to a group that has no template.
    fn supply_launch_settings(&self, group: &Item, arguments: &mut Fields) {
        if group.get("remote_access")["source_sg"].as_array().is_none_or(Vec::is_empty) {
            supply(arguments, "launch_settings", Fields::new());
        } else if !group.has("launch_settings") {
            self.run.warn(format!(
                "{} gets no `launch_settings`, and so no encrypted volumes or IMDSv2 from them, since it has \
                 `remote_access.source_sg`; `launch_settings.security_groups` can open the port instead",
                group.path()
            ));
        }
    }

    /// A supplied `role` is there by the part's turn, even if someone has deleted it.
    fn node_part(&self, item: &Item, arguments: Fields, role: Option<&Role>) -> Part<'a> {
        let (survey, module) = (self.survey, item.list.module());
        let work = async move |run: &Run<'_>, earlier: &Results| {
            reads::foreseeing(cluster::planned(survey, earlier), module(arguments.clone().into(), run)).await
        };
        let part = self.in_the_cluster(Part::new(item.path(), work).at(&item.at));
        match role {
            Some(role) => part.after([role.part_name()]).foreseeing(role.arn(&survey.site), made(json!({}))),
            None => part,
        }
    }

    /// Nodes get the VPC CNI's permissions unless that has a role of its own. They never lose them this way.
    fn policies_of_nodes(&self) -> Fields {
        // The role's existence says nothing: a killed run may have left it with no policy yet.
        let (site, groups) = (&self.survey.site, self.survey.members(List::Nodegroups));
        let role = Role::of_nodes(site);
        let is_unused = !groups.values().filter_map(|it| it.role_arn.as_ref()).any(|arn| role.is(site, arn));
        fields::of(match (self.cni_has_role, is_unused) {
            (true, true) => json!({"cni_policy": false}),
            (true, false) => json!({}),
            (false, _) if self.is_ipv6() => json!({"presets": ["vpc_cni_ipv6"]}),
            (false, _) => json!({"cni_policy": true}),
        })
    }

    /// The arguments of a group or a profile, and its role if that is ours.
    fn arguments<'r>(
        &mut self,
        item: &Item,
        role_argument: &str,
        ours: &'r Role,
        policies: &Fields,
    ) -> (Fields, Option<&'r Role>) {
        let (document, survey) = (self.document, self.survey);
        let mut arguments = document.in_cluster(&item.given);
        supply(&mut arguments, "replace", document.params.replace);
        document.pass_kubernetes(&mut arguments);

        // A replacement needs the role and the subnets stated, so what is there is passed on.
        let there = survey.find(item.list, &item.id).or(survey.members(item.list).get(&item.id));
        let of_cluster = survey.cluster.as_ref().map(|cluster| &cluster.resources_vpc_config.subnet_ids);
        // What runs in an adopted cluster was not placed by the document's subnets, so they do not move it.
        let is_placed_by_document = there.is_none() || survey.is_ours();
        supply(&mut arguments, "subnets", document.params.subnets.as_ref().filter(|_| is_placed_by_document));
        supply(&mut arguments, "subnets", there.map(|it| &it.subnets));
        supply(&mut arguments, "subnets", of_cluster);
        let its_role = there.and_then(|it| it.role_arn.as_ref());
        let is_ours = !item.has(role_argument) && its_role.is_none_or(|arn| ours.is(&survey.site, arn));
        supply(&mut arguments, role_argument, its_role);
        if is_ours {
            let arn = self.add_role(ours, policies, None);
            supply(&mut arguments, role_argument, arn);
        }
        (arguments, is_ours.then_some(ours))
    }
}

impl Member {
    fn selects(&self, namespace: &str) -> bool {
        self.selectors.iter().any(|selector| matches(&selector.namespace, namespace))
    }
}

//! The cluster's own parts: its roles, its settings, its OIDC provider and any narrowing of its endpoint.

use std::collections::BTreeMap;

use converge_common::aws::partition;
use converge_common::{Fields, Part, Results, fields};
use converge_eks::names::minor;
use converge_eks::{Cluster, Resource};
use eks_iam_role::Purpose;
use serde_json::{Value, json};

use super::{Blueprint, CLUSTER, ENDPOINT, PROVIDER, Stage, made};
use crate::document::{List, add_tag, supply};
use crate::marks::{self, CREATOR_TAG, PLATFORM_TAG, Site};
use crate::roles::Role;
use crate::survey::Survey;

const PUBLIC: &str = "endpoint_public_access";
const PRIVATE: &str = "endpoint_private_access";
const CIDRS: &str = "public_access_cidrs";

impl Blueprint<'_> {
    pub(super) fn has_auto_mode(&self) -> bool {
        let is_on = self.survey.cluster.as_ref().is_some_and(|cluster| cluster.compute_config.enabled);
        self.document.of_cluster("auto_mode")["enabled"].as_bool().unwrap_or(is_on)
    }

    pub(super) fn is_ipv6(&self) -> bool {
        let family =
            self.survey.cluster.as_ref().and_then(|it| it.kubernetes_network_config.ip_family.as_deref());
        family.or(self.document.of_cluster("ip_family").as_str()) == Some("ipv6")
    }

    /// Between the steps of a change of authentication mode, eks_cluster itself puts the entries in place.
    pub(super) fn changes_mode(&self) -> bool {
        let wanted = self.document.of_cluster("authentication_mode").as_str();
        let migrates = self.document.of_cluster("migrate_aws_auth") == true;
        let mode = self.survey.cluster.as_ref().map(|cluster| cluster.authentication_mode());
        mode.is_some_and(|mode| {
            wanted.is_some_and(|wanted| wanted != mode) || (migrates && mode == "CONFIG_MAP")
        })
    }

    pub(super) fn add_cluster(&mut self) {
        let (document, survey) = (self.document, self.survey);
        let mut arguments = document.tagged(&document.params.cluster.clone().unwrap_or_default());
        arguments.insert("name".to_owned(), document.name().into());
        supply(&mut arguments, "subnets", &document.params.subnets);
        document.pass_kubernetes(&mut arguments);
        match &survey.cluster {
            None => self.supply_for_creation(&mut arguments),
            Some(cluster) => {
                // A higher version is the upgrade's. A lower one is eks_cluster's to refuse, or to roll back to.
                let version = document.params.version.as_ref();
                supply(
                    &mut arguments,
                    "version",
                    version.filter(|it| minor(it.floor()) < minor(&cluster.version)),
                );
                self.defer_narrowing(cluster, &mut arguments);
            }
        }
        if self.changes_mode() && document.items(List::AccessEntries).next().is_some() {
            let entries = document.items(List::AccessEntries).map(|item| {
                let mut entry = document.tagged(&item.given);
                entry.retain(|name, _| !matches!(name.as_str(), "force" | "purge_tags" | "wait_timeout"));
                entry
            });
            supply(&mut arguments, "access_entries", entries.collect::<Vec<_>>());
        }
        let roles = self.supply_cluster_roles(&mut arguments);
        let part = Part::module(CLUSTER, eks_cluster::as_part, arguments.into()).at(CLUSTER).after(roles);
        let waits = ["wait_for_endpoint", "wait_for_access"].iter().any(|it| document.of_cluster(it) == true);
        self.add(Stage::Build, if waits { part.always() } else { part });
    }

    fn supply_for_creation(&self, arguments: &mut Fields) {
        supply(arguments, "version", &self.document.params.version);
        supply(arguments, "authentication_mode", "API");
        supply(arguments, PRIVATE, true);
        if self.starts_bare() {
            supply(arguments, "bootstrap_self_managed_addons", false);
        }
        add_tag(arguments, PLATFORM_TAG, &self.survey.site.mark());
        if let Some(creator) = &self.survey.creator {
            add_tag(arguments, CREATOR_TAG, &marks::identity(creator));
        }
    }

    /// Returns the names of the roles' parts.
    fn supply_cluster_roles(&mut self, arguments: &mut Fields) -> Vec<String> {
        let (site, cluster) = (&self.survey.site, self.survey.cluster.as_ref());
        let mut parts = Vec::new();
        let role = Role::of_cluster(site);
        if !arguments.contains_key("role_arn")
            && cluster.is_none_or(|cluster| role.is(site, &cluster.role_arn))
        {
            let purpose = if self.has_auto_mode() { Purpose::AutoModeCluster } else { Purpose::Cluster };
            let arn = self.add_role(&role, &fields::of(json!({"purpose": purpose})), None);
            supply(arguments, "role_arn", cluster.is_none().then_some(arn));
            parts.push(role.part_name());
        }

        let (role, wanted) = (Role::of_auto_mode(site), self.document.of_cluster("auto_mode"));
        let there = cluster.and_then(|cluster| cluster.compute_config.node_role_arn.as_ref());
        let has_pools = wanted["node_pools"].as_array().map_or(there.is_some(), |pools| !pools.is_empty());
        if self.has_auto_mode()
            && has_pools
            && wanted["node_role_arn"].is_null()
            && there.is_none_or(|it| role.is(site, it))
        {
            let arn = self.add_role(&role, &Fields::new(), None);
            if let Some(auto_mode) = arguments.get_mut("auto_mode").filter(|_| there.is_none()) {
                auto_mode["node_role_arn"] = arn.into();
            }
            parts.push(role.part_name());
        }
        parts
    }

    /// The other parts may need the way in that the document closes, so it is closed last.
    fn defer_narrowing(&mut self, cluster: &Cluster, arguments: &mut Fields) {
        let vpc = &cluster.resources_vpc_config;
        let closes = |name: &str, is_open: bool| is_open && self.document.of_cluster(name) == false;
        let drops_a_network = self.document.of_cluster(CIDRS).as_array().is_some_and(|wanted| {
            let has = |cidr: &str| wanted.iter().any(|it| it == cidr);
            vpc.endpoint_public_access
                && !has("0.0.0.0/0")
                && !vpc.public_access_cidrs.iter().all(|it| has(it))
        });
        let mut deferred = Vec::new();
        if closes(PUBLIC, vpc.endpoint_public_access) || drops_a_network {
            deferred.extend([PUBLIC, CIDRS]);
        }
        deferred.extend(closes(PRIVATE, vpc.endpoint_private_access).then_some(PRIVATE));
        if deferred.is_empty() {
            return;
        }
        let mut last = fields::of(json!({"name": cluster.name}));
        for name in [PUBLIC, PRIVATE, CIDRS, "wait_timeout"] {
            supply(&mut last, name, self.document.of_cluster(name));
        }
        arguments.retain(|name, _| !deferred.contains(&name.as_str()));
        let part = Part::module(ENDPOINT, eks_cluster::as_part, Value::Object(last));
        self.add(Stage::Narrow, part.on(CLUSTER).at(CLUSTER));
    }

    /// A provider that someone else made is used as it is.
    pub(super) fn add_provider(&mut self) {
        let (site, there) = (&self.survey.site, self.survey.contents.providers.first());
        if there.map_or(self.needs_provider, |(_, tags)| site.has_marked(tags)) {
            let mut arguments = self.document.in_cluster(&Fields::new());
            add_tag(&mut arguments, PLATFORM_TAG, &site.mark());
            let part = Part::module(PROVIDER, eks_oidc_provider::as_part, arguments.into());
            self.add(Stage::Build, part.after([CLUSTER]));
        }
    }
}

/// A new cluster as its part has planned it, so that the guards of what goes into it have a version and a
/// VPC to check against. It is empty for a cluster that exists, or whose version could not be read.
pub fn planned(survey: &Survey, earlier: &Results) -> BTreeMap<String, Value> {
    let field = |name: &str| earlier.field(CLUSTER, name);
    let version = field("version").as_str().map(str::to_owned).or_else(|| survey.default_version.clone());
    if !field("arn").is_null() || version.is_none() {
        return BTreeMap::new();
    }
    let (vpc, Site { region, account, cluster }) = (field("resources_vpc_config"), &survey.site);
    let members = json!({
        "name": cluster,
        "arn": format!("arn:{}:eks:{region}:{account}:cluster/{cluster}", partition(region)),
        "version": version,
        "role_arn": field("role_arn"),
        "resources_vpc_config": {"vpc_id": vpc["vpc_id"], "subnet_ids": vpc["subnet_ids"]},
        "kubernetes_network_config": field("kubernetes_network_config"),
        "access_config": field("access_config"),
    });
    BTreeMap::from([(Resource::Cluster.key(cluster), made(members))])
}

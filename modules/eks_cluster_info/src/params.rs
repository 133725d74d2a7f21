//! The arguments, and the fields that are returned.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::{Error, Fields, Result};
use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::audit::Finding;
use crate::regions::Regions;

/// Describe or audit EKS clusters and what they hold, export one, or wait until one has settled.
///
/// It changes nothing. A cluster is listed whatever its status. One that does not exist gives an
/// empty list and a warning, so a playbook can ask before it creates.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"name": "prod", "include": ["nodegroups", "addons"]},
    {"region": "eu-west-1"},
    {"regions": "all", "audit": true},
    {"name": "prod", "export": true},
    {"name": "prod", "wait_until_settled": true}
]))]
pub struct Params {
    /// The cluster to describe. Omitted, all are described.
    #[schemars(extend("x-aliases" = ["cluster_name"]))]
    name: Option<ClusterName>,
    /// The regions to look in: a list, or `all` for every one that is enabled for the account. Omitted,
    /// it is `region` alone. One that cannot be read fails the run, and the others are still returned.
    #[schemars(length(min = 1, max = 100))]
    regions: Option<Vec<Region>>,
    /// Also return each cluster's `admins` and `findings`.
    #[serde(default)]
    audit: bool,
    /// What to list for each cluster. Each item looks like the result of the module that manages it.
    include: Option<Vec<Part>>,
    /// Also return the cluster and all that it holds as `platform`, a document for eks_platform, and as
    /// `tasks` for Ansible. Both change nothing in this cluster, and make it again where it is missing.
    /// Versions are minimums, so an export stays valid after an upgrade. It needs `name`.
    #[serde(default)]
    export: bool,
    /// First wait until nothing in the cluster is being created, updated or deleted, and no add-on is
    /// `DEGRADED`. It fails if anything is in a failed status, or an update fails during the
    /// wait. It needs `name`. Check mode does not wait.
    #[serde(default)]
    wait_until_settled: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("pattern" = "^(all|[a-z]+(-[a-z0-9]+){2,5})$", "x-expects" = "a region such as eu-west-1, or `all`"))]
struct Region(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Nodegroups,
    FargateProfiles,
    Addons,
    AccessEntries,
    PodIdentityAssociations,
    Capabilities,
    IdentityProviders,
    Insights,
    All,
}

/// The parts that a module manages.
const MANAGED: [Part; 7] = [
    Part::Nodegroups,
    Part::FargateProfiles,
    Part::Addons,
    Part::AccessEntries,
    Part::PodIdentityAssociations,
    Part::Capabilities,
    Part::IdentityProviders,
];

/// The parts that an audit judges.
const AUDITED: [Part; 4] = [Part::Nodegroups, Part::FargateProfiles, Part::Addons, Part::AccessEntries];

/// The arguments, checked.
pub struct Spec {
    pub name: Option<String>,
    pub regions: Option<Regions>,
    pub audit: bool,
    /// With `all` spelt out.
    pub include: BTreeSet<Part>,
    pub export: bool,
    pub wait_until_settled: bool,
}

impl Spec {
    pub fn new(Params { name, regions, audit, include, export, wait_until_settled }: Params) -> Result<Self> {
        for (argument, given) in [("export", export), ("wait_until_settled", wait_until_settled)] {
            if given && name.is_none() {
                return Err(Error::invalid(format!("`{argument}` needs `name`")));
            }
            if given && regions.is_some() {
                return Err(Error::invalid(format!("`{argument}` takes one `region`, and not `regions`")));
            }
        }
        let mut include = BTreeSet::from_iter(include.unwrap_or_default());
        if include.remove(&Part::All) {
            include.extend(MANAGED);
            include.insert(Part::Insights);
        }
        let regions =
            regions.map(|all| Regions::new(all.into_iter().map(|it| it.0).collect())).transpose()?;
        Ok(Self { name: name.map(Into::into), regions, audit, include, export, wait_until_settled })
    }

    pub fn parts_to_read(&self) -> BTreeSet<Part> {
        let mut parts = self.include.clone();
        if self.export {
            parts.extend(MANAGED);
        }
        if self.audit {
            parts.extend(AUDITED);
        }
        parts
    }
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The clusters, sorted by region and name. Each has all that EKS describes, as eks_cluster returns it.
    clusters: Vec<Cluster>,
    /// With `export`, the tasks in an order that works. Each has a `name`, and a module with its
    /// arguments. It is empty if the cluster does not exist.
    tasks: Option<Vec<Fields>>,
    /// With `export`, the arguments of eks_platform. It is null if the cluster does not exist.
    platform: Option<Fields>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
struct Cluster {
    /// The cluster's name.
    name: String,
    /// The cluster's ARN.
    arn: Option<String>,
    /// `CREATING`, `ACTIVE`, `UPDATING`, `DELETING`, `FAILED` or `PENDING`.
    status: Option<String>,
    /// The Kubernetes version.
    version: Option<String>,
    /// The URL of the Kubernetes API server, once there is one.
    endpoint: Option<String>,
    /// Its `data` is the endpoint's CA certificate: PEM, in base64.
    certificate_authority: Option<Fields>,
    /// The cluster's IAM role.
    role_arn: Option<String>,
    /// The VPC, subnets, security groups and endpoint access.
    resources_vpc_config: Option<Fields>,
    /// The cluster's tags.
    tags: Tags,
    /// When the cluster was created, in ISO 8601.
    created_at: Option<String>,
    /// With `regions` or `audit`, the cluster's region.
    region: Option<String>,
    /// With `audit`, the principals whose live access entry makes them cluster admin. What the aws-auth
    /// ConfigMap or Kubernetes's own role bindings grant is not seen.
    admins: Option<Vec<String>>,
    /// With `audit`, what needs attention. `support_ending` is within 90 days, `config_map_auth` is any
    /// mode but `API`, and `addon_behind` is a version below EKS's default for the cluster.
    findings: Option<Vec<Finding>>,
    /// If included, the node groups by name, as eks_nodegroup returns them.
    nodegroups: Option<Vec<Fields>>,
    /// If included, the Fargate profiles by name, as fargate_profile returns them.
    fargate_profiles: Option<Vec<Fields>>,
    /// If included, the add-ons by name, as eks_addon returns them.
    addons: Option<Vec<Fields>>,
    /// If included, the access entries by principal, as eks_access_entry returns them. A cluster in
    /// `CONFIG_MAP` has none.
    access_entries: Option<Vec<Fields>>,
    /// If included, the associations by namespace and service account, as
    /// eks_pod_identity_association returns them.
    pod_identity_associations: Option<Vec<Fields>>,
    /// If included, the capabilities by name, as eks_capability returns them.
    capabilities: Option<Vec<Fields>>,
    /// If included, the identity providers by name, as eks_identity_provider returns them.
    identity_providers: Option<Vec<Fields>>,
    /// If included, EKS's findings by name, each with `category`, `insight_status`, `recommendation`
    /// and `resources`.
    insights: Option<Vec<Fields>>,
}

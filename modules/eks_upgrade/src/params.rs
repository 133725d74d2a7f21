//! The arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use converge_common::{Common, Error, Result, State};
use converge_eks::Resource;
use converge_eks::names::{ClusterName, KubernetesVersion, minor};
use eks_addon::Conflicts;
use eks_cluster::replacement::Lull;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Upgrade an EKS cluster, its managed node groups and its add-ons, one minor at a time.
///
/// It checks every hop before its first write, always waits, and stops at the first failure; the
/// next run goes on from there. Check mode lists every write of every hop. It creates and deletes
/// nothing, so `state: absent` is invalid.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"name": "prod", "version": "1.34"},
    {"name": "prod", "version": "1.34", "addon_version": "latest", "skip_nodegroups": ["gpu"], "max_parallel_nodegroups": 2}
]))]
pub struct Params {
    /// The cluster's name.
    #[schemars(extend("x-aliases" = ["cluster_name"]))]
    name: ClusterName,
    /// The Kubernetes version to reach. Omitted, it is the running one, and nodes and add-ons catch
    /// up. A lower one is refused, unless it is a minimum, such as `">=1.34"`.
    version: Option<KubernetesVersion>,
    /// `default` gives an add-on EKS's default for each minor, unless the installed version is newer
    /// and still offered. `latest` gives it the highest offered. An add-on never goes down.
    #[serde(default)]
    addon_version: AddonVersion,
    /// What an add-on's update does with fields that were changed inside the cluster: `PRESERVE`
    /// keeps them, `OVERWRITE` takes them over and `NONE` fails.
    #[schemars(extend("default" = "PRESERVE"))]
    resolve_conflicts: Option<Conflicts>,
    /// Node groups to leave alone. Each must exist.
    skip_nodegroups: Option<Vec<String>>,
    /// Add-ons to leave alone. Each must exist.
    skip_addons: Option<Vec<String>>,
    /// How many node groups roll at the same time.
    #[schemars(range(min = 1), extend("default" = 1))]
    max_parallel_nodegroups: Option<u32>,
    /// Let a roll override pod disruption budgets. It has no bearing on insights.
    #[serde(default)]
    force: bool,
    /// The names of upgrade-readiness insights that do not stop the upgrade at `ERROR`, or `all`.
    ignore_insights: Option<Vec<String>>,
    /// Look inside the cluster, as the task's own identity. The upgrade then refuses a disruption budget
    /// that can never be met, and refuses to leave a kubelet or a self-managed kube-proxy more than three
    /// minors behind. If Kubernetes cannot be asked, it goes on with a warning.
    #[schemars(extend("default" = true))]
    use_kubernetes: Option<bool>,
    /// After each hop, roll the Deployments and StatefulSets on Fargate, CoreDNS first, so that their pods
    /// get the new version. One whose restart would stop it or break its budget is named in a warning
    /// instead. It needs `use_kubernetes`.
    #[schemars(extend("default" = true))]
    restart_fargate_pods: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AddonVersion {
    #[default]
    Default,
    Latest,
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub version: Option<String>,
    /// Any newer version will do as well.
    pub version_is_minimum: bool,
    pub addon_version: AddonVersion,
    pub conflicts: Conflicts,
    pub skipped: BTreeSet<Resource>,
    /// Those of `skipped` that no person has named, so that a missing one is no typing error.
    pub may_be_gone: BTreeSet<Resource>,
    /// The versions that these are to end at, whatever the control plane's.
    pub pins: BTreeMap<Resource, String>,
    pub max_parallel: usize,
    pub force: bool,
    pub use_kubernetes: bool,
    pub restarts_fargate_pods: bool,
    /// See [`Lull`].
    pub lull: Duration,
    ignored_insights: Vec<String>,
}

impl Params {
    pub fn into_spec(self, common: &Common) -> Result<Spec> {
        if common.state == State::Absent {
            return Err(Error::invalid("`state: absent` has no meaning here; eks_cluster deletes a cluster"));
        }
        let groups = self.skip_nodegroups.into_iter().flatten().map(Resource::Nodegroup);
        let addons = self.skip_addons.into_iter().flatten().map(Resource::Addon);
        let use_kubernetes = self.use_kubernetes.unwrap_or(true);
        Ok(Spec {
            name: self.name.into(),
            version: self.version.as_ref().map(|version| version.floor().to_owned()),
            version_is_minimum: self.version.is_some_and(|version| version.is_minimum()),
            addon_version: self.addon_version,
            conflicts: self.resolve_conflicts.unwrap_or(Conflicts::Preserve),
            skipped: groups.chain(addons).collect(),
            may_be_gone: BTreeSet::new(),
            pins: BTreeMap::new(),
            max_parallel: self.max_parallel_nodegroups.unwrap_or(1) as usize,
            force: self.force,
            use_kubernetes,
            restarts_fargate_pods: use_kubernetes && self.restart_fargate_pods.unwrap_or(true),
            lull: Lull::length(common),
            ignored_insights: self.ignore_insights.unwrap_or_default(),
        })
    }
}

impl Spec {
    /// The version that a cluster at `running` is to have.
    pub fn version_after<'a>(&'a self, running: &'a String) -> &'a String {
        let is_met = |wanted: &String| self.version_is_minimum && minor(running) >= minor(wanted);
        self.version.as_ref().filter(|wanted| !is_met(wanted)).unwrap_or(running)
    }

    pub fn ignores_all_insights(&self) -> bool {
        self.ignores_insight("all")
    }

    pub fn ignores_insight(&self, name: &str) -> bool {
        let matches = |given: &str| given.eq_ignore_ascii_case(name) || given.eq_ignore_ascii_case("all");
        self.ignored_insights.iter().any(|given| matches(given.trim()))
    }
}

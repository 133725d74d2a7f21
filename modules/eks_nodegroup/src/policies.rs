//! How EKS rolls, repairs and pre-warms a group's nodes.
//!
//! An update replaces each of these objects whole, while a task may give just one member. So a task's
//! members are laid over the group's, and the result is sent.

use converge_common::{Error, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub trait Policy: Clone + Default + PartialEq + Serialize {
    /// The argument's name.
    const NAME: &'static str;

    /// These members, and `old`'s where they are omitted.
    fn over(&self, old: &Self) -> Result<Self>;

    /// With EKS's defaults filled in, so that two which have the same effect are equal.
    fn meaning(&self) -> Self;

    /// A member that EKS has added since this release, if one is set.
    fn unknown_member(&self) -> Option<&String>;

    /// The SDK can send only the members that it knows, so a policy with any other cannot be sent back.
    fn check_nothing_is_lost(&self) -> Result<()> {
        let Some(member) = self.unknown_member() else { return Ok(()) };
        Err(Error::refused(format!(
            "`{member}` is set in its `{}`, which this release does not know and would lose; upgrade Converge",
            Self::NAME
        )))
    }
}

/// The policy of a new group: the task's, over that of the group that it replaces.
pub fn for_creation<P: Policy>(wanted: Option<&P>, old: Option<&P>) -> Result<Option<P>> {
    let old = old.cloned().unwrap_or_default();
    let new = match wanted {
        Some(wanted) => wanted.over(&old)?,
        None => old,
    };
    new.check_nothing_is_lost()?;
    Ok(Some(new).filter(|new| *new != P::default()))
}

/// A limit is a count or a percentage, so giving either one replaces both.
fn limit_over(wanted: [Option<i32>; 2], old: [Option<i32>; 2]) -> [Option<i32>; 2] {
    if wanted == [None, None] { old } else { wanted }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct UpdateConfig {
    /// How many nodes a roll takes away at once; EKS's default is 1.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<i32>,
    /// The same as a percentage of the nodes. Give only one of the two.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable_percentage: Option<i32>,
    /// `DEFAULT` launches new nodes before it ends old ones. `MINIMAL` ends them first, and so needs
    /// no spare capacity.
    #[schemars(extend("enum" = ["DEFAULT", "MINIMAL"]))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Fields,
}

impl UpdateConfig {
    pub fn limit(&self) -> [Option<i32>; 2] {
        [self.max_unavailable, self.max_unavailable_percentage]
    }

    /// EKS wants a limit in every request, and its own default is one node.
    fn with_limit(self, limit: [Option<i32>; 2]) -> Self {
        let [max_unavailable, max_unavailable_percentage] = limit_over(limit, [Some(1), None]);
        Self { max_unavailable, max_unavailable_percentage, ..self }
    }
}

impl Policy for UpdateConfig {
    const NAME: &'static str = "update_config";

    fn over(&self, old: &Self) -> Result<Self> {
        let update_strategy = self.update_strategy.clone().or_else(|| old.update_strategy.clone());
        Ok(Self { update_strategy, ..old.clone() }.with_limit(limit_over(self.limit(), old.limit())))
    }

    fn meaning(&self) -> Self {
        let update_strategy = self.update_strategy.clone().or_else(|| Some("DEFAULT".to_owned()));
        Self { update_strategy, ..self.clone() }.with_limit(self.limit())
    }

    fn unknown_member(&self) -> Option<&String> {
        self.unknown.keys().next()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NodeRepair {
    /// Whether EKS replaces or reboots unhealthy nodes; its default is `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Repairs stop while more nodes than this are unhealthy.
    #[schemars(range(min = 1, max = 1_000_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unhealthy_node_threshold_count: Option<i32>,
    /// The same as a percentage of the nodes. Give only one of the two.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unhealthy_node_threshold_percentage: Option<i32>,
    /// How many nodes are repaired at once.
    #[schemars(range(min = 1, max = 1_000_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel_nodes_repaired_count: Option<i32>,
    /// The same as a percentage of the unhealthy nodes. Give only one of the two.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel_nodes_repaired_percentage: Option<i32>,
    /// What to do about particular conditions, in any order: the exact set, so `[]` removes all.
    #[schemars(length(max = 200))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_repair_config_overrides: Option<Vec<RepairOverride>>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Fields,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RepairOverride {
    /// A condition that the node monitoring agent reports, such as `AcceleratedHardwareReady`.
    pub node_monitoring_condition: String,
    /// The reason that the agent gives with it.
    pub node_unhealthy_reason: String,
    /// How many minutes to wait before the repair.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub min_repair_wait_time_mins: i32,
    /// The repair.
    #[schemars(extend("enum" = ["Replace", "Reboot", "NoAction"]))]
    pub repair_action: String,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Fields,
}

impl NodeRepair {
    pub fn threshold(&self) -> [Option<i32>; 2] {
        [self.max_unhealthy_node_threshold_count, self.max_unhealthy_node_threshold_percentage]
    }

    pub fn parallelism(&self) -> [Option<i32>; 2] {
        [self.max_parallel_nodes_repaired_count, self.max_parallel_nodes_repaired_percentage]
    }
}

impl Policy for NodeRepair {
    const NAME: &'static str = "node_repair_config";

    fn over(&self, old: &Self) -> Result<Self> {
        let threshold = limit_over(self.threshold(), old.threshold());
        let parallelism = limit_over(self.parallelism(), old.parallelism());
        let overrides =
            self.node_repair_config_overrides.as_ref().or(old.node_repair_config_overrides.as_ref());
        Ok(Self {
            enabled: self.enabled.or(old.enabled),
            max_unhealthy_node_threshold_count: threshold[0],
            max_unhealthy_node_threshold_percentage: threshold[1],
            max_parallel_nodes_repaired_count: parallelism[0],
            max_parallel_nodes_repaired_percentage: parallelism[1],
            node_repair_config_overrides: overrides.cloned(),
            unknown: old.unknown.clone(),
        })
    }

    fn meaning(&self) -> Self {
        let mut overrides = self.node_repair_config_overrides.clone().unwrap_or_default();
        overrides.sort_by_key(|it| (it.node_monitoring_condition.clone(), it.node_unhealthy_reason.clone()));
        overrides.dedup();
        let enabled = self.enabled.or(Some(false));
        Self { enabled, node_repair_config_overrides: Some(overrides), ..self.clone() }
    }

    fn unknown_member(&self) -> Option<&String> {
        let overrides = self.node_repair_config_overrides.iter().flatten();
        self.unknown.keys().chain(overrides.flat_map(|it| it.unknown.keys())).next()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct WarmPool {
    /// Whether the group has a pool. `false` removes it, and the other members then do not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The fewest instances in the pool; EKS's default is 0.
    #[schemars(range(min = 0, max = 1_000_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_size: Option<i32>,
    /// The most instances in the pool and the group together.
    #[schemars(range(min = -1, max = 1_000_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_group_prepared_capacity: Option<i32>,
    /// The state that instances wait in; EKS's default is `STOPPED`. Bottlerocket cannot hibernate.
    #[schemars(extend("enum" = ["STOPPED", "RUNNING", "HIBERNATED"]))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_state: Option<String>,
    /// Whether a node goes back to the pool when the group shrinks. Bottlerocket's cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_on_scale_in: Option<bool>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Fields,
}

impl WarmPool {
    fn disabled() -> Self {
        Self { enabled: Some(false), ..Self::default() }
    }

    /// Whether it asks for something that EKS does not offer with Bottlerocket.
    pub fn excludes_bottlerocket(&self) -> bool {
        self.reuse_on_scale_in == Some(true) || self.pool_state.as_deref() == Some("HIBERNATED")
    }
}

impl Policy for WarmPool {
    const NAME: &'static str = "warm_pool_config";

    fn over(&self, old: &Self) -> Result<Self> {
        match (self.enabled, old.enabled) {
            (Some(false), _) => Ok(Self::disabled()),
            (Some(true), _) | (None, Some(true)) => Ok(Self {
                enabled: Some(true),
                min_size: self.min_size.or(old.min_size),
                max_group_prepared_capacity: self
                    .max_group_prepared_capacity
                    .or(old.max_group_prepared_capacity),
                pool_state: self.pool_state.clone().or_else(|| old.pool_state.clone()),
                reuse_on_scale_in: self.reuse_on_scale_in.or(old.reuse_on_scale_in),
                unknown: old.unknown.clone(),
            }),
            (None, _) => Err(Error::refused("it has no warm pool, so `warm_pool_config` needs `enabled`")),
        }
    }

    fn meaning(&self) -> Self {
        if self.enabled != Some(true) {
            return Self::disabled();
        }
        Self {
            min_size: self.min_size.or(Some(0)),
            pool_state: self.pool_state.clone().or_else(|| Some("STOPPED".to_owned())),
            reuse_on_scale_in: self.reuse_on_scale_in.or(Some(false)),
            ..self.clone()
        }
    }

    fn unknown_member(&self) -> Option<&String> {
        self.unknown.keys().next()
    }
}

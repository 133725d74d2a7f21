//! The calls that change a node group in place, or its own launch template.

use converge_common::text::list;
use converge_common::{Action, Effect, Recurrence, Timeout, Write};
use converge_eks::child::InPlaceUpdate;

use crate::launch::TemplateWrite;
use crate::policies::{NodeRepair, UpdateConfig, WarmPool};
use crate::settings::{Labels, Scaling, Taint, Template};

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub group: String,
    /// What changes, in words.
    pub about: Vec<String>,
    pub call: Call,
    /// The group is DEGRADED, so a refusal of EKS's is final and no sign of a passing conflict.
    pub degraded: bool,
    pub timeout: Timeout,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Configure(Box<ConfigChange>),
    Roll(Roll),
    /// [`crate::NodegroupReconciler`] adds and sends these.
    Template(Box<TemplateWrite>),
}

/// UpdateNodegroupConfig. Whatever is empty or `None` is left out of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigChange {
    pub scaling: Option<Scaling>,
    pub update_config: Option<UpdateConfig>,
    pub node_repair: Option<NodeRepair>,
    pub warm_pool: Option<WarmPool>,
    pub set_labels: Labels,
    pub remove_labels: Vec<String>,
    pub set_taints: Vec<Taint>,
    pub remove_taints: Vec<Taint>,
    /// It is a step of a replacement. See [`crate::config::catch_up`].
    pub catches_up: bool,
}

/// UpdateNodegroupVersion, which replaces every node. EKS reads an omitted version as the cluster's
/// and an omitted release as the newest, so the ones that are to stay are named too.
#[derive(Clone, Debug, PartialEq)]
pub struct Roll {
    pub version: Option<String>,
    pub release: Option<String>,
    pub template: Option<Template>,
}

impl Write for Update {
    /// The group, the update's type, and the size that it sets. Catching up with a group that keeps growing
    /// is a new update each time, and no sign of a rival.
    type Key = (String, &'static str, Option<i32>);

    fn key(&self) -> Self::Key {
        let size = match &self.call {
            Call::Configure(change) if change.catches_up => {
                change.scaling.and_then(|sizes| sizes.desired_size)
            }
            _ => None,
        };
        (self.group.clone(), self.kind(), size)
    }

    fn action(&self) -> Action {
        let (group, about) = (&self.group, list(&self.about));
        match &self.call {
            Call::Template(write) => write.action(),
            Call::Configure(_) => Action::new(
                Effect::Update,
                "UpdateNodegroupConfig",
                format!("set {about} of node group {group}"),
            ),
            Call::Roll(_) => Action::new(
                Effect::Roll,
                "UpdateNodegroupVersion",
                format!("roll every node of node group {group} to {about}"),
            ),
        }
    }

    /// Replacing every node twice is too high a price for mistaking a lagging read for a rival.
    fn recurrence(&self) -> Recurrence {
        match &self.call {
            Call::Roll(_) => Recurrence::Lag,
            Call::Configure(_) => Recurrence::LagOrRival,
            Call::Template(write) => write.recurrence(),
        }
    }
}

impl InPlaceUpdate for Update {
    fn kind(&self) -> &'static str {
        match &self.call {
            Call::Roll(_) => "VersionUpdate",
            Call::Configure(_) => "ConfigUpdate",
            Call::Template(write) => write.action().operation,
        }
    }

    fn name(&self) -> &str {
        &self.group
    }

    fn timeout(&self) -> Timeout {
        self.timeout
    }
}

//! The wanted state of something that lives in a cluster.

use converge_common::{Common, Memory, State, tags};
use schemars::JsonSchema;
use serde::Deserialize;

use super::pods::PodOptions;
use super::state::{ChildTypes, Observed};
use crate::Resource;
use crate::creation::MissingArguments;

/// Marks a stand-in in users' accounts, so it can never change. Its value is the real name.
pub const STAND_IN_TAG: &str = "converge:stand-in-for";
const STAND_IN_SUFFIX: &str = "-stand-in";
/// The longest name of a node group.
const LONGEST_NAME: usize = 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplaceStrategy {
    DeleteFirst,
    #[default]
    StandIn,
}

pub struct ChildSpec<K: ChildTypes> {
    pub cluster: String,
    pub name: String,
    pub state: State,
    pub tags: tags::Wanted,
    /// The settings that the arguments name. The rest is unmanaged.
    pub settings: K::Settings,
    pub options: K::Options,
    /// How it may be replaced, if at all.
    pub replace: Option<ReplaceStrategy>,
    /// The arguments that a creation needs and the task lacks, if any.
    pub missing: Option<MissingArguments>,
    /// A delete leaves its software running.
    pub preserve: bool,
    pub pods: PodOptions,
}

impl<K: ChildTypes> ChildSpec<K> {
    /// One that is present, and manages nothing but `settings`.
    pub fn new(cluster: String, name: String, settings: K::Settings, options: K::Options) -> Self {
        Self {
            cluster,
            name,
            state: State::Present,
            tags: tags::Wanted::default(),
            settings,
            options,
            replace: None,
            missing: None,
            preserve: false,
            pods: PodOptions::default(),
        }
    }

    /// With the state and the tags that a task's arguments give.
    pub fn with_common(self, common: &Common) -> Self {
        Self { state: common.state, tags: common.tags.clone(), ..self }
    }

    /// With the arguments `use_kubernetes` and `force`.
    pub fn with_pods(self, use_kubernetes: bool, force: bool, common: &Common) -> Self {
        Self { pods: PodOptions { use_kubernetes, force, wait_timeout: common.wait_timeout }, ..self }
    }

    pub fn resource(&self) -> Resource {
        K::resource(self.name.clone())
    }

    /// Whether every observation looks for a stand-in. Any other task looks only before it creates or
    /// replaces, which keeps its no-op to one request, and from then on if it has found one.
    pub(super) fn watches_stand_in<W>(&self, memory: &Memory<W, Observed<K>>) -> bool {
        let has_seen = memory.observations().any(|have| have.at_stand_ins_name().is_some());
        K::HAS_STAND_IN
            && (self.state == State::Absent || self.replace == Some(ReplaceStrategy::StandIn) || has_seen)
    }

    pub(super) fn stand_in_name(&self) -> String {
        stand_in_name(&self.name)
    }
}

/// A later run finds the stand-in by this name, so the rule can never change. A name that is too
/// long for the suffix is cut, and a hash (32-bit FNV-1a) keeps it apart from others that start alike.
fn stand_in_name(name: &str) -> String {
    if name.len() + STAND_IN_SUFFIX.len() <= LONGEST_NAME {
        return format!("{name}{STAND_IN_SUFFIX}");
    }
    let hash =
        name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{name:.45}-{hash:08x}{STAND_IN_SUFFIX}")
}

#[cfg(test)]
mod tests {
    use super::stand_in_name;

    /// Later releases must find the stand-ins that this one leaves.
    #[test]
    fn a_stand_ins_name_never_changes() {
        let x = |count| "x".repeat(count);
        assert_eq!(stand_in_name("web"), "web-stand-in");
        assert_eq!(stand_in_name(&x(54)), format!("{}-stand-in", x(54)));
        assert_eq!(stand_in_name(&x(55)), format!("{}-5aa1719f-stand-in", x(45)));
        assert_eq!(stand_in_name(&x(63)), format!("{}-3511893f-stand-in", x(45)));
    }
}

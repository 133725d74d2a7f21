//! Node groups, as a kind of resource for [`converge_eks::child::ChildReconciler`].

use converge_eks::Resource;
use converge_eks::child::{ChildTypes, ChildWrite, Context, PlanOf};

use crate::facts::{Facts, Need};
use crate::settings::Settings;
use crate::update::Update;

pub struct Nodegroup;

impl ChildTypes for Nodegroup {
    const HAS_UPDATES: bool = true;
    const HAS_STAND_IN: bool = true;
    const CREATE: &'static str = "CreateNodegroup";
    type Settings = Settings;
    type Options = Options;
    type Update = Update;
    type Facts = Facts;
    type Need = Need;

    fn resource(name: String) -> Resource {
        Resource::Nodegroup(name)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Let a roll override pod disruption budgets.
    pub force: bool,
    pub allow_downgrade: bool,
    /// The settings' `version` is the lowest that will do.
    pub minimum_version: bool,
    /// A successor may be left without the old group's launch template.
    pub purge_launch_template: bool,
    /// `release_version: latest`. The settings then name no release.
    pub latest_release: bool,
}

pub(crate) type Cx<'a> = Context<'a, Nodegroup>;
pub(crate) type GroupWrite = ChildWrite<Settings, Update>;
pub(crate) type Plan = PlanOf<Nodegroup>;
pub(crate) type Planned<T> = converge_eks::child::Planned<Nodegroup, T>;

//! Decides what a profile needs.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{Action, Diff, Error, Kind, Result, State, Write};
use converge_eks::fargate::Line;
use converge_eks::tags::{self, TagWrite};
use converge_eks::{Cluster, Described, Pending, Standing, cluster};
use serde::{Deserialize, Serialize};

use crate::params::{Selector, Want};

pub type Plan = converge_common::Plan<ProfileWrite, Pending>;

/// A profile as EKS describes it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub fargate_profile_arn: String,
    #[serde(flatten)]
    pub standing: Standing,
    pub pod_execution_role_arn: String,
    pub subnets: BTreeSet<String>,
    pub selectors: BTreeSet<Selector>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub profile: Option<Described<Profile>>,
    /// The profile as this run last saw it, which a replacement inherits from once it is gone.
    pub predecessor: Option<Profile>,
    /// It is read only if [`needs_cluster`] says so, which keeps a no-op to one request.
    pub cluster: Option<Cluster>,
    pub line: Line,
}

/// Everything that a profile is created with, under the arguments' names.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Creation {
    pub name: String,
    pub role_arn: String,
    pub subnets: Option<BTreeSet<String>>,
    pub selectors: BTreeSet<Selector>,
    pub tags: Option<Tags>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProfileWrite {
    Create(Creation, Line),
    Delete(String, Standing, Line),
    Tags(TagWrite),
}

impl Write for ProfileWrite {
    fn action(&self) -> Action {
        match self {
            Self::Create(creation, _) => {
                Action::new("CreateFargateProfile", format!("create Fargate profile {}", creation.name))
            }
            Self::Delete(name, ..) => {
                Action::new("DeleteFargateProfile", format!("delete Fargate profile {name}"))
            }
            Self::Tags(write) => write.action(),
        }
    }

    fn has_token(&self) -> bool {
        matches!(self, Self::Create(..))
    }

    fn line(&self) -> Option<String> {
        match self {
            Self::Create(_, line) | Self::Delete(.., line) => Some(line.0.clone()),
            Self::Tags(_) => None,
        }
    }
}

/// Whether a create or a delete may be planned.
pub fn needs_cluster(want: &Want, profile: Option<&Profile>) -> bool {
    match (want.state, profile) {
        (State::Present, None) => true,
        (State::Present, Some(profile)) => {
            profile.standing.is_deleting() || (want.replace && is_unfit(want, profile))
        }
        (State::Absent, profile) => profile.is_some_and(|profile| !profile.standing.is_deleting()),
    }
}

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let mut plan = Plan::default();
    match (want.state, have.profile.as_deref()) {
        (State::Absent, None) => {}
        (State::Absent, Some(profile)) if profile.standing.is_deleting() => {
            plan.wait(want.resource().until_gone(&profile.standing));
        }
        (State::Absent, Some(profile)) => {
            cluster::wait_if_busy(have.cluster.as_ref(), &mut plan);
            delete(want, have, profile, &mut plan);
            plan.diff.delete();
        }
        (State::Present, Some(profile)) if !profile.standing.is_deleting() => match is_unfit(want, profile) {
            true => replace(want, have, profile, &mut plan)?,
            false => keep(want, profile, &mut plan)?,
        },
        (State::Present, leaving) => {
            cluster::require(&want.cluster, have.cluster.as_ref(), &mut plan)?;
            let creation = creation(want, have.predecessor.as_ref()).map_err(|needs| {
                Error::new(Kind::NotFound, format!("it does not exist, and creating it needs {needs}"))
            })?;
            if let Some(profile) = leaving {
                plan.wait(want.resource().until_gone(&profile.standing));
            }
            plan.diff.create(&creation);
            plan.write(ProfileWrite::Create(creation, have.line.clone()));
        }
    }
    Ok(plan)
}

fn keep(want: &Want, profile: &Profile, plan: &mut Plan) -> Result<()> {
    let change = want.tags.change(&profile.tags)?;
    change.record(&profile.tags, &mut plan.diff);
    for write in tags::writes(&profile.fargate_profile_arn, want.resource(), &change) {
        plan.write(ProfileWrite::Tags(write));
    }
    if profile.standing.is_busy() {
        plan.wait(want.resource().until_active());
    }
    Ok(())
}

fn replace(want: &Want, have: &Observed, profile: &Profile, plan: &mut Plan) -> Result<()> {
    plan.diff = fixed_differences(want, profile);
    if !want.replace {
        let remedy = "`replace: true` deletes it and creates it again, which stops its pods";
        return Err(match plan.diff.after.iter().next().filter(|_| !profile.standing.has_failed()) {
            Some((name, wanted)) => Error::immutable(name, plan.diff.before.get(name), wanted, remedy),
            None => profile.standing.failure("it", remedy),
        });
    }
    let creation = creation(want, Some(profile)).map_err(|needs| {
        Error::refused(format!("it was not deleted, since creating it again needs {needs}"))
    })?;
    cluster::require(&want.cluster, have.cluster.as_ref(), plan)?;
    want.tags.change(&profile.tags)?.record(&profile.tags, &mut plan.diff);
    if profile.standing.has_failed() {
        plan.diff.add("status", &profile.standing.status, "ACTIVE");
    }
    delete(want, have, profile, plan);
    plan.write(ProfileWrite::Create(creation, have.line.clone()));
    Ok(())
}

fn delete(want: &Want, have: &Observed, profile: &Profile, plan: &mut Plan) {
    if profile.standing.is_busy() {
        plan.wait(want.resource().until_settled(&profile.standing));
    }
    plan.write(ProfileWrite::Delete(want.name.clone(), profile.standing.clone(), have.line.clone()));
}

/// Whether only a new profile can be what is wanted.
fn is_unfit(want: &Want, profile: &Profile) -> bool {
    profile.standing.has_failed() || fixed_differences(want, profile) != Diff::default()
}

/// The wanted settings that differ and that EKS cannot change in place.
fn fixed_differences(want: &Want, profile: &Profile) -> Diff {
    let mut diff = Diff::default();
    diff.manage("role_arn", &profile.pod_execution_role_arn, want.role.as_ref());
    diff.manage("subnets", &profile.subnets, want.subnets.as_ref());
    diff.manage("selectors", &profile.selectors, want.selectors.as_ref());
    diff
}

/// What to create, or else the arguments that are missing for it.
fn creation(want: &Want, predecessor: Option<&Profile>) -> Result<Creation, String> {
    let (Some(role_arn), Some(selectors)) = (want.role.clone(), want.selectors.clone()) else {
        let needed = [("`role_arn`", want.role.is_none()), ("`selectors`", want.selectors.is_none())];
        return Err(list(needed.iter().filter(|(_, missing)| *missing).map(|(name, _)| name)));
    };
    let predecessor = predecessor.filter(|_| want.replace);
    let old_tags = predecessor.map(|old| old.tags.clone()).unwrap_or_default();
    Ok(Creation {
        name: want.name.clone(),
        role_arn,
        subnets: want.subnets.clone().or_else(|| predecessor.map(|old| old.subnets.clone())),
        selectors,
        tags: Some(want.tags.over(&old_tags)).filter(|tags| !tags.is_empty()),
    })
}

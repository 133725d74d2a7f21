//! Decides what a profile needs.

use converge_common::tags::Tags;
use converge_common::{Action, Diff, Error, Result, State, Write};
use converge_eks::fargate::Line;
use converge_eks::lifecycle::{self, Lacking, Slot};
use converge_eks::names::Unordered;
use converge_eks::tags::TagWrite;
use converge_eks::{Cluster, Described, Pending, Resource, Standing};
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
    pub subnets: Unordered<String>,
    pub selectors: Unordered<Selector>,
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
    /// Why EKS would refuse a replacement's subnets, which it would say only after the delete.
    pub bad_subnets: Option<String>,
}

/// Everything that a profile is created with, under the arguments' names.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Creation {
    pub name: String,
    pub role_arn: String,
    pub subnets: Option<Unordered<String>>,
    pub selectors: Unordered<Selector>,
    pub tags: Option<Tags>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProfileWrite {
    Create(Creation, Line),
    Delete(Resource, Standing, Line),
    Tags(TagWrite),
}

impl Write for ProfileWrite {
    fn action(&self) -> Action {
        match self {
            Self::Create(creation, _) => {
                Action::new("CreateFargateProfile", format!("create Fargate profile {}", creation.name))
            }
            Self::Delete(profile, ..) => profile.deletion(),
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
    let slot = Slot {
        resource: want.resource(),
        cluster_name: &want.cluster,
        cluster: have.cluster.as_ref(),
        occupant: have.profile.as_ref().map(|profile| &profile.standing),
    };
    let delete = |seen: &Standing| ProfileWrite::Delete(want.resource(), seen.clone(), have.line.clone());
    if want.state == State::Absent {
        return Ok(slot.vacate(delete));
    }
    let mut plan = Plan::default();
    match have.profile.as_deref().filter(|profile| !profile.standing.is_deleting()) {
        Some(profile) if is_unfit(want, profile) => {
            plan.diff = fixed_differences(want, profile);
            if !want.replace {
                let remedy = "`replace: true` deletes it and creates it again, which stops its pods";
                return Err(lifecycle::unfit(&profile.standing, &plan.diff, remedy));
            }
            let creation = creation(want, Some(profile)).map_err(Lacking::instead_of_replacement)?;
            if let Some(why) = &have.bad_subnets {
                return Err(Error::refused(format!(
                    "it was not deleted, since `subnets` would fail its successor: {why}"
                )));
            }
            want.tags.change(&profile.tags)?.record(&profile.tags, &mut plan.diff);
            slot.before_replacement(&profile.standing, delete(&profile.standing), &mut plan)?;
            plan.write(ProfileWrite::Create(creation, have.line.clone()));
        }
        Some(profile) => keep(want, profile, &mut plan)?,
        None => {
            slot.before_creation(&mut plan)?;
            let creation = match creation(want, have.predecessor.as_ref()) {
                Ok(creation) => creation,
                Err(lacking) => return lacking.instead_of_creation(plan),
            };
            plan.diff.create(&creation);
            plan.write(ProfileWrite::Create(creation, have.line.clone()));
        }
    }
    Ok(plan)
}

fn keep(want: &Want, profile: &Profile, plan: &mut Plan) -> Result<()> {
    let (arn, tags) = (&profile.fargate_profile_arn, &profile.tags);
    lifecycle::retag(&want.tags, arn, want.resource(), tags, plan, ProfileWrite::Tags)?;
    if profile.standing.is_busy() {
        plan.wait(want.resource().until_active());
    }
    Ok(())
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
fn creation(want: &Want, predecessor: Option<&Profile>) -> Result<Creation, Lacking> {
    let (Some(role_arn), Some(selectors)) = (want.role.clone(), want.selectors.clone()) else {
        let needed = [("role_arn", want.role.is_some()), ("selectors", want.selectors.is_some())];
        return Err(Lacking::among(&needed));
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

//! Decides what a node group needs.

use converge_common::{Action, Error, Result, State, Write};
use converge_eks::lifecycle::{self, Lacking, Slot};
use converge_eks::names::minor;
use converge_eks::tags::TagWrite;
use converge_eks::{Pending, Standing, cluster};

use crate::config::Change;
use crate::creation::{Creation, essentials};
use crate::group::{Group, Observed};
use crate::params::Scaling;
use crate::roll::Roll;
use crate::want::Want;

pub type Plan = converge_common::Plan<GroupWrite, Pending>;

/// Each write but that of tags starts with the group's name.
#[derive(Clone, Debug, PartialEq)]
pub enum GroupWrite {
    Create(String, Box<Creation>),
    Configure(String, Box<Change>),
    Roll(String, Roll),
    Delete(String, Standing),
    Tags(TagWrite),
}

impl Write for GroupWrite {
    fn action(&self) -> Action {
        match self {
            Self::Create(name, _) => Action::new("CreateNodegroup", format!("create node group {name}")),
            Self::Configure(name, change) => {
                Action::new("UpdateNodegroupConfig", format!("set {} of node group {name}", change.about))
            }
            Self::Roll(name, roll) => Action::new(
                "UpdateNodegroupVersion",
                format!("roll every node of node group {name} to {}", roll.about),
            ),
            Self::Delete(name, _) => {
                Action::new("DeleteNodegroup", format!("delete node group {name} and its nodes"))
            }
            Self::Tags(write) => write.action(),
        }
    }

    fn has_token(&self) -> bool {
        matches!(self, Self::Create(..) | Self::Configure(..) | Self::Roll(..))
    }
}

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let slot = Slot {
        resource: want.resource(),
        cluster_name: &want.cluster,
        cluster: have.cluster.as_ref(),
        occupant: have.group.as_ref().map(|group| &group.standing),
    };
    if want.state == State::Absent {
        return Ok(slot.vacate(|seen| GroupWrite::Delete(want.name.clone(), seen.clone())));
    }
    let mut plan = Plan { missing: have.ec2.missing.clone(), ..Plan::default() };
    if let Some(upgrade) = &have.cluster_upgrade {
        plan.wait(upgrade.clone());
    }
    match have.living() {
        Some(group) if group.is_unfit(want) => replace(want, have, &slot, group, &mut plan)?,
        Some(group) => keep(want, have, group, &mut plan)?,
        None => {
            slot.before_creation(&mut plan)?;
            let creation = match essentials(want) {
                Ok(essentials) => Creation::new(want, essentials, have, have.predecessor.as_ref())?,
                Err(lacking) => return lacking.instead_of_creation(plan),
            };
            plan.diff.create(&creation);
            create(creation, have, &mut plan)?;
        }
    }
    Ok(plan)
}

/// What `plan` creates, if anything.
pub fn creation(plan: &Plan) -> Option<&Creation> {
    plan.writes().find_map(|write| match write {
        GroupWrite::Create(_, creation) => Some(&**creation),
        _ => None,
    })
}

fn keep(want: &Want, have: &Observed, group: &Group, plan: &mut Plan) -> Result<()> {
    let (resource, standing) = (want.resource(), &group.standing);
    if standing.is_degraded() {
        return Err(standing.failure("it", "EKS takes no update until its health issues are mended"));
    }
    let sizes = Scaling { desired_size: want.scaling.desired_size.filter(|_| !have.resized), ..want.scaling };
    let change = match Change::plan(want, sizes, group, &mut plan.diff) {
        // The update in progress may be the one that moves the bound.
        Err(_) if standing.status == "UPDATING" => {
            plan.wait(resource.until_settled(standing));
            plan.implies_wait = true;
            return Ok(());
        }
        change => change?,
    };
    let roll = Roll::plan(want, have, group, &mut plan.diff)?;
    if change.is_some() || roll.is_some() {
        cluster::require(&want.cluster, have.cluster.as_ref(), plan)?;
        lifecycle::wait_until_idle(&resource, standing, &have.history, plan);
    }
    lifecycle::retag(&want.tags, &group.nodegroup_arn, &resource, &group.tags, plan, GroupWrite::Tags)?;
    if change.is_none() && roll.is_none() && standing.is_busy() {
        let updating = standing.status == "UPDATING";
        plan.wait(if updating { resource.until_settled(standing) } else { resource.until_active() });
    }
    // The settings go first, so that the roll runs under the new update limit.
    if let Some(change) = change {
        have.history.recall_failure("ConfigUpdate", plan);
        plan.write(GroupWrite::Configure(want.name.clone(), Box::new(change)));
    }
    if let Some(roll) = roll {
        require_control_plane(roll.version.as_ref().filter(|version| **version != group.version), have, plan);
        have.history.recall_failure("VersionUpdate", plan);
        plan.write(GroupWrite::Roll(want.name.clone(), roll));
    }
    Ok(())
}

fn replace(want: &Want, have: &Observed, slot: &Slot<'_>, old: &Group, plan: &mut Plan) -> Result<()> {
    plan.diff = old.fixed_differences(want);
    if !want.replace {
        let remedy = "`replace: true` deletes it, with all its nodes, and creates it again";
        return Err(lifecycle::unfit(&old.standing, &plan.diff, remedy));
    }
    let essentials = essentials(want).map_err(Lacking::instead_of_replacement)?;
    let spared = |error: Error| error.within("it was not deleted");
    let creation = Creation::new(want, essentials, have, Some(old)).map_err(spared)?;
    creation.check_as_successor(old, have.cluster.as_ref()).map_err(spared)?;

    Change::plan(want, want.scaling, old, &mut plan.diff)?;
    want.tags.change(&old.tags)?.record(&old.tags, &mut plan.diff);
    let version = creation.version.as_ref().or(have.cluster.as_ref().map(|cluster| &cluster.version));
    plan.diff.manage("version", &old.version, version);
    plan.diff.manage("release_version", &old.release_version, want.release.as_ref());
    if old.launch_template.is_some() && creation.launch_template.is_none() {
        plan.diff.add("launch_template", &old.launch_template, ());
        plan.warn("the new group has no launch template, since `disk_size` and `remote_access` exclude one");
    }
    slot.before_replacement(
        &old.standing,
        GroupWrite::Delete(want.name.clone(), old.standing.clone()),
        plan,
    )?;
    create(creation, have, plan).map_err(spared)
}

fn create(creation: Creation, have: &Observed, plan: &mut Plan) -> Result<()> {
    if let (Some(version), Some(cluster)) = (&creation.version, &have.cluster)
        && minor(version) < minor(&cluster.version)
    {
        return Err(Error::refused(format!(
            "EKS creates a node group only at its cluster's version, which is {} and not {version}",
            cluster.version
        )));
    }
    require_control_plane(creation.version.as_ref(), have, plan);
    plan.write(GroupWrite::Create(creation.name.clone(), Box::new(creation)));
    Ok(())
}

/// Nodes cannot be newer than their cluster. One that is being updated is judged when that is over.
fn require_control_plane(version: Option<&String>, have: &Observed, plan: &mut Plan) {
    if let (Some(version), Some(cluster)) = (version, &have.cluster)
        && minor(version) > minor(&cluster.version)
        && !cluster.standing.is_busy()
        && have.cluster_upgrade.is_none()
    {
        plan.missing = Some(lifecycle::needs_upgrade(cluster, &format!("version {version}")));
    }
}

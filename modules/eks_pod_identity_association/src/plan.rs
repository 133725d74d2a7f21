//! Decides what an association needs.

use converge_common::tags::Tags;
use converge_common::{Action, Error, Result, State, Write};
use converge_eks::lifecycle::{self, Lacking};
use converge_eks::tags::TagWrite;
use converge_eks::{Cluster, Described, Pending, cluster};
use serde::Deserialize;
use serde_json::json;

use crate::params::Want;

pub type Plan = converge_common::Plan<AssociationWrite, Pending>;

/// An association as EKS describes it. A listing has the names and the id alone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Association {
    pub association_id: String,
    pub association_arn: String,
    pub namespace: String,
    pub service_account: String,
    pub role_arn: String,
    pub owner_arn: Option<String>,
    pub target_role_arn: Option<String>,
    pub disable_session_tags: Option<bool>,
    pub policy: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub association: Option<Described<Association>>,
    /// It is read only if [`needs_cluster`] says so.
    pub cluster: Option<Cluster>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AssociationWrite {
    Create { title: String, role: String, tags: Tags },
    SetRole { title: String, role: String, of: Box<Association> },
    Delete { title: String, id: String },
    Tags(TagWrite),
}

impl Write for AssociationWrite {
    fn action(&self) -> Action {
        match self {
            Self::Create { title, role, .. } => {
                Action::new("CreatePodIdentityAssociation", format!("create {title} with role {role}"))
            }
            Self::SetRole { title, role, .. } => {
                Action::new("UpdatePodIdentityAssociation", format!("set the role of {title} to {role}"))
            }
            Self::Delete { title, .. } => {
                Action::new("DeletePodIdentityAssociation", format!("delete {title}"))
            }
            Self::Tags(write) => write.action(),
        }
    }

    fn has_token(&self) -> bool {
        matches!(self, Self::Create { .. } | Self::SetRole { .. })
    }
}

/// Whether a write other than of tags may be planned.
pub fn needs_cluster(want: &Want, association: Option<&Association>) -> bool {
    match want.state {
        State::Absent => association.is_some(),
        State::Present => {
            association.is_none_or(|have| want.role.as_ref().is_some_and(|role| *role != have.role_arn))
        }
    }
}

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let (mut plan, title) = (Plan::default(), want.title());
    let Some(association) = have.association.as_deref() else {
        return if want.state == State::Absent { Ok(plan) } else { create(want, have) };
    };
    if want.state == State::Absent {
        cluster::wait_if_busy(have.cluster.as_ref(), &mut plan);
        plan.diff.delete();
        plan.write(AssociationWrite::Delete { title, id: association.association_id.clone() });
    } else {
        if let Some(role) = plan.diff.manage("role_arn", &association.role_arn, want.role.as_ref()) {
            cluster::require(&want.cluster, have.cluster.as_ref(), &mut plan)?;
            let of = Box::new(association.clone());
            plan.write(AssociationWrite::SetRole { title: title.clone(), role: role.clone(), of });
        }
        let (arn, tags) = (&association.association_arn, &association.tags);
        lifecycle::retag(&want.tags, arn, title, tags, &mut plan, AssociationWrite::Tags)?;
    }
    match association.owner_arn.as_deref().filter(|owner| !owner.is_empty()) {
        Some(owner) if !plan.steps.is_empty() => Err(Error::refused(format!(
            "it belongs to the add-on {owner} and is left alone; change it through that add-on"
        ))),
        _ => Ok(plan),
    }
}

fn create(want: &Want, have: &Observed) -> Result<Plan> {
    let mut plan = Plan::default();
    cluster::require(&want.cluster, have.cluster.as_ref(), &mut plan)?;
    let Some(role) = want.role.clone() else {
        return Lacking::among(&[("role_arn", false)]).instead_of_creation(plan);
    };
    let tags = want.tags.for_creation();
    plan.diff.create(json!({
        "namespace": want.namespace, "service_account": want.service_account, "role_arn": role, "tags": tags,
    }));
    plan.write(AssociationWrite::Create { title: want.title(), role, tags: tags.unwrap_or_default() });
    Ok(plan)
}

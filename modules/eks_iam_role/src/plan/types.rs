//! What the plans for `present` and `absent` share.

use converge_common::text::show;
use converge_common::{Error, Result, Stop};
use serde_json::Value;

use crate::observed::{Need, Observed, Role};
use crate::spec::Spec;
use crate::trust::Site;
use crate::write::{Change, RoleWrite};

pub type Plan = converge_common::Plan<RoleWrite, Pending>;
pub type Memory = converge_common::Memory<RoleWrite, Observed>;

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    Eks(converge_eks::Pending),
    /// These instance profiles letting go of the role.
    InstanceProfiles(Vec<String>),
}

impl From<converge_eks::Pending> for Pending {
    fn from(pending: converge_eks::Pending) -> Self {
        Self::Eks(pending)
    }
}

pub fn site<'a>(spec: &'a Spec, have: &'a Observed) -> Result<Site<'a>, Stop<Need>> {
    let (partition, account) = (have.partition(), have.account()?);
    Ok(Site { partition, region: &have.region, account, cluster: spec.cluster_name() })
}

pub fn unrelated(spec: &Spec) -> String {
    format!("it trusts no principal of the purpose {}, so it may be an unrelated role", show(spec.purpose))
}

pub fn refuse_unrelated(spec: &Spec) -> Error {
    Error::refused(format!("{}, and is left alone; check `name` and `purpose`", unrelated(spec)))
}

/// The write that leaves the role with these trust statements, unless it has them.
pub fn set_trust(role: &Role, statements: Vec<Value>, plan: &mut Plan) -> Result<Option<Change>> {
    let mut document = role.trust.document.clone();
    if statements == document.statements {
        return Ok(None);
    }
    plan.diff.add("trust_statements", &document.statements, &statements);
    document.statements = statements;
    Ok(Some(Change::Trust(document.render()?)))
}

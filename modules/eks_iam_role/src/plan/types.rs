//! What the plans for `present` and `absent` share.

use converge_common::policy::Document;
use converge_common::text::show;
use converge_common::{Error, Result, Stop};
use serde_json::Value;

use crate::observed::{Need, Observed, Role};
use crate::quotas::{self, Quotas, USUAL_TRUST_CHARACTERS};
use crate::spec::Spec;
use crate::trust::{Site, admitted};
use crate::write::{Change, RoleWrite};

pub type Plan = converge_common::Plan<RoleWrite, Pending>;
pub type Memory = converge_common::Memory<RoleWrite, Observed>;

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    /// Work in the cluster of this name, or else in that of `cluster_name`.
    Eks(Option<String>, converge_eks::Pending),
    /// These instance profiles letting go of the role.
    InstanceProfiles(Vec<String>),
}

impl From<converge_eks::Pending> for Pending {
    fn from(pending: converge_eks::Pending) -> Self {
        Self::Eks(None, pending)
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

/// The account's quotas. If they may not be read, IAM decides, and nothing is removed to make room.
pub fn quotas(have: &Observed, plan: &mut Plan) -> Result<Quotas, Stop<Need>> {
    let quotas = have.quotas.if_permitted(Need::Quotas, "iam", "IAM's quotas", &mut plan.warnings)?;
    Ok(quotas.copied().unwrap_or_default())
}

/// The text of a trust policy that is to be stored, in place of one with the statements `old`.
pub fn trust_text(
    have: &Observed,
    old: &[Value],
    new: &Document,
    plan: &mut Plan,
) -> Result<String, Stop<Need>> {
    let text = new.render()?;
    let size = quotas::size(&text);
    if size > USUAL_TRUST_CHARACTERS
        && let Some(most) = quotas(have, plan)?.trust_characters.filter(|most| size > *most)
    {
        let cause = format!(
            "its trust policy would have {size} characters, and the account's quota is {most}; use a \
             pattern in `service_accounts` or another role, or have the quota raised"
        );
        return Err(Error::refused(cause).into());
    }
    admitted::costs(old, &new.statements, &mut plan.diff);
    Ok(text)
}

/// The write that leaves the role with these trust statements, unless it has them.
pub fn set_trust(
    have: &Observed,
    role: &Role,
    statements: Vec<Value>,
    plan: &mut Plan,
) -> Result<Option<Change>, Stop<Need>> {
    let (old, mut document) = (&role.trust.document.statements, role.trust.document.clone());
    if statements == *old {
        return Ok(None);
    }
    let only_in = |side: &[Value], other: &[Value]| -> Vec<Value> {
        side.iter().filter(|statement| !other.contains(statement)).cloned().collect()
    };
    plan.diff.add("trust_statements", only_in(old, &statements), only_in(&statements, old));
    document.statements = statements;
    Ok(Some(Change::Trust(trust_text(have, old, &document, plan)?)))
}

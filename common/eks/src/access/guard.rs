//! Nobody is cut off: not the caller, not the last cluster admin, and not the nodes.

use converge_common::{Error, State, Stop, Wait};

use super::entry::{ADMIN_POLICY, Access, Found, Need, STANDARD, is_admin};
use super::spec::EntrySpec;
use super::write::{AccessWrite, Edit};
use crate::names::account;
use crate::{Pending, uses};

/// Whether the entry would end without cluster admin, whatever it has now.
fn ends_without_admin(spec: &EntrySpec) -> bool {
    spec.state == State::Absent || spec.policies.as_ref().is_some_and(|policies| !is_admin(policies))
}

fn loses_admin(spec: &EntrySpec, have: &Access) -> Result<bool, Stop<Need>> {
    if !ends_without_admin(spec) || have.is_dead(&spec.principal) {
        return Ok(false);
    }
    match have.found.get(&spec.principal) {
        Some(found) => Ok(is_admin(found.policies.require(Need::PoliciesOf(spec.principal.clone()))?)),
        None if have.availability.makes_caller_admin() => is_caller(&spec.principal, have),
        None => Ok(false),
    }
}

pub(super) fn check_admins(specs: &[EntrySpec], have: &Access) -> Result<(), Stop<Need>> {
    let mut losers = Vec::new();
    for spec in specs {
        if loses_admin(spec, have)? {
            losers.push(spec);
        }
    }
    let keeps = |admin: &String| !losers.iter().any(|loser| loser.principal == *admin);
    let gains = |spec: &EntrySpec| {
        spec.state == State::Present
            && spec.policies.as_ref().is_some_and(is_admin)
            && !have.is_deleted(&spec.principal)
    };
    // The check before the revocation looks at such a grant again, once it is made.
    let another_is_granted = specs.iter().any(gains);
    for loser in losers.iter().filter(|loser| !loser.force) {
        let is_calling = is_caller(&loser.principal, have)?;
        let who = if is_calling {
            "who is making this call"
        } else if another_is_granted || have.admins.require(Need::Admins)?.iter().any(keeps) {
            continue;
        } else if let Some(denial) = &have.hidden_admin {
            return Err(denial.clone().into());
        } else {
            "the last who has it"
        };
        let cause = format!(
            "this would take cluster admin from {}, {who}; keep {ADMIN_POLICY} in its `policies`, \
             or use eks_access_entry with `force: true`",
            loser.principal
        );
        let refusal = Error::refused(cause);
        return Err(if is_calling { refusal } else { refusal.lacking(ADMIN_POLICY) }.into());
    }
    Ok(())
}

/// Whether `write` would shut out any nodes or capabilities that use the entry `found`.
pub(super) fn shuts_out_users(write: &AccessWrite, found: &Found) -> bool {
    let is_whole = matches!(write.edit, Edit::Delete(_));
    write.revocation.is_some()
        && write.principal.contains(":role/")
        && (is_whole || found.entry.kind != STANDARD)
}

/// Refuses to shut out what lives on, and returns the deletions to wait for first.
pub(super) fn check_users(spec: &EntrySpec, have: &Access) -> Result<Vec<Wait<Pending>>, Stop<Need>> {
    let uses = have.uses.require(Need::Uses)?.iter().filter(|it| it.is_of(&spec.principal));
    let what = format!("the access entry of {}", spec.principal);
    let waits = uses::guard(&what, uses, "keep it, or use eks_access_entry with `force: true`")?;
    Ok(waits.into_iter().map(|(_, wait)| wait).collect())
}

fn is_caller(principal: &str, have: &Access) -> Result<bool, Stop<Need>> {
    Ok(same_identity(principal, have.caller.require(Need::Caller)?))
}

/// Whether two ARNs are the same user or role. STS names a role's session, without the role's path,
/// and IAM's names ignore letter case.
pub fn same_identity(principal: &str, caller: &str) -> bool {
    match role_name(principal).zip(role_name(caller)) {
        Some((one, other)) => account(principal) == account(caller) && one.eq_ignore_ascii_case(other),
        None => principal.eq_ignore_ascii_case(caller),
    }
}

fn role_name(arn: &str) -> Option<&str> {
    match arn.splitn(6, ':').nth(5)?.split_once('/')? {
        ("role", path) => path.rsplit('/').next(),
        ("assumed-role", session) => session.split('/').next(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::same_identity;

    #[test]
    fn a_session_is_its_role_whatever_the_path() {
        let role = "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/Admin";
        assert!(same_identity(role, "arn:aws:sts::111122223333:assumed-role/Admin/me"));
        assert!(same_identity(role, "arn:aws:iam::111122223333:role/admin"));
        assert!(!same_identity(role, "arn:aws:sts::999922223333:assumed-role/Admin/me"));
        assert!(!same_identity(role, "arn:aws:sts::111122223333:assumed-role/Other/Admin"));
        assert!(!same_identity(role, "arn:aws:iam::111122223333:user/Admin"));
    }
}

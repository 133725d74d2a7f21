//! The lockout guard: cluster admin is not taken from the caller, nor from the last who has it.

use converge_common::{Error, Result, State};

use super::{Policies, Seen, Wanted, policy_name};

pub(super) const ADMIN_POLICY: &str = "AmazonEKSClusterAdminPolicy";

pub(super) fn is_admin(policies: &Policies) -> bool {
    policies.iter().any(|(arn, namespaces)| policy_name(arn) == ADMIN_POLICY && namespaces.is_empty())
}

/// Whether the entry would end without cluster admin, whatever it has now.
pub(super) fn ends_without_admin(wanted: &Wanted) -> bool {
    wanted.state == State::Absent || wanted.policies.as_ref().is_some_and(|policies| !is_admin(policies))
}

pub(super) fn loses_admin(wanted: &Wanted, seen: &Seen) -> bool {
    let has_it = match seen.found.get(&wanted.principal) {
        Some(found) => is_admin(&found.policies),
        None => seen.caller_becomes_admin && is_caller(&wanted.principal, seen),
    };
    has_it && ends_without_admin(wanted)
}

pub(super) fn check(wanted: &[Wanted], seen: &Seen) -> Result<()> {
    let losers: Vec<&Wanted> = wanted.iter().filter(|entry| loses_admin(entry, seen)).collect();
    let keeps = |admin: &String| !losers.iter().any(|loser| loser.principal == *admin);
    let gains =
        |entry: &Wanted| entry.state == State::Present && entry.policies.as_ref().is_some_and(is_admin);
    let one_remains = seen.admins.iter().any(keeps) || wanted.iter().any(gains);
    for loser in losers.iter().filter(|loser| !loser.force) {
        let who = match is_caller(&loser.principal, seen) {
            true => "who is making this call",
            false if !one_remains => "the last who has it",
            false => continue,
        };
        return Err(Error::refused(format!(
            "this would take cluster admin from {}, {who}; keep {ADMIN_POLICY} in its `policies`, \
             or use eks_access_entry with `force: true`",
            loser.principal
        )));
    }
    Ok(())
}

fn is_caller(principal: &str, seen: &Seen) -> bool {
    seen.caller.as_deref().is_some_and(|caller| same_identity(principal, caller))
}

/// STS names a role's session, without the role's path, and role names ignore letter case.
fn same_identity(principal: &str, caller: &str) -> bool {
    let account = |arn| str::split(arn, ':').nth(4);
    match (principal.split_once(":role/"), caller.split_once(":assumed-role/")) {
        (Some((_, path)), Some((_, session))) => {
            let (role, assumed) = (path.rsplit('/').next(), session.split('/').next());
            account(principal) == account(caller)
                && role.zip(assumed).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        }
        _ => principal.eq_ignore_ascii_case(caller),
    }
}

#[cfg(test)]
mod tests {
    use super::same_identity;

    #[test]
    fn a_session_is_its_role_whatever_the_path() {
        let role = "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/Admin";
        assert!(same_identity(role, "arn:aws:sts::111122223333:assumed-role/Admin/me"));
        assert!(!same_identity(role, "arn:aws:sts::999922223333:assumed-role/Admin/me"));
        assert!(!same_identity(role, "arn:aws:sts::111122223333:assumed-role/Other/Admin"));
        assert!(!same_identity(role, "arn:aws:iam::111122223333:user/Admin"));
    }
}

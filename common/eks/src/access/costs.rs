//! What a write to an entry means for people, as a plan's block says it.

use super::entry::{ADMIN_POLICY, Found, STANDARD, is_admin, policy_name};
use super::write::{AccessWrite, Edit};

/// `live` is the entry as it is, unless there is none or it is dead.
pub(super) fn of(write: &AccessWrite, live: Option<&Found>) -> Option<String> {
    let who = write.principal.rsplit(':').next().unwrap_or_default();
    let was_admin = live.and_then(|found| found.policies.known()).is_some_and(is_admin);
    let revokes = write.revocation.is_some() && live.is_some();
    Some(match &write.edit {
        Edit::Create { .. } => format!("lets {who} in"),
        Edit::Delete(_) if live?.entry.kind != STANDARD => format!("shuts out any nodes that run as {who}"),
        Edit::Delete(_) if was_admin => format!("shuts out the cluster admin {who}"),
        Edit::Delete(_) => format!("shuts out {who}"),
        Edit::Associate { policy, namespaces, .. }
            if policy_name(policy) == ADMIN_POLICY && namespaces.is_empty() =>
        {
            format!("makes {who} a cluster admin")
        }
        Edit::Associate { policy, .. } | Edit::Disassociate { policy } if revokes => {
            match policy_name(policy) {
                ADMIN_POLICY if was_admin => format!("takes cluster admin from {who}"),
                name if matches!(write.edit, Edit::Associate { .. }) => format!("narrows {name} for {who}"),
                name => format!("takes {name} from {who}"),
            }
        }
        Edit::Update { .. } if revokes => {
            format!("takes from {who} what is bound to its old username or groups")
        }
        _ => return None,
    })
}

//! The access entry that new nodes join by.
//!
//! EKS makes one with a group or a profile, unless the role has one already, and keeps it afterwards. So
//! a role that was made again finds its predecessor's dead entry, and its nodes would never join.

use converge_common::{Error, Fact, Result, Step, reads};

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::state::Need;
use super::write::ChildWrite;
use crate::Eks;
use crate::access::{self, AccessEntry, AccessWrite, Availability, Edit, Standing};
use crate::cluster::as_lag;

/// The entries that EKS makes by itself. They can hold no further grant, so making one anew drops none.
const MADE_BY_EKS: [&str; 3] = ["EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX"];

impl Eks {
    /// The entry of `role`, if the role has been made again since.
    pub(super) async fn find_dead_entry(&self, cluster: &str, role: &str) -> Result<Option<AccessEntry>> {
        let Some(found) = self.find_access_entry(cluster, role, false).await.map_err(as_lag)? else {
            return Ok(None);
        };
        match self.standing(role, &found).await? {
            Standing::Remade => Ok(Some(found.entry.value)),
            // An earlier part of this run makes the role again.
            Standing::Deleted if reads::will_be_made(role).iter().any(String::is_empty) => {
                Ok(Some(found.entry.value))
            }
            Standing::Hidden(denial) => Err(denial),
            // EKS itself refuses a role that does not exist.
            Standing::Live | Standing::Deleted => Ok(None),
        }
    }
}

impl<K: ChildKind> Context<'_, K> {
    /// If the plan creates something whose role has a dead entry, deletes that ahead of every other write.
    pub(super) fn renew_node_entry(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let role = plan.writes().find_map(|write| match write {
            ChildWrite::Create(new) if !new.restores => K::node_role(&new.settings).cloned(),
            _ => None,
        });
        let Some(role) = role else { return Ok(()) };
        let Some(cluster) = self.cluster()?.filter(|it| Availability::of(it) == Availability::Now) else {
            return Ok(());
        };
        let (fact, need) = (&self.have.dead_entry, Need::DeadEntry(role.clone()));
        let found = if plan
            .writes()
            .any(|write| matches!(write, ChildWrite::Delete(..) | ChildWrite::Replacing(_)))
        {
            Some(fact.require(need)?)
        } else {
            let is_iams = matches!(fact, Fact::Denied(it) if it.operation.as_deref() == Some("GetRole"));
            fact.if_permitted(
                need,
                if is_iams { "iam" } else { "eks" },
                "the role's access entry",
                &mut plan.warnings,
            )?
        };
        let Some(Some(entry)) = found else { return Ok(()) };
        if !MADE_BY_EKS.contains(&entry.kind.as_str()) {
            let cause = format!(
                "{role} was made again after its access entry, which is therefore dead and would keep the nodes \
                 out; it is of type {} and may hold other grants, so remove it with eks_access_entry",
                entry.kind
            );
            return Err(Error::refused(cause).into());
        }
        let diff = plan.diff.of(access::path(&role));
        diff.add_forcing("principal", "an earlier one of this name", &role);
        if !entry.tags.is_empty() {
            diff.cost("drops the dead entry's tags");
            plan.warn(format!("EKS makes the dead entry of {role} anew, without its tags"));
        }
        let edit = Edit::Delete(entry.incarnation.clone());
        // Groups that share the role take turns, or one could delete the entry that EKS has just made for another.
        let revocation = Some(format!("dead entries {} {}", self.have.endpoint, cluster.arn));
        let delete = AccessWrite { principal: role, edit, revocation, replaces: true };
        let first = plan.steps.iter().position(|step| matches!(step, Step::Write(_))).unwrap_or_default();
        plan.steps.insert(first, Step::Write(ChildWrite::DeadEntry(delete)));
        Ok(())
    }
}

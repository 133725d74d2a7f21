//! Plans the entries that `migrate_aws_auth` makes.

use std::collections::BTreeSet;

use converge_common::Error;
use converge_common::text::quote;
use converge_eks::Cluster;
use converge_eks::access::{self, Availability, EntrySpec, Found, same_identity};
use converge_eks::uses::Via;

use super::types::{Plan, Planned};
use crate::aws_auth::{self, Row};
use crate::observed::{Need, Observed};
use crate::spec::Spec;

/// What `migrate_aws_auth` adds to a task's entries.
#[derive(Default)]
pub(super) struct Migration {
    /// One of these takes the place of a listed entry for the same principal.
    pub entries: Vec<EntrySpec>,
    /// The admins' entries among them, which have [`aws_auth::UNFINISHED_TAG`] until they have their policy.
    pub unfinished: BTreeSet<String>,
    /// The roles that EKS itself gives an entry as the cluster leaves CONFIG_MAP.
    pub left_to_eks: Vec<String>,
}

impl Migration {
    pub fn lets_in(&self, principal: &str) -> bool {
        let mut all = self.entries.iter().map(|entry| &entry.principal).chain(&self.left_to_eks);
        all.any(|other| same_identity(other, principal))
    }

    /// Grants cluster admin to an entry that a killed run has left without it.
    pub fn resume(&mut self, principal: &str, found: &Found, listed: Option<&EntrySpec>) {
        let mut entry = listed.cloned().unwrap_or_default();
        entry.principal = principal.to_owned();
        entry.policies.get_or_insert_with(|| {
            found
                .policies
                .known()
                .cloned()
                .into_iter()
                .flatten()
                .chain(aws_auth::admin_policy(principal))
                .collect()
        });
        self.entries.push(entry);
        self.unfinished.insert(principal.to_owned());
    }
}

pub(super) fn listed<'a>(spec: &'a Spec, arn: &str) -> Option<&'a EntrySpec> {
    spec.access_entries.iter().find(|entry| same_identity(&entry.principal, arn))
}

/// Plans an entry for each of the rows that lack one, or adds the row to `blockers`.
pub(super) fn migrate<'a>(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    mut rows: Vec<&'a Row>,
    migration: &mut Migration,
    blockers: &mut Vec<(&'a Row, String)>,
    plan: &mut Plan,
) -> Planned<()> {
    if have.access.availability != Availability::Now {
        let uses = have.access.uses.require(Need::Access(access::Need::Uses))?.iter();
        let managed = uses.filter(|it| matches!(it.via, Via::Nodegroup | Via::FargateProfile));
        migration.left_to_eks = managed.map(|it| it.used.clone()).collect();
        for row in rows.extract_if(.., |row| migration.lets_in(&row.arn)) {
            // A node's entry has fixed groups, and counts in place of the row as soon as EKS has made it.
            if let Some(group) = row.groups.iter().find(|group| !aws_auth::is_group_of_nodes(group)) {
                let (role, group) = (&row.arn, quote(group));
                let cause = format!(
                    "the node role {role} would lose the group {group}, which a node's access entry cannot have; \
                     take that group out of its row in aws-auth first"
                );
                return Err(Error::refused(cause).into());
            }
        }
    }
    blockers.extend(rows.extract_if(.., |row| row.flaw().is_some()).map(|row| (row, String::new())));
    if rows.is_empty() {
        return Ok(());
    }
    // What the task lists names its principal in full, also in another account.
    let unlisted = rows.iter().filter(|row| listed(spec, &row.arn).is_none()).map(|row| row.arn.clone());
    let resolved = have.row_principals.require(Need::RowPrincipals(unlisted.collect()))?;
    // The caller's entry comes last, since Kubernetes turns the caller away for a moment after it is made.
    let caller = have.access.caller.require(Need::Access(access::Need::Caller))?;
    rows.sort_by_key(|row| same_identity(&row.arn, caller));
    for row in rows {
        let listed = listed(spec, &row.arn);
        let principal = listed.map(|entry| &entry.principal).or(resolved.get(&row.arn));
        let principal = principal.ok_or_else(|| "IAM has no such principal".to_owned());
        let entry = match principal.and_then(|principal| aws_auth::entry_for(row, principal, &cluster.arn)) {
            Ok(entry) => entry,
            Err(why) => {
                blockers.push((row, why));
                continue;
            }
        };
        if row.is_admin() && entry.username.is_none() && !row.username.is_empty() {
            let (principal, username) = (&entry.principal, quote(&row.username));
            plan.warn(format!(
                "EKS takes no username {username}, so audit logs will know {principal} by its ARN"
            ));
        }
        let entry = match listed.cloned() {
            Some(listed) => over(listed, entry),
            None => entry,
        };
        if row.is_admin() && entry.policies.is_some() {
            migration.unfinished.insert(entry.principal.clone());
        }
        migration.entries.push(entry);
    }
    Ok(())
}

/// A listed entry, with the row's values for what the task leaves out.
fn over(listed: EntrySpec, row: EntrySpec) -> EntrySpec {
    let is_for_nodes = |entry: &EntrySpec| entry.kind.as_ref().is_some_and(|kind| kind != access::STANDARD);
    let states_access = listed.username.is_some() || listed.groups.is_some() || listed.policies.is_some();
    if is_for_nodes(&listed) || (is_for_nodes(&row) && states_access) {
        return listed;
    }
    EntrySpec {
        kind: listed.kind.or(row.kind),
        username: listed.username.or(row.username),
        groups: listed.groups.or(row.groups),
        policies: listed.policies.or(row.policies),
        ..listed
    }
}

//! Holds the rows of `aws-auth` against the access entries: it gives rows their entries, and keeps a cluster from
//! mode API while a row has none.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::{list, quote};
use converge_common::{Error, Retry};
use converge_eks::Cluster;
use converge_eks::access::{self, Availability, EntrySpec, Found, Standing, policy_name, same_identity};
use converge_eks::uses::Via;
use converge_kube::Asked;

use super::types::{Memory, Plan, Planned};
use crate::aws_auth::{self, ADMIN_POLICY, AwsAuth, Row, UNFINISHED_TAG};
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::ClusterWrite;

/// What `migrate_aws_auth` adds to a task's entries.
#[derive(Default)]
pub(super) struct Migration {
    /// One of these takes the place of a listed entry for the same principal.
    pub entries: Vec<EntrySpec>,
    /// The admins' entries among them, which have [`UNFINISHED_TAG`] until they have their policy.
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
    fn resume(&mut self, principal: &str, found: &Found, listed: Option<&EntrySpec>) {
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

fn is_unfinished(found: &Found) -> bool {
    found.entry.tags.contains_key(UNFINISHED_TAG.0)
}

fn listed<'a>(spec: &'a Spec, arn: &str) -> Option<&'a EntrySpec> {
    spec.access_entries.iter().find(|entry| same_identity(&entry.principal, arn))
}

/// `to_api` says whether the plan has the step to mode API.
pub(super) fn plan(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    to_api: bool,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<Migration> {
    let mut migration = Migration::default();
    let is_ours = memory.accepted().any(|record| matches!(record.write, ClusterWrite::Create(_)));
    let has_rows = cluster.authentication_mode() != "API" && !cluster.lifecycle.is_creating() && !is_ours;
    if !has_rows || !spec.use_kubernetes || !(spec.migrate_aws_auth || to_api) {
        return Ok(migration);
    }
    let Some(aws_auth) = rows(spec, have, memory, &mut migration, plan)? else { return Ok(migration) };
    let entries = entries_of(&aws_auth.rows, have)?;
    let mut lacking = Vec::new();
    let mut blockers: Vec<(&Row, String)> = Vec::new();
    for row in &aws_auth.rows {
        let listed = listed(spec, &row.arn);
        let Some((principal, found)) = entries.get(&row.arn) else {
            lacking.push(row);
            continue;
        };
        match have.access.standings.get(*principal) {
            Some(Standing::Hidden(denial)) if to_api => return Err(denial.clone().into()),
            Some(Standing::Remade) if listed.is_some() => {}
            Some(Standing::Remade | Standing::Deleted) => blockers.push((row, "its entry is dead".to_owned())),
            _ if is_unfinished(found) && row.is_admin() && row.flaw().is_none() => match spec.migrate_aws_auth {
                true => migration.resume(principal, found, listed),
                false => blockers.push((row, "its entry is only half migrated".to_owned())),
            },
            _ if listed.is_some() => {}
            _ if spec.purge_access_entries && is_purged(principal, found, have)? => {
                blockers.push((row, "`purge_access_entries` removes its entry".to_owned()));
            }
            _ if spec.migrate_aws_auth && grants_less(found, row) => plan.warn(format!(
                "the entry of {principal} grants less than its row in aws-auth; it counts in place of the row \
                 already, and stays as it is"
            )),
            _ => {}
        }
    }
    match spec.migrate_aws_auth {
        true => migrate(spec, have, cluster, lacking, &mut migration, &mut blockers, plan)?,
        false => blockers.extend(lacking.into_iter().map(|row| (row, String::new()))),
    }

    let is_covered = |row: &Row| {
        !entries.contains_key(&row.arn) && (listed(spec, &row.arn).is_some() || migration.lets_in(&row.arn))
    };
    let name = |(row, why): &(&Row, String)| match row.flaw().unwrap_or(why) {
        "" => row.arn.clone(),
        why => format!("{} ({why})", quote(&row.arn)),
    };
    let names: Vec<_> = blockers
        .iter()
        .filter(|(row, _)| !is_covered(row))
        .map(name)
        .chain(aws_auth.others.clone())
        .collect();
    match (names.is_empty(), to_api) {
        (true, _) => {}
        (false, true) => return Err(refusal(spec, have, &names).into()),
        (false, false) => {
            plan.warn(format!(
                "these rows of aws-auth cannot be migrated, and block mode API: {}",
                list(&names)
            ));
            plan.unconverged = true;
        }
    }
    Ok(migration)
}

fn refusal(spec: &Spec, have: &Observed, names: &[String]) -> Error {
    let remedy = match (spec.migrate_aws_auth, have.access.availability) {
        (true, _) => "list them in `access_entries`, or remove the rows",
        (false, Availability::Now) => {
            "set `migrate_aws_auth: true`, list them in `access_entries`, or remove the rows"
        }
        (false, _) => {
            "set `migrate_aws_auth: true`, or move to API_AND_CONFIG_MAP first and give them entries"
        }
    };
    Error::refused(format!(
        "`authentication_mode: API` would cut off these rows of aws-auth, which no access entry covers: {}; {remedy}",
        list(names)
    ))
}

/// The ConfigMap. `None` if the caller's own entry has to be finished before it can be read.
fn rows<'a>(
    spec: &Spec,
    have: &'a Observed,
    memory: &Memory,
    migration: &mut Migration,
    plan: &mut Plan,
) -> Planned<Option<&'a AwsAuth>> {
    if let Asked::CannotAsk(error) = &have.aws_auth {
        // A new entry takes some seconds to work, and so does a new cluster's endpoint.
        let is_new = |then: &Observed| then.live().is_some_and(|cluster| cluster.lifecycle.is_creating());
        let may_lag = memory.sent().any(|record| matches!(record.write, ClusterWrite::Access(_)))
            || memory.observations().any(is_new);
        if spec.migrate_aws_auth && have.access.availability == Availability::Now {
            let caller = have.access.caller.require(Need::Access(access::Need::Caller))?;
            let row = [Row { arn: caller.clone(), ..Row::default() }];
            if let Some((principal, found)) =
                entries_of(&row, have)?.get(caller).filter(|(_, it)| is_unfinished(it))
            {
                migration.resume(principal, found, listed(spec, caller));
                plan.warn(
                    "aws-auth can be read only once the caller's entry is finished, so more may follow",
                );
                return Ok(None);
            }
        }
        if spec.migrate_aws_auth || may_lag {
            let retry = if may_lag { Retry::Lag } else { Retry::Never };
            return Err(error.clone().within("aws-auth cannot be read").with_retry(retry).into());
        }
    }
    have.aws_auth.require(Need::AwsAuth, "whom aws-auth lets in").map(Some)
}

/// The entry of each row that has one, with its principal, by the row's ARN.
fn entries_of<'a>(rows: &[Row], have: &'a Observed) -> Planned<BTreeMap<String, (&'a String, &'a Found)>> {
    if rows.is_empty() || have.access.availability != Availability::Now {
        return Ok(BTreeMap::new());
    }
    let principals = have.access.principals.require(Need::Access(access::Need::Principals))?;
    let pairs = rows.iter().flat_map(|row| {
        principals.iter().filter(|it| same_identity(it, &row.arn)).map(move |principal| (&row.arn, principal))
    });
    let pairs: Vec<_> = pairs.collect();
    if !pairs.is_empty() {
        have.row_entries.require(Need::RowEntries(pairs.iter().map(|(_, it)| (*it).clone()).collect()))?;
    }
    let mut found: Vec<_> = pairs
        .into_iter()
        .filter_map(|(arn, it)| Some((arn.clone(), (it, have.access.found.get(it)?))))
        .collect();
    // A role that has moved to another path can have a dead entry beside its live one.
    found.sort_by_key(|(_, (principal, _))| !have.access.is_dead(principal));
    Ok(BTreeMap::from_iter(found))
}

fn is_purged(principal: &str, found: &Found, have: &Observed) -> Planned<bool> {
    let caller = have.access.caller.require(Need::Access(access::Need::Caller))?;
    Ok(found.entry.kind == access::STANDARD && !same_identity(principal, caller))
}

fn grants_less(found: &Found, row: &Row) -> bool {
    let mut policies = found.policies.known().into_iter().flatten();
    let is_admin =
        policies.any(|(arn, namespaces)| policy_name(arn) == ADMIN_POLICY && namespaces.is_empty());
    let lacks =
        |group: &String| !group.starts_with("system:") && !found.entry.kubernetes_groups.contains(group);
    found.entry.kind == access::STANDARD && !is_admin && (row.is_admin() || row.groups.iter().any(lacks))
}

/// Plans an entry for each of the rows that lack one, or adds the row to `blockers`.
fn migrate<'a>(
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
        rows.retain(|row| !migration.lets_in(&row.arn));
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
        if entry.policies.is_some() && listed.is_none_or(|listed| listed.policies.is_none()) {
            migration.unfinished.insert(entry.principal.clone());
        }
        if row.is_admin() && entry.username.is_none() && !row.username.is_empty() {
            let (principal, username) = (&entry.principal, quote(&row.username));
            plan.warn(format!(
                "EKS takes no username {username}, so audit logs will know {principal} by its ARN"
            ));
        }
        migration.entries.push(match listed.cloned() {
            Some(listed) => over(listed, entry),
            None => entry,
        });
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

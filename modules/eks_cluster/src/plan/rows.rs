//! Holds the rows of `aws-auth` against the access entries, and keeps a cluster from mode API while a row has none.

use std::collections::BTreeMap;

use converge_common::text::{list, quote};
use converge_common::{Error, Retry};
use converge_eks::Cluster;
use converge_eks::access::{self, Availability, Found, Standing, policy_name, same_identity};
use converge_kube::Asked;

use super::migration::{Migration, listed, migrate};
use super::types::{Memory, Plan, Planned};
use crate::aws_auth::{ADMIN_POLICY, AwsAuth, Row, UNFINISHED_TAG};
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::ClusterWrite;

fn is_unfinished(found: &Found) -> bool {
    found.entry.tags.contains_key(UNFINISHED_TAG.0)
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
    if !has_rows || !spec.use_kubernetes {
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

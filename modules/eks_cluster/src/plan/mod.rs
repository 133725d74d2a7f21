//! Decides what a cluster needs.

mod create;
mod delete;
mod settings;
mod update;

use converge_common::text::{list, quote};
use converge_common::{Diff, Error, Kind, Result, State};
use converge_eks::names::Unordered;
use converge_eks::{Cluster, Resource, access};
use serde_json::{Map, Value};

pub use settings::support_type;
pub use update::{may_update, upgrades};

use crate::observe::{Network, Observed};
use crate::probe::{self, ClusterPending};
use crate::want::Want;
use crate::write::ClusterWrite;

pub type Plan = converge_common::Plan<ClusterWrite, ClusterPending>;

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let implies_wait = want.wait_for_endpoint || !want.access_entries.is_empty();
    let mut plan = Plan { implies_wait, ..Plan::default() };
    let cluster = have.cluster.as_deref();
    let staying = cluster.filter(|cluster| !cluster.standing.is_deleting());
    if let (Some(leaving), None) = (cluster, staying) {
        plan.wait(Resource::Cluster.until_gone(&leaving.standing).map(Into::into));
    }
    match (want.state, staying) {
        (State::Absent, None) => {}
        (State::Absent, Some(cluster)) => delete::plan(want, have, cluster, &mut plan)?,
        (State::Present, None) => create::plan(want, have, &mut plan)?,
        (State::Present, Some(cluster)) if cluster.standing.has_failed() => {
            return Err(cluster.standing.failure("it", "a failed cluster can only be deleted"));
        }
        (State::Present, Some(cluster)) => {
            update::plan(want, have, cluster, &mut plan)?;
            if want.wait_for_endpoint {
                match probe::watch(cluster) {
                    Some(watch) => plan.finally = Some(watch),
                    None => plan.wait(Resource::Cluster.until_active().map(Into::into)),
                }
            }
        }
    }
    Ok(plan)
}

pub fn takes_access_entries(cluster: &Cluster) -> bool {
    cluster.authentication_mode() != "CONFIG_MAP"
        && !matches!(cluster.standing.status.as_str(), "CREATING" | "PENDING")
}

/// Refuses what a cluster that ends in authentication `mode` cannot have.
fn check_mode_suits(want: &Want, mode: &str) -> Result<()> {
    let needs =
        [("access_entries", !want.access_entries.is_empty()), ("auto_mode", want.auto_mode == Some(true))];
    match needs.iter().find(|(_, given)| *given && mode == "CONFIG_MAP") {
        Some((name, _)) => Err(Error::refused(format!(
            "`{name}` cannot be used while the cluster stays in CONFIG_MAP; set `authentication_mode: API_AND_CONFIG_MAP`"
        ))),
        None => Ok(()),
    }
}

fn access_writes(want: &Want, have: &Observed, diff: &mut Diff) -> Result<Vec<ClusterWrite>> {
    let changes = access::plan(&want.access_entries, &have.access)?;
    let (mut before, mut after) = (Map::new(), Map::new());
    for (principal, one) in changes.diffs {
        before.insert(principal.clone(), Value::Object(one.before));
        after.insert(principal, Value::Object(one.after));
    }
    diff.add("access_entries", before, after);
    Ok(changes.writes.into_iter().map(ClusterWrite::Access).collect())
}

/// The wanted security groups as ids. One that is not found keeps its name, and is noted as missing.
fn group_ids(want: &Want, network: &Network, missing: &mut Option<Error>) -> Option<Unordered<String>> {
    let unknown: Vec<_> =
        want.group_names().into_iter().filter(|name| !network.group_ids.contains_key(*name)).collect();
    if !unknown.is_empty() {
        let names = list(unknown.into_iter().map(quote));
        let cause = match &network.vpc {
            Some(vpc) => format!("`security_groups` names {names}, which {vpc} does not have"),
            None => {
                format!("`security_groups` names {names}, but none of `subnets` exists to tell the VPC by")
            }
        };
        *missing = Some(Error::new(Kind::NotFound, cause));
    }
    let id = |group: &String| network.group_ids.get(group).unwrap_or(group).clone();
    want.groups.as_ref().map(|groups| Unordered::new(groups.iter().map(id)))
}

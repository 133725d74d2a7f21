//! Plans the cluster's `access_entries`.

use converge_common::{Error, Result};
use converge_eks::access;
use serde_json::{Map, Value};

use super::types::{Plan, Planned};
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::ClusterWrite;

/// Refuses what a cluster that ends in authentication `mode` cannot have.
pub(super) fn check_mode_suits(spec: &Spec, mode: &str) -> Result<()> {
    let needs =
        [("access_entries", !spec.access_entries.is_empty()), ("auto_mode", spec.auto_mode == Some(true))];
    match needs.iter().find(|(_, given)| *given && mode == "CONFIG_MAP") {
        Some((name, _)) => Err(Error::refused(format!(
            "`{name}` cannot be used while the cluster stays in CONFIG_MAP; set `authentication_mode: API_AND_CONFIG_MAP`"
        ))),
        None => Ok(()),
    }
}

pub(super) fn writes(spec: &Spec, have: &Observed, plan: &mut Plan) -> Planned<Vec<ClusterWrite>> {
    let changes = access::plan(&spec.access_entries, &have.access).map_err(|stop| stop.map(Need::Access))?;
    let (mut before, mut after) = (Map::new(), Map::new());
    for (principal, one) in changes.diffs {
        before.insert(principal.clone(), Value::Object(one.before));
        after.insert(principal, Value::Object(one.after));
    }
    plan.diff.add("access_entries", before, after);
    plan.warnings.extend(changes.warnings);
    Ok(changes.writes.into_iter().map(ClusterWrite::Access).collect())
}

//! Updates of a cluster, a node group or an add-on: starting, ending and describing them.

use serde_json::{Value, json};

use super::{Cluster, Cx, Json, Kind, children, later, not_found, unhealthy};
use crate::state::State;
use crate::timing::Op;
use crate::wire::Result;

/// The child that an update belongs to, or none for the cluster's own.
type Owner<'a> = Option<(Kind, &'a str)>;

pub(super) fn owner(owner: Owner) -> String {
    owner.map(|(kind, name)| format!("{}/{name}", kind.path())).unwrap_or_default()
}

/// An update that has passed its checks.
pub(super) struct Change {
    pub op: Op,
    /// The update's `type`.
    pub kind: &'static str,
    pub params: Vec<(&'static str, Value)>,
    /// The members of the description that a success replaces.
    pub members: Value,
    /// Whether pods that will not drain are evicted anyway.
    pub force: bool,
}

impl Change {
    pub fn new(op: Op, kind: &'static str, params: Vec<(&'static str, Value)>, members: Value) -> Self {
        Change { op, kind, params, members, force: false }
    }
}

impl Cluster {
    pub(super) fn running_update(&self, of: Owner) -> Option<&Value> {
        let of = owner(of);
        self.updates.iter().find(|update| update["status"] == "InProgress" && update["_owner"] == of)
    }

    fn subject(&mut self, child: Option<Kind>, name: &str) -> Option<&mut Value> {
        match child {
            Some(kind) => self.find_mut(kind, name),
            None => Some(&mut self.doc),
        }
    }
}

/// Starts an update of the cluster, or of the child of this kind that the path names.
pub(super) fn start(cx: &mut Cx, child: Option<Kind>, change: Change) -> Result<Value> {
    let name = cx.path[usize::from(child.is_some())].clone();
    let update = begin(cx.state, &cx.arn, child, &name, change);
    cx.open_spell(Op::UpdateUnseen, update["id"].text());
    let id = update["id"].clone();
    cx.later(Op::StatusLag, &name.clone(), move |cluster, _| {
        let running = cluster.running_update(child.map(|kind| (kind, name.as_str())));
        if running.is_some_and(|update| update["id"] == id)
            && let Some(doc) = cluster.subject(child, &name)
        {
            doc["status"] = "UPDATING".into();
        }
    });
    Ok(json!({"update": update}))
}

pub(crate) fn start_own_update(state: &mut State, arn: &str, name: &str) -> String {
    let params = vec![("PlatformVersion", json!("eks.2"))];
    let change = Change::new(Op::ClusterUpdate, "ConfigUpdate", params, json!({"platformVersion": "eks.2"}));
    begin(state, arn, None, name, change)["id"].text().into()
}

fn begin(state: &mut State, arn: &str, child: Option<Kind>, name: &str, change: Change) -> Value {
    let params = change.params.iter().filter(|(_, value)| !value.is_null()).map(|(kind, value)| {
        json!({"type": kind, "value": value.as_str().map_or_else(|| value.to_string(), String::from)})
    });
    let id = state.uuid();
    let update = json!({
        "id": id,
        "status": "InProgress",
        "type": change.kind,
        "params": params.collect::<Vec<_>>(),
        "createdAt": state.creation_time(),
        "errors": [],
        "_owner": owner(child.map(|kind| (kind, name))),
    });
    if let Some(cluster) = state.eks.cluster_mut(arn) {
        cluster.updates.push(update.clone());
    }
    let key = name.to_owned();
    let ends = state.epoch() + state.duration(change.op).as_secs_f64();
    later(state, arn, change.op, name, move |cluster, failure| {
        let failure = failure.filter(|failure| !(change.force && failure.code == "PodEvictionFailure"));
        if let Some(update) = cluster.updates.iter_mut().find(|update| update["id"] == id) {
            update["status"] = if failure.is_some() { "Failed" } else { "Successful" }.into();
            if let Some(failure) = &failure {
                let resource = match change.op {
                    Op::NodegroupRoll => "ip-10-0-1-17.ec2.internal",
                    _ => &key,
                };
                update["errors"] = json!([{"errorCode": failure.code, "errorMessage": failure.message, "resourceIds": [resource]}]);
            }
        }
        if change.op == Op::IdentityProviderUpdate {
            cluster.settle_identity_providers(failure.is_some());
        }
        let Some(doc) = cluster.subject(child, &key) else { return };
        // A node group's issues go with its nodes: in a roll, or by scaling to zero as AWS's workshop does.
        let replaces_nodes =
            change.op == Op::NodegroupRoll || change.members["scalingConfig"]["desiredSize"] == 0;
        let still_degraded = child == Some(Kind::Nodegroup)
            && !doc["health"]["issues"].items().is_empty()
            && !(replaces_nodes && failure.is_none());
        doc["status"] = if still_degraded { "DEGRADED" } else { "ACTIVE" }.into();
        if child.is_some() {
            doc["modifiedAt"] = ends.into();
            if !still_degraded {
                doc["health"] = json!({"issues": []});
            }
        }
        match (failure, change.members) {
            (Some(failure), _) if child == Some(Kind::Addon) => {
                doc["status"] = "UPDATE_FAILED".into();
                doc["health"] = unhealthy(&failure, &key);
            }
            (None, Value::Object(members)) => members.into_iter().for_each(|(name, value)| doc[name] = value),
            _ => {}
        }
    });
    update
}

/// The updates of the cluster, or of the child that the query names.
fn asked_for<'a>(cx: &'a Cx) -> Result<impl Iterator<Item = &'a Value>> {
    let named = |kind, parameter| cx.request.param(parameter).map(|name| (kind, name));
    let child = named(Kind::Nodegroup, "nodegroupName")
        .or(named(Kind::Addon, "addonName"))
        .or(named(Kind::Capability, "capabilityName"));
    if let Some((kind, name)) = child {
        children::find(cx, kind, name)?;
    }
    let of = owner(child);
    Ok(cx.cluster()?.updates.iter().filter(move |update| update["_owner"] == of))
}

/// Ids are random and sorted, so their order says nothing of their age.
pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    cx.page_of_names("updateIds", asked_for(cx)?.map(|update| update["id"].text()))
}

pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    let id = &cx.path[1];
    let hidden = cx.lags(Op::UpdateUnseen, id);
    let update = asked_for(cx)?.find(|update| update["id"] == *id && !hidden);
    Ok(json!({"update": update.ok_or_else(|| not_found(format!("No update found for ID: {id}")))?}))
}

//! What profiles, node groups, add-ons and capabilities have in common.

use serde_json::{Value, json};

use super::{Cx, Kind, in_use, not_found, unhealthy};
use crate::timing::Op;
use crate::wire::{Result, require};

/// The child that the path names.
pub(super) fn named(cx: &Cx, kind: Kind) -> Result<Value> {
    find(cx, kind, &cx.path[1])
}

pub(super) fn find(cx: &Cx, kind: Kind, name: &str) -> Result<Value> {
    cx.cluster()?.find(kind, name).cloned().ok_or_else(|| {
        not_found(match kind {
            Kind::Profile => format!("No Fargate Profile found with name: {name}."),
            Kind::Nodegroup => format!("No node group found for name: {name}."),
            Kind::Addon => format!("No addon: {name} found in cluster: {}", cx.path[0]),
            Kind::Entry => "The requested resource does not exist.".into(),
            Kind::Association => format!("No service account role association found for ID: {name}"),
            Kind::IdentityProvider => {
                format!("No config found for cluster: {}, config type: oidc, config name: {name}", cx.path[0])
            }
            Kind::Capability => format!("No capability found for name: {name}."),
        })
    })
}

pub(super) fn describe(cx: &mut Cx, kind: Kind) -> Result<Value> {
    Ok(json!({kind.member(): named(cx, kind)?}))
}

pub(super) fn list(cx: &mut Cx, kind: Kind, member: &str) -> Result<Value> {
    cx.page_of_names(member, cx.cluster()?.all(kind).map(|(name, _)| name.as_str()))
}

/// Stores a checked description as `CREATING`, until `op` ends.
pub(super) fn create(cx: &mut Cx, kind: Kind, op: Op, name: &str, mut doc: Value) -> Result<Value> {
    doc["clusterName"] = cx.path[0].as_str().into();
    doc["createdAt"] = cx.state.creation_time().into();
    if kind != Kind::Profile {
        doc["modifiedAt"] = doc["createdAt"].clone();
    }
    doc["status"] = "CREATING".into();
    doc["health"] = json!({"issues": []});
    doc["tags"] = super::tags::initial(cx.body)?;
    cx.cluster_mut()?.insert(kind, name, doc.clone());
    let key = name.to_owned();
    cx.later(op, name, move |cluster, failure| {
        let Some(doc) = cluster.find_mut(kind, &key) else { return };
        doc["status"] = if failure.is_some() { "CREATE_FAILED" } else { "ACTIVE" }.into();
        if let Some(failure) = failure {
            doc["health"] = unhealthy(&failure, &key);
        }
    });
    Ok(json!({kind.member(): doc}))
}

/// Marks the child that the path names as `DELETING`, until `op` ends. Its creation, if running, is dropped.
pub(super) fn delete(cx: &mut Cx, kind: Kind, creation: Op, op: Op) -> Result<Value> {
    let mut doc = named(cx, kind)?;
    let name = cx.path[1].clone();
    require!(doc["status"] != "DELETING", in_use, "{name} is already being deleted");
    require!(
        cx.cluster()?.running_update(Some((kind, &name))).is_none(),
        in_use,
        "Cannot delete {name} because it currently has an update in progress"
    );
    doc["status"] = "DELETING".into();
    cx.cluster_mut()?.insert(kind, &name, doc.clone());
    cx.state.jobs.retain(|job| !(job.op == creation && job.cluster == cx.arn && job.name == name));
    cx.later(op, &name.clone(), move |cluster, failure| match (failure, cluster.find_mut(kind, &name)) {
        (Some(failure), Some(doc)) => {
            doc["status"] = "DELETE_FAILED".into();
            doc["health"] = unhealthy(&failure, &name);
        }
        _ => cluster.remove_with_dependants(kind, &name),
    });
    Ok(json!({kind.member(): doc}))
}

impl super::Cluster {
    /// Removes a child with its updates and the pod identity associations that it owns.
    fn remove_with_dependants(&mut self, kind: Kind, name: &str) {
        if kind == Kind::Addon {
            self.remove_associations_of(name);
        }
        let owner = super::update::owner(Some((kind, name)));
        self.updates.retain(|update| update["_owner"] != owner);
        self.remove(kind, name);
    }

    pub(super) fn remove_associations_of(&mut self, addon: &str) {
        let Some(arn) = self.find(Kind::Addon, addon).map(|doc| doc["addonArn"].clone()) else { return };
        let owned = self.all(Kind::Association).filter(|(_, doc)| doc["ownerArn"] == arn);
        for id in owned.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.remove(Kind::Association, &id);
        }
    }
}

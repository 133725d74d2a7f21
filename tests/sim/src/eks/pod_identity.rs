//! Pod identity associations: one for each service account, addressed by an id.

use serde_json::{Value, json};

use super::{Cx, Json, Kind, check_kubernetes_name, children, in_use, invalid, invalid_request, tags};
use crate::sts::is_iam;
use crate::wire::{Refusal, Result, require};

const UPDATABLE: [&str; 4] = ["roleArn", "targetRoleArn", "disableSessionTags", "policy"];

/// Lays the updatable members of a request over a description.
fn apply(cx: &mut Cx, doc: &mut Value, asked: &Value) -> Result<()> {
    for member in UPDATABLE.into_iter().filter(|member| !asked[member].is_null()) {
        doc[member] = if asked[member] == "" { Value::Null } else { asked[member].clone() };
    }
    require!(
        doc.get("policy").is_none_or(Value::is_null) || doc["disableSessionTags"] == true,
        invalid,
        "When policy is specified, disableSessionTags must be set to true"
    );
    require!(
        doc["policy"]
            .as_str()
            .is_none_or(|text| serde_json::from_str::<Value>(text).is_ok_and(|policy| policy.is_object())),
        invalid,
        "The policy is not a valid JSON policy document"
    );
    // A target role may be in another account. Its trust policy names the association by this id (user guide,
    // "Access AWS resources using EKS Pod Identity target IAM roles").
    if let Some(target) = doc["targetRoleArn"].as_str() {
        require!(is_iam(target, "role"), invalid, "The targetRoleArn is not a valid IAM role ARN: {target}");
        let parts = [
            &cx.request.region,
            &cx.caller.account,
            &cx.path[0],
            doc["namespace"].text(),
            doc["serviceAccount"].text(),
        ];
        doc["externalId"] = parts.join("/").into();
    }
    let role = doc["roleArn"].text();
    require!(
        is_iam(role, "role"),
        |message| Refusal::new(403, "AccessDeniedException", message),
        "Cross-account pass role is not allowed."
    );
    require!(cx.role_is_visible("roleArn", role)?, invalid, "Role provided in the request does not exist.");
    require!(
        cx.role_trusts(role, "pods.eks.amazonaws.com"),
        invalid,
        "Trust policy of the role provided is invalid."
    );
    Ok(())
}

/// Stores a new association, which an add-on may own.
pub(super) fn add(cx: &mut Cx, asked: &Value, owner: Option<&str>) -> Result<Value> {
    if cx.cluster()?.doc["status"] != "UPDATING" {
        cx.active_cluster()?;
    }
    let id = format!("a-{}", cx.state.hex(17));
    let now = cx.state.creation_time();
    let mut doc = json!({
        "clusterName": cx.path[0],
        "associationArn": cx.arn_of("podidentityassociation", &format!("{}/{id}", cx.path[0])),
        "associationId": id,
        "tags": tags::initial(asked)?,
        "createdAt": now,
        "modifiedAt": now,
        "ownerArn": owner,
        "disableSessionTags": false,
    });
    for (member, longest, marks) in [("namespace", 63, "-"), ("serviceAccount", 253, "-.")] {
        let name = asked[member].text();
        check_kubernetes_name(member, name, longest, marks)?;
        doc[member] = name.into();
    }
    apply(cx, &mut doc, asked)?;
    let same_account =
        |other: &Value| ["namespace", "serviceAccount"].iter().all(|member| other[member] == doc[member]);
    if let Some((id, other)) = cx.cluster()?.all(Kind::Association).find(|(_, other)| same_account(other)) {
        return Err(in_use(match other["roleArn"] == doc["roleArn"] {
            true => format!("Association already exists: {id}"),
            false => format!(
                "The service account is already associated with a different IAM role: {}",
                other["roleArn"].text()
            ),
        }));
    }
    cx.cluster_mut()?.insert(Kind::Association, &id, doc.clone());
    Ok(doc)
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    Ok(json!({"association": add(cx, cx.body, None)?}))
}

/// Summaries carry no role.
pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    let filters = ["namespace", "serviceAccount"];
    let wanted = |doc: &Value| {
        filters.iter().all(|name| cx.request.param(name).is_none_or(|value| doc[name] == value))
    };
    let members =
        ["clusterName", "namespace", "serviceAccount", "associationArn", "associationId", "ownerArn"];
    let summary = |doc: &Value| members.iter().map(|member| (*member, doc[member].clone())).collect();
    let found = cx.cluster()?.all(Kind::Association).filter(|(_, doc)| wanted(doc));
    cx.page("associations", found.map(|(id, doc)| (id.clone(), summary(doc))).collect())
}

fn unowned(cx: &Cx) -> Result<Value> {
    let doc = children::named(cx, Kind::Association)?;
    require!(
        doc["ownerArn"].is_null(),
        invalid_request,
        "The association is owned by {}, and can only be changed through that add-on",
        doc["ownerArn"].text()
    );
    Ok(doc)
}

pub(super) fn update(cx: &mut Cx) -> Result<Value> {
    let (old, id) = (unowned(cx)?, &cx.path[1]);
    let mut doc = old.clone();
    apply(cx, &mut doc, cx.body)?;
    require!(
        UPDATABLE.iter().any(|member| doc[member] != old[member]),
        invalid,
        "The update must change at least one value"
    );
    doc["modifiedAt"] = cx.state.epoch().into();
    cx.cluster_mut()?.insert(Kind::Association, id, doc.clone());
    Ok(json!({"association": doc}))
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    let (doc, id) = (unowned(cx)?, &cx.path[1]);
    cx.cluster_mut()?.remove(Kind::Association, id);
    Ok(json!({"association": doc}))
}

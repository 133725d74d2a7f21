//! Changing a node group's settings, and rolling its nodes.

use serde_json::{Value, json};

use super::nodegroup_settings::{self, same_taint};
use super::update::{self, Change};
use super::{
    Cx, Json, Kind, children, in_use, invalid, invalid_request, nodegroup, nodegroup_template, versions,
};
use crate::ami;
use crate::timing::Op;
use crate::wire::{Result, require};

/// The health issues that do not stand in the way of a roll (AWS re:Post, eks-managed-node-group-update).
const ROLLABLE_ISSUES: [&str; 5] = [
    "AsgInstanceLaunchFailures",
    "InstanceLimitExceeded",
    "InsufficientFreeAddresses",
    "ClusterUnreachable",
    "Ec2LaunchTemplateVersionMismatch",
];

/// The group's description, if it can take an update now.
fn idle(cx: &Cx) -> Result<Value> {
    let doc = children::named(cx, Kind::Nodegroup)?;
    require!(
        (doc["status"] == "ACTIVE"
            || (doc["status"] == "DEGRADED" && cx.state.config.rules.degraded_updates))
            && cx.cluster()?.running_update(Some((Kind::Nodegroup, &cx.path[1]))).is_none(),
        in_use,
        "Nodegroup cannot be updated as it is currently not in Active State"
    );
    Ok(doc)
}

fn labels(current: &Value, asked: &Value) -> Result<Value> {
    nodegroup_settings::check_labels(&asked["addOrUpdateLabels"])?;
    let (added, removed) =
        (asked["addOrUpdateLabels"].as_object().cloned().unwrap_or_default(), asked["removeLabels"].texts());
    require!(
        !added.is_empty() || !removed.is_empty(),
        invalid,
        "The labels payload must add or remove a label"
    );
    require!(
        !removed.iter().any(|key| added.contains_key(*key)),
        invalid,
        "A label cannot be both added and removed"
    );
    let mut labels = current.as_object().cloned().unwrap_or_default();
    labels.retain(|key, _| !removed.contains(&key.as_str()));
    labels.extend(added);
    Ok(labels.into())
}

fn taints(current: &Value, asked: &Value) -> Result<Value> {
    let (added, removed) = (asked["addOrUpdateTaints"].items(), asked["removeTaints"].items());
    let among = |list: &[Value], taint: &Value| list.iter().any(|other| same_taint(taint, other));
    require!(
        !added.is_empty() || !removed.is_empty(),
        invalid,
        "The taints payload must add or remove a taint"
    );
    require!(
        !removed.iter().any(|taint| among(added, taint)),
        invalid,
        "A taint cannot be both added and removed"
    );
    let kept = current.items().iter().filter(|taint| !among(added, taint) && !among(removed, taint));
    let taints: Vec<_> = added.iter().chain(kept).cloned().collect();
    nodegroup_settings::check_taints(&taints)?;
    Ok(if taints.is_empty() { Value::Null } else { taints.into() })
}

/// The API reference promises to keep only `enabled` where an update leaves it out.
fn warm_pool(group: &Value, asked: &Value) -> Result<Value> {
    nodegroup_settings::check_warm_pool(asked, group["amiType"].text())?;
    let mut pool = asked.clone();
    pool["enabled"] = asked["enabled"].or(group["warmPoolConfig"]["enabled"] == true);
    Ok(pool)
}

pub(super) fn config(cx: &mut Cx) -> Result<Value> {
    let (doc, body) = (idle(cx)?, cx.body);
    let mut members = json!({});
    for (member, asked) in body.as_object().into_iter().flatten().filter(|(_, asked)| !asked.is_null()) {
        members[member] = match member.as_str() {
            "clientRequestToken" => continue,
            "scalingConfig" => nodegroup::scaling(cx, Some(&doc[member]))?,
            "labels" => labels(&doc[member], asked)?,
            "taints" => taints(&doc[member], asked)?,
            "updateConfig" => nodegroup_settings::check_update_config(asked).map(|()| asked.clone())?,
            "nodeRepairConfig" => nodegroup_settings::check_node_repair(asked).map(|()| asked.clone())?,
            "warmPoolConfig" => warm_pool(&doc, asked)?,
            _ => asked.clone(),
        };
    }
    require!(members != json!({}), invalid, "No changes needed for the node group config provided");
    let params = [
        ("MinSize", "/scalingConfig/minSize"),
        ("MaxSize", "/scalingConfig/maxSize"),
        ("DesiredSize", "/scalingConfig/desiredSize"),
        ("LabelsToAdd", "/labels/addOrUpdateLabels"),
        ("LabelsToRemove", "/labels/removeLabels"),
        ("TaintsToAdd", "/taints/addOrUpdateTaints"),
        ("TaintsToRemove", "/taints/removeTaints"),
        ("MaxUnavailable", "/updateConfig/maxUnavailable"),
        ("MaxUnavailablePercentage", "/updateConfig/maxUnavailablePercentage"),
        ("UpdateStrategy", "/updateConfig/updateStrategy"),
        ("NodeRepairEnabled", "/nodeRepairConfig/enabled"),
        ("NodeRepairConfig", "/nodeRepairConfig"),
        ("WarmPoolEnabled", "/warmPoolConfig/enabled"),
        ("WarmPoolMinSize", "/warmPoolConfig/minSize"),
        ("WarmPoolMaxGroupPreparedCapacity", "/warmPoolConfig/maxGroupPreparedCapacity"),
        ("WarmPoolState", "/warmPoolConfig/poolState"),
        ("WarmPoolReuseOnScaleIn", "/warmPoolConfig/reuseOnScaleIn"),
    ];
    let params = params.map(|(name, member)| (name, body.pointer(member).cloned().unwrap_or_default()));
    update::start(
        cx,
        Some(Kind::Nodegroup),
        Change::new(Op::NodegroupUpdate, "ConfigUpdate", params.into(), members),
    )
}

/// Even an empty request replaces every node: with the newest AMI of the cluster's version.
pub(super) fn version(cx: &mut Cx) -> Result<Value> {
    let (doc, body) = (idle(cx)?, cx.body);
    require!(
        doc["health"]["issues"].items().iter().all(|issue| ROLLABLE_ISSUES.contains(&issue["code"].text())),
        invalid_request,
        "Nodegroup health has issues other than [ {} ]",
        ROLLABLE_ISSUES.join(", ")
    );
    let mut members = json!({});
    let mut failure = None;
    if let Some(template) = nodegroup_template::chosen(cx)? {
        require!(
            doc["launchTemplate"]["id"] == template.shown["id"],
            invalid,
            "The launch template must be the one that the node group was created with"
        );
        // EKS user guide, "Customize managed nodes with launch templates".
        require!(
            template.image().is_some() == (doc["amiType"] == "CUSTOM"),
            invalid,
            "A new version of the launch template cannot add or remove an image id"
        );
        if let Some(image) = template.image() {
            members["releaseVersion"] = image.into();
        }
        failure = nodegroup_template::late_failure(cx, &template, doc["amiType"].text())?;
        members["launchTemplate"] = template.shown;
    }
    if doc["amiType"] == "CUSTOM" {
        nodegroup::refuse_with_custom_ami(body)?;
        require!(
            members != json!({}),
            invalid,
            "Launch template details can't be null for Custom ami type node group"
        );
    } else {
        let cluster = &cx.cluster()?.doc["version"];
        let version = body["version"].or(cluster.clone());
        let minor = Some(versions::supported_minor(version.text())?);
        require!(
            minor <= versions::minor(cluster.text()),
            invalid,
            "Requested Nodegroup Kubernetes version {version} is newer than the cluster's version {cluster}"
        );
        let ami_type = doc["amiType"].text();
        let release = nodegroup::release(cx, ami_type, version.text())?;
        let place =
            |version: &str, release| (versions::minor(version), ami::order(ami_type, version, release));
        require!(
            cx.state.config.rules.nodegroup_rollback
                || place(version.text(), &release)
                    >= place(doc["version"].text(), doc["releaseVersion"].text()),
            invalid,
            "A node group cannot be rolled back to an earlier Kubernetes version or AMI version"
        );
        members["version"] = version;
        members["releaseVersion"] = release.into();
    }
    let params = vec![
        ("Version", members["version"].clone()),
        ("ReleaseVersion", members["releaseVersion"].clone()),
        ("LaunchTemplateName", members["launchTemplate"]["name"].clone()),
        ("LaunchTemplateVersion", body["launchTemplate"]["version"].clone()),
    ];
    let change = Change {
        force: body["force"] == true,
        ..Change::new(Op::NodegroupRoll, "VersionUpdate", params, members)
    };
    let reply = update::start(cx, Some(Kind::Nodegroup), change)?;
    cx.state.failures.extend(failure.map(|failure| (Op::NodegroupRoll, failure)));
    Ok(reply)
}

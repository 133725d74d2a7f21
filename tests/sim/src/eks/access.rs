//! Access entries and their policies.

use serde_json::{Value, json};

use super::{Cx, Json, Kind, check_choice, children, in_use, invalid, invalid_request, not_found, tags};
use crate::sts::{arn_part, is_iam};
use crate::timing::Op;
use crate::wire::{Result, require};

const TYPES: [&str; 7] =
    ["STANDARD", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "EC2", "HYBRID_LINUX", "HYPERPOD_LINUX"];
const POLICIES: [&str; 9] = [
    "AmazonEKSAdminPolicy",
    "AmazonEKSAdminViewPolicy",
    "AmazonEKSAutoNodePolicy",
    "AmazonEKSClusterAdminPolicy",
    "AmazonEKSClusterInsightsPolicy",
    "AmazonEKSEditPolicy",
    "AmazonEKSSecretReaderPolicy",
    "AmazonEKSViewPolicy",
    "AmazonEMRJobPolicy",
];
const NO_PRINCIPAL: &str = "The specified principalArn could not be found. You can view your available access entries with 'list-access-entries'.";

pub(crate) fn policy_arn(partition: &str, name: &str) -> String {
    format!("arn:{partition}:eks::aws:cluster-access-policy/{name}")
}

/// An entry's associated policies, sorted by ARN.
pub(crate) fn policies(entry: &Value) -> Vec<Value> {
    entry["_policies"].items().to_vec()
}

/// How the ARN of an entry names its principal: `role/ACCOUNT/NAME`, with no path.
pub(crate) fn arn_segments(principal: &str) -> String {
    let resource = arn_part(principal, 5);
    let (class, name) = (resource.split('/').next().unwrap_or(""), resource.rsplit('/').next().unwrap_or(""));
    format!("{class}/{}/{name}", arn_part(principal, 4))
}

/// The key of the spell in which a policy of an entry has not reached the cluster.
pub(crate) fn grant_key(entry: &Value, policy: &str) -> String {
    format!("{} {policy}", entry["accessEntryArn"].text())
}

fn default_username(principal: &str, kind: &str) -> String {
    match kind {
        "EC2_LINUX" | "EC2_WINDOWS" => "system:node:{{EC2PrivateDNSName}}".into(),
        "STANDARD" if is_iam(principal, "role") => {
            let name = principal.rsplit('/').next().unwrap_or("");
            format!(
                "arn:{}:sts::{}:assumed-role/{name}/{{{{SessionName}}}}",
                arn_part(principal, 1),
                arn_part(principal, 4)
            )
        }
        "STANDARD" => principal.into(),
        _ => "system:node:{{SessionName}}".into(),
    }
}

fn default_groups(kind: &str) -> Value {
    match kind {
        "STANDARD" => json!([]),
        "EC2_WINDOWS" => json!(["eks:kube-proxy-windows", "system:bootstrappers", "system:nodes"]),
        "FARGATE_LINUX" => json!(["system:bootstrappers", "system:nodes", "system:node-proxier"]),
        _ => json!(["system:nodes"]),
    }
}

fn new_entry(cx: &mut Cx, principal: &str, kind: &str) -> Result<Value> {
    let cluster = cx.cluster()?.doc["name"].text().to_owned();
    let id = format!("{cluster}/{}/{}", arn_segments(principal), cx.state.uuid());
    let arn = cx.arn_of("access-entry", &id);
    cx.open_spell(Op::AccessEntryLag, &arn);
    let now = cx.state.creation_time();
    Ok(json!({
        "clusterName": cluster,
        "principalArn": principal,
        "kubernetesGroups": default_groups(kind),
        "accessEntryArn": arn,
        "createdAt": now,
        "modifiedAt": now,
        "tags": {},
        "username": default_username(principal, kind),
        "type": kind,
        "_policies": [],
    }))
}

/// Adds or replaces one policy of an entry, and returns the association.
fn grant(entry: &mut Value, arn: &str, scope: Value, now: f64) -> Value {
    let mut all = policies(entry);
    let since = all
        .iter()
        .find(|policy| policy["policyArn"] == arn)
        .map_or(now.into(), |p| p["associatedAt"].clone());
    let policy = json!({"policyArn": arn, "accessScope": scope, "associatedAt": since, "modifiedAt": now});
    all.retain(|other| other["policyArn"] != arn);
    all.push(policy.clone());
    all.sort_by(|a, b| a["policyArn"].text().cmp(b["policyArn"].text()));
    entry["_policies"] = all.into();
    policy
}

fn add_own(cx: &mut Cx, principal: &str, kind: &str, policy: Option<&str>) -> Result<()> {
    let mut entry = new_entry(cx, principal, kind)?;
    if let Some(policy) = policy {
        let scope = json!({"type": "cluster", "namespaces": []});
        grant(&mut entry, &policy_arn(cx.partition(), policy), scope, cx.state.epoch());
    }
    cx.cluster_mut()?.insert(Kind::Entry, principal, entry);
    Ok(())
}

/// The entries that a cluster is born with. On a CONFIG_MAP cluster they show once the mode moves on.
pub(super) fn add_initial(cx: &mut Cx, creator_is_admin: bool) -> Result<()> {
    let linked = "role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS";
    let linked = format!("arn:{}:iam::{}:{linked}", cx.partition(), cx.caller.account);
    add_own(cx, &linked, "STANDARD", Some("AmazonEKSClusterInsightsPolicy"))?;
    if creator_is_admin {
        add_own(cx, &cx.caller.principal, "STANDARD", Some("AmazonEKSClusterAdminPolicy"))?;
    }
    Ok(())
}

/// The entry that EKS makes for the role of a node group, a Fargate profile or Auto Mode's nodes.
pub(super) fn add_automatic(cx: &mut Cx, role: &str, kind: &str) -> Result<()> {
    let cluster = cx.cluster()?;
    if cluster.doc["accessConfig"]["authenticationMode"] == "CONFIG_MAP"
        || cluster.find(Kind::Entry, role).is_some()
    {
        return Ok(());
    }
    add_own(cx, role, kind, (kind == "EC2").then_some("AmazonEKSAutoNodePolicy"))
}

/// Leaving CONFIG_MAP gives an entry to the roles of node groups and Fargate profiles, and to no other row of
/// aws-auth (aws/containers-roadmap #185).
pub(super) fn add_for_managed_nodes(cx: &mut Cx) -> Result<()> {
    let cluster = cx.cluster()?.clone();
    for (_, group) in cluster.all(Kind::Nodegroup) {
        let kind = if group["amiType"].text().starts_with("WINDOWS") { "EC2_WINDOWS" } else { "EC2_LINUX" };
        add_own(cx, group["nodeRole"].text(), kind, None)?;
    }
    for (_, profile) in cluster.all(Kind::Profile) {
        add_own(cx, profile["podExecutionRoleArn"].text(), "FARGATE_LINUX", None)?;
    }
    Ok(())
}

fn require_api_mode(cx: &Cx) -> Result<()> {
    require!(
        cx.cluster()?.doc["accessConfig"]["authenticationMode"] != "CONFIG_MAP",
        invalid_request,
        "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation."
    );
    Ok(())
}

fn require_writable(cx: &Cx, principal: &str) -> Result<()> {
    require_api_mode(cx)?;
    if cx.cluster()?.doc["status"] != "UPDATING" {
        cx.active_cluster()?;
    }
    require!(
        !arn_part(principal, 5).starts_with("role/aws-service-role/"),
        invalid,
        "The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role"
    );
    Ok(())
}

/// Sets the username and the groups from the request. What it leaves out goes back to its default.
fn set_identity(entry: &mut Value, body: &Value) -> Result<()> {
    let (kind, username, groups) = (entry["type"].text(), body["username"].text(), &body["kubernetesGroups"]);
    if kind != "STANDARD" {
        require!(
            username.is_empty() && groups.items().is_empty(),
            invalid,
            "Setting the username or kubernetesGroups is not allowed when the type is \"{kind}\""
        );
        return Ok(());
    }
    for prefix in ["system:", "eks:", "aws:", "amazon:", "iam:"] {
        require!(!username.starts_with(prefix), invalid, "The username must not begin with {prefix}");
    }
    require!(
        username.split_once("{{SessionName").is_none_or(|(before, _)| before.contains(':')),
        invalid,
        "The username must have a colon before {{{{SessionName}}}}"
    );
    for group in groups.texts() {
        require!(!group.is_empty(), invalid, "The kubernetes group name must not be empty");
        require!(
            !group.starts_with("system:"),
            invalid,
            "The kubernetes group name {group} is invalid, it cannot start with system:"
        );
    }
    entry["username"] = match username {
        "" => default_username(entry["principalArn"].text(), kind).into(),
        chosen => chosen.into(),
    };
    entry["kubernetesGroups"] = groups.reordered();
    Ok(())
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let (principal, kind) = (cx.body["principalArn"].text(), cx.body["type"].or("STANDARD"));
    require_writable(cx, principal)?;
    check_choice("type", &kind, &TYPES)?;
    let is_role = is_iam(principal, "role");
    let is_root = arn_part(principal, 2) == "iam" && arn_part(principal, 5) == "root";
    require!(
        is_role || is_root || is_iam(principal, "user"),
        invalid,
        "The principalArn parameter format is not valid"
    );
    require!(
        kind == "STANDARD" || (is_role && arn_part(principal, 4) == cx.caller.account),
        invalid,
        "The principalArn must be a role in the cluster's account when the type is {kind}"
    );
    let mut entry = new_entry(cx, principal, kind.text())?;
    set_identity(&mut entry, cx.body)?;
    entry["tags"] = tags::initial(cx.body)?;
    require!(
        cx.cluster()?.find(Kind::Entry, principal).is_none(),
        in_use,
        "The specified access entry resource is already in use on this cluster."
    );
    require!(
        crate::iam::role_is_visible(cx.state, principal, cx.request.direct),
        invalid,
        "The specified principalArn is invalid: invalid principal."
    );
    cx.cluster_mut()?.insert(Kind::Entry, principal, entry.clone());
    cx.open_spell(Op::AccessEntryUnseen, entry["accessEntryArn"].text());
    Ok(json!({"accessEntry": entry}))
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    require_api_mode(cx)?;
    let wanted = cx.request.param("associatedPolicyArn");
    let has =
        |entry: &Value, arn: &str| entry["_policies"].items().iter().any(|policy| policy["policyArn"] == arn);
    let entries =
        cx.cluster()?.all(Kind::Entry).filter(|(_, entry)| wanted.is_none_or(|arn| has(entry, arn)));
    cx.page_of_names("accessEntries", entries.map(|(principal, _)| principal.as_str()))
}

pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    require_api_mode(cx)?;
    children::describe(cx, Kind::Entry)
}

fn store(cx: &mut Cx, entry: Value) -> Result<()> {
    let principal = &cx.path[1];
    cx.cluster_mut()?.insert(Kind::Entry, principal, entry);
    Ok(())
}

pub(super) fn update(cx: &mut Cx) -> Result<Value> {
    require_writable(cx, &cx.path[1])?;
    let mut entry = children::named(cx, Kind::Entry)?;
    set_identity(&mut entry, cx.body)?;
    entry["modifiedAt"] = cx.state.epoch().into();
    store(cx, entry.clone())?;
    Ok(json!({"accessEntry": entry}))
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    let principal = &cx.path[1];
    require_writable(cx, principal)?;
    children::named(cx, Kind::Entry)?;
    cx.cluster_mut()?.remove(Kind::Entry, principal);
    Ok(json!({}))
}

/// The entry that a policy call is about.
fn policy_holder(cx: &Cx) -> Result<Value> {
    cx.cluster().map_err(|_| not_found("The requested resource does not exist."))?;
    require_api_mode(cx)?;
    children::named(cx, Kind::Entry).map_err(|_| not_found(NO_PRINCIPAL))
}

fn writable_policy_holder(cx: &Cx) -> Result<Value> {
    let entry = policy_holder(cx)?;
    require_writable(cx, &cx.path[1])?;
    require_takes_policies(&entry)?;
    Ok(entry)
}

fn require_takes_policies(entry: &Value) -> Result<()> {
    require!(
        matches!(entry["type"].text(), "STANDARD" | "EC2"),
        invalid,
        "This operation can only be performed on Access Entries with a type of \"STANDARD\"."
    );
    Ok(())
}

pub(super) fn associate(cx: &mut Cx) -> Result<Value> {
    let mut entry = writable_policy_holder(cx)?;
    require!(!cx.lags(Op::AccessEntryUnseen, entry["accessEntryArn"].text()), not_found, "{NO_PRINCIPAL}");
    let (arn, scope) = (cx.body["policyArn"].text(), &cx.body["accessScope"]);
    require!(
        POLICIES.iter().any(|name| policy_arn(cx.partition(), name) == arn),
        not_found,
        "The specified policyArn could not be found. You can view the available access policies with 'list-access-policies'."
    );
    check_choice("accessScope type", &scope["type"].or(""), &["cluster", "namespace"])?;
    let namespaces = scope["namespaces"].texts();
    require!(
        (scope["type"] == "cluster") == namespaces.is_empty() && !namespaces.contains(&""),
        invalid,
        "Namespaces must be given when the access scope type is namespace, and only then."
    );
    let scope = json!({"type": scope["type"], "namespaces": scope["namespaces"].reordered()});
    // AWS says that a change takes "several seconds" (user guide, "Access entries"). Users see 401, then 403.
    let is_new =
        !policies(&entry).iter().any(|policy| policy["policyArn"] == arn && policy["accessScope"] == scope);
    if is_new && !cx.request.direct {
        let delay = cx.state.duration(Op::AccessEntryLag);
        cx.state.open_spell_after(Op::AccessPolicyLag, &grant_key(&entry, arn), delay);
    }
    let policy = grant(&mut entry, arn, scope, cx.state.epoch());
    store(cx, entry)?;
    Ok(json!({"clusterName": cx.path[0], "principalArn": cx.path[1], "associatedAccessPolicy": policy}))
}

pub(super) fn disassociate(cx: &mut Cx) -> Result<Value> {
    let mut entry = writable_policy_holder(cx)?;
    let (gone, kept): (Vec<_>, Vec<_>) =
        policies(&entry).into_iter().partition(|policy| policy["policyArn"] == cx.path[2]);
    require!(!gone.is_empty(), not_found, "The specified policyArn is not associated with the access entry.");
    entry["_policies"] = kept.into();
    store(cx, entry)?;
    Ok(json!({}))
}

pub(super) fn list_associated(cx: &mut Cx) -> Result<Value> {
    let entry = policy_holder(cx)?;
    require_takes_policies(&entry)?;
    let all = policies(&entry).into_iter().map(|policy| (policy["policyArn"].text().into(), policy));
    let mut page = cx.page("associatedAccessPolicies", all.collect())?;
    page["clusterName"] = cx.path[0].as_str().into();
    page["principalArn"] = cx.path[1].as_str().into();
    Ok(page)
}

pub(super) fn list_policies(cx: &mut Cx) -> Result<Value> {
    let all =
        POLICIES.map(|name| (name.into(), json!({"name": name, "arn": policy_arn(cx.partition(), name)})));
    cx.page("accessPolicies", all.into())
}

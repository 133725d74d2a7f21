//! Roles as EKS sees them, and the instance profiles that it makes for them.

use serde_json::Value;

use super::call::Cx;
use super::documents;
use super::store::Role;
use crate::eks::Kind;
use crate::state::State;
use crate::sts::arn_part;
use crate::timing::Op;

/// Whether other services find a role. One that IAM was never told about exists.
pub(crate) fn role_is_visible(state: &mut State, arn: &str, direct: bool) -> bool {
    state.identities.role_is_visible(arn)
        && !state.iam.deleted_roles.contains(arn)
        && (direct || state.spell(Op::RoleLag, arn).is_none())
}

/// A role or a user that IAM was never told about, and that an access entry names. EKS takes only a
/// principal that exists, so it is older than the entry. A user that has a key exists too.
pub(super) fn presumed(cx: &Cx, kind: &str, name: &str) -> Option<Role> {
    let (iam, start) = (&cx.state.iam, cx.arn_of(kind));
    if kind == "role" && iam.role_named(&cx.caller.account, name).is_some() {
        return None;
    }
    let entries = cx.state.eks.clusters.values().flat_map(|cluster| cluster.all(Kind::Entry));
    let owners =
        cx.state.identities.keys.values().filter_map(|key| key.caller.as_ref().filter(|_| kind == "user"));
    let mut principals = entries.map(|(arn, _)| arn).chain(owners.map(|owner| &owner.principal));
    let (arn, path) = principals.find_map(|arn| {
        let path = arn.strip_prefix(&start)?.strip_suffix(name).filter(|path| path.ends_with('/'))?;
        (!iam.deleted_roles.contains(arn)).then_some((arn, path))
    })?;
    Some(Role {
        name: name.into(),
        path: path.into(),
        arn: arn.clone(),
        id: format!("AROA{:017X}", crc32fast::hash(arn.as_bytes())),
        trust: serde_json::json!({"Statement": []}),
        max_session_duration: 3600,
        ..Role::default()
    })
}

/// An entry holds its role's unique id, so it stops working for good when the role is deleted (EKS user
/// guide, "Grant IAM users access to Kubernetes with EKS access entries").
pub(crate) fn entry_is_dead(state: &State, entry: &Value) -> bool {
    let deleted_at = entry["principalArn"].as_str().and_then(|arn| state.iam.deleted_at.get(arn));
    deleted_at.zip(entry["createdAt"].as_f64()).is_some_and(|(deleted_at, made_at)| made_at < *deleted_at)
}

pub(super) fn trust_key(arn: &str) -> String {
    format!("trust of {arn}")
}

/// Whether `service` finds that a role trusts it. One that IAM was never told about trusts any.
pub(crate) fn role_trusts(state: &mut State, arn: &str, service: &str, direct: bool) -> bool {
    let lags = !direct && state.spell(Op::RoleLag, &trust_key(arn)).is_some();
    // Pod Identity and capabilities tag their sessions (EKS user guide, "Trust policy required by EKS Pod
    // Identity" and "Amazon EKS capability IAM role").
    let tags = matches!(service, "pods.eks.amazonaws.com" | "capabilities.eks.amazonaws.com")
        .then_some("sts:TagSession");
    let actions: Vec<_> = ["sts:AssumeRole"].into_iter().chain(tags).collect();
    let role = state.iam.roles.get(arn);
    role.is_none_or(|role| {
        documents::trusts(if lags { &role.earlier_trust } else { &role.trust }, service, &actions)
    })
}

fn digest(text: &Value) -> String {
    format!("{:08x}", crc32fast::hash(text.to_string().as_bytes()))
}

/// The name and role of an Auto Mode cluster's instance profile.
fn auto_mode_profile(cluster: &Value) -> Option<(String, &str)> {
    let (region, name) = (arn_part(cluster["arn"].as_str()?, 3), cluster["name"].as_str()?);
    Some((
        format!("eks-{region}-{name}-{}", digest(&cluster["arn"])),
        cluster["computeConfig"]["nodeRoleArn"].as_str()?,
    ))
}

/// The names of the instance profiles that hold a role. EKS makes one for each node group and for Auto Mode
/// (the policies of its service-linked roles).
pub(crate) fn instance_profiles(state: &State, role: &str) -> Vec<String> {
    let stored = state.iam.instance_profiles.iter().filter(|(_, held)| *held == role);
    let mut names: Vec<_> = stored.map(|(name, _)| name.clone()).collect();
    for cluster in state.eks.clusters.values() {
        names.extend(auto_mode_profile(&cluster.doc).filter(|(_, held)| *held == role).map(|(name, _)| name));
        let groups = cluster.all(Kind::Nodegroup).filter(|(_, group)| group["nodeRole"] == role);
        names.extend(groups.map(|(_, group)| format!("eks-{}", digest(&group["nodegroupArn"]))));
    }
    names.retain(|name| !state.iam.emptied_profiles.contains(name));
    names
}

/// Auto Mode's instance profile outlives its cluster (aws/containers-roadmap issue 2531).
pub(crate) fn cluster_deleted(state: &mut State, cluster: &Value) {
    let profile = auto_mode_profile(cluster).filter(|(_, role)| state.iam.roles.contains_key(*role));
    let Some((name, role)) = profile else { return };
    state.iam.instance_profiles.insert(name.clone(), role.into());
    state.start(Op::InstanceProfileDelete, "", &name.clone(), move |state, _| {
        state.iam.instance_profiles.remove(&name);
    });
}

//! Roles as EKS sees them, and the instance profiles that it makes for them.

use serde_json::Value;

use super::documents;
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

pub(super) fn trust_key(arn: &str) -> String {
    format!("trust of {arn}")
}

/// Whether `service` finds that a role trusts it. One that IAM was never told about trusts any.
pub(crate) fn role_trusts(state: &mut State, arn: &str, service: &str, direct: bool) -> bool {
    let lags = !direct && state.spell(Op::RoleLag, &trust_key(arn)).is_some();
    // Pod Identity tags its sessions (EKS user guide, "Trust policy required by EKS Pod Identity").
    let tags = (service == "pods.eks.amazonaws.com").then_some("sts:TagSession");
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
pub(super) fn instance_profiles(state: &State, role: &str) -> Vec<String> {
    let stored = state.iam.instance_profiles.iter().filter(|(_, held)| *held == role);
    let mut names: Vec<_> = stored.map(|(name, _)| name.clone()).collect();
    for cluster in state.eks.clusters.values() {
        names.extend(auto_mode_profile(&cluster.doc).filter(|(_, held)| *held == role).map(|(name, _)| name));
        let groups = cluster.all(Kind::Nodegroup).filter(|(_, group)| group["nodeRole"] == role);
        names.extend(groups.map(|(_, group)| format!("eks-{}", digest(&group["nodegroupArn"]))));
    }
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

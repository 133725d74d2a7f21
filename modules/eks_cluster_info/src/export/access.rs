//! The tasks for access entries and pod identity associations.

use converge_eks::Cluster;
use converge_eks::access::{Found, STANDARD, is_service_linked};
use eks_access_entry::AccessEntry;
use eks_pod_identity_association::PodIdentityAssociation;
use serde_json::{Value, json};

use super::task::{Draft, Export};
use super::unmanaged::Unmanaged;
use crate::contents::Contents;

pub fn add_entries(cluster: &Cluster, contents: &Contents, unmanaged: &Unmanaged, export: &mut Export) {
    for (principal, found) in &contents.access_entries {
        if is_service_linked(principal)
            || unmanaged.is_capability_role(principal)
            || comes_with_nodes(principal, found, cluster, contents)
        {
            continue;
        }
        let entry = &found.entry;
        // EKS chooses the username and the groups of a node's entry.
        let is_standard = entry.kind == STANDARD;
        let is_named = is_standard && entry.username != generated_username(principal);
        let mut arguments = json!({
            "cluster_name": cluster.name,
            "principal_arn": principal,
            "type": (!is_standard).then_some(&entry.kind),
            "username": is_named.then_some(&entry.username),
            "kubernetes_groups": is_standard.then_some(&entry.kubernetes_groups),
        });
        // Most types of node entry take no `policies`, not even an empty list.
        if !is_standard && found.policies.known().is_none_or(|policies| policies.is_empty()) {
            arguments["policies"] = Value::Null;
        }
        export.add::<AccessEntry>(Draft {
            subject: format!("the access of {principal}"),
            arguments,
            described: &eks_access_entry::report(found),
            covered: &["access_entry_arn"],
            wait: false,
        });
    }
}

/// Whether EKS makes this entry by itself, for the role of a node group, a Fargate profile or Auto
/// Mode. Tags are someone's addition, which only a task brings back.
fn comes_with_nodes(principal: &str, found: &Found, cluster: &Cluster, contents: &Contents) -> bool {
    let is_its = |role: &Option<String>| role.as_deref() == Some(principal);
    let is_in_use = match found.entry.kind.as_str() {
        "EC2_LINUX" | "EC2_WINDOWS" => {
            contents.nodegroups.iter().any(|(_, it)| is_its(&it.settings.node_role))
        }
        "FARGATE_LINUX" => contents.fargate_profiles.iter().any(|(_, it)| is_its(&it.settings.role_arn)),
        "EC2" => is_its(&cluster.compute_config.node_role_arn),
        _ => false,
    };
    is_in_use && found.entry.tags.is_empty()
}

/// The username that EKS gives a `STANDARD` entry: a user's ARN, or a role's sessions without its path.
fn generated_username(principal: &str) -> String {
    match principal.split_once(":role/") {
        Some((account, path_and_name)) => {
            let name = path_and_name.rsplit('/').next().unwrap_or_default();
            format!("{}:assumed-role/{name}/{{{{SessionName}}}}", account.replacen(":iam:", ":sts:", 1))
        }
        None => principal.to_owned(),
    }
}

/// One that an add-on owns is part of that add-on's task.
pub fn add_associations(contents: &Contents, export: &mut Export) {
    for association in contents.associations.iter().filter(|it| it.owner_arn.is_none()) {
        export.add::<PodIdentityAssociation>(Draft {
            subject: format!("the pod identity of {}/{}", association.namespace, association.service_account),
            arguments: json!({}),
            described: &association.fields,
            covered: &["association_id", "association_arn", "external_id"],
            wait: false,
        });
    }
}

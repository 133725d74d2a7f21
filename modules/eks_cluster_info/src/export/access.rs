//! The tasks for access entries and pod identity associations.

use std::collections::BTreeMap;

use converge_common::Result;
use converge_eks::access::{Found, STANDARD, Standing, generated_username, is_service_linked};
use converge_eks::{Cluster, Eks};
use eks_access_entry::AccessEntry;
use eks_pod_identity_association::PodIdentityAssociation;
use serde_json::{Value, json};

use super::outside::Outside;
use super::task::{Draft, Export};
use crate::allowance::Allowance;
use crate::contents::Contents;

/// By principal.
pub type Standings = BTreeMap<String, Standing>;

/// The standing of each entry that EKS does not make by itself.
pub async fn standings(
    eks: &Eks,
    cluster: &Cluster,
    contents: &Contents,
    outside: &Outside,
) -> Result<Standings> {
    let wanted = contents.access_entries.iter().filter(|(principal, found)| {
        !is_service_linked(principal)
            && !is_capability_role(principal, contents)
            && !outside.is_karpenters(&found.entry.fields)
            && !comes_with_nodes(principal, found, cluster, contents)
    });
    eks.standings(wanted.map(|(principal, found)| (principal, found))).await
}

pub fn add_entries(
    cluster: &Cluster,
    contents: &Contents,
    standings: &Standings,
    export: &mut Export,
    allowance: &Allowance,
) -> Result<()> {
    for (principal, found) in &contents.access_entries {
        let Some(standing) = standings.get(principal) else { continue };
        // Its task could not make it again, or would let in a principal that this entry does not.
        if standing.is_dead() {
            export.warnings.push(format!(
                "the export leaves out the access entry of {principal}, which is dead: its principal was deleted"
            ));
            continue;
        }
        if let Standing::Hidden(denial) = standing {
            let operation = denial.operation.as_deref().unwrap_or("GetRole");
            export
                .warnings
                .push(format!("the export may hold dead access entries, since iam:{operation} is denied"));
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
            section: "access_entries",
            arguments,
            described: &eks_access_entry::report(found),
            covered: &["access_entry_arn"],
            wait: false,
        });
        export.charge_last(allowance)?;
    }
    Ok(())
}

/// EKS makes an access entry for the role of each capability.
fn is_capability_role(principal: &str, contents: &Contents) -> bool {
    let mut capabilities = contents.capabilities.known().into_iter().flatten();
    capabilities.any(|(_, it)| it.settings.role_arn.as_ref().is_some_and(|role| role.0 == principal))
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

/// One that an add-on or Karpenter owns is part of that task.
pub fn add_associations(
    contents: &Contents,
    outside: &Outside,
    export: &mut Export,
    allowance: &Allowance,
) -> Result<()> {
    for association in
        contents.associations.iter().filter(|it| it.owner_arn.is_none() && !outside.is_karpenters(&it.fields))
    {
        export.add::<PodIdentityAssociation>(Draft {
            subject: format!("the pod identity of {}/{}", association.namespace, association.service_account),
            section: "pod_identity_associations",
            arguments: json!({}),
            described: &association.fields,
            covered: &["association_id", "association_arn", "external_id"],
            wait: false,
        });
        export.charge_last(allowance)?;
    }
    Ok(())
}

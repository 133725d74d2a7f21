//! `eks_access_entry`: one principal's access to an EKS cluster. The entry's own logic is in
//! [`converge_eks::access`], which `eks_cluster` shares.

mod params;
mod plan;
mod reconciler;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Fields, Module, Report, Result, Run, State, fields};
use converge_eks::Eks;
use converge_eks::access::{Found, STANDARD};
use converge_eks::permissions::{
    ACCESS_ENTRIES, ACCESS_ENTRY, CLUSTER, DESCRIBE_CLUSTER, ROLE, UPDATE_HISTORY, USES_OF_ENTRIES,
};
use serde_json::json;

pub use params::Spec;
use params::grants;
pub use reconciler::EntryReconciler;

const OWN_PERMISSIONS: &[Permission] = &[
    Permission::read("NoticeAChangeOfMode", UPDATE_HISTORY, &[CLUSTER]),
    Permission::read("FindKarpentersNodes", &["ec2:DescribeInstances"], &["*"]),
    Permission::read("ReadTheNodesProfiles", &["iam:ListInstanceProfilesForRole"], &[ROLE]),
    Permission::write("DeleteAccessEntries", &["eks:DeleteAccessEntry"], &[ACCESS_ENTRY]),
];

pub struct AccessEntry;

converge_common::entry_point!(AccessEntry);

impl Module for AccessEntry {
    const NAME: &'static str = "eks_access_entry";
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, ACCESS_ENTRIES, USES_OF_ENTRIES, OWN_PERMISSIONS];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec { minds_karpenter: true, ..Spec::new(params, run.common())? };
        run.set_subject(
            converge_eks::access::path(&spec.entry.principal),
            format!("Access entry {} in cluster {}", spec.entry.principal, spec.cluster),
        );
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&EntryReconciler(&eks), &spec).await?;

        Ok(match end.observed.access.found.get(&spec.entry.principal) {
            Some(found) => report(found).into(),
            None if spec.entry.state == State::Absent => Report::default(),
            None => Report::predicted::<Self>(planned(&spec), &["username", "kubernetes_groups"]),
        })
    }
}

/// The fields of an entry that exists.
pub fn report(found: &Found) -> Fields {
    let mut fields = found.entry.report();
    fields.entry("kubernetes_groups").or_insert(json!([]));
    fields.insert("policies".to_owned(), json!(found.policies.known().map(grants)));
    fields
}

fn planned(Spec { cluster, entry, .. }: &Spec) -> Fields {
    let kind = entry.kind.as_deref().unwrap_or(STANDARD);
    fields::of(json!({
        "cluster_name": cluster,
        "principal_arn": entry.principal,
        "type": kind,
        "username": entry.username,
        // EKS chooses the groups of a node's entry.
        "kubernetes_groups": (kind == STANDARD).then(|| entry.groups.clone().unwrap_or_default()),
        "policies": entry.policies.as_ref().map(grants).unwrap_or_default(),
        "tags": entry.tags.tags.clone().unwrap_or_default(),
    }))
}

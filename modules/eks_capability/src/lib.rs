//! `eks_capability`: ACK, Argo CD or kro, which EKS runs for a cluster.

mod params;
mod plan;
mod reconciler;
mod requests;
mod settings;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State, fields};
use converge_eks::Eks;
use converge_eks::permissions::{CAPABILITY, CLUSTER, DESCRIBE_CLUSTER, ROLE, TAGGING, UPDATE_HISTORY};
use serde_json::json;

pub use params::{Params, Returns, Spec};
pub use plan::{Need, Observed};
pub use reconciler::CapabilityReconciler;
pub use settings::{Capability, Settings};

const OWN: &[Permission] = &[
    Permission::read("ReadCapabilities", &["eks:DescribeCapability"], &[CAPABILITY]),
    Permission::read("FindAnotherOfTheType", &["eks:ListCapabilities"], &[CLUSTER]),
    Permission::read("FollowCapabilityUpdates", UPDATE_HISTORY, &[CLUSTER, CAPABILITY]),
    Permission::write("CreateCapabilities", &["eks:CreateCapability"], &[CLUSTER]),
    Permission::write(
        "ChangeAndDeleteCapabilities",
        &["eks:UpdateCapability", "eks:DeleteCapability"],
        &[CAPABILITY],
    ),
    Permission::write("TagCapabilities", TAGGING, &[CLUSTER, CAPABILITY]),
    Permission::asked_by_aws("ForTheCapabilityRole", &["iam:PassRole"], &[ROLE]),
    // EKS registers Argo CD with IAM Identity Center in the caller's name.
    Permission::asked_by_aws(
        "ForArgoSignIn",
        &[
            "sso:CreateApplication",
            "sso:CreateApplicationAssignment",
            "sso:DeleteApplication",
            "sso:DeleteApplicationAccessScope",
            "sso:DeleteApplicationAssignment",
            "sso:DeleteApplicationAuthenticationMethod",
            "sso:DeleteApplicationGrant",
            "sso:DescribeApplication",
            "sso:ListApplicationAssignments",
            "sso:PutApplicationAccessScope",
            "sso:PutApplicationAssignmentConfiguration",
            "sso:PutApplicationAuthenticationMethod",
            "sso:PutApplicationGrant",
        ],
        &["*"],
    ),
];

pub struct EksCapability;

converge_common::entry_point!(EksCapability);

impl Module for EksCapability {
    const NAME: &'static str = "eks_capability";
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, OWN];
    type Params = Params;
    type Returns = Returns;

    async fn run(params: Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        let resource = spec.resource();
        run.set_subject(resource.path(), format!("EKS {resource} in cluster {}", spec.cluster));
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&CapabilityReconciler(&eks), &spec).await?;
        Ok(report(&spec, &end.observed))
    }
}

/// The result's fields: those of the capability, or of the one that check mode would create.
pub fn report(spec: &Spec, have: &Observed) -> Report {
    match &have.capability {
        Some(capability) => capability.report().into(),
        None if spec.state == State::Absent => Report::default(),
        None => {
            let mut fields = fields::of(json!({
                "capability_name": spec.name,
                "cluster_name": spec.cluster,
                "delete_propagation_policy": settings::RETAIN,
                "tags": spec.tags.tags.clone().unwrap_or_default(),
            }));
            fields.extend(fields::of(json!(spec.settings)));
            Report::predicted::<EksCapability>(fields, &[])
        }
    }
}

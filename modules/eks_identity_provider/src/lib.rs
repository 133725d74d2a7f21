//! `eks_identity_provider`: the OIDC provider whose users may sign in to a cluster.

mod params;
mod plan;
mod reconciler;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State, fields};
use converge_eks::Eks;
use converge_eks::permissions::{ACCESS_ENTRY, CLUSTER, DESCRIBE_CLUSTER, ROLE, TAGGING, UPDATE_HISTORY};
use serde_json::json;

pub use params::{Params, Provider, Returns, Settings, Spec};
pub use plan::{Need, Observed};
pub use reconciler::{ProviderReconciler, find_all};

/// Any identity provider config, as the resource of an IAM statement.
pub const CONFIG: &str = "arn:*:eks:*:*:identityproviderconfig/*";

const OWN: &[Permission] = &[
    Permission::read("ReadIdentityProviders", &["eks:DescribeIdentityProviderConfig"], &[CONFIG]),
    Permission::read("FindOtherIdentityProviders", &["eks:ListIdentityProviderConfigs"], &[CLUSTER]),
    Permission::read("FollowIdentityProviderUpdates", UPDATE_HISTORY, &[CLUSTER]),
    Permission::read("GuardAgainstLockout", &["eks:ListAccessEntries"], &[CLUSTER]),
    Permission::read(
        "ReadAccessEntries",
        &["eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies"],
        &[ACCESS_ENTRY],
    ),
    Permission::read("NoticeDeadEntries", &["iam:GetRole", "iam:GetUser"], &[ROLE, "arn:*:iam::*:user/*"]),
    Permission::write("AssociateIdentityProviders", &["eks:AssociateIdentityProviderConfig"], &[CLUSTER]),
    Permission::write(
        "DisassociateIdentityProviders",
        &["eks:DisassociateIdentityProviderConfig"],
        &[CONFIG],
    ),
    Permission::write("TagIdentityProviders", TAGGING, &[CLUSTER, CONFIG]),
];

pub struct IdentityProvider;

converge_common::entry_point!(IdentityProvider);

impl Module for IdentityProvider {
    const NAME: &'static str = "eks_identity_provider";
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, OWN];
    type Params = Params;
    type Returns = Returns;

    async fn run(params: Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        let title = format!("EKS {} in cluster {}", spec.title(), spec.cluster);
        run.set_subject(format!("identity_providers/{}", spec.name), title);
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&ProviderReconciler(&eks), &spec).await?;
        Ok(report(&spec, &end.observed))
    }
}

/// The result's fields: those of the provider, or of the one that check mode would associate.
pub fn report(spec: &Spec, have: &Observed) -> Report {
    match &have.provider {
        Some(provider) => provider.report().into(),
        None if spec.state == State::Absent => Report::default(),
        None => {
            let mut fields = fields::of(json!(spec.settings));
            fields.extend(fields::of(json!({
                "identity_provider_config_name": spec.name,
                "cluster_name": spec.cluster,
                "tags": spec.tags.tags.clone().unwrap_or_default(),
            })));
            Report::predicted::<IdentityProvider>(fields, &[])
        }
    }
}

//! `eks_oidc_provider`: the IAM identity provider through which a cluster's pods assume roles.

mod observed;
mod params;
mod plan;
mod reconciler;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State, fields};
use converge_eks::Eks;
use converge_eks::permissions::DESCRIBE_CLUSTER;
use converge_iam::issuer::AUDIENCE;
use serde_json::json;

pub use params::Spec;
pub use reconciler::ProviderReconciler;

const PROVIDER: &str = "arn:*:iam::*:oidc-provider/*";
const OWN_PERMISSIONS: &[Permission] = &[
    Permission::read("ReadProviders", &["iam:GetOpenIDConnectProvider"], &[PROVIDER]),
    Permission::write(
        "CreateChangeAndDeleteProviders",
        &[
            "iam:CreateOpenIDConnectProvider",
            "iam:AddClientIDToOpenIDConnectProvider",
            "iam:DeleteOpenIDConnectProvider",
        ],
        &[PROVIDER],
    ),
    Permission::write(
        "TagProviders",
        &["iam:TagOpenIDConnectProvider", "iam:UntagOpenIDConnectProvider"],
        &[PROVIDER],
    ),
];

pub struct OidcProvider;

converge_common::entry_point!(OidcProvider);

impl Module for OidcProvider {
    const NAME: &'static str = "eks_oidc_provider";
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, OWN_PERMISSIONS];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        run.set_subject("oidc_provider", format!("IAM {}", spec.title()));
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&ProviderReconciler(&eks), &spec).await?;

        let address = end.observed.address.as_ref();
        let (arn, url) = (address.map(|at| &at.arn), address.map(|at| at.issuer.url()));
        Ok(match &end.observed.provider {
            Some(provider) => fields::of(json!({
                "arn": arn, "url": url, "client_ids": provider.client_ids, "tags": provider.tags,
                "create_date": provider.create_date,
            }))
            .into(),
            None if spec.state == State::Absent => Report::default(),
            None => Report::predicted::<Self>(
                fields::of(json!({
                    "arn": arn, "url": url, "client_ids": [AUDIENCE],
                    "tags": spec.tags.tags.clone().unwrap_or_default(),
                })),
                &["arn", "url"],
            ),
        })
    }
}

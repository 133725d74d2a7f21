//! `eks_oidc_provider`: the IAM identity provider through which a cluster's pods assume roles.

mod observed;
mod params;
mod plan;
mod reads;
mod reconciler;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::tags::Tags;
use converge_common::{Module, Report, Result, Run, State, fields};
use converge_eks::Eks;
use converge_eks::permissions::{CLUSTER, DESCRIBE_CLUSTER, UPDATE_HISTORY};
use converge_iam::issuer::AUDIENCE;
use serde_json::json;

pub use observed::CLUSTER_TAG;
pub use params::Spec;
pub use reads::search;
pub use reconciler::ProviderReconciler;

const PROVIDER: &str = "arn:*:iam::*:oidc-provider/*";
const OWN_PERMISSIONS: &[Permission] = &[
    Permission::read("ReadProviders", &["iam:GetOpenIDConnectProvider"], &[PROVIDER]),
    Permission::read(
        "FindWhatADeletedClusterLeft",
        &["iam:ListOpenIDConnectProviders", "eks:ListClusters"],
        &["*"],
    ),
    Permission::read("NoticeAChangeOfProtection", UPDATE_HISTORY, &[CLUSTER]),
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

        let (arn, url) = (end.observed.arns.first(), end.observed.issuer().map(|issuer| issuer.url()));
        // The result's tags can be handed to another resource, where ours would be wrong.
        let theirs = |mut tags: Tags| {
            tags.remove(CLUSTER_TAG);
            tags
        };
        Ok(match end.observed.providers.first() {
            Some(provider) => fields::of(json!({
                "arn": arn, "url": url, "client_ids": provider.client_ids, "tags": theirs(provider.tags.clone()),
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

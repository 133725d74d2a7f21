//! The arguments, and the fields that are returned.

use converge_common::tags::{self, Tags};
use converge_common::{Common, Error, Result, State};
use converge_eks::names::ClusterName;
use converge_iam::Issuer;
use schemars::JsonSchema;
use serde::Deserialize;

/// Register a cluster's OIDC issuer with IAM, so that its service accounts can assume roles (IRSA).
///
/// Pods on Fargate have no other way to get a role. A provider that exists is adopted: it gets the
/// client id `sts.amazonaws.com`, and keeps its other client ids and its thumbprints. It is
/// tagged with its cluster's ARN, by which `absent` finds it once the cluster is gone. While the cluster
/// has deletion protection, `absent` is refused.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"cluster_name": "prod"},
    {"cluster_name": "prod", "state": "absent"}
]))]
pub struct Params {
    /// The cluster whose issuer is registered. `present` needs it, and waits while it is being created.
    cluster_name: Option<ClusterName>,
    /// The issuer's URL, by which `absent` finds a provider that has no cluster and no tag of ours. While the
    /// cluster exists, any URL but its own is refused.
    #[schemars(length(max = 255), extend(
        "pattern" = "^(https://)?oidc[.-]eks\\.[a-z0-9.-]+/id/[A-Za-z0-9]+$",
        "x-expects" = "the OIDC issuer of an EKS cluster, as in its `identity.oidc.issuer`"
    ))]
    url: Option<String>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The provider's ARN.
    arn: Option<String>,
    /// The issuer's URL, with `https://`.
    url: Option<String>,
    /// The audiences whose tokens the provider accepts.
    client_ids: Option<Vec<String>>,
    /// The provider's tags, without `converge:cluster-arn`.
    tags: Option<Tags>,
    /// When the provider was created, in ISO 8601.
    create_date: Option<String>,
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub state: State,
    /// Always there for `present`.
    pub cluster: Option<String>,
    pub issuer: Option<Issuer>,
    pub tags: tags::Wanted,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        if common.state == State::Present && params.cluster_name.is_none() {
            return Err(Error::invalid("`cluster_name` is required, unless `state` is absent"));
        }
        Ok(Self {
            state: common.state,
            cluster: params.cluster_name.map(Into::into),
            issuer: params.url.as_deref().map(Issuer::new),
            tags: common.tags.clone(),
        })
    }

    /// The provider, as messages name it.
    pub fn title(&self) -> String {
        match (&self.cluster, &self.issuer) {
            (Some(cluster), _) => format!("OIDC provider of cluster {cluster}"),
            (None, Some(issuer)) => format!("OIDC provider {}", issuer.url()),
            (None, None) => "OIDC provider".to_owned(),
        }
    }
}

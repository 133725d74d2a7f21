//! The arguments, and the fields that are returned.

use converge_common::tags::{self, Tags};
use converge_common::{Common, State};
use converge_eks::names::{ClusterName, RoleArn};
use schemars::JsonSchema;
use serde::Deserialize;

/// Give the pods of one Kubernetes service account an IAM role, through EKS Pod Identity.
///
/// The association is found by namespace and service account, neither of which has to exist yet.
/// One that an add-on owns is never changed or deleted. Pods get their credentials from the add-on
/// `eks-pod-identity-agent`, and only if they start after the association is made.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "cluster_name": "prod", "namespace": "web", "service_account": "frontend",
        "role_arn": "arn:aws:iam::123456789012:role/frontend"
    },
    {"cluster_name": "prod", "namespace": "web", "service_account": "frontend", "state": "absent"}
]))]
pub struct Params {
    /// The cluster that the association is in.
    cluster_name: ClusterName,
    /// The service account's namespace.
    #[schemars(length(max = 63), extend(
        "pattern" = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$",
        "x-expects" = "lower-case letters, digits and -, starting and ending with a letter or a digit"
    ))]
    namespace: String,
    /// The service account's name.
    #[schemars(length(max = 253), extend(
        "pattern" = "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$",
        "x-expects" = "lower-case letters, digits, - and dots, starting and ending with a letter or a digit"
    ))]
    service_account: String,
    /// The role that the pods get. It must be in the cluster's account and trust
    /// `pods.eks.amazonaws.com`. Creation needs it, and it changes in place.
    role_arn: Option<RoleArn>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The association's id.
    association_id: Option<String>,
    /// The association's ARN.
    association_arn: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// The service account's namespace.
    namespace: Option<String>,
    /// The service account's name.
    service_account: Option<String>,
    /// The role that the pods get.
    role_arn: Option<String>,
    /// The ARN of the add-on that owns the association, if one does.
    owner_arn: Option<String>,
    /// The association's tags.
    tags: Option<Tags>,
    /// When the association was created, in ISO 8601.
    created_at: Option<String>,
    /// When it last changed, in ISO 8601.
    modified_at: Option<String>,
}

/// The arguments, checked. `None` leaves a setting unmanaged.
#[derive(Clone, Debug)]
pub struct Spec {
    pub state: State,
    pub cluster: String,
    pub namespace: String,
    pub service_account: String,
    pub role: Option<String>,
    pub tags: tags::Wanted,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Self {
        Self {
            state: common.state,
            cluster: params.cluster_name.into(),
            namespace: params.namespace,
            service_account: params.service_account,
            role: params.role_arn.map(Into::into),
            tags: common.tags.clone(),
        }
    }

    /// The association, as summaries name it.
    pub fn title(&self) -> String {
        format!("pod identity association {}/{}", self.namespace, self.service_account)
    }
}

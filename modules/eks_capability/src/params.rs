//! The arguments, and the fields that are returned.

use converge_common::tags::{self, Tags};
use converge_common::{Common, Fields, Result, State};
use converge_eks::Resource;
use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::settings::Settings;

/// Manage a capability: ACK, Argo CD or kro, which EKS runs for a cluster and outside it.
///
/// A cluster has at most one of each type, and needs access entries, since EKS makes one for the role.
/// `eks_iam_role` with `purpose: capability` makes the role. `absent` leaves the Kubernetes objects and
/// AWS resources that the capability managed, so delete those first if they are to go.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"cluster_name": "prod", "name": "ack", "type": "ACK", "role_arn": "arn:aws:iam::123456789012:role/prod-ack"},
    {
        "cluster_name": "prod", "name": "argo", "type": "ARGOCD",
        "role_arn": "arn:aws:iam::123456789012:role/prod-argo",
        "configuration": {"argo_cd": {
            "aws_idc": {"idc_instance_arn": "arn:aws:sso:::instance/ssoins-0123456789abcdef"},
            "rbac_role_mappings": [
                {"role": "ADMIN", "identities": [{"type": "SSO_GROUP", "id": "11111111-2222-3333-4444-555555555555"}]}
            ]
        }}
    },
    {"cluster_name": "prod", "name": "ack", "state": "absent"}
]))]
pub struct Params {
    /// The cluster that the capability serves.
    cluster_name: ClusterName,
    /// The capability's name.
    #[schemars(length(max = 100), extend(
        "pattern" = "^[0-9A-Za-z][A-Za-z0-9_-]*$",
        "x-expects" = "letters, digits, - and _, starting with a letter or a digit",
        "x-aliases" = ["capability_name"]
    ))]
    name: String,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The capability's name.
    capability_name: Option<String>,
    /// The capability's ARN.
    arn: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// `ACK`, `ARGOCD` or `KRO`.
    r#type: Option<String>,
    /// The role that it acts as.
    role_arn: Option<String>,
    /// Its status, such as `CREATING`, `ACTIVE` or `DEGRADED`.
    status: Option<String>,
    /// The version of the software that EKS runs.
    version: Option<String>,
    /// Its configuration, as in the argument. Argo CD's address is `argo_cd.server_url`.
    configuration: Option<Fields>,
    /// What becomes of the objects that it manages when it is deleted.
    delete_propagation_policy: Option<String>,
    /// Its health `issues`.
    health: Option<Fields>,
    /// The capability's tags.
    tags: Option<Tags>,
    /// When it was created, in ISO 8601.
    created_at: Option<String>,
    /// When it last changed, in ISO 8601.
    modified_at: Option<String>,
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub state: State,
    pub cluster: String,
    pub name: String,
    pub settings: Settings,
    pub tags: tags::Wanted,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        params.settings.check_type(params.settings.kind.as_deref())?;
        Ok(Self {
            state: common.state,
            cluster: params.cluster_name.into(),
            name: params.name,
            settings: params.settings,
            tags: common.tags.clone(),
        })
    }

    pub fn resource(&self) -> Resource {
        Resource::Capability(self.name.clone())
    }
}

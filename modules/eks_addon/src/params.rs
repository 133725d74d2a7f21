//! The arguments, and the fields that are returned.

use converge_common::tags::{self, Tags};
use converge_common::{Common, Result, State};
use converge_eks::Resource;
use converge_eks::names::{ClusterName, RoleArn};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::configuration::Configuration;

/// Install, update or remove an add-on of an EKS cluster.
///
/// An add-on whose pods have no nodes to run on is `DEGRADED` and recovers once there are some. It
/// is reported with its health issues and never created again for that; `wait` waits for `ACTIVE`.
/// A run that has something to change waits while the cluster is being created or updated.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "name": "coredns", "cluster_name": "prod", "version": "default", "configuration": {"replicaCount": 3},
        "resolve_conflicts": "OVERWRITE", "wait": true
    },
    {"name": "coredns", "cluster_name": "prod", "state": "absent", "preserve": true}
]))]
pub struct Params {
    /// The add-on's name, such as `coredns` or `vpc-cni`.
    #[schemars(extend(
        "pattern" = "^[0-9A-Za-z][A-Za-z0-9_.-]*$",
        "x-expects" = "letters, digits, dots, - and _, starting with a letter or a digit"
    ))]
    name: String,
    /// The cluster that the add-on is in.
    cluster_name: ClusterName,
    /// An exact version such as `v1.11.4-eksbuild.2`, or `default` or `latest`, which are looked up
    /// on every run for the cluster's Kubernetes version. Omitted, a new add-on gets the default
    /// and an existing one keeps its version.
    #[schemars(extend("pattern" = "^[!-~]+$", "x-expects" = "a version, `default` or `latest`"))]
    version: Option<String>,
    /// The add-on's whole configuration: an object, or JSON or YAML text. It is compared by
    /// meaning, so layout and the order of keys never count. `{}` returns to the defaults.
    #[schemars(extend("type" = ["object", "string", "null"]))]
    configuration: Option<Value>,
    /// The IAM role for the add-on's service account, through the cluster's OIDC provider.
    service_account_role_arn: Option<RoleArn>,
    /// What a create or an update does with fields that were changed inside the cluster: `NONE`
    /// fails, which is EKS's default, `OVERWRITE` takes them over and `PRESERVE` keeps them. It is
    /// no change by itself.
    resolve_conflicts: Option<Conflicts>,
    /// With `state: absent`, leave the software running in the cluster, no longer managed by EKS.
    #[serde(default)]
    preserve: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Conflicts {
    None,
    Overwrite,
    Preserve,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The add-on's name.
    addon_name: Option<String>,
    /// The add-on's ARN.
    addon_arn: Option<String>,
    /// The installed version.
    addon_version: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// The configuration, as the text that EKS holds.
    configuration_values: Option<String>,
    /// The IAM role of the add-on's service account.
    service_account_role_arn: Option<String>,
    /// `CREATING`, `ACTIVE`, `UPDATING`, `DEGRADED` or `DELETING`.
    status: Option<String>,
    /// `issues`, a list of `code`, `message` and `resource_ids`.
    health: Option<converge_common::Fields>,
    /// The add-on's tags.
    tags: Option<Tags>,
    /// When the add-on was created, in ISO 8601.
    created_at: Option<String>,
    /// When it last changed, in ISO 8601.
    modified_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    Exact(String),
    Default,
    Latest,
}

impl Version {
    fn new(text: String) -> Self {
        match text.to_ascii_lowercase().as_str() {
            "default" => Self::Default,
            "latest" => Self::Latest,
            _ => Self::Exact(text),
        }
    }

    pub fn exact(&self) -> Option<&str> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Default | Self::Latest => None,
        }
    }
}

/// The arguments, checked. `None` leaves a setting unmanaged.
#[derive(Clone, Debug)]
pub struct Want {
    pub state: State,
    pub name: String,
    pub cluster: String,
    pub version: Option<Version>,
    pub configuration: Option<Configuration>,
    pub role: Option<String>,
    pub conflicts: Option<Conflicts>,
    pub preserve: bool,
    pub tags: tags::Wanted,
}

impl Want {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        Ok(Self {
            state: common.state,
            name: params.name,
            cluster: params.cluster_name.into(),
            version: params.version.map(Version::new),
            configuration: params.configuration.map(Configuration::from_argument).transpose()?,
            role: params.service_account_role_arn.map(Into::into),
            conflicts: params.resolve_conflicts,
            preserve: params.preserve,
            tags: common.tags.clone(),
        })
    }

    pub fn resource(&self) -> Resource {
        Resource::Addon(self.name.clone())
    }

    /// The version is `default` or `latest`, so it depends on the cluster's.
    pub fn follows_cluster(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.exact().is_none())
    }
}

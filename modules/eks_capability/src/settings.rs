//! A capability's settings. The same types read the arguments and EKS's description, and write an export.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::tags::Tags;
use converge_common::{Error, Result};
use converge_eks::Lifecycle;
use converge_eks::names::RoleArn;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const RETAIN: &str = "RETAIN";

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Capability {
    pub capability_name: String,
    pub arn: String,
    #[serde(flatten)]
    pub lifecycle: Lifecycle,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(default)]
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// What EKS runs. Creation needs it, and it cannot change.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["ACK", "ARGOCD", "KRO", null]))]
    pub kind: Option<String>,
    /// The role that the capability acts as, in AWS and in the cluster. It must trust
    /// `capabilities.eks.amazonaws.com`. Creation needs it, and it changes in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role_arn: Option<RoleArn>,
    /// The settings of its type. An omitted member stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<Configuration>,
    /// What becomes of the objects that it manages when it is deleted. EKS offers only `RETAIN`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["RETAIN", null]))]
    pub delete_propagation_policy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Configuration {
    /// For `ARGOCD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argo_cd: Option<ArgoCd>,
    /// For `ACK`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ack: Option<Ack>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ArgoCd {
    /// The namespace of Argo CD's objects. It cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), extend("pattern" = LABEL, "x-expects" = LABEL_IN_WORDS))]
    pub namespace: Option<String>,
    /// The IAM Identity Center that people sign in with. Creation needs it, and it cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_idc: Option<IdentityCenter>,
    /// The exact set of users and groups that have a role in Argo CD.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub rbac_role_mappings: Option<Vec<RoleMapping>>,
    /// Where Argo CD can be reached from: the internet, unless it has VPC endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_access: Option<NetworkAccess>,
    /// The start of Argo CD's host name. It cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 50), extend("pattern" = LABEL, "x-expects" = LABEL_IN_WORDS))]
    pub endpoint_prefix: Option<String>,
    /// EKS chooses it. It is ignored, so that a result can be given back.
    #[serde(skip_serializing_if = "is_ignored")]
    pub server_url: Option<String>,
}

/// What EKS chooses is neither compared nor exported.
fn is_ignored<T>(_: &T) -> bool {
    true
}

const LABEL: &str = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$";
const LABEL_IN_WORDS: &str = "lower-case letters, digits and -, starting and ending with a letter or a digit";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct IdentityCenter {
    /// The instance's ARN.
    #[schemars(length(max = 256), extend(
        "pattern" = "^arn:aws[a-z-]*:sso:::instance/[A-Za-z0-9.-]+$",
        "x-expects" = "the ARN of an IAM Identity Center instance"
    ))]
    pub idc_instance_arn: String,
    /// The instance's region.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("pattern" = "^[a-z]+(-[a-z]+)+-[0-9]+$", "x-expects" = "a region"))]
    pub idc_region: Option<String>,
    /// EKS chooses it. It is ignored, so that a result can be given back.
    #[serde(skip_serializing_if = "is_ignored")]
    pub idc_managed_application_arn: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RoleMapping {
    /// The role in Argo CD.
    #[schemars(extend("enum" = ["ADMIN", "EDITOR", "VIEWER"]))]
    pub role: String,
    /// Who has it.
    #[schemars(with = "Vec<Identity>", length(max = 1000))]
    pub identities: BTreeSet<Identity>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Identity {
    /// Whether it is a user or a group.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["SSO_USER", "SSO_GROUP"]))]
    pub kind: String,
    /// Its id in IAM Identity Center, not its name.
    #[schemars(length(max = 128), extend("pattern" = "^[A-Za-z0-9-]+$", "x-expects" = "a user's or a group's id"))]
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NetworkAccess {
    /// The exact set of VPC endpoints. With any, public access is blocked, and `[]` opens it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        with = "Option<Vec<String>>",
        length(max = 100),
        inner(length(max = 64), pattern("^vpce-[0-9a-z]+$"))
    )]
    pub vpce_ids: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Ack {
    /// Whether an object may refer to one in another namespace; `false` on creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_cross_namespace: Option<bool>,
    /// The exact set of services whose controllers are off, such as `iam`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        with = "Option<Vec<String>>",
        length(max = 200),
        inner(length(max = 63), pattern("^[a-z][a-z0-9]*$"))
    )]
    pub disabled_services: Option<BTreeSet<String>>,
}

/// Who has which role in Argo CD, however the mappings were split or ordered.
pub type Grants = BTreeSet<(String, Identity)>;

pub fn mappings<'a>(grants: impl IntoIterator<Item = &'a (String, Identity)>) -> Vec<RoleMapping> {
    let mut by_role: BTreeMap<&String, BTreeSet<Identity>> = BTreeMap::new();
    for (role, identity) in grants {
        by_role.entry(role).or_default().insert(identity.clone());
    }
    by_role.into_iter().map(|(role, identities)| RoleMapping { role: role.clone(), identities }).collect()
}

impl Settings {
    pub fn argo_cd(&self) -> Option<&ArgoCd> {
        self.configuration.as_ref()?.argo_cd.as_ref()
    }

    pub fn ack(&self) -> Option<&Ack> {
        self.configuration.as_ref()?.ack.as_ref()
    }

    pub fn grants(&self) -> Option<Grants> {
        let all = self.argo_cd()?.rbac_role_mappings.as_ref()?.iter();
        Some(all.flat_map(|it| it.identities.iter().map(|who| (it.role.clone(), who.clone()))).collect())
    }

    pub fn vpce_ids(&self) -> Option<&BTreeSet<String>> {
        self.argo_cd()?.network_access.as_ref()?.vpce_ids.as_ref()
    }

    /// These settings with one mapping for each role that somebody has, so that equal ones look alike.
    pub fn normalised(&self) -> Self {
        let mut copy = self.clone();
        if let Some(argo_cd) = copy.configuration.as_mut().and_then(|it| it.argo_cd.as_mut()) {
            argo_cd.rbac_role_mappings = self.grants().as_ref().map(mappings);
        }
        copy
    }

    /// EKS ignores the configuration of another type, so the task would never converge.
    pub fn check_type(&self, kind: Option<&str>) -> Result<()> {
        let given = [("argo_cd", "ARGOCD", self.argo_cd().is_some()), ("ack", "ACK", self.ack().is_some())];
        for (member, needs, is_given) in given {
            if let Some(kind) = kind.filter(|kind| is_given && *kind != needs) {
                return Err(Error::invalid(format!(
                    "`configuration.{member}` is for the type {needs}, not {kind}"
                )));
            }
        }
        Ok(())
    }
}

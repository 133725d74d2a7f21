//! The arguments, EKS's description, and the fields that are returned.

use std::collections::BTreeMap;

use converge_common::tags::{self, Tags};
use converge_common::text::quote;
use converge_common::{Common, Error, Result, State};
use converge_eks::Status;
use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Let the users of an OIDC identity provider sign in to a cluster's Kubernetes API.
///
/// What they may do there is up to Kubernetes' RBAC. This is not the provider that gives pods IAM
/// roles; `eks_oidc_provider` makes that. Only the tags can change: to change anything else, remove the
/// provider and add it again. Each of the two is an update of the cluster, which can take half an hour.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "cluster_name": "prod", "name": "staff", "issuer_url": "https://login.example.com",
        "client_id": "kubernetes", "username_claim": "email", "groups_claim": "groups", "groups_prefix": "staff:"
    },
    {"cluster_name": "prod", "name": "staff", "state": "absent"}
]))]
pub struct Params {
    /// The cluster that people sign in to.
    cluster_name: ClusterName,
    /// The name of the provider's configuration.
    #[schemars(length(max = 100), extend(
        "pattern" = "^[!-~]+$", "x-expects" = "printable ASCII text without spaces",
        "x-aliases" = ["identity_provider_config_name"]
    ))]
    name: String,
    #[serde(flatten)]
    settings: Settings,
    /// Remove the provider although no access entry is a cluster admin, so that its users may be the last.
    #[serde(default)]
    force: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// The `iss` claim of the provider's tokens. EKS must be able to reach it over the internet.
    /// Creation needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), extend(
        "pattern" = "^https://[A-Za-z0-9.:-]+(/[^\\s?#]*)?$",
        "x-expects" = "an https:// URL with no user, query or fragment"
    ))]
    pub issuer_url: Option<String>,
    /// The audience that tokens must name. Creation needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub client_id: Option<String>,
    /// The claim that holds the user's name; `sub` on creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub username_claim: Option<String>,
    /// What goes in front of each user's name, or `-` for nothing. Without it, Kubernetes puts the
    /// issuer's URL and `#` there, unless the claim is `email`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub username_prefix: Option<String>,
    /// The claim that holds the user's groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub groups_claim: Option<String>,
    /// What goes in front of each group's name, so that it cannot be taken for one of the cluster's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub groups_prefix: Option<String>,
    /// Claims that a token must have, with their values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_claims: Option<BTreeMap<String, String>>,
}

/// A provider as EKS describes it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Provider {
    #[serde(rename = "identity_provider_config_name")]
    pub name: String,
    /// A later provider of the same name has another.
    #[serde(rename = "identity_provider_config_arn")]
    pub arn: String,
    pub status: Status,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(default)]
    pub tags: Tags,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The name of the provider's configuration.
    identity_provider_config_name: Option<String>,
    /// Its ARN.
    identity_provider_config_arn: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// `CREATING`, `ACTIVE` or `DELETING`.
    status: Option<String>,
    /// The issuer's URL.
    issuer_url: Option<String>,
    /// The audience that tokens must name.
    client_id: Option<String>,
    /// The claim that holds the user's name, if one was given.
    #[schemars(extend("x-omit-null" = true))]
    username_claim: Option<String>,
    /// What goes in front of each user's name, if that was given.
    #[schemars(extend("x-omit-null" = true))]
    username_prefix: Option<String>,
    /// The claim that holds the user's groups, if there is one.
    #[schemars(extend("x-omit-null" = true))]
    groups_claim: Option<String>,
    /// What goes in front of each group's name, if anything does.
    #[schemars(extend("x-omit-null" = true))]
    groups_prefix: Option<String>,
    /// The claims that a token must have, if any.
    #[schemars(extend("x-omit-null" = true))]
    required_claims: Option<BTreeMap<String, String>>,
    /// The tags of the provider's configuration.
    tags: Option<Tags>,
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub state: State,
    pub cluster: String,
    pub name: String,
    pub settings: Settings,
    pub tags: tags::Wanted,
    pub force: bool,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        let settings = params.settings;
        let prefixes =
            [("username_prefix", &settings.username_prefix), ("groups_prefix", &settings.groups_prefix)];
        for (name, prefix) in prefixes {
            if prefix.as_ref().is_some_and(|prefix| prefix.contains("system:")) {
                return Err(Error::invalid(format!(
                    "`{name}` must not hold system:, which Kubernetes reserves"
                )));
            }
        }
        for (claim, value) in settings.required_claims.iter().flatten() {
            if !(1..=63).contains(&claim.chars().count()) || !(1..=253).contains(&value.chars().count()) {
                return Err(Error::invalid(format!(
                    "the claim {} in `required_claims` needs a name of 1 to 63 characters, and a value of 1 to 253",
                    quote(claim)
                )));
            }
        }
        let (cluster, tags) = (params.cluster_name.into(), common.tags.clone());
        Ok(Self { state: common.state, cluster, name: params.name, settings, tags, force: params.force })
    }

    /// The provider, as summaries name it.
    pub fn title(&self) -> String {
        format!("identity provider {}", self.name)
    }
}

//! The arguments, and the fields that are returned.

use converge_common::tags::{self, Tags};
use converge_common::{Common, Error, Result, State};
use converge_eks::names::{ClusterName, RoleArn};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::settings::Settings;

/// Ten times what STS allows a session policy, which leaves room for any layout.
const MOST_POLICY_BYTES: usize = 20_480;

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
    /// A second role, in any account, which `role_arn` assumes. The pods then get this one.
    target_role_arn: Option<RoleArn>,
    /// Leave out the session tags that name the cluster, namespace, service account and pod. On
    /// creation it is `true` with a `policy`, which needs that, and otherwise `false`.
    disable_session_tags: Option<bool>,
    /// A session policy that narrows what the pods may do: an object, or JSON text. It is compared by meaning.
    #[schemars(extend("type" = ["object", "string", "null"]))]
    policy: Option<Value>,
    /// Remove the target role. It excludes `target_role_arn`.
    #[serde(default)]
    purge_target_role: bool,
    /// Remove the session policy, which gives the pods all that their role allows. It excludes `policy`.
    #[serde(default)]
    purge_policy: bool,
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
    /// The role that `role_arn` assumes for the pods, if there is one.
    target_role_arn: Option<String>,
    /// What the target role's trust policy can require as `sts:ExternalId`.
    external_id: Option<String>,
    /// Whether session tags are left out.
    disable_session_tags: Option<bool>,
    /// The session policy as JSON text, if there is one.
    policy: Option<String>,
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
    /// `Some(None)` removes it.
    pub target_role: Option<Option<String>>,
    pub disable_session_tags: Option<bool>,
    /// JSON text. `Some(None)` removes it.
    pub policy: Option<Option<String>>,
    pub tags: tags::Wanted,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        let (target_role, policy) = (params.target_role_arn.map(Into::into), params.policy.map(policy_text));
        if policy.is_some() && params.disable_session_tags == Some(false) {
            return Err(Error::invalid("EKS takes a `policy` only with `disable_session_tags: true`"));
        }
        Ok(Self {
            state: common.state,
            cluster: params.cluster_name.into(),
            namespace: params.namespace,
            service_account: params.service_account,
            role: params.role_arn.map(Into::into),
            target_role: purgeable(
                ("target_role_arn", target_role),
                ("purge_target_role", params.purge_target_role),
            )?,
            disable_session_tags: params.disable_session_tags,
            policy: purgeable(("policy", policy.transpose()?), ("purge_policy", params.purge_policy))?,
            tags: common.tags.clone(),
        })
    }

    /// The settings of a new association, unless the task lacks the role.
    pub fn for_creation(&self) -> Option<Settings> {
        let policy = self.policy.clone().flatten();
        Some(Settings {
            role_arn: self.role.clone()?,
            target_role_arn: self.target_role.clone().flatten(),
            disable_session_tags: self.disable_session_tags.or(policy.is_some().then_some(true)),
            policy,
            workload_identity_config: None,
        })
    }

    pub fn pods(&self) -> String {
        format!("the pods of {}/{}", self.namespace, self.service_account)
    }

    /// The association, as summaries name it.
    pub fn title(&self) -> String {
        format!("pod identity association {}/{}", self.namespace, self.service_account)
    }
}

fn purgeable(
    (name, value): (&str, Option<String>),
    (purge_name, purge): (&str, bool),
) -> Result<Option<Option<String>>> {
    match (value, purge) {
        (Some(_), true) => Err(Error::invalid(format!("`{name}` and `{purge_name}` exclude each other"))),
        (None, false) => Ok(None),
        (value, _) => Ok(Some(value)),
    }
}

/// Text is stored as it is written. An empty document is refused, since taking it for "no policy"
/// would let a template that rendered nothing widen the pods' access.
fn policy_text(given: Value) -> Result<String> {
    let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
    if text.len() > MOST_POLICY_BYTES {
        return Err(Error::invalid(format!(
            "`policy` is over {MOST_POLICY_BYTES} bytes, far more than a session takes"
        )));
    }
    let document: Value =
        serde_json::from_str(&text).map_err(|why| Error::invalid(format!("`policy` is not JSON: {why}")))?;
    if !(document["Statement"].is_array() || document["Statement"].is_object()) {
        return Err(Error::invalid("`policy` needs a `Statement`; `purge_policy: true` removes a policy"));
    }
    Ok(text)
}

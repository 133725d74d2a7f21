//! The arguments, and the fields that are returned.

use std::collections::BTreeMap;

use converge_common::Fields;
use converge_common::tags::Tags;
use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::presets::Preset;
use crate::purpose::Purpose;

/// Manage an IAM role for a cluster, its nodes, its Fargate profiles, its pods or its capabilities.
///
/// `purpose` decides the trust statement and the AWS policies that are attached. Other trust
/// statements stay, so two clusters can share a role. An existing role that trusts no principal of
/// the purpose's kind is refused, since it may be an unrelated one. `absent` takes out the purpose's
/// trust, and deletes the role if it then lets nobody in. It is refused while any cluster of the region,
/// a part of one, or an instance profile uses the role.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"name": "prod-cluster", "purpose": "cluster"},
    {
        "name": "prod-reports", "purpose": "irsa", "cluster_name": "prod",
        "service_accounts": [{"namespace": "web", "name": "reports"}],
        "managed_policies": ["AmazonS3ReadOnlyAccess"]
    },
    {
        "name": "prod-ingress", "purpose": "pod_identity", "cluster_name": "prod",
        "presets": ["load_balancer_controller", "external_dns"], "hosted_zones": ["Z0123456789ABCDEFGHIJ"]
    },
    {"name": "prod-fargate", "purpose": "fargate", "cluster_name": "prod", "state": "absent"}
]))]
pub struct Params {
    /// The role's name, without its path.
    #[schemars(length(max = 64), extend(
        "pattern" = "^[A-Za-z0-9_+=,.@-]+$", "x-expects" = "letters, digits and _+=,.@-"
    ))]
    pub name: String,
    /// What the role is for.
    pub purpose: Purpose,
    /// `fargate` and `irsa` need it, and trust that cluster alone; `absent` then removes only that
    /// cluster's trust. It does not narrow the trust of other purposes. It does narrow `presets`.
    pub cluster_name: Option<ClusterName>,
    /// For `irsa`: the exact set of this cluster's service accounts that our statement lets in.
    /// Creation needs it.
    #[schemars(length(min = 1, max = 300), extend("x-keep-empty" = true, "x-expects" = "at least one service account, and at most 300"))]
    pub service_accounts: Option<Vec<ServiceAccount>>,
    /// Remove every Allow of the trust policy that Converge did not write, and undo edits to ours.
    /// Denies stay, and so do Converge's statements for other clusters and purposes.
    #[serde(default)]
    pub purge_trust: bool,
    /// For `node`: whether `AmazonEKS_CNI_Policy` is attached. It is `true` for a new role, and unmanaged
    /// for one that exists. Give `false` if the VPC CNI has a role of its own.
    pub cni_policy: Option<bool>,
    /// For `absent`: go ahead though the role is in use, and take it out of its instance profiles. The
    /// whole role goes, whoever else it trusts; for `fargate` and `irsa`, all its trust in the cluster.
    #[serde(default)]
    pub force: bool,
    /// For `irsa`, `pod_identity` and `node`: the exact set of well-known controllers whose permissions the
    /// role has. `ebs_csi`, `efs_csi` and `vpc_cni` attach AWS's policy, and one that was attached already is
    /// never detached for them. Each of the rest is one inline policy, written for the AWS Load Balancer
    /// Controller 3.5, Cluster Autoscaler 1.35, ExternalDNS 0.21, cert-manager 1.21 and the VPC CNI 1.23.
    /// `load_balancer_controller` and `cluster_autoscaler` need `cluster_name`, and are narrowed to that cluster.
    #[schemars(length(max = 100))]
    pub presets: Option<Vec<Preset>>,
    /// For the presets `external_dns` and `cert_manager`: the exact set of Route 53 zones whose records they
    /// may change, by id or ARN. `*` is all, which is what a new role gets. Omitted, the zones stay as they are.
    #[schemars(length(min = 1, max = 100), extend("x-keep-empty" = true, "x-expects" = "at least one hosted zone, and at most 100"))]
    pub hosted_zones: Option<Vec<HostedZone>>,
    /// Further policies to attach: ARNs, or the names of AWS's own.
    #[schemars(length(max = 100))]
    pub managed_policies: Option<Vec<ManagedPolicy>>,
    /// Inline policies by name, each an object or JSON text. They are compared by meaning.
    pub inline_policies: Option<BTreeMap<String, InlinePolicy>>,
    /// Remove every managed and inline policy that neither `purpose` nor these arguments name.
    #[serde(default)]
    pub purge_policies: bool,
    /// The role's path, `/` on creation. It cannot change.
    #[schemars(length(max = 512), extend(
        "pattern" = "^/([!-~]+/)?$", "x-expects" = "a path that starts and ends with /, such as /eks/"
    ))]
    pub path: Option<String>,
    /// The role's description.
    #[schemars(length(max = 1000), extend(
        "pattern" = "^[\\t\\n\\r\\x20-\\x7E\\xA1-\\xFF]*$", "x-expects" = "printable Latin-1 text"
    ))]
    pub description: Option<String>,
    /// The ARN of the managed policy that limits the role's permissions. It can be changed, but not removed.
    #[schemars(length(max = 2048), extend(
        "pattern" = "^arn:aws[a-z-]*:iam::(aws|[0-9]{12}):policy/[!-~]+$", "x-expects" = "the ARN of an IAM policy"
    ))]
    pub permissions_boundary: Option<String>,
    /// The longest session, in seconds; 3600 on creation.
    #[schemars(range(min = 3600, max = 43200))]
    pub max_session_duration: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ServiceAccount {
    /// Its namespace. `*` and `?` match as patterns.
    #[schemars(length(max = 63), extend(
        "pattern" = "^[a-z0-9*?-]+$", "x-expects" = "lower-case letters, digits, - and the wildcards * and ?"
    ))]
    pub namespace: String,
    /// Its name. `*` and `?` match as patterns.
    #[schemars(length(max = 253), extend(
        "pattern" = "^[a-z0-9*?.-]+$",
        "x-expects" = "lower-case letters, digits, -, dots and the wildcards * and ?"
    ))]
    pub name: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend(
    "pattern" = "^(arn:aws[a-z-]*:iam::(aws|[0-9]{12}):policy/[!-~]+|([a-z-]+/)?[A-Za-z0-9_+=,.@-]+)$",
    "x-expects" = "the ARN of an IAM policy, or the name of one of AWS's",
    "maxLength" = 2048
))]
pub struct ManagedPolicy(pub String);

#[derive(Deserialize, JsonSchema)]
#[schemars(extend(
    "pattern" = "^(arn:aws[a-z-]*:route53:::hostedzone/|/hostedzone/)?([A-Z0-9]{1,32}|\\*)$",
    "x-expects" = "the id of a hosted zone, such as Z0123456789ABCDEFGHIJ, its ARN, or *"
))]
pub struct HostedZone(pub String);

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct InlinePolicy(pub Value);

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The role's name.
    name: Option<String>,
    /// The role's ARN. Check mode gives it for a role that is still to be created, too.
    arn: Option<String>,
    /// The role's unique id.
    role_id: Option<String>,
    /// The role's path.
    path: Option<String>,
    /// The role's description.
    description: Option<String>,
    /// The ARN of its permissions boundary.
    permissions_boundary: Option<String>,
    /// The longest session, in seconds.
    max_session_duration: Option<u32>,
    /// The whole trust policy, in IAM's own spelling.
    assume_role_policy_document: Option<Fields>,
    /// The ARNs of all attached policies.
    managed_policies: Option<Vec<String>>,
    /// The documents of all inline policies, by name.
    inline_policies: Option<Fields>,
    /// The role's tags.
    tags: Option<Tags>,
    /// When the role was created, in ISO 8601.
    create_date: Option<String>,
}

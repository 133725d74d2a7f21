//! The arguments. Their comments are the reference that users read.

use converge_common::Fields;
use converge_eks::names::{ClusterName, KubernetesVersion, SubnetId};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::nested::{ArgumentsOf, ServiceAccount};

/// Create, update, upgrade or destroy a whole EKS cluster from one document, with no state file.
///
/// Every part is planned before the first write, and if any would be refused, nothing is written. Each
/// then starts as soon as what it needs is ready: creations, then replacements, then the upgrade, then
/// `prune`, and last any narrowing of the endpoint. A failure stops only what depends on it, and the next
/// run goes on from what it reads. It always waits. Beside each list's own limit, all lists together may
/// have about 1,000 ordinary items, and fewer with presets or many tags.
///
/// A new cluster, node group or Fargate profile with no role gets one, as does a new add-on for which EKS
/// recommends policies. The OIDC provider and the pod identity agent come when something needs them.
/// `state: absent` deletes the cluster with all in it, what it left in its VPC, and all that the platform
/// made for it. The state bucket, the logs and the volumes stay.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "name": "prod", "version": ">=1.34", "subnets": ["subnet-0a1b2c3d", "subnet-4e5f6a7b"],
        "nodegroups": [
            {"name": "system", "instance_types": ["m7i.large"], "scaling_config": {"min_size": 2, "max_size": 6}}
        ],
        "addons": [{"name": "aws-ebs-csi-driver"}],
        "service_accounts": [
            {"namespace": "kube-system", "name": "aws-load-balancer-controller", "presets": ["load_balancer_controller"]}
        ]
    },
    {"name": "prod", "subnets": ["subnet-0a1b2c3d", "subnet-4e5f6a7b"], "state": "absent"}
]))]
pub struct Params {
    /// The cluster's name.
    pub name: ClusterName,
    /// The Kubernetes version, such as `"1.34"`, or a minimum, such as `">=1.34"`. Raising it upgrades the
    /// control plane, the node groups and the add-ons. One with an exact `version` of its own moves only to that.
    pub version: Option<KubernetesVersion>,
    /// The cluster's subnets, in at least two zones. Creation needs them. Node groups and Fargate profiles
    /// get them too, unless they name their own or are already in an adopted cluster. `absent` refuses a cluster
    /// in another VPC than theirs, and finds the VPC by them once the cluster is gone.
    #[schemars(length(max = 100))]
    pub subnets: Option<Vec<SubnetId>>,
    /// Other arguments of eks_cluster. A cluster that the platform creates has authentication mode `API`,
    /// and private access as well as public, unless this says otherwise.
    #[schemars(with = "Option<ArgumentsOf<eks_cluster::EksCluster>>")]
    pub cluster: Option<Fields>,
    /// Managed node groups, each with the arguments of eks_nodegroup. A new one gets `launch_settings: {}`
    /// unless it names a template or has `remote_access.source_sg`.
    #[schemars(with = "Option<Vec<ArgumentsOf<eks_nodegroup::EksNodegroup>>>", length(max = 500))]
    pub nodegroups: Option<Vec<Fields>>,
    /// Fargate profiles, each with the arguments of fargate_profile.
    #[schemars(with = "Option<Vec<ArgumentsOf<fargate_profile::FargateProfile>>>", length(max = 500))]
    pub fargate_profiles: Option<Vec<Fields>>,
    /// Add-ons, each with the arguments of eks_addon. A cluster that the platform creates also gets vpc-cni
    /// and kube-proxy, and coredns once a node group or a profile for `kube-system` is listed; under Auto Mode
    /// it gets none. An item of the same name takes the place of one that is supplied.
    #[schemars(with = "Option<Vec<ArgumentsOf<eks_addon::EksAddon>>>", length(max = 500))]
    pub addons: Option<Vec<Fields>>,
    /// Who may use the cluster, each with the arguments of eks_access_entry.
    #[schemars(with = "Option<Vec<ArgumentsOf<eks_access_entry::AccessEntry>>>", length(max = 2000))]
    pub access_entries: Option<Vec<Fields>>,
    /// Service accounts that get a role of their own, and its binding. The Kubernetes object is Helm's to make.
    #[schemars(with = "Option<Vec<ServiceAccount>>", length(max = 500))]
    pub service_accounts: Option<Vec<Fields>>,
    /// Bindings of roles that exist, each with the arguments of eks_pod_identity_association.
    #[schemars(
        with = "Option<Vec<ArgumentsOf<eks_pod_identity_association::PodIdentityAssociation>>>",
        length(max = 2000)
    )]
    pub pod_identity_associations: Option<Vec<Fields>>,
    /// Capabilities, each with the arguments of eks_capability.
    #[schemars(with = "Option<Vec<ArgumentsOf<eks_capability::EksCapability>>>", length(max = 100))]
    pub capabilities: Option<Vec<Fields>>,
    /// OIDC identity providers, each with the arguments of eks_identity_provider.
    #[schemars(
        with = "Option<Vec<ArgumentsOf<eks_identity_provider::IdentityProvider>>>",
        length(max = 100)
    )]
    pub identity_providers: Option<Vec<Fields>>,
    /// What Karpenter needs in AWS: the arguments of eks_karpenter. Where Fargate selects its namespace,
    /// `identity` is `irsa` by default.
    #[schemars(with = "Option<ArgumentsOf<eks_karpenter::Karpenter>>")]
    pub karpenter: Option<Fields>,
    /// A bucket for Terraform's or OpenTofu's state: the arguments of s3_state_bucket. It is never deleted.
    #[schemars(with = "Option<ArgumentsOf<s3_state_bucket::StateBucket>>")]
    pub state_bucket: Option<Fields>,
    /// A context for kubectl: the arguments of eks_kubeconfig.
    #[schemars(with = "Option<ArgumentsOf<eks_kubeconfig::Kubeconfig>>")]
    pub kubeconfig: Option<Fields>,
    /// How a raised `version` is reached: the arguments of eks_upgrade.
    #[schemars(with = "Option<ArgumentsOf<eks_upgrade::EksUpgrade>>")]
    pub upgrade: Option<Fields>,
    /// Remove what is `unlisted`: last, and under the guards of its own module. The software of vpc-cni,
    /// kube-proxy and coredns stays running, except under Auto Mode. A service account's role also loses the
    /// policies that its item does not list, unless that has `purge_policies: false`.
    #[serde(default)]
    pub prune: bool,
    /// What others look after, as patterns such as `addons/adot` or `access_entries/*ci-*`. It is never
    /// `unlisted`, supplied or upgraded. An entry is named by its ARN, and `*` matches `/` too.
    #[schemars(length(max = 1000), inner(length(max = 1024)))]
    pub unmanaged: Option<Vec<String>>,
    /// The `replace` of every node group and Fargate profile that does not say otherwise.
    pub replace: Option<bool>,
    /// The `use_kubernetes` of every part that does not say otherwise.
    pub use_kubernetes: Option<bool>,
}

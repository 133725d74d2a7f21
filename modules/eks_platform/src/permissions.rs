//! The IAM permissions: those of every module that can be a part, and the survey's.

use converge_common::permissions::{Groups, Permission};
use converge_common::{Module, joined_permissions};
use converge_eks::permissions::CLUSTER;

const OWN: &[Permission] = &[
    Permission::read("FindThePlatformsRoles", &["iam:ListRoles"], &["*"]),
    Permission::read("ReadWhatAddonsNeed", &["eks:DescribeAddonConfiguration"], &["*"]),
    Permission::read(
        "FindWhatIsUnlisted",
        &[
            "eks:ListAccessEntries",
            "eks:ListAddons",
            "eks:ListCapabilities",
            "eks:ListFargateProfiles",
            "eks:ListIdentityProviderConfigs",
            "eks:ListNodegroups",
            "eks:ListPodIdentityAssociations",
        ],
        &[CLUSTER],
    ),
];

pub const ALL: Groups = joined_permissions!(
    &[OWN],
    eks_cluster::EksCluster::PERMISSIONS,
    eks_nodegroup::EksNodegroup::PERMISSIONS,
    fargate_profile::FargateProfile::PERMISSIONS,
    eks_addon::EksAddon::PERMISSIONS,
    eks_access_entry::AccessEntry::PERMISSIONS,
    eks_pod_identity_association::PodIdentityAssociation::PERMISSIONS,
    eks_capability::EksCapability::PERMISSIONS,
    eks_identity_provider::IdentityProvider::PERMISSIONS,
    eks_iam_role::IamRole::PERMISSIONS,
    eks_oidc_provider::OidcProvider::PERMISSIONS,
    <eks_karpenter::Karpenter>::PERMISSIONS,
    eks_upgrade::EksUpgrade::PERMISSIONS,
    eks_leftovers::EksLeftovers::PERMISSIONS,
    eks_kubeconfig::Kubeconfig::PERMISSIONS,
    s3_state_bucket::StateBucket::PERMISSIONS,
);

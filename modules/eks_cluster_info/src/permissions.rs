//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{
    ACCESS_ENTRY, ADDON, ASSOCIATION, CAPABILITY, CLUSTER, FARGATE_PROFILE, NODEGROUP, ROLE, UPDATE_HISTORY,
};

pub const OWN: &[Permission] = &[
    Permission::read("ListClusters", &["eks:ListClusters"], &["*"]),
    Permission::read(
        "ListWhatAClusterHolds",
        &[
            "eks:ListNodegroups",
            "eks:ListFargateProfiles",
            "eks:ListAddons",
            "eks:ListAccessEntries",
            "eks:ListPodIdentityAssociations",
            "eks:ListCapabilities",
            "eks:ListIdentityProviderConfigs",
        ],
        &[CLUSTER],
    ),
    Permission::read(
        "ReadWhatAClusterHolds",
        &[
            "eks:DescribeNodegroup",
            "eks:DescribeFargateProfile",
            "eks:DescribeAddon",
            "eks:DescribeAccessEntry",
            "eks:ListAssociatedAccessPolicies",
            "eks:DescribePodIdentityAssociation",
            "eks:DescribeCapability",
            "eks:DescribeIdentityProviderConfig",
        ],
        &[
            NODEGROUP,
            FARGATE_PROFILE,
            ADDON,
            ACCESS_ENTRY,
            ASSOCIATION,
            CAPABILITY,
            eks_identity_provider::CONFIG,
        ],
    ),
    Permission::read("FindDeadEntries", &["iam:GetRole", "iam:GetUser"], &[ROLE, "arn:*:iam::*:user/*"]),
    Permission::read("ReadLogRetention", &["logs:DescribeLogGroups"], &["*"]),
    Permission::read("ListRegions", &["ec2:DescribeRegions"], &["*"]),
    Permission::read("CheckVersions", &["eks:DescribeClusterVersions", "eks:DescribeAddonVersions"], &["*"]),
    Permission::read(
        "CheckAmiReleases",
        &["ssm:GetParameter"],
        &[
            "arn:*:ssm:*::parameter/aws/service/eks/optimized-ami/*",
            "arn:*:ssm:*::parameter/aws/service/bottlerocket/*",
            "arn:*:ssm:*::parameter/aws/service/ami-windows-latest/*",
        ],
    ),
    Permission::read("ReadInsights", &["eks:ListInsights", "eks:DescribeInsight"], &[CLUSTER]),
    Permission::read("FollowUpdatesInFlight", UPDATE_HISTORY, &[CLUSTER, NODEGROUP, ADDON]),
];

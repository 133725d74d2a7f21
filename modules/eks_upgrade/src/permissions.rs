//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{
    ADDON, ASSOCIATION, CLUSTER, FARGATE_PROFILE, NODEGROUP, ROLE, TAGGING, UPDATE_HISTORY,
};

pub const OWN: &[Permission] = &[
    Permission::read(
        "ListWhatTheClusterHolds",
        &["eks:ListNodegroups", "eks:ListAddons", "eks:ListFargateProfiles"],
        &[CLUSTER],
    ),
    Permission::read(
        "ReadWhatTheClusterHolds",
        &["eks:DescribeNodegroup", "eks:DescribeAddon", "eks:DescribeFargateProfile"],
        &[NODEGROUP, ADDON, FARGATE_PROFILE],
    ),
    Permission::read("LookUpVersions", &["eks:DescribeClusterVersions", "eks:DescribeAddonVersions"], &["*"]),
    Permission::read("ReadInsights", &["eks:ListInsights", "eks:DescribeInsight"], &[CLUSTER]),
    Permission::read("FollowUpdates", UPDATE_HISTORY, &[CLUSTER, NODEGROUP, ADDON]),
    Permission::write(
        "RefreshInsights",
        &["eks:StartInsightsRefresh", "eks:DescribeInsightsRefresh"],
        &[CLUSTER],
    ),
    Permission::write(
        "Upgrade",
        &["eks:UpdateClusterVersion", "eks:UpdateNodegroupVersion", "eks:UpdateAddon"],
        &[CLUSTER, NODEGROUP, ADDON, ASSOCIATION],
    ),
    Permission::write("RememberToRestartFargatePods", TAGGING, &[CLUSTER]),
    Permission::asked_by_aws("ForTheRolesOfNodesAndAddons", &["iam:PassRole"], &[ROLE]),
    Permission::asked_by_aws(
        "ForLaunchingNodes",
        &["ec2:RunInstances", "ec2:CreateTags", "ec2:DescribeLaunchTemplateVersions"],
        &["*"],
    ),
];

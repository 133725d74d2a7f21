//! The IAM permissions that the module needs, beside those for access entries.

use converge_common::permissions::Permission;
use converge_eks::permissions::{
    ACCESS_ENTRY, CAPABILITY, CLUSTER, FARGATE_PROFILE, NODEGROUP, ROLE, SERVICE_LINKED_ROLE, TAGGING,
    UPDATE_HISTORY,
};

pub const OWN: &[Permission] = &[
    Permission::read("FollowUpdates", UPDATE_HISTORY, &[CLUSTER, NODEGROUP]),
    Permission::read("LookUpVersions", &["eks:DescribeClusterVersions"], &["*"]),
    Permission::read(
        "LookUpSubnetsAndGroups",
        &["ec2:DescribeSubnets", "ec2:DescribeSecurityGroups"],
        &["*"],
    ),
    Permission::read(
        "ListWhatBlocksADeleteOrAnUpgrade",
        &["eks:ListNodegroups", "eks:ListFargateProfiles", "eks:ListCapabilities"],
        &[CLUSTER],
    ),
    Permission::read(
        "ReadWhatBlocksADeleteOrAnUpgrade",
        &["eks:DescribeNodegroup", "eks:DescribeFargateProfile", "eks:DescribeCapability"],
        &[NODEGROUP, FARGATE_PROFILE, CAPABILITY],
    ),
    Permission::read("ReadInsightsBeforeAnUpgrade", &["eks:ListInsights", "eks:DescribeInsight"], &[CLUSTER]),
    Permission::write(
        "RefreshInsights",
        &["eks:StartInsightsRefresh", "eks:DescribeInsightsRefresh"],
        &[CLUSTER],
    ),
    Permission::read("ReadLogRetention", &["logs:DescribeLogGroups"], &["*"]),
    Permission::write(
        "SetLogRetention",
        &["logs:CreateLogGroup", "logs:PutRetentionPolicy", "logs:DeleteRetentionPolicy"],
        &["arn:*:logs:*:*:log-group:/aws/eks/*"],
    ),
    Permission::write("CreateClusters", &["eks:CreateCluster"], &["*"]),
    Permission::write(
        "ChangeAndDeleteClusters",
        &[
            "eks:UpdateClusterConfig",
            "eks:UpdateClusterVersion",
            "eks:AssociateEncryptionConfig",
            "eks:DeleteCluster",
        ],
        &[CLUSTER],
    ),
    Permission::write("PurgeAccessEntries", &["eks:DeleteAccessEntry"], &[ACCESS_ENTRY]),
    Permission::write("TagClusters", TAGGING, &[CLUSTER]),
    Permission::write(
        "Cascade",
        &["eks:DeleteNodegroup", "eks:DeleteFargateProfile", "eks:DeleteCapability"],
        &[NODEGROUP, FARGATE_PROFILE, CAPABILITY],
    ),
    Permission::asked_by_aws("ForTheClustersRoles", &["iam:PassRole"], &[ROLE]),
    Permission::asked_by_aws("ToCreateACluster", &["ec2:DescribeSubnets"], &["*"]),
    Permission::asked_by_aws("ForTheFirstCluster", &["iam:CreateServiceLinkedRole"], &[SERVICE_LINKED_ROLE]),
    Permission::asked_by_aws(
        "ForTheKmsKey",
        &["kms:DescribeKey", "kms:CreateGrant"],
        &["arn:*:kms:*:*:key/*"],
    ),
];

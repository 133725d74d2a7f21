//! The IAM permissions that the module needs: its own, and those of the modules that it runs.

use converge_common::permissions::{Groups, Permission};
use converge_common::{Module, joined_permissions};
use converge_eks::permissions::ROLE;
use eks_access_entry::AccessEntry;
use eks_iam_role::IamRole;
use eks_oidc_provider::OidcProvider;
use eks_pod_identity_association::PodIdentityAssociation;

const QUEUE: &str = "arn:*:sqs:*:*:karpenter-*";
const RULE: &str = "arn:*:events:*:*:rule/karpenter-*";
const PROFILE: &str = "arn:*:iam::*:instance-profile/*";

/// What [`crate::export`] needs beside `eks:DescribeCluster`.
pub const EXPORT: &[Permission] = &[
    Permission::read("ReadKarpentersRoles", &["iam:GetRole", "iam:GetRolePolicy"], &[ROLE]),
    Permission::read("ReadDiscoveryTags", &["ec2:DescribeSubnets", "ec2:DescribeSecurityGroups"], &["*"]),
];

const OWN: &[Permission] = &[
    Permission::read(
        "ReadKarpentersQueue",
        &["sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:ListQueueTags"],
        &[QUEUE],
    ),
    Permission::read(
        "ReadKarpentersRules",
        &["events:DescribeRule", "events:ListTargetsByRule", "events:ListTagsForResource"],
        &[RULE],
    ),
    Permission::read("FindWhatKarpenterMade", &["ec2:DescribeInstances", "iam:ListInstanceProfiles"], &["*"]),
    Permission::read("ReadKarpentersInstanceProfiles", &["iam:GetInstanceProfile"], &[PROFILE]),
    Permission::write(
        "ChangeKarpentersQueue",
        &["sqs:CreateQueue", "sqs:SetQueueAttributes", "sqs:TagQueue", "sqs:UntagQueue", "sqs:DeleteQueue"],
        &[QUEUE],
    ),
    Permission::write(
        "ChangeKarpentersRules",
        &[
            "events:PutRule",
            "events:PutTargets",
            "events:TagResource",
            "events:UntagResource",
            "events:RemoveTargets",
            "events:DeleteRule",
        ],
        &[RULE],
    ),
    Permission::write(
        "ChangeDiscoveryTags",
        &["ec2:CreateTags", "ec2:DeleteTags"],
        &["arn:*:ec2:*:*:subnet/*", "arn:*:ec2:*:*:security-group/*"],
    ),
    Permission::write(
        "CreateTheRoleForSpot",
        &["iam:CreateServiceLinkedRole"],
        &["arn:*:iam::*:role/aws-service-role/spot.amazonaws.com/*"],
    ),
    Permission::write(
        "DeleteKarpentersInstanceProfiles",
        &["iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"],
        &[PROFILE],
    ),
];

pub const ALL: Groups = joined_permissions!(
    IamRole::PERMISSIONS,
    AccessEntry::PERMISSIONS,
    PodIdentityAssociation::PERMISSIONS,
    OidcProvider::PERMISSIONS,
    &[EXPORT, OWN],
);

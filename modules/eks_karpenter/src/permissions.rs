//! The IAM permissions that the module needs: its own, and those of the modules that it runs.

use converge_common::permissions::{Groups, Permission};
use converge_common::{Module, joined_permissions};
use converge_eks::permissions::{ACCESS_ENTRY, CLUSTER, ROLE};
use eks_iam_role::IamRole;
use eks_pod_identity_association::PodIdentityAssociation;

const QUEUE: &str = "arn:*:sqs:*:*:karpenter-*";
const RULE: &str = "arn:*:events:*:*:rule/karpenter-*";
const PROVIDER: &str = "arn:*:iam::*:oidc-provider/*";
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

/// Less than those two modules ask for: this one grants no access policy, and deletes no provider.
const ENTRY_AND_PROVIDER: &[Permission] = &[
    Permission::read(
        "ReadTheNodesEntry",
        &[
            "eks:ListAccessEntries",
            "eks:DescribeAccessEntry",
            "eks:ListAssociatedAccessPolicies",
            "eks:ListUpdates",
            "eks:DescribeUpdate",
        ],
        &[CLUSTER, ACCESS_ENTRY],
    ),
    Permission::read("ReadTheProviderForIrsa", &["iam:GetOpenIDConnectProvider"], &[PROVIDER]),
    Permission::write(
        "ChangeTheNodesEntry",
        &["eks:CreateAccessEntry", "eks:DeleteAccessEntry", "eks:TagResource", "eks:UntagResource"],
        &[CLUSTER, ACCESS_ENTRY],
    ),
    Permission::write(
        "CreateTheProviderForIrsa",
        &[
            "iam:CreateOpenIDConnectProvider",
            "iam:AddClientIDToOpenIDConnectProvider",
            "iam:TagOpenIDConnectProvider",
        ],
        &[PROVIDER],
    ),
    Permission::asked_by_aws("ForEntriesOfNodes", &["iam:PassRole"], &[ROLE]),
];

pub const ALL: Groups = joined_permissions!(
    IamRole::PERMISSIONS,
    PodIdentityAssociation::PERMISSIONS,
    &[ENTRY_AND_PROVIDER, EXPORT, OWN],
);

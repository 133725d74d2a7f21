//! The IAM permissions that several EKS modules need.
//!
//! Calls that create or list take the cluster's ARN as their resource. Those that describe, update or
//! delete take the ARN of the thing itself, and a few take only `*`.

use converge_common::permissions::Permission;

pub const CLUSTER: &str = "arn:*:eks:*:*:cluster/*";
pub const NODEGROUP: &str = "arn:*:eks:*:*:nodegroup/*";
pub const FARGATE_PROFILE: &str = "arn:*:eks:*:*:fargateprofile/*";
pub const ADDON: &str = "arn:*:eks:*:*:addon/*";
pub const CAPABILITY: &str = "arn:*:eks:*:*:capability/*";
pub const ACCESS_ENTRY: &str = "arn:*:eks:*:*:access-entry/*";
pub const ASSOCIATION: &str = "arn:*:eks:*:*:podidentityassociation/*";
pub const ROLE: &str = "arn:*:iam::*:role/*";
pub const SERVICE_LINKED_ROLE: &str = "arn:*:iam::*:role/aws-service-role/eks*";

pub const TAGGING: &[&str] = &["eks:TagResource", "eks:UntagResource"];
pub const UPDATE_HISTORY: &[&str] = &["eks:ListUpdates", "eks:DescribeUpdate"];

pub const DESCRIBE_CLUSTER: &[Permission] =
    &[Permission::read("ReadTheCluster", &["eks:DescribeCluster"], &[CLUSTER])];

/// All but deleting an entry.
pub const ACCESS_ENTRIES: &[Permission] = &[
    Permission::read(
        "ReadAccessEntries",
        &["eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies"],
        &[ACCESS_ENTRY],
    ),
    Permission::read("GuardAgainstLockout", &["eks:ListAccessEntries"], &[CLUSTER]),
    Permission::read("NoticeDeadEntries", &["iam:GetRole", "iam:GetUser"], &[ROLE, "arn:*:iam::*:user/*"]),
    Permission::read("CheckPolicyNames", &["eks:ListAccessPolicies"], &["*"]),
    Permission::write("CreateAccessEntries", &["eks:CreateAccessEntry"], &[CLUSTER]),
    Permission::write(
        "ChangeAccessEntries",
        &["eks:UpdateAccessEntry", "eks:AssociateAccessPolicy", "eks:DisassociateAccessPolicy"],
        &[ACCESS_ENTRY],
    ),
    Permission::write("TagAccessEntries", TAGGING, &[CLUSTER, ACCESS_ENTRY]),
    Permission::asked_by_aws("ForEntriesOfNodes", &["iam:PassRole"], &[ROLE]),
];

/// For [`crate::uses::Via::ENTRY`].
pub const USES_OF_ENTRIES: &[Permission] = &[
    Permission::read(
        "ListNodesAndCapabilities",
        &["eks:ListNodegroups", "eks:ListFargateProfiles", "eks:ListCapabilities"],
        &[CLUSTER],
    ),
    Permission::read(
        "ReadNodesAndCapabilities",
        &["eks:DescribeNodegroup", "eks:DescribeFargateProfile", "eks:DescribeCapability"],
        &[NODEGROUP, FARGATE_PROFILE, CAPABILITY],
    ),
];

/// For a node group or a Fargate profile whose role was made again.
pub const DEAD_NODE_ENTRY: &[Permission] = &[
    Permission::read("NoticeADeadEntry", &["eks:DescribeAccessEntry", "iam:GetRole"], &[ACCESS_ENTRY, ROLE]),
    Permission::write("DeleteADeadEntry", &["eks:DeleteAccessEntry"], &[ACCESS_ENTRY]),
];

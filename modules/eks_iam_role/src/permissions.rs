//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{CLUSTER, FARGATE_PROFILE, NODEGROUP, ROLE};

pub const OWN: &[Permission] = &[
    Permission::read(
        "ReadRoles",
        &[
            "iam:GetRole",
            "iam:ListAttachedRolePolicies",
            "iam:ListRolePolicies",
            "iam:GetRolePolicy",
            "iam:ListInstanceProfilesForRole",
        ],
        &[ROLE],
    ),
    Permission::read("LookUpManagedPolicies", &["iam:GetPolicy"], &["arn:*:iam::*:policy/*"]),
    Permission::read("ListWhatUsesARole", &["eks:ListNodegroups", "eks:ListFargateProfiles"], &[CLUSTER]),
    Permission::read(
        "ReadWhatUsesARole",
        &["eks:DescribeNodegroup", "eks:DescribeFargateProfile"],
        &[NODEGROUP, FARGATE_PROFILE],
    ),
    Permission::write(
        "CreateChangeAndDeleteRoles",
        &[
            "iam:CreateRole",
            "iam:UpdateRole",
            "iam:UpdateAssumeRolePolicy",
            "iam:PutRolePermissionsBoundary",
            "iam:DeleteRole",
        ],
        &[ROLE],
    ),
    Permission::write(
        "ChangeThePoliciesOfRoles",
        &["iam:AttachRolePolicy", "iam:DetachRolePolicy", "iam:PutRolePolicy", "iam:DeleteRolePolicy"],
        &[ROLE],
    ),
    Permission::write("TagRoles", &["iam:TagRole", "iam:UntagRole"], &[ROLE]),
];

//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{ADDON, ASSOCIATION, CLUSTER, ROLE};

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
    Permission::read(
        "LookUpManagedPolicies",
        &["iam:GetPolicy", "iam:GetPolicyVersion"],
        &["arn:*:iam::*:policy/*"],
    ),
    Permission::read("LookUpQuotas", &["iam:GetAccountSummary"], &["*"]),
    Permission::read("ListClusters", &["eks:ListClusters"], &["*"]),
    Permission::read("ListWhatUsesARole", &["eks:ListAddons", "eks:ListPodIdentityAssociations"], &[CLUSTER]),
    Permission::read(
        "ReadWhatUsesARole",
        &["eks:DescribeAddon", "eks:DescribePodIdentityAssociation"],
        &[ADDON, ASSOCIATION],
    ),
    Permission::write(
        "ForceADelete",
        &["iam:RemoveRoleFromInstanceProfile"],
        &["arn:*:iam::*:instance-profile/*"],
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

//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{ADDON, ASSOCIATION, CLUSTER, ROLE, TAGGING, UPDATE_HISTORY};

pub const OWN: &[Permission] = &[
    Permission::read("ReadAddons", &["eks:DescribeAddon"], &[ADDON]),
    Permission::read("LookUpAddonVersions", &["eks:DescribeAddonVersions"], &["*"]),
    Permission::read("ReadTheAddonsAssociations", &["eks:DescribePodIdentityAssociation"], &[ASSOCIATION]),
    Permission::read("FindAssociationsInTheWay", &["eks:ListPodIdentityAssociations"], &[CLUSTER]),
    Permission::read("FollowUpdates", UPDATE_HISTORY, &[CLUSTER, ADDON]),
    Permission::write("CreateAddons", &["eks:CreateAddon"], &[CLUSTER, ASSOCIATION]),
    Permission::write(
        "ChangeAndDeleteAddons",
        &["eks:UpdateAddon", "eks:DeleteAddon"],
        &[ADDON, ASSOCIATION],
    ),
    Permission::write("TagAddons", TAGGING, &[CLUSTER, ADDON]),
    Permission::asked_by_aws("ForTheAddonsRoles", &["iam:PassRole", "iam:GetRole"], &[ROLE]),
    Permission::asked_by_aws(
        "ForTheAddonsAssociations",
        &[
            "eks:CreatePodIdentityAssociation",
            "eks:UpdatePodIdentityAssociation",
            "eks:DeletePodIdentityAssociation",
        ],
        &[CLUSTER, ASSOCIATION],
    ),
];

//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{ASSOCIATION, CLUSTER, ROLE, TAGGING};

pub const OWN: &[Permission] = &[
    Permission::read("FindAssociations", &["eks:ListPodIdentityAssociations"], &[CLUSTER]),
    Permission::read("ReadAssociations", &["eks:DescribePodIdentityAssociation"], &[ASSOCIATION]),
    Permission::write("CreateAssociations", &["eks:CreatePodIdentityAssociation"], &[CLUSTER]),
    Permission::write(
        "ChangeAndDeleteAssociations",
        &["eks:UpdatePodIdentityAssociation", "eks:DeletePodIdentityAssociation"],
        &[ASSOCIATION],
    ),
    Permission::write("TagAssociations", TAGGING, &[CLUSTER, ASSOCIATION]),
    Permission::asked_by_aws("ForThePodsRole", &["iam:PassRole", "iam:GetRole"], &[ROLE]),
];

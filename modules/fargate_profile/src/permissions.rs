//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{CLUSTER, FARGATE_PROFILE, ROLE, SERVICE_LINKED_ROLE, TAGGING};

pub const OWN: &[Permission] = &[
    Permission::read("ReadProfiles", &["eks:DescribeFargateProfile"], &[FARGATE_PROFILE]),
    Permission::read("NeededToCreateAProfile", &["ec2:DescribeSubnets"], &["*"]),
    Permission::read("CheckThatSubnetsArePrivate", &["ec2:DescribeRouteTables"], &["*"]),
    Permission::read("SeeWhoIsAheadInLine", &["eks:ListFargateProfiles"], &[CLUSTER]),
    Permission::write("CreateProfiles", &["eks:CreateFargateProfile"], &[CLUSTER]),
    Permission::write("DeleteProfiles", &["eks:DeleteFargateProfile"], &[FARGATE_PROFILE]),
    Permission::write("TagProfiles", TAGGING, &[CLUSTER, FARGATE_PROFILE]),
    Permission::asked_by_aws("ForThePodExecutionRole", &["iam:PassRole", "iam:GetRole"], &[ROLE]),
    Permission::asked_by_aws("ForTheFirstProfile", &["iam:CreateServiceLinkedRole"], &[SERVICE_LINKED_ROLE]),
];

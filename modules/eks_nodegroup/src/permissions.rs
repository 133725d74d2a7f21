//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;
use converge_eks::permissions::{CLUSTER, NODEGROUP, ROLE, SERVICE_LINKED_ROLE, TAGGING, UPDATE_HISTORY};

const TEMPLATE: &str = "arn:*:ec2:*:*:launch-template/*";

const FIND_TEMPLATES: Permission =
    Permission::read("FindLaunchTemplates", &["ec2:DescribeLaunchTemplates"], &["*"]);

/// For [`crate::find_launch`].
pub const TEMPLATE_READS: &[Permission] = &[
    FIND_TEMPLATES,
    Permission::read("LookUpLaunchTemplates", &["ec2:DescribeLaunchTemplateVersions"], &["*"]),
];

/// For [`crate::remove_unused_templates`].
pub const TEMPLATE_REMOVAL: &[Permission] = &[
    FIND_TEMPLATES,
    Permission::read("FindClustersThatUseATemplate", &["eks:ListClusters"], &["*"]),
    Permission::read(
        "FindGroupsThatUseATemplate",
        &["eks:ListNodegroups", "eks:DescribeNodegroup"],
        &[CLUSTER, NODEGROUP],
    ),
    Permission::write("DeleteLaunchTemplates", &["ec2:DeleteLaunchTemplate"], &[TEMPLATE]),
];

pub const OWN: &[Permission] = &[
    Permission::read("ReadNodeGroups", &["eks:DescribeNodegroup"], &[NODEGROUP]),
    Permission::read("SeeWherePodsCanGo", &["eks:ListNodegroups"], &[CLUSTER]),
    Permission::read("FollowUpdates", UPDATE_HISTORY, &[CLUSTER, NODEGROUP]),
    Permission::read("LookUpVersions", &["eks:DescribeClusterVersions"], &["*"]),
    Permission::read(
        "LookUpTheLatestRelease",
        &["ssm:GetParameter"],
        &[
            "arn:*:ssm:*::parameter/aws/service/eks/optimized-ami/*",
            "arn:*:ssm:*::parameter/aws/service/bottlerocket/*",
            "arn:*:ssm:*::parameter/aws/service/ami-windows-latest/*",
        ],
    ),
    Permission::read("NeededToCreateANodeGroup", &["ec2:DescribeSubnets"], &["*"]),
    Permission::read(
        "CheckANewNodeGroup",
        &[
            "ec2:DescribeImages",
            "ec2:DescribeInstanceTypes",
            "ec2:DescribeKeyPairs",
            "ec2:DescribeSecurityGroups",
        ],
        &["*"],
    ),
    Permission::write("CreateNodeGroups", &["eks:CreateNodegroup"], &[CLUSTER]),
    Permission::write(
        "ChangeAndDeleteNodeGroups",
        &["eks:UpdateNodegroupConfig", "eks:UpdateNodegroupVersion", "eks:DeleteNodegroup"],
        &[NODEGROUP],
    ),
    Permission::write(
        "MakeLaunchTemplates",
        &["ec2:CreateLaunchTemplate", "ec2:CreateLaunchTemplateVersion"],
        &[TEMPLATE],
    ),
    Permission::write("TagNodeGroups", TAGGING, &[CLUSTER, NODEGROUP]),
    Permission::asked_by_aws(
        "ForTheNodeRole",
        &["iam:PassRole", "iam:GetRole", "iam:ListAttachedRolePolicies"],
        &[ROLE],
    ),
    Permission::asked_by_aws(
        "ForTheFirstNodeGroup",
        &["iam:CreateServiceLinkedRole"],
        &[SERVICE_LINKED_ROLE],
    ),
    Permission::asked_by_aws(
        "ForLaunchingNodes",
        &["ec2:RunInstances", "ec2:CreateTags", "ec2:DescribeRouteTables", "ec2:DescribeVpcs"],
        &["*"],
    ),
];

//! The IAM permissions that the module needs.

use converge_common::permissions::Permission;

const INSTANCE: &str = "arn:*:ec2:*:*:instance/*";

pub const OWN: &[Permission] = &[
    Permission::read(
        "FindLeftovers",
        &[
            "ec2:DescribeVpcs",
            "ec2:DescribeInstances",
            "ec2:DescribeNetworkInterfaces",
            "ec2:DescribeSecurityGroups",
            "ec2:DescribeSecurityGroupVpcAssociations",
            "elasticloadbalancing:DescribeLoadBalancers",
            "elasticloadbalancing:DescribeLoadBalancerAttributes",
            "elasticloadbalancing:DescribeTargetGroups",
            "elasticloadbalancing:DescribeTags",
        ],
        &["*"],
    ),
    Permission::read("CheckTerminationProtection", &["ec2:DescribeInstanceAttribute"], &[INSTANCE]),
    Permission::write("TerminateInstances", &["ec2:TerminateInstances"], &[INSTANCE]),
    Permission::write(
        "DeleteLoadBalancers",
        &["elasticloadbalancing:DeleteLoadBalancer", "elasticloadbalancing:DeleteTargetGroup"],
        &["arn:*:elasticloadbalancing:*:*:loadbalancer/*", "arn:*:elasticloadbalancing:*:*:targetgroup/*"],
    ),
    Permission::write(
        "DeleteNetworkInterfaces",
        &["ec2:DeleteNetworkInterface"],
        &["arn:*:ec2:*:*:network-interface/*"],
    ),
    Permission::write(
        "DeleteSecurityGroups",
        &["ec2:DeleteSecurityGroup", "ec2:RevokeSecurityGroupIngress", "ec2:RevokeSecurityGroupEgress"],
        &["arn:*:ec2:*:*:security-group/*"],
    ),
];

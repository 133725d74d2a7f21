//! The policy of the AWS Load Balancer Controller 3.5.
//!
//! The controller tags all that it makes with its cluster's name. So it may create only what carries that
//! tag, and change only what has it.

use serde_json::{Value, json};

use super::{Scope, allow, allow_all, when};

const ELB: &str = "elasticloadbalancing";
const REQUEST_TAG: &str = "aws:RequestTag/elbv2.k8s.aws/cluster";
const RESOURCE_TAG: &str = "aws:ResourceTag/elbv2.k8s.aws/cluster";

/// The controller's own reads, and those that ELB makes in its name to create a load balancer or a listener.
const READS: &[(&str, &str)] = &[
    ("acm", "DescribeCertificate ListCertificates"),
    ("cognito-idp", "DescribeUserPoolClient"),
    (
        "ec2",
        "DescribeAccountAttributes DescribeAddresses DescribeAvailabilityZones DescribeCoipPools \
         DescribeInstances DescribeInternetGateways DescribeIpamPools DescribeNetworkInterfaces \
         DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeTags \
         DescribeVpcPeeringConnections DescribeVpcs GetCoipPoolUsage GetSecurityGroupsForVpc",
    ),
    (ELB, "Describe*"),
    ("iam", "GetServerCertificate ListServerCertificates"),
];

/// These go by a web ACL's or a protection's ARN, which has no tag of the cluster's.
const PROTECTION: &[(&str, &str)] = &[
    (ELB, "SetWebAcl"),
    ("shield", "CreateProtection DeleteProtection DescribeProtection GetSubscriptionState"),
    ("waf-regional", WEB_ACLS),
    ("wafv2", WEB_ACLS),
];
const WEB_ACLS: &str = "AssociateWebACL DisassociateWebACL GetWebACL GetWebACLForResource";

const BALANCERS_AND_GROUPS: &str = "CreateListener DeleteLoadBalancer DeleteTargetGroup \
    ModifyCapacityReservation ModifyIpPools ModifyLoadBalancerAttributes ModifyTargetGroup \
    ModifyTargetGroupAttributes SetIpAddressType SetSecurityGroups SetSubnets";
const LISTENERS_AND_RULES: &str = "AddListenerCertificates AddTags CreateRule DeleteListener DeleteRule \
    ModifyListener ModifyListenerAttributes ModifyRule RemoveListenerCertificates RemoveTags SetRulePriorities";
const INGRESS_RULES: &str = "AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress";

pub fn statements(scope: &Scope<'_>) -> Vec<Value> {
    let cluster = scope.cluster;
    let (elb, groups) = (scope.arn(ELB, "*"), scope.arn("ec2", "security-group/*"));
    let creating = ["CreateListener", "CreateLoadBalancer", "CreateRule", "CreateTargetGroup"];
    // The second test keeps it from handing what it owns to another cluster.
    let is_ours =
        json!({"StringEquals": {RESOURCE_TAG: cluster}, "StringEqualsIfExists": {REQUEST_TAG: cluster}});
    let linked_role = format!("arn:{}:iam::*:role/aws-service-role/{ELB}.amazonaws.com/*", scope.partition);
    vec![
        allow_all("Discover", READS, "*"),
        when(
            json!({"StringEquals": {"iam:AWSServiceName": format!("{ELB}.amazonaws.com")}}),
            allow("FirstUseOfElb", "iam", "CreateServiceLinkedRole", linked_role),
        ),
        when(
            json!({"StringEquals": {REQUEST_TAG: cluster}}),
            allow_all(
                "CreateWithOurTag",
                &[("ec2", "CreateSecurityGroup"), (ELB, "CreateLoadBalancer CreateTargetGroup")],
                [&groups, &elb],
            ),
        ),
        allow("CreateGroupsInAVpc", "ec2", "CreateSecurityGroup", scope.arn("ec2", "vpc/*")),
        when(
            json!({"StringEquals": {REQUEST_TAG: cluster, "ec2:CreateAction": "CreateSecurityGroup"}}),
            allow("TagNewGroups", "ec2", "CreateTags", &groups),
        ),
        when(
            json!({"StringEquals": {REQUEST_TAG: cluster, format!("{ELB}:CreateAction"): creating}}),
            allow("TagNewBalancers", ELB, "AddTags", &elb),
        ),
        when(
            is_ours,
            allow_all(
                "ChangeOurs",
                &[
                    ("ec2", INGRESS_RULES),
                    ("ec2", "CreateTags DeleteSecurityGroup DeleteTags"),
                    (ELB, BALANCERS_AND_GROUPS),
                    (ELB, LISTENERS_AND_RULES),
                ],
                [&groups, &elb],
            ),
        ),
        // Old releases left listeners and rules untagged, and a feature gate still can. The names of the
        // controller's load balancers start with `k8s-`.
        when(
            json!({"Null": {RESOURCE_TAG: "true"}}),
            allow("ChangeUntaggedListeners", ELB, LISTENERS_AND_RULES, scope.arn(ELB, "listener*/k8s-*")),
        ),
        when(
            json!({"Null": {format!("aws:ResourceTag/kubernetes.io/cluster/{cluster}"): "false"}}),
            allow("LetTrafficReachTheNodes", "ec2", INGRESS_RULES, &groups),
        ),
        // A TargetGroupBinding may name a group that somebody else made.
        allow("BindTargets", ELB, "DeregisterTargets RegisterTargets", scope.arn(ELB, "targetgroup/*")),
        allow_all("Protect", PROTECTION, "*"),
    ]
}

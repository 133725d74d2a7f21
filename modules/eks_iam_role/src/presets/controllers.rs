//! The policies of the smaller controllers.

use serde_json::{Value, json};

use super::{Scope, allow, allow_all, when};

/// For Cluster Autoscaler 1.35. It may resize only the groups that carry the cluster's tag, which EKS
/// puts on those of managed node groups.
pub fn autoscaler(scope: &Scope<'_>) -> Vec<Value> {
    let reads = [
        (
            "autoscaling",
            "DescribeAutoScalingGroups DescribeAutoScalingInstances DescribeLaunchConfigurations \
             DescribeScalingActivities",
        ),
        (
            "ec2",
            "DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions \
             GetInstanceTypesFromInstanceRequirements",
        ),
    ];
    let groups = scope.arn("eks", &format!("nodegroup/{}/*", scope.cluster));
    let is_ours = json!({"StringEquals": {format!("aws:ResourceTag/kubernetes.io/cluster/{}", scope.cluster): "owned"}});
    let resizing = "SetDesiredCapacity TerminateInstanceInAutoScalingGroup";
    vec![
        allow_all("Discover", &reads, "*"),
        allow("ReadNodeGroups", "eks", "DescribeNodegroup", groups),
        when(
            is_ours,
            allow("Resize", "autoscaling", resizing, scope.arn("autoscaling", "autoScalingGroup:*")),
        ),
    ]
}

fn zones(scope: &Scope<'_>) -> Vec<String> {
    scope.zones.iter().map(|id| format!("arn:{}:route53:::hostedzone/{id}", scope.partition)).collect()
}

/// For ExternalDNS 0.21, with Route 53 and the TXT registry.
pub fn external_dns(scope: &Scope<'_>) -> Vec<Value> {
    let editing = "ChangeResourceRecordSets ListResourceRecordSets";
    // To filter zones by tag, it reads the tags of all that it lists.
    let any_zone = format!("arn:{}:route53:::hostedzone/*", scope.partition);
    vec![
        allow("FindZones", "route53", "ListHostedZones", "*"),
        allow("FilterZonesByTag", "route53", "ListTagsForResources", any_zone),
        allow("EditRecords", "route53", editing, zones(scope)),
    ]
}

/// For cert-manager 1.21, whose DNS-01 challenges are TXT records.
pub fn cert_manager(scope: &Scope<'_>) -> Vec<Value> {
    let only_text =
        json!({"ForAllValues:StringEquals": {"route53:ChangeResourceRecordSetsRecordTypes": "TXT"}});
    let editing = "ChangeResourceRecordSets ListResourceRecordSets";
    vec![
        allow("FindZones", "route53", "ListHostedZonesByName", "*"),
        when(only_text, allow("AnswerChallenges", "route53", editing, zones(scope))),
        allow("FollowChanges", "route53", "GetChange", format!("arn:{}:route53:::change/*", scope.partition)),
    ]
}

/// For the VPC CNI 1.23. It tags a node's first interface itself, so no tag can narrow it to a cluster.
pub fn ipv6_cni(scope: &Scope<'_>) -> Vec<Value> {
    let reads = "DescribeInstanceTypes DescribeInstances DescribeNetworkInterfaces DescribeSecurityGroups \
                 DescribeSubnets DescribeTags";
    let interfaces = format!("arn:{}:ec2:*:*:network-interface/*", scope.partition);
    vec![
        allow("Discover", "ec2", reads, "*"),
        allow("AssignAddresses", "ec2", "AssignIpv6Addresses CreateTags", interfaces),
    ]
}

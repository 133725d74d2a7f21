//! What the controller may do, for Karpenter 1.14. It changes only what carries its own tags for this cluster.

use converge_common::policy;
use serde_json::{Value, json};

use crate::names::Site;

/// The inline policy's name.
pub const NAME: &str = "karpenter";
const PASS_NODE_ROLE: &str = "PassTheNodeRole";

fn allow(sid: &str, actions: &[&str], resources: impl Into<Value>, condition: Value) -> Value {
    let mut statement =
        json!({"Sid": sid, "Effect": "Allow", "Action": actions, "Resource": resources.into()});
    if !condition.is_null() {
        statement["Condition"] = condition;
    }
    statement
}

pub fn document(site: &Site, node_role_arn: &str) -> Value {
    let statements = [instances(site), instance_profiles(site, node_role_arn), lookups(site)].concat();
    json!({"Version": "2012-10-17", "Statement": statements})
}

/// The node role that a stored document names.
pub fn node_role(document: &Value) -> Option<String> {
    let statement =
        policy::items(&document["Statement"]).iter().find(|it| policy::sid(it) == Some(PASS_NODE_ROLE));
    policy::texts(&statement?["Resource"])
        .pop_first()
        .filter(|arn| arn.contains(":role/") && !arn.contains('*'))
}

fn instances(site: &Site) -> Vec<Value> {
    let Site { cluster, region, .. } = site;
    // Images, subnets and reservations can be shared from other accounts.
    let ec2 = |kinds: &[&str]| -> Vec<String> {
        kinds.iter().map(|kind| format!("arn:{}:ec2:{region}:*:{kind}/*", site.partition())).collect()
    };
    let is_karpenters = json!({
        "StringEquals": {format!("aws:ResourceTag/kubernetes.io/cluster/{cluster}"): "owned"},
        "Null": {"aws:ResourceTag/karpenter.sh/nodepool": "false"},
    });
    let will_be_karpenters = json!({
        "StringEquals": {
            format!("aws:RequestTag/kubernetes.io/cluster/{cluster}"): "owned",
            "aws:RequestTag/eks:eks-cluster-name": cluster,
        },
        "Null": {"aws:RequestTag/karpenter.sh/nodepool": "false"},
    });
    let mut while_creating = will_be_karpenters.clone();
    while_creating["StringEquals"]["ec2:CreateAction"] =
        json!(["CreateFleet", "CreateLaunchTemplate", "RunInstances"]);
    let mut only_names = is_karpenters.clone();
    only_names["StringEqualsIfExists"] = json!({"aws:RequestTag/eks:eks-cluster-name": cluster});
    only_names["ForAllValues:StringEquals"] =
        json!({"aws:TagKeys": ["Name", "eks:eks-cluster-name", "karpenter.sh/nodeclaim"]});

    let launch = ["ec2:CreateFleet", "ec2:RunInstances"];
    let used =
        ec2(&["capacity-reservation", "image", "placement-group", "security-group", "snapshot", "subnet"]);
    let made = ec2(&[
        "fleet",
        "instance",
        "launch-template",
        "network-interface",
        "spot-instances-request",
        "volume",
    ]);
    vec![
        allow("LaunchWithAnyImageAndNetwork", &launch, used, Value::Null),
        allow("LaunchFromOwnTemplates", &launch, ec2(&["launch-template"]), is_karpenters.clone()),
        allow(
            "CreateWithOwnTags",
            &["ec2:CreateFleet", "ec2:CreateLaunchTemplate", "ec2:RunInstances"],
            made.clone(),
            will_be_karpenters,
        ),
        allow("TagWhileCreating", &["ec2:CreateTags"], made, while_creating),
        allow("NameOwnInstances", &["ec2:CreateTags"], ec2(&["instance"]), only_names),
        allow(
            "RemoveOwnInstancesAndTemplates",
            &["ec2:DeleteLaunchTemplate", "ec2:TerminateInstances"],
            ec2(&["instance", "launch-template"]),
            is_karpenters,
        ),
    ]
}

fn instance_profiles(site: &Site, node_role_arn: &str) -> Vec<Value> {
    let Site { cluster, region, .. } = site;
    // Karpenter names a profile `CLUSTER_NUMBER`. Its path differs between versions.
    let own = site.arn("iam", &format!("instance-profile/*{cluster}_*"));
    let tagged_in = |places: &[&str]| {
        let mut condition = json!({});
        for place in places {
            condition["StringEquals"][format!("aws:{place}/kubernetes.io/cluster/{cluster}")] =
                "owned".into();
            condition["StringEquals"][format!("aws:{place}/topology.kubernetes.io/region")] =
                region.as_str().into();
            condition["Null"][format!("aws:{place}/karpenter.k8s.aws/ec2nodeclass")] = "false".into();
            if *place == "RequestTag" {
                condition["StringEquals"]["aws:RequestTag/eks:eks-cluster-name"] = cluster.as_str().into();
            }
        }
        condition
    };
    let to_ec2 = json!({"StringEquals": {"iam:PassedToService": ec2_principals(site.partition())}});
    vec![
        allow(PASS_NODE_ROLE, &["iam:PassRole"], node_role_arn, to_ec2),
        allow("CreateOwnProfiles", &["iam:CreateInstanceProfile"], own.clone(), tagged_in(&["RequestTag"])),
        allow(
            "TagOwnProfiles",
            &["iam:TagInstanceProfile"],
            own.clone(),
            tagged_in(&["RequestTag", "ResourceTag"]),
        ),
        allow(
            "ChangeOwnProfiles",
            &[
                "iam:AddRoleToInstanceProfile",
                "iam:DeleteInstanceProfile",
                "iam:RemoveRoleFromInstanceProfile",
            ],
            own,
            tagged_in(&["ResourceTag"]),
        ),
        // An EC2NodeClass may name a profile that somebody else made.
        allow(
            "ReadProfiles",
            &["iam:GetInstanceProfile"],
            site.arn("iam", "instance-profile/*"),
            Value::Null,
        ),
    ]
}

/// The names by which EC2 assumes a role.
pub fn ec2_principals(partition: &str) -> &'static [&'static str] {
    eks_iam_role::Purpose::Node.services(partition)
}

fn lookups(site: &Site) -> Vec<Value> {
    let describe = [
        "ec2:DescribeCapacityReservations",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceStatus",
        "ec2:DescribeInstanceTypeOfferings",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeInstances",
        "ec2:DescribeLaunchTemplates",
        "ec2:DescribePlacementGroups",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSpotPriceHistory",
        "ec2:DescribeSubnets",
    ];
    let public_parameters = format!("arn:{}:ssm:{}::parameter/aws/service/*", site.partition(), site.region);
    let of_cluster = json!({"StringEquals": {"arc-zonal-shift:ResourceIdentifier": site.cluster_arn()}});
    vec![
        allow(
            "ReadEc2InTheRegion",
            &describe,
            "*",
            json!({"StringEquals": {"aws:RequestedRegion": site.region}}),
        ),
        allow("FindImages", &["ssm:GetParameter"], public_parameters, Value::Null),
        allow(
            "ListPricesAndProfiles",
            &["iam:ListInstanceProfiles", "pricing:GetProducts"],
            "*",
            Value::Null,
        ),
        allow("ReadTheCluster", &["eks:DescribeCluster"], site.cluster_arn(), Value::Null),
        allow("NoticeZonalShifts", &["arc-zonal-shift:GetManagedResource"], "*", of_cluster),
        allow(
            "TakeInterruptions",
            &["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"],
            site.queue_arn(),
            Value::Null,
        ),
    ]
}

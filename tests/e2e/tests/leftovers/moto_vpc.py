"""Seeds a VPC in moto with leftovers and bystanders (`seed`), or lists what is in it (`list VPC`)."""

import json
import sys
from typing import Any

import boto3

ec2, elb, elbv2 = boto3.client("ec2"), boto3.client("elb"), boto3.client("elbv2")


def contents(vpc: str) -> list[str]:
    """The ids of what is in the VPC, and each rule that names a group."""
    here = [{"Name": "vpc-id", "Values": [vpc]}]
    found = [one["LoadBalancerName"] for one in elb.describe_load_balancers()["LoadBalancerDescriptions"]]
    found += [one["LoadBalancerArn"] for one in elbv2.describe_load_balancers()["LoadBalancers"]]
    found += [one["TargetGroupArn"] for one in elbv2.describe_target_groups()["TargetGroups"]]
    interfaces = ec2.describe_network_interfaces(Filters=here)["NetworkInterfaces"]
    found += [one["NetworkInterfaceId"] for one in interfaces if one.get("TagSet")]
    for reservation in ec2.describe_instances(Filters=here)["Reservations"]:
        found += [one["InstanceId"] for one in reservation["Instances"] if one["State"]["Name"] == "running"]
    for group in ec2.describe_security_groups(Filters=here)["SecurityGroups"]:
        found.append(group["GroupId"])
        for side in ("IpPermissions", "IpPermissionsEgress"):
            peers = [pair["GroupId"] for rule in group[side] for pair in rule["UserIdGroupPairs"]]
            found += [f"{group['GroupId']} {side} {peer}" for peer in peers]
    return sorted(found)


def add_resources(cluster: str, vpc: str, subnets: list[str], nodes: str) -> list[str]:
    tags = [{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}]

    def tagged(kind: str, *more: dict[str, str]) -> list[dict[str, Any]]:
        return [{"ResourceType": kind, "Tags": [*tags, *more]}]

    group = ec2.create_security_group(
        GroupName=f"k8s-elb-{cluster}",
        Description=cluster,
        VpcId=vpc,
        TagSpecifications=tagged("security-group"),
    )["GroupId"]
    peer = {"UserIdGroupPairs": [{"GroupId": group}]}
    ec2.authorize_security_group_ingress(
        GroupId=nodes, IpPermissions=[{"IpProtocol": "tcp", "FromPort": 80, "ToPort": 443, **peer}]
    )
    ec2.authorize_security_group_egress(GroupId=nodes, IpPermissions=[{"IpProtocol": "-1", **peer}])
    listener = {"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}
    elb.create_load_balancer(
        LoadBalancerName=cluster, Listeners=[listener], Subnets=subnets, SecurityGroups=[group], Tags=tags
    )
    made = elbv2.create_load_balancer(Name=cluster, Subnets=subnets, SecurityGroups=[group], Tags=tags)
    balancer = made["LoadBalancers"][0]["LoadBalancerArn"]
    made = elbv2.create_target_group(Name=cluster, Protocol="HTTP", Port=80, VpcId=vpc, Tags=tags)
    targets = made["TargetGroups"][0]["TargetGroupArn"]
    forward = [{"Type": "forward", "TargetGroupArn": targets}]
    elbv2.create_listener(LoadBalancerArn=balancer, Protocol="HTTP", Port=80, DefaultActions=forward)
    interface = ec2.create_network_interface(
        SubnetId=subnets[0], Groups=[group], TagSpecifications=tagged("network-interface")
    )["NetworkInterface"]["NetworkInterfaceId"]
    instance = ec2.run_instances(
        ImageId="ami-12c6146b",
        MinCount=1,
        MaxCount=1,
        SubnetId=subnets[0],
        TagSpecifications=tagged("instance", {"Key": "karpenter.sh/nodepool", "Value": "default"}),
    )["Instances"][0]["InstanceId"]
    return [group, cluster, balancer, targets, interface, instance]


def seed() -> dict[str, Any]:
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnets = []
    for number, zone in enumerate(("us-east-1a", "us-east-1b")):
        made = ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=zone)
        subnets.append(made["Subnet"]["SubnetId"])
    nodes = ec2.create_security_group(GroupName="nodes", Description="nodes", VpcId=vpc)["GroupId"]
    add_resources("prod-2", vpc, subnets, nodes)
    tags = [{"Key": "elbv2.k8s.aws/cluster", "Value": "prod"}]
    made = elbv2.create_load_balancer(Name="kept", Type="network", Subnets=subnets, Tags=tags)
    elbv2.modify_load_balancer_attributes(
        LoadBalancerArn=made["LoadBalancers"][0]["LoadBalancerArn"],
        Attributes=[{"Key": "deletion_protection.enabled", "Value": "true"}],
    )
    staying = contents(vpc)
    return {"vpc": vpc, "staying": staying, "going": sorted(add_resources("prod", vpc, subnets, nodes))}


print(json.dumps(seed() if sys.argv[1] == "seed" else contents(sys.argv[2])))

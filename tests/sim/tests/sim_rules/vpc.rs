//! What lies in a VPC: who holds on to what, and for how long.

use converge_sim::Fault;
use converge_sim::network::*;
use serde_json::json;

use crate::http::{elements, send};
use crate::*;

const CLASSIC: &str = "2012-06-01";
const V2: &str = "2015-12-01";

fn group(sim: &Sim) -> String {
    sim.add_to_vpc(json!({"kind": "security_group", "name": "g"}))
}

fn delete_group(sim: &Sim, id: &str) -> Result<String, Refusal> {
    sim.try_ec2("DeleteSecurityGroup", &[("GroupId", id)])
}

fn wire(sim: &Sim, service: &str, version: &str, action: &str) -> String {
    send(sim.url(), service, "POST /", &format!("Version={version}&Action={action}")).body
}

#[test]
fn a_load_balancers_hold_outlasts_it() {
    let sim = sim();
    let (group, targets) = (group(&sim), sim.add_to_vpc(json!({"kind": "target_group", "name": "t"})));
    let arn = sim.add_to_vpc(
        json!({"kind": "load_balancer", "type": "application", "name": "a", "groups": [group], "target_groups": [targets]}),
    );
    let delete_targets =
        || wire(&sim, "elasticloadbalancing", V2, &format!("DeleteTargetGroup&TargetGroupArn={targets}"));
    assert_eq!(elements(&delete_targets(), "Code"), ["ResourceInUse"]);
    for _ in 0..2 {
        sim.try_elb(V2, "DeleteLoadBalancer", &[("LoadBalancerArn", &arn)]).unwrap();
    }
    assert_eq!(elements(&delete_targets(), "Code"), ["ResourceInUse"]);
    let interfaces = sim.try_ec2("DescribeNetworkInterfaces", &[]).unwrap();
    assert_eq!(elements(&interfaces, "description"), ["ELB app/a/0000000000000003"]);
    assert_refused(delete_group(&sim, &group), "DependencyViolation", "has a dependent object");
    assert_refused(sim.try_delete_vpc(VPC), "DependencyViolation", "has dependencies");

    sim.settle();
    assert_eq!(elements(&delete_targets(), "Code"), [""; 0]);
    delete_group(&sim, &group).unwrap();
    sim.try_delete_vpc(VPC).unwrap();
    assert_refused(sim.try_delete_vpc(VPC), "InvalidVpcID.NotFound", VPC);
    refuses(&sim, "POST /clusters", sim.cluster_request("c", NONE), INVALID, "does not exist");
    sim.in_region("eu-west-1").active_cluster("c");
}

#[test]
fn what_is_protected_or_in_use_is_refused() {
    let sim = sim();
    let balancer = |obstacle: &str| {
        let arn =
            sim.add_to_vpc(json!({"kind": "load_balancer", "type": "network", "name": "n", obstacle: true}));
        sim.try_elb(V2, "DeleteLoadBalancer", &[("LoadBalancerArn", &arn)])
    };
    assert_refused(balancer("protected"), "OperationNotPermitted", "deletion protection");
    assert_refused(balancer("endpoint_service"), "ResourceInUse", "another service");
    let instance = sim.add_to_vpc(json!({"kind": "instance", "protected": true}));
    assert_refused(
        sim.try_ec2("TerminateInstances", &[("InstanceId.1", &instance)]),
        "OperationNotPermitted",
        &instance,
    );
    let interface = sim.add_to_vpc(json!({"kind": "network_interface", "attached_to": instance}));
    let delete = |id| sim.try_ec2("DeleteNetworkInterface", &[("NetworkInterfaceId", id)]);
    assert_refused(delete(&interface), "InvalidParameterValue", "is currently in use");
    assert_refused(delete("eni-1"), "InvalidNetworkInterfaceID.NotFound", "eni-1");
    assert_refused(delete_group(&sim, SG_DEFAULT), "CannotDelete", "default");
}

#[test]
fn a_rule_in_another_group_blocks_until_exactly_it_is_revoked() {
    let sim = sim();
    let group = group(&sim);
    for holder in [SG_NODES, OTHER_SG_NODES, &group] {
        sim.add_to_vpc(json!({"kind": "rule", "group": holder, "peer": group, "port": 443}));
    }
    assert_refused(delete_group(&sim, &group), "DependencyViolation", &group);
    let revoke = |action, port| {
        let rule =
            [("IpProtocol", "tcp"), ("FromPort", port), ("ToPort", port), ("Groups.1.GroupId", &group)];
        let rule = rule.map(|(name, value)| (format!("IpPermissions.1.{name}"), value));
        let fields = rule.iter().map(|(name, value)| (name.as_str(), *value)).chain([("GroupId", SG_NODES)]);
        sim.try_ec2(action, &fields.collect::<Vec<_>>())
    };
    assert_refused(revoke("RevokeSecurityGroupIngress", "80"), "InvalidPermission.NotFound", "");
    assert_refused(revoke("RevokeSecurityGroupEgress", "443"), "InvalidPermission.NotFound", "");
    revoke("RevokeSecurityGroupIngress", "443").unwrap();
    delete_group(&sim, &group).unwrap();
    assert_refused(delete_group(&sim, &group), "InvalidGroup.NotFound", &group);
}

#[test]
fn a_dry_run_deletes_nothing_and_an_association_blocks() {
    let sim = sim();
    let group = group(&sim);
    let reply = wire(&sim, "ec2", "2016-11-15", &format!("DeleteSecurityGroup&GroupId={group}&DryRun=true"));
    assert_eq!(elements(&reply, "Code"), ["DryRunOperation"]);
    assert!(!sim.calls()[0].is_write);
    sim.add_to_vpc(json!({"kind": "group_association", "vpc": OTHER_VPC, "group": group}));
    assert_refused(delete_group(&sim, &group), "DependencyViolation", &group);
}

#[test]
fn a_managed_interface_is_listed_only_on_request() {
    let sim = sim();
    let id = sim.add_to_vpc(json!({"kind": "network_interface", "managed": true}));
    let is_listed = |include| {
        sim.try_ec2("DescribeNetworkInterfaces", &[("IncludeManagedResources", include)])
            .unwrap()
            .contains(&id)
    };
    assert_eq!([is_listed("false"), is_listed("true")], [false, true]);
}

#[test]
fn an_instance_takes_time_to_end_and_may_leave_an_interface() {
    let sim = sim();
    let instance = sim.add_to_vpc(json!({"kind": "instance"}));
    let kept = sim
        .add_to_vpc(json!({"kind": "network_interface", "attached_to": instance, "outlives_holder": true}));
    sim.try_ec2("TerminateInstances", &[("InstanceId.1", &instance)]).unwrap();
    let read = |action, member| elements(&sim.try_ec2(action, &[]).unwrap(), member);
    assert_eq!(read("DescribeInstances", "name"), ["shutting-down"]);
    sim.settle();
    assert_eq!(read("DescribeInstances", "name"), ["terminated"]);
    assert_eq!(read("DescribeNetworkInterfaces", "networkInterfaceId"), [kept]);
    assert_eq!(read("DescribeNetworkInterfaces", "status"), ["available"]);
}

#[test]
fn eks_leaves_its_group_only_if_something_depends_on_it() {
    for leaks in [false, true] {
        let sim = sim_with_cluster();
        let group = sim.cluster("c").unwrap()["resourcesVpcConfig"]["clusterSecurityGroupId"].take();
        assert_refused(sim.try_delete_vpc(VPC), "DependencyViolation", VPC);
        if leaks {
            sim.add_to_vpc(json!({"kind": "network_interface", "groups": [group]}));
        }
        sim.eks_now("DELETE", "/clusters/c", NONE);
        assert_eq!(sim.in_vpc(group.as_str().unwrap()).is_some(), leaks);
        assert_eq!(sim.try_delete_vpc(VPC).is_err(), leaks);
    }
}

#[test]
fn tags_are_read_twenty_at_a_time_and_all_or_none() {
    let sim = sim();
    sim.add_to_vpc(json!({"kind": "load_balancer", "type": "classic", "name": "a", "tags": {"k": "<v>"}}));
    let tags = |names: &[&str]| {
        let fields = (1..).zip(names).map(|(n, name)| format!("&LoadBalancerNames.member.{n}={name}"));
        wire(&sim, "elasticloadbalancing", CLASSIC, &format!("DescribeTags{}", fields.collect::<String>()))
    };
    assert_eq!(elements(&tags(&["a"]), "Value"), ["<v>"]);
    assert_eq!(elements(&tags(&["a", "b"]), "Code"), ["LoadBalancerNotFound"]);
    assert_eq!(elements(&tags(&["a"; 21]), "Code"), ["ValidationError"]);
    assert_eq!(elements(&sim.try_elb(V2, "DescribeLoadBalancers", &[]).unwrap(), "member"), [""; 0]);
}

#[test]
fn writes_need_their_action_on_their_resource_and_reads_can_lag() {
    let sim = sim();
    let group = group(&sim);
    let needed = |service, version, action: &str| {
        wire(&sim, service, version, action);
        sim.calls().pop().unwrap().permissions[0].to_string()
    };
    assert_eq!(
        needed("ec2", "2016-11-15", &format!("DeleteSecurityGroup&GroupId={group}")),
        format!("ec2:DeleteSecurityGroup on arn:aws:ec2:{REGION}:{ACCOUNT}:security-group/{group}")
    );
    assert_eq!(
        needed("elasticloadbalancing", CLASSIC, "DeleteLoadBalancer&LoadBalancerName=a"),
        format!(
            "elasticloadbalancing:DeleteLoadBalancer on arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:loadbalancer/a"
        )
    );
    assert_eq!(
        needed("elasticloadbalancing", V2, "DescribeTargetGroups"),
        "elasticloadbalancing:DescribeTargetGroups on *"
    );

    sim.inject(Fault::StaleRead.on("DescribeSecurityGroups"));
    let is_listed = || wire(&sim, "ec2", "2016-11-15", "DescribeSecurityGroups").contains(&group);
    assert_eq!([is_listed(), is_listed()], [true, false]);
}

#[test]
fn another_process_can_seed() {
    let sim = sim();
    let post = |path: &str, body: &str| send(sim.url(), "none", &format!("POST /_sim/{path}"), body);
    assert_eq!(post("seed-leftovers?cluster=c", "").json()["ids"].as_array().unwrap().len(), 10);
    let id = post("seed-vpc", r#"{"kind": "instance"}"#).json()["id"].take();
    assert_eq!(sim.in_vpc(id.as_str().unwrap()).unwrap()["state"], "running");
    for (body, said) in [
        (r#"{"kind": "instance", "colour": "red"}"#, "colour"),
        (r#"{"kind": "instance", "groups": ["sg-1"]}"#, "no security group sg-1"),
        (r#"{"kind": "instance", "vpc": "vpc-1"}"#, "no VPC"),
    ] {
        assert!(post("seed-vpc", body).body.contains(said), "{body}");
    }
    assert_eq!(
        [post("delete-vpc", "").status, post(&format!("delete-vpc?vpc={OTHER_VPC}"), "").status],
        [400, 200]
    );
}

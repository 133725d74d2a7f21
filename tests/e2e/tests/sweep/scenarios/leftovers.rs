//! `eks_leftovers`, in a VPC that also holds what the cluster `prod-2` uses.

use converge_e2e::network::{OTHER_VPC, SG_NODES, VPC};
use converge_e2e::{Value, World, json, merged};

use super::Scenario;
use crate::sweep::rival::Rival;

const MODULE: &str = "eks_leftovers";
const GROUP: &str = "sg-0f000000000000001";
const INTERFACE: &str = "eni-0f000000000000001";
const INSTANCE: &str = "i-0f000000000000001";
const CLASSIC: &str = "web";
const ALB: &str = "arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/web/0f";
const TARGETS: &str = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0f";
const RULES: [&str; 2] = ["sgr-0f000000000000001", "sgr-0f000000000000002"];

fn add(world: &World, id: &str, kind: &str, extra: Value) {
    let tags = json!({"kubernetes.io/cluster/prod": "owned", "karpenter.sh/nodepool": "default"});
    world.add_to_vpc(merged(json!({"id": id, "kind": kind, "tags": tags}), extra));
}

fn neighbours(world: &World) {
    world.add_leftovers("prod-2");
}

fn group(world: &World) {
    neighbours(world);
    add(world, GROUP, "security_group", json!({"name": "k8s-elb-web"}));
}

fn balancers(world: &World) {
    group(world);
    add(world, CLASSIC, "load_balancer", json!({"name": CLASSIC, "type": "classic", "groups": [GROUP]}));
    add(world, TARGETS, "target_group", json!({"name": "web"}));
    add(
        world,
        ALB,
        "load_balancer",
        json!({"name": "web", "type": "application", "target_groups": [TARGETS]}),
    );
}

fn nodes(world: &World) {
    group(world);
    add(world, INSTANCE, "instance", json!({"groups": [GROUP]}));
    add(world, INTERFACE, "network_interface", json!({"groups": [GROUP]}));
    for (id, egress) in RULES.into_iter().zip([false, true]) {
        add(world, id, "rule", json!({"group": SG_NODES, "peer": GROUP, "egress": egress}));
    }
}

/// A group that a rule names, and that must stay with it.
fn named_group(world: &World, name: &str) {
    add(world, GROUP, "security_group", json!({"name": name}));
    add(world, RULES[0], "rule", json!({"group": SG_NODES, "peer": GROUP}));
}

fn associated(world: &World) {
    named_group(world, "k8s-elb-web");
    world.add_to_vpc(json!({"kind": "group_association", "vpc": OTHER_VPC, "group": GROUP}));
}

fn live_cluster(world: &World) {
    group(world);
    world.active_cluster("prod");
}

/// These resources with their interfaces, as `State::without` takes them.
fn named(ids: &[&str]) -> Vec<String> {
    ids.iter().flat_map(|id| [format!("network/{id}"), format!("network/{id}/")]).collect()
}

/// A rival after whose act the group must stay.
fn claims(name: &'static str, seen_by: &'static str, act: fn(&World)) -> Rival {
    let act = move |world: &World| world.in_vpc(GROUP).inspect(|_| act(world)).is_some();
    Rival::new(name, &[seen_by], act)
        .keeps(&format!("network/{GROUP}"), "/name", "k8s-elb-web")
        .contesting(true)
}

pub fn scenarios() -> Vec<Scenario> {
    let task = json!({"state": "absent", "cluster_name": "prod", "vpc_id": VPC});
    let with_instances =
        merged(&task, json!({"kinds": ["instances", "network_interfaces", "security_groups"]}));
    let shares = claims("shares the group", "DescribeSecurityGroups", |world| {
        world.edit_in_vpc(GROUP, |group| group["tags"]["kubernetes.io/cluster/prod-2"] = "shared".into());
    });
    let remakes =
        claims("makes the cluster again", "DescribeCluster", |world| drop(world.active_cluster("prod")));
    vec![
        Scenario::new(MODULE, "no-op", neighbours, task.clone()),
        Scenario::new(MODULE, "guard of a live cluster", live_cluster, task.clone()).refused("refused"),
        Scenario::new(MODULE, "guard of a tagged group", |world| named_group(world, "nodes"), task.clone()),
        Scenario::new(MODULE, "guard of an associated group", associated, task.clone()),
        Scenario::new(MODULE, "a group", group, task.clone())
            .writes(&named(&[GROUP]), &["DeleteSecurityGroup"])
            .against(shares)
            .against(remakes.touching("prod/").may_cause(&["refused"])),
        Scenario::new(MODULE, "load balancers", balancers, task).writes(
            &named(&[CLASSIC, ALB, TARGETS, GROUP]),
            &["DeleteLoadBalancer", "DeleteLoadBalancer", "DeleteTargetGroup", "DeleteSecurityGroup"],
        ),
        Scenario::new(MODULE, "nodes", nodes, with_instances).writes(
            &named(&[INSTANCE, INTERFACE, GROUP, RULES[0], RULES[1]]),
            &[
                "TerminateInstances",
                "DeleteNetworkInterface",
                "RevokeSecurityGroupIngress",
                "RevokeSecurityGroupEgress",
                "DeleteSecurityGroup",
            ],
        ),
    ]
}

//! `eks_karpenter`.

mod changes;
mod moto;
mod removal;
mod setup;

use std::sync::OnceLock;

use converge_e2e::network::*;
use converge_e2e::{Config, Outcome, Service, Value, World, json, merged};

pub const MODULE: &str = "eks_karpenter";
/// The names for the cluster `prod` in us-east-1. Clusters in use have them, so they must never change.
pub const CONTROLLER: &str = "karpenter-controller-prod-a9afb1aa";
pub const IRSA_CONTROLLER: &str = "karpenter-irsa-prod-a9afb1aa";
pub const NODES: &str = "karpenter-node-prod-a9afb1aa";
pub const QUEUE: &str = "karpenter-prod-a9afb1aa";
pub const RULES: [&str; 5] = [
    "karpenter-capacity-prod-a9afb1aa",
    "karpenter-health-prod-a9afb1aa",
    "karpenter-rebalance-prod-a9afb1aa",
    "karpenter-spot-prod-a9afb1aa",
    "karpenter-state-prod-a9afb1aa",
];
pub const SPOT_ROLE: &str = "AWSServiceRoleForEC2Spot";
pub const DISCOVERY: &str = "karpenter.sh/discovery";
const OWNER: &str = "converge:karpenter";
const PROD: &str = "arn:aws:eks:us-east-1:123456789012:cluster/prod";

/// An account in which the module may do only what its printed policy allows.
fn empty() -> World {
    static POLICY: OnceLock<Value> = OnceLock::new();
    let world = World::with(Config { scale: 0.0, ..Config::default() });
    let policy = POLICY.get_or_init(|| world.module(MODULE).flag("--iam-policy").run().result);
    assert!(policy.to_string().len() <= 6144, "it is too long for a managed policy");
    world.set_policy(policy);
    world
}

fn prod() -> World {
    let world = empty();
    world.active_cluster("prod");
    world
}

pub fn task(extra: Value) -> Value {
    merged(json!({"cluster_name": "prod"}), extra)
}

pub fn absent() -> Value {
    task(json!({"state": "absent"}))
}

pub fn role_arn(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{name}")
}

pub fn queue_url() -> String {
    format!("https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{QUEUE}")
}

fn queue(world: &World) -> Value {
    world.snapshot()["queues"][format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{QUEUE}")].clone()
}

fn rule(world: &World, name: &str) -> Value {
    world.snapshot()["rules"][format!("arn:aws:events:{REGION}:{ACCOUNT}:rule/{name}")].clone()
}

pub fn tags_of(world: &World, id: &str) -> Value {
    world.snapshot()["network"][format!("{REGION}/{id}")]["tags"].clone()
}

pub fn tag_for(world: &World, id: &str, cluster: &str) {
    world
        .try_ec2("CreateTags", &[("ResourceId.1", id), ("Tag.1.Key", DISCOVERY), ("Tag.1.Value", cluster)])
        .unwrap();
}

fn role_for(world: &World, name: &str, service: &str) -> String {
    let allow = json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"});
    world.create_role(name, &json!({"Version": "2012-10-17", "Statement": [allow]}))
}

/// An instance as Karpenter launches it.
pub fn launch(world: &World, cluster: &str) -> String {
    let tags =
        json!({format!("kubernetes.io/cluster/{cluster}"): "owned", "karpenter.sh/nodepool": "default"});
    world.add_to_vpc(json!({"kind": "instance", "tags": tags}))
}

/// An instance profile as Karpenter makes it for the cluster `prod` of `region`.
pub fn add_profile(world: &World, name: &str, region: &str, role: Option<&str>) {
    let path = format!("/karpenter/{region}/prod/1/");
    #[rustfmt::skip]
    world.iam("CreateInstanceProfile", &[
        ("InstanceProfileName", name), ("Path", &path),
        ("Tags.member.1.Key", "kubernetes.io/cluster/prod"), ("Tags.member.1.Value", "owned"),
        ("Tags.member.2.Key", "topology.kubernetes.io/region"), ("Tags.member.2.Value", region),
        ("Tags.member.3.Key", "karpenter.k8s.aws/ec2nodeclass"), ("Tags.member.3.Value", "default"),
    ]);
    if let Some(role) = role {
        world.iam("AddRoleToInstanceProfile", &[("InstanceProfileName", name), ("RoleName", role)]);
    }
}

fn sorted(run: &Outcome) -> Vec<&str> {
    run.comparable(run.operations())
}

fn sqs(world: &World, action: &str, input: Value) {
    world.json(Service::Sqs, action, merged(json!({"QueueUrl": queue_url()}), input));
}

//! `eks_karpenter`, beside the Karpenter of the cluster `prod-2`.

use converge_e2e::network::{REGION, SG_NODES, SUBNET_A1, SUBNET_B1, SUBNET_C1};
use converge_e2e::{Service, Value, World, json};

use super::Scenario;
use crate::karpenter::*;
use crate::sweep::rival::Rival;

fn args() -> Value {
    task(json!({"subnets": [SUBNET_A1], "security_groups": [SG_NODES], "tags": {"old": "1"}}))
}

fn cluster(world: &World) {
    world.active_cluster("prod");
    tag_for(world, SUBNET_C1, "prod-2");
    launch(world, "prod-2");
    add_profile(world, "prod_2", "us-west-2", None);
}

fn set_up(world: &World) {
    cluster(world);
    world.run(MODULE, args()).assert_changed();
    add_profile(world, "prod_1", REGION, Some(NODES));
    // All this is long past, so no stale read shows the account without it.
    world.settle();
}

fn with_an_instance(world: &World) {
    set_up(world);
    launch(world, "prod");
}

fn drifted(world: &World) {
    set_up(world);
    world.json(
        Service::Sqs,
        "SetQueueAttributes",
        json!({"QueueUrl": queue_url(), "Attributes": {"Policy": ""}}),
    );
}

fn named() -> Vec<String> {
    let roles = [CONTROLLER, NODES, SPOT_ROLE].map(|name| format!("role/{name}"));
    let network = [SUBNET_A1, SUBNET_B1, SG_NODES].map(|id| format!("network/{id}"));
    let others = [
        format!("queue/{QUEUE}"),
        format!("prod/access-entries/{}", role_arn(NODES)),
        "prod/pod-identity-associations/karpenter".into(),
        "instance-profile/prod_1".into(),
    ];
    [&roles[..], &network, &others, &RULES.map(|name| format!("rule/{name}"))].concat()
}

fn counted(writes: &[(&'static str, usize)]) -> Vec<&'static str> {
    writes.iter().flat_map(|(operation, times)| vec![*operation; *times]).collect()
}

fn tags_the_subnet() -> Rival {
    let act = |world: &World| {
        tags_of(world, SUBNET_A1).is_null().then(|| tag_for(world, SUBNET_A1, "prod-2")).is_some()
    };
    Rival::new("tags the subnet for its cluster", &["DescribeSubnets"], act)
        .keeps(&format!("network/{SUBNET_A1}"), "/tags/karpenter.sh~1discovery", "prod-2")
        .undone_by(&["CreateTags"])
        .may_cause(&["refused"])
        .contesting(true)
        .narrow()
}

/// Its tags are all that it lacks, so that the order of the writes tells what rests on which read.
fn untagged(world: &World) {
    cluster(world);
    world.run(MODULE, task(json!({}))).assert_changed();
    world.settle();
}

pub fn scenarios() -> Vec<Scenario> {
    let creation = counted(&[
        ("CreateRole", 2),
        ("AttachRolePolicy", 4),
        ("PutRolePolicy", 1),
        ("CreateAccessEntry", 1),
        ("CreatePodIdentityAssociation", 1),
        ("CreateQueue", 1),
        ("PutRule", 5),
        ("PutTargets", 5),
        ("CreateTags", 2),
        ("CreateServiceLinkedRole", 1),
    ]);
    let removal = counted(&[
        ("RemoveRoleFromInstanceProfile", 1),
        ("DeleteInstanceProfile", 1),
        ("DeleteAccessEntry", 1),
        ("DetachRolePolicy", 4),
        ("DeleteTags", 2),
        ("RemoveTargets", 5),
        ("DeleteRule", 5),
        ("DeleteQueue", 1),
        ("DeletePodIdentityAssociation", 1),
        ("DeleteRolePolicy", 1),
        ("DeleteRole", 2),
    ]);
    vec![
        Scenario::new(MODULE, "create", cluster, args()).writes(&named(), &creation),
        Scenario::new(MODULE, "tag a subnet", untagged, task(json!({"subnets": [SUBNET_A1]})))
            .writes(&named(), &["CreateTags"])
            .against(tags_the_subnet()),
        Scenario::new(MODULE, "guard of instances", with_an_instance, absent()).refused("refused"),
        Scenario::new(MODULE, "remove", set_up, absent()).writes(&named(), &removal),
    ]
}

pub fn for_permissions() -> Vec<Scenario> {
    let mending = counted(&[
        ("SetQueueAttributes", 1),
        ("UntagQueue", 1),
        ("TagQueue", 1),
        ("UntagRole", 2),
        ("TagRole", 2),
        ("UntagResource", 7),
        ("TagResource", 7),
    ]);
    let retag = task(json!({"tags": {"new": "1"}, "purge_tags": true}));
    vec![Scenario::new(MODULE, "mend and retag", drifted, retag).writes(&named(), &mending)]
}

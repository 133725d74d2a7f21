//! What may have come with the cluster, and is named instead of deleted.

use converge_e2e::network::SG_ADMIN;

use crate::leftovers::*;

#[test]
fn a_group_with_only_the_owned_tag_goes_only_on_request() {
    let world = World::new();
    let group = world.add_to_vpc(json!({"kind": "security_group", "name": "prod-node", "tags": owned()}));
    let rule = world.add_to_vpc(json!({"kind": "rule", "group": SG_ADMIN, "peer": group, "port": 5432}));
    let leaked = world
        .add_to_vpc(json!({"kind": "network_interface", "description": "aws-K8S-i-1", "groups": [group]}));
    let run = world.converges(MODULE, task()).assert_warning(&format!("{group} stays"));
    assert!(run.converged() && deleted(&run, "id") == [&leaked] && world.in_vpc(&rule).is_some(), "{run}");

    let run = world.converges_as_planned(MODULE, task_with(json!({"kinds": ["tagged_security_groups"]})));
    assert_eq!(deleted(&run, "id"), [&group]);
}

#[test]
fn guardduty_s_endpoint_and_group_are_named_and_block_the_vpc() {
    let world = abandoned();
    let [group, endpoint] = world.add_guardduty();
    let run = world.converges(MODULE, task()).assert_warning(&group).assert_warning(&endpoint);
    assert!(!run.converged() && world.try_delete_vpc(VPC).is_err(), "{run}");

    world.active_cluster("dev");
    assert!(world.run(MODULE, task()).assert_unchanged().assert_warning(&endpoint).converged());
}

#[test]
fn a_name_or_a_likeness_gets_a_warning_and_no_delete() {
    let world = World::new();
    let alike = [
        json!({"kind": "security_group", "name": "k8s-elb-a1"}),
        json!({"kind": "security_group", "name": "eks-cluster-sg-prod-1"}),
        json!({"kind": "security_group", "name": "shared", "tags": {"alpha.eksctl.io/cluster-name": "prod"}}),
        json!({"kind": "load_balancer", "type": "classic", "name": "a1", "tags": {"kubernetes.io/service-name": "a/b"}}),
        json!({"kind": "instance", "tags": {"karpenter.sh/nodepool": "default"}}),
        json!({"kind": "network_interface", "description": "aws-k8s-branch-eni"}),
    ];
    let ids = alike.map(|resource| world.add_to_vpc(resource));
    world.add_to_vpc(json!({"kind": "security_group", "name": "database"}));
    world.add_leftovers("dev");
    let run = world.unchanged(MODULE, task_with(json!({"kinds": EVERY_KIND})));
    assert_eq!(run.warnings().len(), ids.len(), "{run}");
    ids.iter().fold(run, |run, id| run.assert_warning(&format!("{id} stays")));
}

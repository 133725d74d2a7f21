//! What stops a run, and what a run leaves.

use converge_e2e::network::{OTHER_SUBNET_A, OTHER_SUBNET_B, OTHER_VPC, SG_ADMIN, SG_NODES};
use converge_e2e::{Fault, Op};

use crate::leftovers::*;

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = World::new();
    for (edit, said) in [
        (json!({"state": null}), "`state` is required"),
        (json!({"state": "present"}), "absent"),
        (json!({"vpc_id": ""}), "`vpc_id` is required"),
        (json!({"vpc_id": "vpc-*"}), "a VPC id"),
        (json!({"cluster_name": "prod*"}), "cluster_name"),
        (json!({"kinds": []}), "at least one kind"),
        (json!({"kinds": ""}), "at least one kind"),
        (json!({"kinds": ["volumes"]}), "load_balancers"),
    ] {
        assert!(world.refuses(MODULE, task_with(edit), "invalid_input").assert_msg(said).calls.is_empty());
    }
}

#[test]
fn a_wrong_vpc_gets_an_error_and_no_write() {
    let world = abandoned();
    let missing = task_with(json!({"vpc_id": "vpc-0123456789abcdef0"}));
    world
        .run(MODULE, &missing)
        .failure("not_found")
        .assert_msg("vpc-0123456789abcdef0 does not exist")
        .assert_msg(&format!("has left security groups in {VPC}"))
        .assert_no_write();
    world.check(MODULE, &missing).assert_unchanged().assert_warning("does not exist");
    world
        .run(MODULE, task_with(json!({"vpc_id": OTHER_VPC})))
        .assert_unchanged()
        .assert_warning(&format!("has left security groups in {VPC}"));

    let world = World::new();
    world.active_cluster("prod");
    world.run(MODULE, &missing).failure("not_found").assert_msg(&format!("exists in {VPC}"));
}

#[test]
fn a_denial_of_any_step_of_a_groups_removal_leaves_every_rule() {
    for denied in ["DeleteSecurityGroup", "RevokeSecurityGroupEgress"] {
        let world = World::new();
        let group = add_group(&world, owned());
        world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group}));
        world.add_to_vpc(json!({"kind": "rule", "group": SG_ADMIN, "peer": group, "egress": true}));
        world.inject(Fault::Deny.on(denied).always());
        let run = world.run(MODULE, task()).failure("access_denied").assert_msg(denied).assert_no_write();
        assert!(!run.changed(), "{run}");
    }
}

#[test]
fn a_group_keeps_its_rules_for_a_user_that_the_vpcs_list_lacks() {
    for user in [json!({"managed": true}), json!({"vpc": OTHER_VPC})] {
        let world = World::new();
        let group = add_group(&world, owned());
        world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group}));
        world.add_to_vpc(json!({"kind": "group_association", "vpc": OTHER_VPC, "group": group}));
        let interface = json!({"kind": "network_interface", "groups": [group], "attached_to": "lambda"});
        let interface = world.add_to_vpc(merged(interface, user));
        let run = world.run(MODULE, task()).success().assert_no_write().assert_warning(&interface);
        assert!(!run.converged(), "{run}");
    }
}

#[test]
fn a_live_cluster_is_refused_in_its_own_vpc_only() {
    let world = World::new();
    world.active_cluster("prod");
    world.add_leftovers("prod");
    world.run(MODULE, task()).failure("refused").assert_msg("still ACTIVE").assert_no_write();
    let plan = world.check(MODULE, task()).assert_changed().assert_warning("still ACTIVE");
    assert_eq!(plan.warnings().len(), 1, "{plan}");

    delete_cluster(&world, "prod");
    world.active_cluster_with(
        "prod",
        json!({"resourcesVpcConfig": {"subnetIds": [OTHER_SUBNET_A, OTHER_SUBNET_B]}}),
    );
    world.converges(MODULE, task()).assert_warning(OTHER_VPC);
    world.try_delete_vpc(VPC).unwrap();
}

#[test]
fn a_delete_of_the_cluster_that_fails_ends_the_run() {
    let world = World::new();
    world.active_cluster("prod");
    world.add_leftovers("prod");
    world.hold(Op::ClusterDelete);
    world.fail_next(Op::ClusterDelete);
    world.eks("DELETE", "/clusters/prod", Value::Null);
    let running = world.module(MODULE).args(task()).spawn();
    world.wait_for_calls("DescribeCluster", 2);
    world.release(Op::ClusterDelete);
    running.wait().failure("resource_failed").assert_no_write();
}

#[test]
fn no_lookup_may_be_skipped() {
    let world = abandoned();
    let plan = world.check(MODULE, task());
    for lookup in plan.requests().into_iter().collect::<std::collections::BTreeSet<_>>() {
        world.inject(Fault::Deny.on(lookup).always());
        world.run(MODULE, task()).failure("access_denied").assert_no_write();
        world.clear_faults();
    }
}

#[test]
fn a_list_that_never_ends_is_an_error() {
    let world = abandoned();
    for list in ["DescribeLoadBalancers", "DescribeTargetGroups", "DescribeNetworkInterfaces"] {
        world.inject(Fault::TokenCycle.on(list).always());
        world.run(MODULE, task()).failure("aws").assert_msg("same paging token").assert_no_write();
        world.clear_faults();
    }
}

#[test]
fn a_load_balancer_that_cannot_go_keeps_what_it_uses() {
    for (obstacle, said) in [("protected", "protected"), ("endpoint_service", "another service")] {
        let world = World::new();
        let (group, free) = (add_group(&world, owned()), add_group(&world, owned()));
        let rule = world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group}));
        let targets = world.add_to_vpc(json!({"kind": "target_group", "name": "web", "tags": owned()}));
        let balancer = world.add_to_vpc(json!({
            "kind": "load_balancer", "type": "network", "name": "web", "tags": owned(), "groups": [group],
            "target_groups": [targets], obstacle: true,
        }));
        let mut run = world.run(MODULE, task()).assert_changed().assert_warning(said);
        for id in [&balancer, &targets, &group] {
            run = run.assert_warning(&format!("{id} stays"));
        }
        assert_eq!((deleted(&run, "id"), run.converged()), (vec![free.as_str()], false));
        assert!(world.in_vpc(&rule).is_some());
    }
}

/// Throttles the first try at `write`, and lets `rival` act before the run hears of that.
fn run_beside(world: &World, write: &str, rival: impl FnOnce()) -> Outcome {
    let throttle = world.inject(Fault::Throttle.on(write).always());
    let running = world.module(MODULE).args(task_with(json!({"kinds": EVERY_KIND}))).spawn();
    throttle.wait_for_hit();
    rival();
    // A try that was confirmed before the rival acted is throttled too, and the next reads again.
    let reads = world.calls_to("DescribeCluster").len();
    world.wait_for_calls("DescribeCluster", reads + 1);
    world.clear_faults();
    running.wait()
}

#[test]
fn what_becomes_shared_during_a_pause_stays() {
    let karpenter = merged(owned(), json!({"karpenter.sh/nodepool": "default"}));
    for (resource, write) in [
        (json!({"kind": "instance", "tags": karpenter}), "TerminateInstances"),
        (json!({"kind": "load_balancer", "type": "classic", "name": "a"}), "DeleteLoadBalancer"),
        (json!({"kind": "load_balancer", "type": "application", "name": "a"}), "DeleteLoadBalancer"),
        (json!({"kind": "target_group", "name": "a"}), "DeleteTargetGroup"),
        (json!({"kind": "network_interface"}), "DeleteNetworkInterface"),
        (json!({"kind": "security_group", "name": "k8s-elb-a"}), "DeleteSecurityGroup"),
    ] {
        let world = World::new();
        let id = world.add_to_vpc(merged(json!({"tags": owned()}), resource));
        let share = |resource: &mut Value| resource["tags"]["kubernetes.io/cluster/dev"] = "shared".into();
        let run = run_beside(&world, write, || assert!(world.edit_in_vpc(&id, share))).success();
        assert!(run.writes().is_empty() && !run.changed(), "{run}");
        run.assert_warning("kubernetes.io/cluster/dev=shared");
    }
}

#[test]
fn a_group_that_comes_into_use_keeps_the_rules_that_name_it() {
    let world = World::new();
    let group = add_group(&world, owned());
    world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group}));
    let launch = || drop(world.add_to_vpc(json!({"kind": "instance", "groups": [group]})));
    let run = run_beside(&world, "RevokeSecurityGroupIngress", launch).success();
    assert!(run.writes().is_empty() && !run.converged(), "{run}");
}

#[test]
fn a_successor_is_spared() {
    let world = abandoned();
    let run = run_beside(&world, "DeleteLoadBalancer", || drop(world.active_cluster("prod")));
    let run = run.success().assert_warning("a new one of the same name");
    assert!(run.writes().is_empty() && !run.converged(), "{run}");

    let world = World::new();
    let classic = json!({"kind": "load_balancer", "type": "classic", "name": "web", "tags": owned()});
    let id = world.add_to_vpc(classic);
    let remake = || assert!(world.edit_in_vpc(&id, |balancer| balancer["created"] = 1.into()));
    let run = run_beside(&world, "DeleteLoadBalancer", remake).success().assert_warning("made it anew");
    assert!(run.writes().is_empty() && !run.converged(), "{run}");
}

#[test]
fn a_rival_who_puts_a_rule_back_is_named() {
    let world = World::new();
    let group = add_group(&world, owned());
    let rule = json!({"kind": "rule", "group": SG_NODES, "peer": group});
    world.add_to_vpc(rule.clone());
    // The first is the dry run.
    let delete = world.inject(Fault::Hang.on("DeleteSecurityGroup").nth(2));
    let running = world.module(MODULE).args(task_with(json!({"wait_timeout": 2}))).spawn();
    delete.wait_for_hit();
    world.add_to_vpc(rule);
    delete.release();
    running.wait().assert_changed().assert_warning("another writer undid RevokeSecurityGroupIngress");
    assert!(world.in_vpc(&group).is_none());
}

#[test]
fn a_group_that_is_associated_with_another_vpc_keeps_the_rules_that_name_it() {
    for is_late in [false, true] {
        let world = World::new();
        let group = add_group(&world, owned());
        world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group}));
        let associate =
            || drop(world.add_to_vpc(json!({"kind": "group_association", "vpc": OTHER_VPC, "group": group})));
        let run = if is_late {
            run_beside(&world, "RevokeSecurityGroupIngress", associate)
        } else {
            associate();
            world.run(MODULE, task())
        };
        let run = run.success().assert_warning(&format!("associated with {OTHER_VPC}"));
        assert!(run.writes().is_empty() && !run.converged(), "{run}");
    }
}

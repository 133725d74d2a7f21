//! From a deleted cluster to a VPC that deletes.

use std::time::Duration;

use converge_e2e::network::SG_NODES;
use converge_e2e::{Fault, Op};

use crate::leftovers::*;

#[test]
fn the_vpc_deletes_at_the_first_try_afterwards() {
    let world = abandoned();
    for op in [Op::LoadBalancerRelease, Op::TargetGroupRelease, Op::GroupRelease] {
        world.set_duration(op, Duration::from_millis(400));
    }
    assert_eq!(world.try_delete_vpc(VPC).unwrap_err().code, "DependencyViolation");
    let plan = world.module(MODULE).args(task()).check().diff().run().assert_no_write();
    let run = world.run(MODULE, task()).assert_changed();
    world.try_delete_vpc(VPC).unwrap();

    assert!(run.converged() && run.warnings().is_empty(), "{run}");
    assert_eq!((&plan["deleted"], plan.operations()), (&run["deleted"], run.writes()));
    let kinds = [("load_balancer", 3), ("target_group", 2), ("network_interface", 1), ("security_group", 3)];
    assert_eq!(deleted(&run, "kind"), kinds.map(|(kind, count)| vec![kind; count]).concat());
    let group = format!("security group {}", deleted(&run, "id")[8]);
    assert_eq!([&plan["diff"]["before"][&group], &plan["diff"]["after"][&group]], ["present", "absent"]);
}

#[test]
fn the_plan_shows_what_ends_and_whose_rules_go() {
    let world = abandoned();
    let node = world.add_to_vpc(
        json!({"kind": "instance", "tags": merged(owned(), json!({"karpenter.sh/nodepool": "a"}))}),
    );
    let plan = world.module(MODULE).args(task_with(json!({"kinds": EVERY_KIND}))).check();
    let text = plan.flag("--output").flag("text").raw().run().stdout;
    println!("{text}");
    for line in [
        &format!("- instances/{node}: delete"),
        "! ends 1 instance",
        &format!("~ security_groups/{SG_NODES}: update\n    ingress from sg-"),
        "\"all traffic\" -> (none)",
        "a group that is not the cluster's",
    ] {
        assert!(text.contains(line), "no {line:?} in\n{text}");
    }
}

#[test]
fn a_teardown_can_be_run_again_once_the_vpc_is_gone() {
    let world = abandoned();
    world.run(MODULE, task()).assert_changed();
    world.try_delete_vpc(VPC).unwrap();
    for run in [world.check(MODULE, task()), world.run(MODULE, task())] {
        assert!(run.assert_unchanged().assert_warning(&format!("{VPC} does not exist")).converged());
    }
}

#[test]
fn check_mode_beside_the_live_cluster_lists_what_the_real_run_does() {
    for leaks in [false, true] {
        let world = World::new();
        world.active_cluster("prod");
        let group = world.cluster("prod").unwrap()["resourcesVpcConfig"]["clusterSecurityGroupId"].take();
        if leaks {
            world.add_leftovers("prod");
            world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group, "port": 5432}));
        }
        let plan = world.check(MODULE, task()).success();
        delete_cluster(&world, "prod");
        let run = world.run(MODULE, task()).success();
        assert_eq!((&plan["deleted"], &plan["actions"]), (&run["deleted"], &run["actions"]));
        assert_eq!(deleted(&run, "id").contains(&group.as_str().unwrap()), leaks);
    }
}

#[test]
fn nothing_goes_while_the_control_plane_has_an_interface_attached() {
    let world = World::new();
    let group = add_group(&world, owned());
    world.add_to_vpc(json!({"kind": "target_group", "name": "web", "tags": owned()}));
    let interface = world.add_to_vpc(json!({
        "kind": "network_interface", "description": "Amazon EKS prod", "groups": [group], "attached_to": "eks",
    }));
    let running = world.module(MODULE).args(task()).spawn();
    world.wait_for_calls("DescribeCluster", 3);
    assert!(world.writes().is_empty());
    world.edit_in_vpc(&interface, |it| (it["attached_to"], it["groups"]) = (Value::Null, json!([])));
    let run = running.wait().assert_changed().assert_warning(&format!("{interface} stays"));
    assert_eq!(deleted(&run, "kind"), ["target_group", "security_group"]);
}

#[test]
fn a_strangers_stuck_interface_holds_up_no_delete() {
    let world = abandoned();
    let stuck = world
        .add_to_vpc(json!({"kind": "network_interface", "description": "ELB old", "attached_to": "elb"}));
    let running = world.module(MODULE).args(task()).spawn();
    let deletes = || world.calls_to("DeleteSecurityGroup").iter().filter(|call| call.took_effect).count();
    world.wait_until("the three groups' deletes", || deletes() == 3);
    world.edit_in_vpc(&stuck, |it| it["attached_to"] = Value::Null);
    running.wait().assert_changed();
}

#[test]
fn passing_refusals_are_tried_again() {
    for (operation, code, message) in [
        ("DeleteNetworkInterface", "InvalidParameterValue", "Network interface 'eni-1' is currently in use."),
        ("DeleteLoadBalancer", "LoadBalancerNotFound", "One or more load balancers not found"),
        ("DescribeInstances", "UnknownParameter", "The parameter IncludeManagedResources is not recognized"),
    ] {
        let world = abandoned();
        world.inject(Fault::error(400, code, message).on(operation));
        world.run(MODULE, task()).assert_changed();
        world.try_delete_vpc(VPC).unwrap();
    }
}

#[test]
fn a_no_op_sends_its_reads_together() {
    let world = World::new();
    world.add_leftovers("prod-2");
    // No request of a round is answered until all of that round have arrived.
    let first = world.inject(Fault::Hang.on_any().times(9));
    let tags = world.inject(Fault::Hang.on("DescribeTags").times(3));
    let running = world.module(MODULE).args(task()).env("CONVERGE_REQUEST_TIMEOUT", "150").spawn();
    world.wait_until("the nine lists", || first.hits() == 9);
    first.release();
    world.wait_until("the three lookups of tags", || tags.hits() == 3);
    tags.release();
    let run = running.wait().assert_unchanged();
    assert_eq!((run.calls.len(), &run["deleted"], run.warnings()), (12, &json!([]), vec![]), "{run}");
}

#[test]
fn a_cluster_that_is_being_deleted_is_waited_for() {
    let world = World::new();
    world.active_cluster("prod");
    world.add_leftovers("prod");
    world.hold(Op::ClusterDelete);
    world.eks("DELETE", "/clusters/prod", Value::Null);
    let running = world.module(MODULE).args(task()).spawn();
    world.wait_for_calls("DescribeCluster", 3);
    assert!(world.writes().is_empty());
    world.release(Op::ClusterDelete);
    running.wait().assert_changed();
    world.try_delete_vpc(VPC).unwrap();
}

#[test]
fn the_next_run_finishes_the_wait_of_a_killed_one() {
    let world = World::new();
    world.add_to_vpc(json!({"kind": "load_balancer", "type": "network", "name": "web", "tags": owned()}));
    world.hold(Op::LoadBalancerRelease);
    let running = world.module(MODULE).args(task()).spawn();
    world.wait_until("the delete", || !world.writes().is_empty());
    running.kill();

    world.run(MODULE, task_with(json!({"wait_timeout": 1}))).failure("timeout").assert_msg("eni-");
    let polls = world.calls_to("DescribeNetworkInterfaces").len();
    let running = world.module(MODULE).args(task()).spawn();
    world.wait_for_calls("DescribeNetworkInterfaces", polls + 2);
    world.release(Op::LoadBalancerRelease);
    running.wait().assert_unchanged();
    world.try_delete_vpc(VPC).unwrap();
}

#[test]
fn karpenters_instances_go_only_when_named() {
    let world = World::new();
    let group = add_group(&world, owned());
    let tags = merged(owned(), json!({"karpenter.sh/nodepool": "default"}));
    let instance = world.add_to_vpc(json!({"kind": "instance", "groups": [group], "tags": tags}));
    let second = world.add_to_vpc(json!({
        "kind": "network_interface", "description": format!("aws-K8S-{instance}"), "groups": [group],
        "attached_to": instance, "outlives_holder": true,
    }));
    let run = world.run(MODULE, task()).assert_unchanged().assert_warning("`kinds` does not name instances");
    assert!(!run.assert_warning(&format!("security group {group} stays")).converged());

    let run = world.converges_as_planned(MODULE, task_with(json!({"kinds": EVERY_KIND})));
    assert_eq!(deleted(&run, "id"), [&instance, &second, &group]);
    world.try_delete_vpc(VPC).unwrap();
}

#[test]
fn only_the_rules_that_name_a_deleted_group_are_revoked() {
    let world = World::new();
    let [ours, twin] = [owned(), owned()].map(|tags| add_group(&world, tags));
    let other = add_group(&world, json!({}));
    let rule = |group: &str, peer: &str, egress: bool, port: Option<u16>| {
        world
            .add_to_vpc(json!({"kind": "rule", "group": group, "peer": peer, "egress": egress, "port": port}))
    };
    let going = [
        rule(SG_NODES, &ours, false, Some(443)),
        rule(SG_NODES, &ours, false, None),
        rule(SG_NODES, &ours, true, Some(443)),
        rule(&ours, &twin, false, None),
        rule(&twin, &ours, false, None),
        rule(&ours, &ours, false, None),
    ];
    let staying = [rule(SG_NODES, &other, false, Some(443)), rule(SG_NODES, "10.0.0.0/8", false, Some(443))];
    let run = world.converges_as_planned(MODULE, task());
    assert_eq!(
        run["actions"][0]["summary"],
        format!("in {SG_NODES}, revoke all traffic and tcp 443 from security group {ours}")
    );
    assert!(going.iter().all(|id| world.in_vpc(id).is_none()));
    assert!(staying.iter().all(|id| world.in_vpc(id).is_some()));
}

#[test]
fn many_are_found_across_pages_and_batches() {
    let world = World::new();
    for number in 0..23 {
        let (name, tags) = (format!("n{number:02}"), if number % 11 == 0 { owned() } else { json!({}) });
        world.add_to_vpc(json!({"kind": "load_balancer", "type": "classic", "name": name, "tags": tags}));
        world.add_to_vpc(json!({"kind": "target_group", "name": name, "tags": tags}));
        add_group(&world, tags);
    }
    world.set_page_size(5);
    assert_eq!(deleted(&world.converges_as_planned(MODULE, task()), "id").len(), 9);
}

#[test]
fn its_own_policies_are_enough() {
    let world = abandoned();
    let tags = merged(owned(), json!({"karpenter.sh/nodepool": "default"}));
    world.add_to_vpc(json!({"kind": "instance", "tags": tags}));
    let group = add_group(&world, owned());
    world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": group, "egress": true}));
    let policy = || world.module(MODULE).flag("--iam-policy");
    let printed = |run: converge_e2e::Run| serde_json::from_str(&run.raw().run().stdout).unwrap();
    let args = task_with(json!({"kinds": EVERY_KIND}));
    world.set_policy(&printed(policy().flag("read")));
    world.check(MODULE, &args).assert_changed();
    assert!(!world.run(MODULE, &args).failure("access_denied").changed());
    world.set_policy(&printed(policy()));
    world.run(MODULE, &args).assert_changed();
    world.try_delete_vpc(VPC).unwrap();
}

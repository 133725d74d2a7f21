//! `absent`, and its guards.

use converge_e2e::{Fault, Op};

use super::*;

fn set_up() -> World {
    let world = prod();
    world.run(MODULE, task(json!({"subnets": SUBNETS, "security_groups": [SG_NODES]}))).assert_changed();
    add_profile(&world, "prod_1", REGION, Some(NODES));
    world
}

#[track_caller]
fn assert_nothing_is_left(world: &World) {
    let all = world.snapshot();
    assert!(!all.to_string().contains(OWNER) && all["instanceProfiles"]["prod_1"].is_null(), "{all}");
    assert!(world.role(SPOT_ROLE).is_some());
}

#[test]
fn nothing_goes_while_karpenters_instances_run() {
    let world = set_up();
    let id = launch(&world, "prod");
    launch(&world, "prod-2");
    world.add_to_vpc(json!({"kind": "instance", "tags": {"kubernetes.io/cluster/prod": "owned"}}));
    world.refuses(MODULE, absent(), "refused").assert_msg(&format!("1 instance ({id})"));
    world.inject(Fault::Deny.on("DescribeInstances").always());
    world.refuses(MODULE, absent(), "access_denied");
    world.clear_faults();

    world.hold(Op::InstanceTerminate);
    world.try_ec2("TerminateInstances", &[("InstanceId.1", &id)]).unwrap();
    world.clear_calls();
    let running = world.module(MODULE).args(absent()).spawn();
    world.wait_for_calls("DescribeInstances", 2);
    assert!(world.writes().is_empty());
    world.release(Op::InstanceTerminate);
    let removed = running.wait().assert_changed();
    assert_eq!(removed.calls.iter().rfind(|call| call.took_effect).unwrap().target, CONTROLLER);
    assert_nothing_is_left(&world);
}

#[test]
fn other_users_of_our_roles_are_named_and_only_force_goes_past_them() {
    let world = set_up();
    world.add_instance_profile("prod_bastion", NODES);
    let theirs = json!({"namespace": "apps", "serviceAccount": "other", "roleArn": role_arn(CONTROLLER)});
    world.eks_now("POST", "/clusters/prod/pod-identity-associations", theirs);
    world.refuses(MODULE, absent(), "refused").assert_msg("prod_bastion").assert_msg("apps/other");

    launch(&world, "prod");
    world.converges_as_planned(MODULE, merged(absent(), json!({"force": true})));
    assert_nothing_is_left(&world);
    assert_eq!(world.pod_identity_associations("prod").len(), 1);
}

#[test]
fn a_killed_run_is_finished_once_the_cluster_is_gone() {
    let world = set_up();
    add_profile(&world, "prod_2", "us-west-2", None);
    let hang = world.inject(Fault::HangAfter.on("RemoveRoleFromInstanceProfile"));
    let running = world.module(MODULE).args(absent()).spawn();
    hang.wait_for_hit();
    running.kill();
    world.clear_faults();

    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    launch(&world, "prod");
    world.check(MODULE, absent()).assert_changed().assert_warning("eks_leftovers");
    world.run(MODULE, absent()).failure("refused").assert_no_write();
    let leftovers = merged(absent(), json!({"vpc_id": VPC, "kinds": ["instances"]}));
    world.enforce(None);
    world.run("eks_leftovers", leftovers).assert_changed();
    world.converges_as_planned(MODULE, absent());
    assert_nothing_is_left(&world);
    assert!(world.snapshot()["instanceProfiles"]["prod_2"].is_object());
}

#[test]
fn a_borrowed_node_role_stays_even_if_it_has_our_name() {
    let world = prod();
    role_for(&world, NODES, "ec2.amazonaws.com");
    role_for(&world, "theirs", "ec2.amazonaws.com");
    world.refuses(MODULE, task(json!({"node_role": NODES})), "refused").assert_msg("somebody else's");
    world.run(MODULE, task(json!({"node_role": "theirs"}))).assert_changed();
    world.run(MODULE, merged(absent(), json!({"node_role": "theirs", "force": true}))).assert_changed();
    assert!(world.role(NODES).is_some() && world.role("theirs").is_some());
}

#[test]
fn our_node_role_stays_while_another_cluster_has_borrowed_it() {
    let world = set_up();
    world.active_cluster("staging");
    world.run(MODULE, json!({"cluster_name": "staging", "node_role": NODES})).assert_changed();
    world.refuses(MODULE, absent(), "refused").assert_msg("Karpenter's access entry in cluster staging");
    world.run(MODULE, json!({"cluster_name": "staging", "state": "absent"})).assert_changed();
    assert!(world.role(NODES).is_some());
    world.run(MODULE, absent()).assert_changed();
    assert_nothing_is_left(&world);
}

#[test]
fn a_profile_that_the_run_has_deleted_and_iam_still_lists_is_no_obstacle() {
    let world = set_up();
    let deleted = world.inject(Fault::HangAfter.on("DeleteInstanceProfile"));
    let running = world.module(MODULE).args(absent()).spawn();
    deleted.wait_for_hit();
    let stale = world.inject(Fault::StaleRead.on("ListInstanceProfilesForRole"));
    deleted.release();
    running.wait().assert_changed();
    assert_eq!(stale.hits(), 1);
    assert_nothing_is_left(&world);
}

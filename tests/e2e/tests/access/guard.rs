//! The lockout guard.

use converge_e2e::Op;
use converge_e2e::network::{NODE_ROLE, POD_ROLE, USER_ARN};

use crate::access::*;

/// Every way to take cluster admin from a principal.
fn demotions(principal: &str) -> [Value; 4] {
    [
        json!({"state": "absent"}),
        json!({"policies": []}),
        json!({"policies": [{"policy": VIEW}]}),
        json!({"policies": [{"policy": ADMIN, "namespaces": ["web"]}]}),
    ]
    .map(|how| merged(entry(json!({"principal_arn": principal})), how))
}

/// A cluster whose only admin is [`DEV`].
fn with_one_admin() -> World {
    let world = World::new();
    world.active_cluster_with(
        "prod",
        json!({"accessConfig": {"bootstrapClusterCreatorAdminPermissions": false}}),
    );
    world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
    world
}

#[test]
fn the_caller_keeps_admin_unless_forced() {
    for args in demotions(USER_ARN) {
        let world = world();
        world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
        world
            .refuses(MODULE, &args, "refused")
            .assert_msg("who is making this call")
            .assert_msg("`force: true`");
        world.converges_as_planned(MODULE, merged(args, json!({"force": true})));
        assert_ne!(held(&world, USER_ARN)[ADMIN], json!([]));
    }
}

#[test]
fn a_session_of_a_role_with_a_path_is_the_caller() {
    let mut world = world();
    world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
    world.add_key("AKIADEVELOPER0000000", DEV);
    world.set_env("AWS_ACCESS_KEY_ID", "AKIADEVELOPER0000000");
    world.refuses(MODULE, entry(json!({"state": "absent"})), "refused").assert_msg("who is making this call");
    world.converges(MODULE, entry(json!({"principal_arn": USER_ARN, "state": "absent"})));
}

#[test]
fn the_last_admin_keeps_it_until_there_is_another() {
    for args in demotions(DEV) {
        let world = with_one_admin();
        let other = |namespaces: Value| {
            let policies = json!([{"policy": ADMIN, "namespaces": namespaces}]);
            entry(json!({"principal_arn": "arn:aws:iam::123456789012:role/ops", "policies": policies}))
        };
        world.run(MODULE, other(json!(["web"]))).assert_changed();
        world.refuses(MODULE, &args, "refused").assert_msg("the last who has it");
        world.run(MODULE, other(Value::Null)).assert_changed();
        world.converges_as_planned(MODULE, &args);
    }
}

#[test]
fn other_changes_to_an_admin_need_no_force() {
    let args =
        entry(json!({"kubernetes_groups": ["ops"], "policies": [{"policy": ADMIN}, {"policy": VIEW}]}));
    let run = with_one_admin().converges_as_planned(MODULE, args);
    assert!(!run.requests().contains(&"GetCallerIdentity"), "{run}");
}

#[test]
fn a_guard_that_cannot_look_does_not_wave_through() {
    let world = with_one_admin();
    world.inject(
        converge_e2e::Fault::error(403, "AccessDeniedException", "no").on("ListAccessEntries").always(),
    );
    world.refuses(MODULE, entry(json!({"state": "absent"})), "access_denied");
}

#[test]
fn two_runs_at_once_do_not_remove_the_last_two_admins() {
    let (world, ops) = (with_one_admin(), "arn:aws:iam::123456789012:role/ops");
    world.add_access_entry("prod", ops, &[ADMIN], json!({}));
    // Each has seen both admins before either goes on.
    let listed = world.inject(converge_e2e::Fault::HangAfter.on("ListAccessEntries").times(2));
    let runs = [DEV, ops].map(|admin| {
        world.module(MODULE).args(entry(json!({"principal_arn": admin, "state": "absent"}))).spawn()
    });
    world.wait_until("both guards", || listed.hits() == 2);
    listed.release();
    let mut kinds = runs.map(|running| running.wait().error_kind().to_owned());
    kinds.sort();
    assert_eq!(kinds, ["", "refused"]);
    assert_eq!([DEV, ops].iter().filter(|admin| world.access_entry("prod", admin).is_some()).count(), 1);
}

#[test]
fn the_entry_of_live_nodes_stays_unless_forced() {
    let world = world();
    world.active_nodegroup("prod", "web", json!({}));
    world.active_fargate_profile("prod", "jobs", json!({}));
    for (role, user) in [(NODE_ROLE, "node group web"), (POD_ROLE, "Fargate profile jobs")] {
        let args = entry(json!({"principal_arn": role, "state": "absent"}));
        world.refuses(MODULE, &args, "refused").assert_msg(user);
        world.inject(converge_e2e::Fault::Deny.on("ListNodegroups").always());
        world.refuses(MODULE, &args, "access_denied");
        world.converges(MODULE, merged(args, json!({"force": true}))).assert_warning("will drop out");
        world.clear_faults();
    }
}

#[test]
fn auto_modes_nodes_keep_their_policy() {
    let world = world();
    world.add_access_entry("prod", NODE_ROLE, &["AmazonEKSAutoNodePolicy"], json!({"type": "EC2"}));
    let arn = world.cluster("prod").unwrap()["arn"].clone();
    world.edit(arn.as_str().unwrap(), |doc| doc["computeConfig"] = json!({"nodeRoleArn": NODE_ROLE}));
    world
        .refuses(MODULE, entry(json!({"principal_arn": NODE_ROLE, "policies": []})), "refused")
        .assert_msg("Auto Mode");
}

#[test]
fn a_purge_does_not_take_the_entry_of_live_nodes() {
    let world = world();
    world.add_access_entry("prod", NODE_ROLE, &[], json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    let purge =
        json!({"name": "prod", "access_entries": [{"principal_arn": DEV}], "purge_access_entries": true});
    world.refuses("eks_cluster", purge, "refused").assert_msg("node group web");
}

#[test]
fn nodes_that_are_being_deleted_keep_their_entry_to_the_end() {
    let world = world();
    world.active_nodegroup("prod", "web", json!({}));
    world.hold(Op::NodegroupDelete);
    world.eks("DELETE", "/clusters/prod/node-groups/web", Value::Null);
    let running =
        world.module(MODULE).args(entry(json!({"principal_arn": NODE_ROLE, "state": "absent"}))).spawn();
    world.wait_for_calls("DescribeNodegroup", 3);
    assert!(world.access_entry("prod", NODE_ROLE).is_some());
    world.release(Op::NodegroupDelete);
    running.wait().assert_changed();
}

#[test]
fn nodes_that_come_during_the_run_are_noticed() {
    let world = world();
    world.add_access_entry("prod", NODE_ROLE, &[], json!({"type": "EC2_LINUX"}));
    let held = world.inject(converge_e2e::Fault::Hang.on("ListNodegroups").nth(2));
    let running =
        world.module(MODULE).args(entry(json!({"principal_arn": NODE_ROLE, "state": "absent"}))).spawn();
    held.wait_for_hit();
    world.active_nodegroup("prod", "web", json!({}));
    held.release();
    running.wait().failure("refused").assert_no_write();
}

/// A throttled write is sent again with no new plan, so only the check before each try can stop it.
#[test]
fn a_throttled_delete_stops_for_new_nodes_or_for_the_loss_of_the_other_admin() {
    let removes = |world: &World, principal: &str, rival: &dyn Fn()| {
        let throttle = world.inject(converge_e2e::Fault::Throttle.on("DeleteAccessEntry").always());
        let running =
            world.module(MODULE).args(entry(json!({"principal_arn": principal, "state": "absent"}))).spawn();
        throttle.wait_for_hit();
        rival();
        running.wait().failure("refused")
    };
    let world = world();
    world.add_access_entry("prod", NODE_ROLE, &[], json!({"type": "EC2_LINUX"}));
    removes(&world, NODE_ROLE, &|| drop(world.active_nodegroup("prod", "web", json!({}))))
        .assert_msg("node group web");

    let (world, ops) = (with_one_admin(), "arn:aws:iam::123456789012:role/ops");
    world.add_access_entry("prod", ops, &[ADMIN], json!({}));
    let other = format!("/clusters/prod/access-entries/{}", converge_e2e::encode(ops));
    removes(&world, DEV, &|| drop(world.eks_now("DELETE", &other, Value::Null)))
        .assert_msg("the last who has it");
}

#[test]
fn a_delete_spares_an_entry_that_is_made_again_while_the_admins_are_counted() {
    let (world, ops) = (with_one_admin(), "arn:aws:iam::123456789012:role/ops");
    world.add_access_entry("prod", ops, &[ADMIN], json!({}));
    let absent = entry(json!({"principal_arn": ops, "state": "absent"}));
    let throttle = world.inject(converge_e2e::Fault::Throttle.on("DeleteAccessEntry").always());
    let running = world.module(MODULE).args(absent).spawn();
    throttle.wait_for_hit();
    // The next try's check starts to look for another admin, and then gets no further.
    let counting = world.inject(converge_e2e::Fault::Hang.on("GetRole"));
    counting.wait_for_hit();
    world.eks_now(
        "DELETE",
        &format!("/clusters/prod/access-entries/{}", converge_e2e::encode(ops)),
        Value::Null,
    );
    world.add_access_entry("prod", ops, &[ADMIN], json!({}));
    counting.release();
    world.clear_faults();
    assert!(!running.wait().success().converged());
    assert!(world.access_entry("prod", ops).is_some());
}

#[test]
fn the_entry_of_karpenters_running_nodes_stays() {
    let world = world();
    let own = world.run("eks_karpenter", json!({"cluster_name": "prod"})).success()["node_role_arn"].clone();
    let ec2 =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    let [used, idle] = ["used", "idle"].map(|name| {
        let role = world.create_role(name, &json!({"Version": "2012-10-17", "Statement": [ec2]}));
        world.add_instance_profile(name, name);
        world.run(MODULE, entry(json!({"principal_arn": role, "type": "EC2_LINUX"}))).success();
        json!(role)
    });
    let removal = |role: &Value| entry(json!({"principal_arn": role, "state": "absent"}));
    let tags = json!({"kubernetes.io/cluster/prod": "owned", "karpenter.sh/nodepool": "default"});
    let profile = "arn:aws:iam::123456789012:instance-profile/used";
    let known = world.add_to_vpc(json!({"kind": "instance", "tags": tags, "profile": profile}));
    let unknown = world.add_to_vpc(json!({"kind": "instance", "tags": tags}));
    world.refuses(MODULE, removal(&used), "refused").assert_msg(&format!("by Karpenter's instance {known};"));
    world
        .refuses(MODULE, removal(&own), "refused")
        .assert_msg(&format!("by Karpenter's instance {unknown};"));
    for lookup in ["DescribeInstances", "ListInstanceProfilesForRole"] {
        world.inject(converge_e2e::Fault::Deny.on(lookup).always());
        world.refuses(MODULE, removal(&idle), "access_denied");
        world.clear_faults();
    }
    world.run(MODULE, removal(&idle)).assert_changed();
    world.run(MODULE, merged(removal(&own), json!({"force": true}))).assert_changed();
    world.try_ec2("TerminateInstances", &[("InstanceId.1", &known)]).unwrap();
    world.run(MODULE, removal(&used)).assert_changed();
}

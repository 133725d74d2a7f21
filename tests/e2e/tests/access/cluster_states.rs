//! Clusters that are missing, busy, failed, or in the wrong authentication mode.

use converge_e2e::Op;
use converge_e2e::network::USER_ARN;

use crate::access::*;

fn viewer() -> Value {
    entry(json!({"policies": [{"policy": VIEW}]}))
}

fn config_map_world() -> World {
    let world = World::new();
    world.active_cluster_with("prod", json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world
}

#[test]
fn a_missing_cluster_passes_check_mode_only() {
    let world = World::new();
    let plan = world.check(MODULE, viewer()).assert_changed().assert_warning("cluster prod does not exist");
    assert_eq!(plan.operations(), ["CreateAccessEntry", "AssociateAccessPolicy"]);
    world.run(MODULE, viewer()).failure("not_found").assert_no_write();
    world.unchanged(MODULE, entry(json!({"state": "absent"})));
}

#[test]
fn a_config_map_cluster_names_the_fix() {
    let world = config_map_world();
    world.refuses(MODULE, viewer(), "refused").assert_msg("`authentication_mode: API_AND_CONFIG_MAP`");
    world.unchanged(MODULE, entry(json!({"state": "absent"}))).assert_warning("aws-auth");
}

#[test]
fn a_change_of_mode_that_is_under_way_is_waited_for() {
    // With the long lag the status stays ACTIVE, and only the update tells.
    for lag in [0, 600] {
        let world = config_map_world();
        world.hold(Op::ClusterUpdate);
        world.set_duration(Op::StatusLag, std::time::Duration::from_secs(lag));
        let mode = json!({"accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"}});
        world.eks("POST", "/clusters/prod/update-config", mode);
        let running = world.module(MODULE).args(viewer()).spawn();
        world.wait_for_calls(if lag == 0 { "DescribeCluster" } else { "DescribeUpdate" }, 2);
        world.settle();
        running.wait().assert_changed();
        assert_eq!(held(&world, DEV), json!({VIEW: []}));
    }
}

#[test]
fn a_cluster_that_is_being_created_is_waited_for() {
    let remove_creator = entry(json!({"principal_arn": USER_ARN, "state": "absent"}));
    for (args, error_kind) in [(viewer(), ""), (remove_creator, "refused")] {
        let world = World::new();
        world.hold(Op::ClusterCreate);
        world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
        let running = world.module(MODULE).args(args).spawn();
        world.wait_for_calls("DescribeCluster", 3);
        world.release(Op::ClusterCreate);
        let run = running.wait();
        assert_eq!((run.error_kind(), run.changed()), (error_kind, error_kind.is_empty()), "{run}");
        assert!(run.calls.iter().all(|call| !call.is_write || call.took_effect), "{run}");
    }
}

#[test]
fn an_update_holds_up_a_write_but_not_a_no_op() {
    let world = world();
    let arn = world.cluster("prod").unwrap()["arn"].as_str().unwrap().to_owned();
    world.edit(&arn, |cluster| cluster["status"] = json!("UPDATING"));
    world.unchanged(MODULE, entry(json!({"principal_arn": USER_ARN})));
    world.run(MODULE, merged(viewer(), json!({"wait_timeout": 1}))).failure("timeout").assert_no_write();

    world.edit(&arn, |cluster| cluster["status"] = json!("FAILED"));
    world.refuses(MODULE, viewer(), "resource_failed");
}

#[test]
fn a_missing_cluster_has_awss_error_code() {
    let run = World::new().run(MODULE, entry(json!({}))).failure("not_found");
    assert_eq!(run["error"]["code"], "ResourceNotFoundException");
}

#[test]
fn a_change_of_mode_that_ends_between_two_reads_is_not_missed() {
    let world = config_map_world();
    let hang = world.inject(converge_e2e::Fault::Hang.on("ListUpdates"));
    let running = world.module(MODULE).args(entry(json!({}))).spawn();
    hang.wait_for_hit();
    let mode = json!({"accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"}});
    world.eks_now("POST", "/clusters/prod/update-config", mode);
    hang.release();
    assert_eq!(running.wait().assert_changed().writes(), ["CreateAccessEntry"]);
}

//! Other writers, and operations that earlier tasks have left running.

use std::time::Duration;

use converge_e2e::{Fault, encode};

use super::*;

/// Starts an update without `wait`, which stays in flight and is slow to show in the status.
fn leave_running(world: &World, change: Value) {
    world.hold(Op::ClusterUpdate);
    world.set_duration(Op::StatusLag, Duration::from_millis(600));
    assert!(!world.run(MODULE, merged(change, json!({"name": "prod"}))).assert_changed().converged());
}

#[test]
fn a_delete_that_is_being_waited_out_spares_the_next_cluster() {
    let world = with_prod(json!({}));
    world.hold(Op::ClusterDelete);
    world.eks("DELETE", "/clusters/prod", Value::Null);
    let hang = world.inject(Fault::Hang.on("DescribeCluster").nth(3));
    let waiting = world.module(MODULE).args(deleting(json!({"cascade": true}))).spawn();
    hang.wait_for_hit();
    world.release(Op::ClusterDelete);
    world.run(MODULE, creating(json!({}))).assert_changed();
    hang.release();
    assert!(!waiting.wait().success().assert_warning("a new one of the same name").changed());
    assert!(world.calls_to("DeleteCluster").is_empty() && prod(&world)["status"] == "ACTIVE");
}

#[test]
fn an_update_in_flight_counts_though_the_old_value_is_the_wanted_one() {
    let private = json!({"endpointPublicAccess": false, "endpointPrivateAccess": true});
    let world = with_prod(json!({"resourcesVpcConfig": private}));
    leave_running(&world, json!({"endpoint_public_access": true}));
    let args = editing(json!({"endpoint_public_access": false}));
    assert_eq!(world.check(MODULE, &args).operations(), ["UpdateClusterConfig"]);
    assert!(run_while_held(&world, args, Op::ClusterUpdate, "DescribeUpdate").assert_changed().converged());
    assert_eq!(prod(&world)["resourcesVpcConfig"]["endpointPublicAccess"], false);
}

#[test]
fn protection_that_is_on_its_way_stops_a_cascade() {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    leave_running(&world, json!({"deletion_protection": true}));
    let run = run_while_held(&world, deleting(json!({"cascade": true})), Op::ClusterUpdate, "DescribeUpdate");
    run.failure("refused").assert_msg("deletion protection").assert_no_write();
}

#[test]
fn a_cascade_sees_protection_on_its_way_in_any_history_or_does_not_start() {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    lengthen_history(&world, 20);
    [Op::ClusterUpdate, Op::StatusLag].into_iter().for_each(|op| world.hold(op));
    world.eks("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
    let args = deleting(json!({"cascade": true}));
    world.inject(Fault::Deny.on("ListUpdates").always());
    world.refuses(MODULE, &args, "access_denied");
    world.clear_faults();
    run_while_held(&world, args, Op::ClusterUpdate, "DescribeUpdate").failure("refused").assert_no_write();
}

#[test]
fn protection_that_is_being_lifted_is_waited_out() {
    let world = with_prod(json!({"deletionProtection": true}));
    leave_running(&world, json!({"deletion_protection": false}));
    let run = run_while_held(&world, deleting(json!({})), Op::ClusterUpdate, "DescribeUpdate");
    assert_eq!(run.assert_changed().writes(), ["DeleteCluster"]);
}

#[test]
fn an_update_that_ends_between_two_reads_is_no_reason_to_refuse() {
    let entry = json!({"access_entries": [{"principal_arn": "arn:aws:iam::123456789012:role/viewer"}]});
    let mode = |name| json!({"accessConfig": {"authenticationMode": name}});
    let protection = |is_on| json!({"deletionProtection": is_on});
    for (before, update, args, write) in [
        (protection(true), protection(false), deleting(json!({})), "DeleteCluster"),
        (mode("CONFIG_MAP"), mode("API_AND_CONFIG_MAP"), editing(entry), "CreateAccessEntry"),
    ] {
        let world = with_prod(before);
        let hang = world.inject(Fault::Hang.on("ListUpdates"));
        let running = world.module(MODULE).args(args).spawn();
        hang.wait_for_hit();
        world.eks_now("POST", "/clusters/prod/update-config", update);
        hang.release();
        assert_eq!(running.wait().assert_changed().writes(), [write]);
    }
}

#[test]
fn protection_that_comes_during_a_cascade_stops_the_rest() {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "a", json!({}));
    world.active_nodegroup("prod", "b", json!({}));
    let hang = world.inject(Fault::HangAfter.on("DeleteNodegroup"));
    let running = world.module(MODULE).args(deleting(json!({"cascade": true}))).spawn();
    hang.wait_for_hit();
    world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
    hang.release();
    assert!(running.wait().failure("refused").changed());
    assert_eq!(world.nodegroup("prod", "b").unwrap()["status"], "ACTIVE");
}

#[test]
fn a_refusal_after_the_cascade_reports_what_was_deleted() {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    world.inject(Fault::Deny.on("DeleteCluster"));
    let args = deleting(json!({"cascade": true}));
    let run = world.run(MODULE, &args).failure("access_denied");
    assert!(run.changed() && run.operations() == ["DeleteNodegroup"], "{run}");
    assert_eq!(world.converges_as_planned(MODULE, &args).writes(), ["DeleteCluster"]);
}

#[test]
fn capabilities_that_cannot_be_read_stop_a_cascade_before_its_first_delete() {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    world.inject(Fault::Deny.on("ListCapabilities").always());
    world.refuses(MODULE, deleting(json!({"cascade": true})), "access_denied");
}

#[test]
fn a_rivals_tag_does_not_pass_for_our_lost_write() {
    let world = with_prod(json!({}));
    world.inject(Fault::ServerError.on("TagResource"));
    world.inject(Fault::Deny.on("TagResource").nth(2).always());
    let hang = world.inject(Fault::Hang.on("DescribeCluster").nth(2));
    let running = world.module(MODULE).args(editing(json!({"tags": {"a": "1", "b": "2"}}))).spawn();
    hang.wait_for_hit();
    let uri = format!("/tags/{}", encode(prod(&world)["arn"].as_str().unwrap()));
    world.eks_now("POST", &uri, json!({"tags": {"a": "1"}}));
    hang.release();
    let run = running.wait().failure("access_denied");
    assert!(!run.changed(), "{run}");
}

#[test]
fn a_version_that_a_rival_passes_meanwhile_is_not_sent_as_a_rollback() {
    let world = with_prod(json!({"version": "1.33"}));
    let hang = world.inject(Fault::HangAfter.on("ListUpdates"));
    let running = world.module(MODULE).args(editing(json!({"version": "1.34"}))).spawn();
    hang.wait_for_hit();
    for version in ["1.34", "1.35"] {
        world.eks_now("POST", "/clusters/prod/updates", json!({"version": version}));
    }
    hang.release();
    running.wait().failure("refused").assert_msg("allow_downgrade").assert_no_write();
}

#[test]
fn two_equal_runs_make_one_cluster() {
    let world = World::new();
    let hang = world.inject(Fault::Hang.on("CreateCluster").times(2));
    let args = creating(json!({"access_entries": [granting(PLATFORM, VIEW)], "wait_for_access": true}));
    let runs = [(); 2].map(|()| world.module(MODULE).args(&args).spawn());
    world.wait_until("both creates", || hang.hits() == 2);
    hang.release();
    let runs = runs.map(|running| running.wait().success());
    assert_eq!(runs.iter().filter(|run| run.operations().contains(&"CreateCluster")).count(), 1);
    world.unchanged(MODULE, &args);
}

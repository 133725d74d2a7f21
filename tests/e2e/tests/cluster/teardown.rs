use converge_e2e::{Fault, Op, World, json};

use super::*;

fn populated() -> World {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "workers", json!({}));
    world.active_fargate_profile("prod", "web", json!({}));
    world.active_fargate_profile("prod", "jobs", json!({}));
    world.active_capability("prod", "argo");
    world
}

#[test]
fn race_3_a_delete_returns_when_the_cluster_is_gone() {
    let world = with_prod(json!({}));
    world.hold(Op::ClusterDelete);
    assert_eq!(world.check(MODULE, deleting(json!({}))).assert_changed().operations(), ["DeleteCluster"]);
    let mut running = world.module(MODULE).args(deleting(json!({}))).spawn();
    world.wait_for_calls("DeleteCluster", 1);
    // A stale ACTIVE, and then one "not found" too early, must not end the wait.
    world.inject(Fault::StaleRead.on("DescribeCluster"));
    let early = world.inject(
        Fault::error(404, "ResourceNotFoundException", "No cluster found")
            .on("DescribeCluster")
            .nth(2)
            .times(2),
    );
    let polls = world.calls_to("DescribeCluster").len();
    world.wait_until("more polls, or the end", || {
        world.calls_to("DescribeCluster").len() > polls + 5 || !running.is_running()
    });
    assert!(running.is_running(), "the run ended while the cluster was still there");
    assert_eq!(early.hits(), 2);

    world.release(Op::ClusterDelete);
    assert!(running.wait().assert_changed().converged());
    assert_eq!(world.cluster("prod"), None);
    world.unchanged(MODULE, deleting(json!({})));
}

#[test]
fn a_missing_cluster_is_absent_in_either_spelling_but_a_proxys_404_is_not() {
    let world = World::new();
    world.unchanged(MODULE, deleting(json!({})));
    world.set_missing_cluster_as_client_exception(true);
    world.unchanged(MODULE, deleting(json!({})));
    world.inject(Fault::ProxyHtml(404).on_any().always());
    world.run(MODULE, deleting(json!({}))).failure("unreachable").assert_msg("web page");
}

#[test]
fn blockers_are_named() {
    let world = populated();
    world.set_page_size(1);
    world.set_empty_pages(true);
    let run = world.refuses(MODULE, deleting(json!({})), "refused");
    for named in
        ["node group workers", "Fargate profile web", "Fargate profile jobs", "capability argo", "cascade"]
    {
        assert!(run.msg().contains(named), "{named}\n{run}");
    }
}

#[test]
fn cascade_deletes_what_blocks_and_nothing_of_another_cluster() {
    let world = populated();
    world.active_cluster("other");
    world.active_fargate_profile("other", "web", json!({}));
    let run = world.converges_as_planned(MODULE, deleting(json!({"cascade": true})));
    assert_eq!(
        run.operations(),
        [
            "DeleteNodegroup",
            "DeleteCapability",
            "DeleteFargateProfile",
            "DeleteFargateProfile",
            "DeleteCluster"
        ]
    );
    assert!(
        run.calls.iter().all(|call| !call.is_write || call.took_effect),
        "a write was turned away\n{run}"
    );
    assert!(world.cluster("prod").is_none() && world.fargate_profile("other", "web").is_some());
}

#[test]
fn a_child_that_fails_to_go_stops_the_cascade_with_its_reason() {
    let world = populated();
    world.fail_next_with(Op::NodegroupDelete, "Ec2SecurityGroupDeletionFailure", "still in use");
    let run = world.run(MODULE, deleting(json!({"cascade": true}))).failure("resource_failed");
    assert!(run.changed() && run.msg().contains("workers") && run.msg().ends_with("still in use"), "{run}");
    world.converges(MODULE, deleting(json!({"cascade": true})));
}

#[test]
fn protection_is_checked_before_anything_is_deleted() {
    let world = populated();
    world.run(MODULE, editing(json!({"deletion_protection": true}))).assert_changed();
    for given in [json!(null), json!(true)] {
        let args = deleting(json!({"cascade": true, "deletion_protection": given}));
        world.refuses(MODULE, args, "refused").assert_msg("deletion_protection: false");
    }
    // Nor is it lifted for a delete that would then be refused.
    world.refuses(MODULE, deleting(json!({"deletion_protection": false})), "refused").assert_msg("cascade");
    let run =
        world.converges_as_planned(MODULE, deleting(json!({"cascade": true, "deletion_protection": false})));
    assert_eq!(run.operations()[0], "UpdateClusterConfig");
}

#[test]
fn protection_holds_while_eks_would_not_apply_it() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({"deletionProtection": true})));
    world.refuses(MODULE, deleting(json!({})), "refused");
}

#[test]
fn children_that_are_being_deleted_are_waited_out() {
    let world = with_prod(json!({}));
    world.active_fargate_profile("prod", "web", json!({}));
    world.hold(Op::FargateDelete);
    world.eks("DELETE", "/clusters/prod/fargate-profiles/web", json!(null));
    let running = world.module(MODULE).args(deleting(json!({"wait": false}))).spawn();
    world.wait_for_calls("DescribeFargateProfile", 3);
    world.release(Op::FargateDelete);
    assert_eq!(running.wait().assert_changed().operations(), ["DeleteCluster"]);
    assert_eq!(world.calls_to("DeleteCluster").len(), 1);
}

#[test]
fn a_cluster_being_deleted_is_absent_and_for_present_is_made_again() {
    let world = with_prod(json!({"tags": {"life": "first"}}));
    world.hold(Op::ClusterDelete);
    world.eks("DELETE", "/clusters/prod", json!(null));
    assert!(!world.unchanged(MODULE, deleting(json!({"wait": false}))).converged());
    assert_eq!(world.check(MODULE, creating(json!({}))).operations(), ["CreateCluster"]);

    world.set_duration(Op::ClusterNameTaken, std::time::Duration::from_millis(900));
    world.clear_calls();
    let running = world.module(MODULE).args(creating(json!({}))).spawn();
    world.wait_for_calls("DescribeCluster", 3);
    world.release(Op::ClusterDelete);
    let run = running.wait().assert_changed();
    assert_eq!((run.writes(), &run["tags"]), (vec!["CreateCluster"], &json!({})));
}

#[test]
fn a_failed_cluster_can_be_deleted() {
    let world = World::new();
    world.fail_next(Op::ClusterCreate);
    world.run(MODULE, creating(json!({}))).failure("resource_failed");
    world.converges_as_planned(MODULE, deleting(json!({})));
}

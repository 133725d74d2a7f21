use std::time::Duration;

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, World, json};

use super::*;

fn entries() -> Value {
    json!({"access_entries": [{
        "principal_arn": PLATFORM, "kubernetes_groups": ["ops"], "tags": {"team": "platform"},
        "policies": [{"policy": ADMIN}, {"policy": VIEW, "namespaces": ["web"]}],
    }]})
}

#[test]
fn race_4_access_comes_before_the_endpoint_and_goes_last() {
    let world = World::new();
    world.set_duration(Op::AccessEntryUnseen, Duration::from_millis(300));
    world.set_duration(Op::ClusterCreate, Duration::from_millis(600));
    let args = creating(merged(entries(), json!({"wait": false})));
    let run = world.converges_as_planned(MODULE, &args);
    assert_eq!(
        run.writes(),
        ["CreateCluster", "CreateAccessEntry", "AssociateAccessPolicy", "AssociateAccessPolicy"]
    );
    assert!(run["endpoint"].is_string() && run["certificate_authority"]["data"].is_string(), "{run}");
    assert_eq!(world.access_policies("prod", PLATFORM).len(), 2);

    // While an entry is missing, neither check mode nor a failed run hands the endpoint out.
    let more = creating(json!({"access_entries": [{"principal_arn": POD_ROLE}]}));
    let plan = world.check(MODULE, &more).assert_changed();
    world.inject(Fault::error(403, "AccessDeniedException", "no").on("CreateAccessEntry"));
    for early in [plan, world.run(MODULE, &more).failure("access_denied")] {
        assert!(early["endpoint"].is_null() && early["certificate_authority"].is_null(), "{early}");
    }

    world.active_nodegroup("prod", "workers", json!({}));
    let teardown = world.run(MODULE, merged(&args, deleting(json!({"cascade": true})))).assert_changed();
    assert_eq!(teardown.writes(), ["DeleteNodegroup", "DeleteCluster"]);
}

#[test]
fn the_probe_follows_the_entries() {
    let run = World::new().converges(MODULE, creating(merged(entries(), json!({"wait_for_endpoint": true}))));
    let requests = run.requests();
    let first_probe = requests.iter().position(|request| matches!(*request, "/readyz" | "Connect"));
    assert!(first_probe > requests.iter().rposition(|request| *request == "AssociateAccessPolicy"), "{run}");
}

#[test]
fn entries_are_updated_and_others_left_alone() {
    let world = with_prod(json!({}));
    world.add_access_entry("prod", PLATFORM, &["AmazonEKSEditPolicy"], json!({"username": "platform"}));
    world.add_access_entry("prod", POD_ROLE, &[VIEW], json!({}));
    let run = world.converges_as_planned(MODULE, editing(entries()));
    assert_eq!(run.operations().last(), Some(&"DisassociateAccessPolicy"));
    assert_eq!(world.access_entry("prod", PLATFORM).unwrap()["username"], "platform");
    assert_eq!(world.access_policies("prod", POD_ROLE).len(), 1);
}

#[test]
fn a_cluster_that_stays_in_config_map_takes_no_entries() {
    let world = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world.refuses(MODULE, editing(entries()), "refused").assert_msg("authentication_mode");
    let new = creating(merged(entries(), json!({"name": "new", "authentication_mode": "CONFIG_MAP"})));
    world.refuses(MODULE, new, "refused");
}

#[test]
fn entries_wait_for_a_change_of_mode_that_an_earlier_task_left_running() {
    let world = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world.hold(Op::ClusterUpdate);
    world.run(MODULE, json!({"name": "prod", "authentication_mode": "API_AND_CONFIG_MAP"})).assert_changed();
    world.clear_calls();
    let running = world.module(MODULE).args(editing(entries())).spawn();
    world.wait_for_calls("DescribeUpdate", 2);
    world.release(Op::ClusterUpdate);
    assert_eq!(running.wait().assert_changed().warnings(), [""; 0]);
}

#[test]
fn the_caller_keeps_cluster_admin_even_on_a_cluster_yet_to_be_made() {
    let demotion = json!({"access_entries": [{"principal_arn": USER_ARN, "policies": [{"policy": VIEW}]}]});
    with_prod(json!({})).refuses(MODULE, editing(demotion.clone()), "refused").assert_msg("force");
    World::new().refuses(MODULE, creating(demotion), "refused");
}

#[test]
fn the_creators_own_entry_is_adopted() {
    let own = json!({"access_entries": [{"principal_arn": USER_ARN, "policies": [{"policy": ADMIN}]}]});
    assert_eq!(World::new().converges(MODULE, creating(own)).writes(), ["CreateCluster"]);
}

#[test]
fn a_misspelt_policy_stops_the_run_before_the_cluster_is_made() {
    let typo = json!({"access_entries": [{"principal_arn": PLATFORM, "policies": [{"policy": "AmazonEKSVeiwPolicy"}]}]});
    World::new().refuses(MODULE, creating(typo), "not_found").assert_msg(VIEW);
}

#[test]
fn a_proxys_page_from_sts_stops_the_run_before_the_cluster_is_made() {
    let world = World::new();
    world.inject(Fault::ProxyHtml(404).on("GetCallerIdentity"));
    let run = world.run(MODULE, creating(json!({"access_entries": [granting(USER_ARN, VIEW)]})));
    run.failure("unreachable").assert_no_write();
}

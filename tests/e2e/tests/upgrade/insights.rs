//! Upgrade-readiness insights, which EKS itself does not enforce.

use converge_e2e::{Fault, Op, json};

use crate::upgrade::{UPGRADE, count, moves, raise_control_plane, small, to, upgrades};

const APIS: &str = "Deprecated APIs removed in Kubernetes v1.33";

#[test]
fn one_that_a_refresh_brings_stops_the_walk_before_the_next_hop() {
    let world = small("1.31");
    world.set_insight_on_refresh("prod", APIS, "ERROR", json!({"kubernetesVersion": "1.33"}));
    let stopped = world.run(UPGRADE, to("1.34", json!({}))).failure("refused").assert_msg(APIS);
    assert_eq!(moves(&stopped.calls), ["prod 1.32", "a 1.32"]);
    assert!(stopped.changed() && count(&stopped, "StartInsightsRefresh") == 1, "{stopped}");

    // EKS's own check, where it makes one, is overridden for that hop alone.
    world.set_rules(|rules| rules.insights_block = true);
    let run = upgrades(&world, &to("1.34", json!({"ignore_insights": [APIS.to_lowercase()]})));
    let forced = world.calls_to("UpdateClusterVersion").into_iter().map(|call| call.body["force"] == true);
    assert_eq!(forced.collect::<Vec<_>>(), [false, true, false]);
    let run = run.assert_warning("is ignored");
    assert!(run["insights"].as_array().unwrap().iter().any(|it| it["name"] == APIS), "{run}");
}

#[test]
fn those_from_before_the_last_hop_are_refreshed_first() {
    let world = small("1.31");
    world.set_insight_on_refresh("prod", APIS, "ERROR", json!({"kubernetesVersion": "1.33"}));
    raise_control_plane(&world, "1.32");
    world.run(UPGRADE, to("1.33", json!({}))).failure("refused").assert_msg(APIS).assert_no_write();
}

#[test]
fn one_whose_cause_has_been_mended_is_refreshed_away() {
    let world = small("1.32");
    world.active_nodegroup("prod", "old", json!({"amiType": "AL2_x86_64"}));
    world.refresh_insights("prod");
    world.eks_now("DELETE", "/clusters/prod/node-groups/old", json!(null));
    world.check(UPGRADE, to("1.33", json!({}))).failure("refused").assert_msg("Amazon Linux 2");
    assert_eq!(moves(&world.run(UPGRADE, to("1.33", json!({}))).success().calls), ["prod 1.33", "a 1.33"]);
}

#[test]
fn skew_counts_only_if_it_lists_something_that_the_run_does_not_move() {
    let world = small("1.33");
    let group = json!({"arn": world.nodegroup("prod", "a").unwrap()["nodegroupArn"]});
    let other = json!({"kubernetesResourceUri": "/api/v1/nodes/self-managed"});
    for (resources, skipped) in
        [(json!([group, other]), None), (json!([]), None), (json!([group]), Some("a"))]
    {
        world.set_insight("prod", "Kubelet version skew", "ERROR", json!({"resources": resources}));
        world.refuses(UPGRADE, to("1.34", json!({"skip_nodegroups": skipped})), "refused").assert_msg("skew");
    }
    upgrades(&world, &to("1.34", json!({})));
}

#[test]
fn warnings_and_other_categories_stop_nothing_and_no_insight_stops_a_catch_up() {
    let world = small("1.32");
    world.set_insight("prod", "Later", "WARNING", json!({}));
    world.set_insight("prod", "Hybrid", "ERROR", json!({"category": "MISCONFIGURATION"}));
    upgrades(&world, &to("1.33", json!({}))).assert_warning("\"Later\" is at WARNING");
    raise_control_plane(&world, "1.34");
    world.set_insight("prod", "Next", "ERROR", json!({}));
    upgrades(&world, &json!({"name": "prod"}));
}

#[test]
fn a_refresh_that_fails_or_is_denied_stops_the_walk_unless_all_are_ignored() {
    for kind in ["resource_failed", "access_denied"] {
        let world = small("1.32");
        match kind {
            "resource_failed" => world.fail_next(Op::InsightsRefresh),
            _ => drop(world.inject(Fault::Deny.on("StartInsightsRefresh").always())),
        }
        let stopped =
            world.run(UPGRADE, to("1.34", json!({}))).failure(kind).assert_msg("`ignore_insights: all`");
        assert_eq!(moves(&stopped.calls), ["prod 1.33", "a 1.33"]);

        world.inject(Fault::Deny.on("ListInsights").always());
        let run = world.converges(UPGRADE, to("1.34", json!({"ignore_insights": "all"})));
        assert!(run["insights"].is_null() && count(&run, "StartInsightsRefresh") == 0, "{run}");
    }
}

#[test]
fn the_next_hop_waits_for_the_refresh() {
    let world = small("1.32");
    world.hold(Op::InsightsRefresh);
    let running = world.module(UPGRADE).args(to("1.34", json!({}))).spawn();
    world.wait_for_calls("DescribeInsightsRefresh", 4);
    assert_eq!(world.cluster("prod").unwrap()["version"], "1.33");
    world.release(Op::InsightsRefresh);
    assert_eq!(running.wait().assert_changed()["version"], "1.34");
}

#[test]
fn a_skipped_add_on_that_would_stop_a_later_hop_is_refused_before_the_first() {
    const INSIGHT: &str = "EKS add-on version compatibility";
    let world = small("1.31");
    world.active_addon("prod", "vpc-cni", json!({"addonVersion": "v1.18.6-eksbuild.1"}));
    let refused = world.refuses(UPGRADE, to("1.33", json!({"skip_addons": "vpc-cni"})), "refused");
    refused.assert_msg("does not offer for Kubernetes 1.33").assert_msg(INSIGHT);
    let run = upgrades(&world, &to("1.33", json!({"skip_addons": "vpc-cni", "ignore_insights": INSIGHT})));
    assert_eq!(moves(&run.calls), ["prod 1.32", "a 1.32", "prod 1.33", "a 1.33"]);
}

#[test]
fn a_refusal_names_the_first_few_resources_that_the_run_does_not_move() {
    let world = small("1.33");
    let mut resources = vec![json!({"arn": world.nodegroup("prod", "a").unwrap()["nodegroupArn"]})];
    resources.extend((1..=5).map(|node| json!({"kubernetesResourceUri": format!("/nodes/{node}")})));
    world.set_insight("prod", "Kubelet version skew", "ERROR", json!({"resources": resources}));
    let refused = world.refuses(UPGRADE, to("1.34", json!({})), "refused");
    refused.assert_msg("because of /nodes/1, /nodes/2, /nodes/3 and 2 more;");
}

#[test]
fn a_refresh_that_eks_cannot_start_yet_is_asked_for_again() {
    for (spell, status) in [(Op::ScheduledRefresh, 400), (Op::InsightsUnready, 404)] {
        let world = small("1.32");
        world.hold(spell);
        world.start_scheduled_refresh("prod");
        let running = world.module(UPGRADE).args(to("1.34", json!({}))).spawn();
        world.wait_for_calls("StartInsightsRefresh", 2);
        assert_eq!(world.calls_to("StartInsightsRefresh")[0].status, Some(status));
        world.release(spell);
        assert_eq!(running.wait().assert_changed()["version"], "1.34");
    }
}

#[test]
fn without_a_verdict_they_are_refreshed_and_then_a_warning_says_so() {
    let world = small("1.33");
    for name in [
        "Kubelet version skew",
        "kube-proxy version skew",
        "EKS add-on version compatibility",
        "Cluster health issues",
    ] {
        world.set_insight("prod", name, "UNKNOWN", json!({}));
    }
    let run = upgrades(&world, &to("1.34", json!({}))).assert_warning("readiness for 1.34 is not known");
    assert_eq!(count(&run, "StartInsightsRefresh"), 1);

    let new = small("1.33");
    new.hold(Op::InsightsUnready);
    new.check(UPGRADE, to("1.34", json!({}))).assert_warning("readiness for 1.34 is not known");
    new.run(UPGRADE, to("1.34", json!({"wait_timeout": 0}))).failure("timeout").assert_no_write();
}

#[test]
fn a_reply_that_still_judges_the_earlier_version_is_read_again() {
    let world = small("1.32");
    world.set_insight_on_refresh("prod", APIS, "ERROR", json!({"kubernetesVersion": "1.34"}));
    world.hold(Op::InsightsLag);
    let mut running = world.module(UPGRADE).args(to("1.34", json!({}))).spawn();
    world.wait_until("more reads", || world.calls_to("ListInsights").len() >= 5 || !running.is_running());
    world.release(Op::InsightsLag);
    assert_eq!(moves(&running.wait().failure("refused").assert_msg(APIS).calls), ["prod 1.33", "a 1.33"]);
}

#[test]
fn a_self_managed_kube_proxy_is_named_before_it_stops_the_walk() {
    let world = small("1.31");
    world.check(UPGRADE, to("1.35", json!({}))).assert_warning("will stop the upgrade at 1.34");
    upgrades(&world, &to("1.34", json!({}))).assert_warning("\"kube-proxy version skew\" is at WARNING");

    let trailing = small("1.30");
    raise_control_plane(&trailing, "1.31");
    trailing.refuses(UPGRADE, to("1.35", json!({})), "refused").assert_msg("kube-proxy version skew");
}

#[test]
fn skew_that_is_named_by_uri_is_judged_again_once_the_run_has_moved_its_own() {
    let behind = || {
        let world = small("1.29");
        world.set_rules(|rules| rules.skew_by_uri = true);
        world.active_addon("prod", "kube-proxy", json!({}));
        ["1.30", "1.31", "1.32"].into_iter().for_each(|version| raise_control_plane(&world, version));
        world
    };
    assert_eq!(upgrades(&behind(), &to("1.33", json!({}))).warnings(), [""; 0]);

    let world = behind();
    let other = json!({"resources": [{"kubernetesResourceUri": "/api/v1/nodes/self-managed"}]});
    world.set_insight("prod", "Kubelet version skew", "ERROR", other);
    world.run(UPGRADE, to("1.33", json!({}))).failure("refused").assert_msg("self-managed");
    assert_eq!(world.cluster("prod").unwrap()["version"], "1.32");
}

//! `version` is held against the insights as it is in `eks_upgrade`, whose suite has the finer rules.

use converge_e2e::Fault;

use super::*;

const APIS: &str = "Deprecated APIs";

fn to(version: &str) -> Value {
    editing(json!({"version": version}))
}

#[test]
fn an_error_stops_the_run_before_any_write() {
    let world = with_prod(json!({"version": "1.33"}));
    world.set_insight("prod", APIS, "ERROR", json!({}));
    let args = merged(to("1.34"), json!({"logging": ["api"]}));
    world.refuses(MODULE, args, "refused").assert_msg(APIS).assert_msg("`force_update_version: true`");
    world.converges_as_planned(MODULE, editing(json!({"version": ">=1.33", "logging": ["api"]})));
}

#[test]
fn an_error_whose_cause_is_mended_is_refreshed_away() {
    let world = with_prod(json!({"version": "1.33"}));
    world.set_insight("prod", APIS, "ERROR", json!({}));
    world.set_insight_on_refresh("prod", APIS, "PASSING", json!({}));
    world.check(MODULE, to("1.34")).failure("refused");
    assert_eq!(world.run(MODULE, to("1.34")).assert_changed().operations(), ["UpdateClusterVersion"]);
}

#[test]
fn each_hop_is_judged_by_findings_of_its_own() {
    let world = with_prod(json!({"version": "1.32"}));
    world.set_insight_on_refresh("prod", APIS, "ERROR", json!({"kubernetesVersion": "1.34"}));
    world.hold(Op::InsightsLag);
    let run = run_while_held(&world, to("1.34"), Op::InsightsLag, "ListInsights");
    assert_eq!(run.failure("refused").assert_msg(APIS).writes(), ["UpdateClusterVersion"]);
}

#[test]
fn an_upgrade_needs_every_lookup_that_guards_it() {
    for lookup in ["ListInsights", "ListUpdates"] {
        let world = with_prod(json!({"version": "1.33"}));
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(MODULE, to("1.34"), "access_denied");
    }
}

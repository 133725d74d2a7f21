//! `log_retention_days`.

use std::time::Duration;

use converge_e2e::{Fault, Service};

use super::*;

const GROUP: &str = "/aws/eks/prod/cluster";

fn keeping(days: u32) -> Value {
    editing(json!({"log_retention_days": days}))
}

fn retention(world: &World) -> Value {
    let found = world.json(Service::Logs, "DescribeLogGroups", json!({"logGroupNamePrefix": GROUP}));
    assert_eq!(found["logGroups"][0]["logGroupName"], GROUP);
    found["logGroups"][0]["retentionInDays"].clone()
}

#[test]
fn the_group_has_its_retention_before_the_first_event_and_outlives_the_cluster() {
    let world = World::new();
    world.json(Service::Logs, "CreateLogGroup", json!({"logGroupName": format!("{GROUP}-of-another")}));
    world.set_page_size(1);
    world.set_duration(Op::LogGroupUnseen, Duration::from_millis(50));
    world.inject(Fault::error(400, "OperationAbortedException", "in conflict").on("PutRetentionPolicy"));
    let run =
        world.converges_as_planned(MODULE, creating(json!({"logging": ["audit"], "log_retention_days": 30})));
    assert_eq!(run.operations(), ["CreateLogGroup", "PutRetentionPolicy", "CreateCluster"]);
    assert_eq!((&run["log_retention_days"], retention(&world)), (&json!(30), json!(30)));
    world.run(MODULE, deleting(json!({"cascade": true, "log_retention_days": 1}))).assert_changed();
    assert_eq!(retention(&world), 30);
}

#[test]
fn the_group_that_eks_made_is_adopted_unless_the_account_decides() {
    let world = with_prod(json!({"logging": {"clusterLogging": [{"types": ["api"], "enabled": true}]}}));
    world.refuses(MODULE, keeping(10), "invalid_input").assert_msg("7, 14, 30");
    world.refuses(MODULE, merged(keeping(7), json!({"version": "1.53"})), "refused");
    let plan = world.module(MODULE).args(keeping(7)).check().flag("--output").flag("text").raw().run().stdout;
    assert!(plan.contains("erases the events that are older than 7 days"), "{plan}");
    assert_eq!(world.converges_as_planned(MODULE, keeping(7)).operations(), ["PutRetentionPolicy"]);
    assert_eq!(world.converges_as_planned(MODULE, keeping(0)).operations(), ["DeleteRetentionPolicy"]);
    assert_eq!(retention(&world), Value::Null);

    world.set_account_log_retention(365);
    assert!(!world.unchanged(MODULE, keeping(7)).assert_warning("365 days").converged());
    world.inject(Fault::Deny.on("DescribeLogGroups").always());
    world.refuses(MODULE, keeping(7), "access_denied");
    world.unchanged(MODULE, editing(json!({})));
}

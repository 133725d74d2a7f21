//! Node repair, the warm pool and the update strategy.

use converge_e2e::{Value, json};

use crate::workloads::{NODEGROUP, edit_group, group, prod, prod_with_group, sent, whole_group};

fn rule(reason: &str) -> Value {
    json!({
        "node_monitoring_condition": "AcceleratedHardwareReady", "node_unhealthy_reason": reason,
        "min_repair_wait_time_mins": 20, "repair_action": "Reboot",
    })
}

fn everything() -> Value {
    json!({
        "update_config": {"max_unavailable_percentage": 25, "update_strategy": "MINIMAL"},
        "node_repair_config": {
            "enabled": true, "max_unhealthy_node_threshold_count": 5, "max_parallel_nodes_repaired_percentage": 10,
            "node_repair_config_overrides": [rule("A"), rule("B")],
        },
        "warm_pool_config": {
            "enabled": true, "min_size": 1, "max_group_prepared_capacity": 6, "pool_state": "RUNNING",
            "reuse_on_scale_in": true,
        },
    })
}

#[test]
fn they_are_set_on_creation_and_in_place_and_come_back_as_given() {
    for world in [prod(), prod_with_group(json!({}))] {
        let args = whole_group(everything());
        let run = world.converges_as_planned(NODEGROUP, &args);
        assert_eq!(run.writes().len(), 1);
        for (name, value) in everything().as_object().unwrap() {
            assert_eq!(&run[name.as_str()], value);
        }
        let respelt = json!({
            "update_config": {"update_strategy": "minimal"}, "warm_pool_config": {"min_size": "1"},
            "node_repair_config": {"enabled": "yes", "node_repair_config_overrides": [rule("B"), rule("A")]},
        });
        assert_eq!(world.unchanged(NODEGROUP, group(respelt)).requests(), ["DescribeNodegroup"]);
    }
}

#[test]
fn one_member_changes_and_the_others_stay() {
    let world = prod();
    world.run(NODEGROUP, whole_group(everything())).assert_changed();
    let args = group(json!({
        "update_config": {"update_strategy": "DEFAULT"}, "warm_pool_config": {"enabled": false, "min_size": 3},
        "node_repair_config": {"max_unhealthy_node_threshold_percentage": 50, "node_repair_config_overrides": []},
    }));
    let expected = json!({
        "updateConfig": {"maxUnavailablePercentage": 25, "updateStrategy": "DEFAULT"},
        "warmPoolConfig": {"enabled": false},
        "nodeRepairConfig": {
            "enabled": true, "maxUnhealthyNodeThresholdPercentage": 50, "maxParallelNodesRepairedPercentage": 10,
            "nodeRepairConfigOverrides": [],
        },
    });
    assert_eq!(sent(&world.converges_as_planned(NODEGROUP, args), "UpdateNodegroupConfig"), expected);
}

#[test]
fn a_member_that_this_release_does_not_know_is_never_lost() {
    let world = prod_with_group(json!({}));
    edit_group(&world, |doc| doc["nodeRepairConfig"] = json!({"enabled": true, "quietHours": "02-04"}));
    world.unchanged(NODEGROUP, group(json!({"node_repair_config": {"enabled": true}})));
    for extra in
        [json!({"node_repair_config": {"enabled": false}}), json!({"disk_size": 40, "replace": true})]
    {
        world.refuses(NODEGROUP, whole_group(extra), "refused").assert_msg("quiet_hours");
    }
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = prod();
    let repair = |members| json!({"node_repair_config": members});
    for (extra, says) in [
        (
            repair(
                json!({"max_parallel_nodes_repaired_count": 1, "max_parallel_nodes_repaired_percentage": 1}),
            ),
            "exclude",
        ),
        (
            repair(
                json!({"max_unhealthy_node_threshold_count": 1, "max_unhealthy_node_threshold_percentage": 1}),
            ),
            "exclude",
        ),
        (repair(json!({"node_repair_config_overrides": [{"repair_action": "Reboot"}]})), "is required"),
        (repair(json!({"enable": true})), "`enabled`"),
        (json!({"warm_pool_config": {"pool_state": "asleep"}}), "HIBERNATED"),
        (json!({"update_config": {"update_strategy": "fast"}}), "MINIMAL"),
    ] {
        let refused = world.run(NODEGROUP, whole_group(extra)).failure("invalid_input").assert_msg(says);
        assert!(refused.calls.is_empty(), "{refused}");
    }
}

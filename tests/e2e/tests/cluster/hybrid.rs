//! `remote_network_config` and `control_plane_scaling_config`.

use converge_e2e::Fault;

use super::*;

const NODES: &str = "192.168.0.0/24";
const PODS: &str = "192.168.128.0/20";

fn networks(side: &str, cidrs: &[&str]) -> Value {
    json!({"remote_network_config": {format!("remote_{side}_networks"): [{"cidrs": cidrs}]}})
}

#[test]
fn a_new_cluster_gets_both_and_its_result_can_be_given_back() {
    let world = World::new();
    let settings = json!({
        "remote_network_config": {
            "remote_node_networks": [{"cidrs": [NODES]}], "remote_pod_networks": [{"cidrs": [PODS]}],
        },
        "control_plane_scaling_config": {"tier": "tier-xl"},
    });
    let plan = world.check(MODULE, creating(settings.clone()));
    let run = world.converges_as_planned(MODULE, creating(settings.clone()));
    assert_eq!(run.writes(), ["CreateCluster"]);
    for (name, value) in settings.as_object().unwrap() {
        assert_eq!((&plan.result[name], &run.result[name]), (value, value));
        world.unchanged(MODULE, editing(json!({name: run.result[name]})));
    }
}

#[test]
fn each_list_changes_alone_and_empty_ones_remove_the_networks() {
    let world = with_prod(json!({}));
    world.converges_as_planned(MODULE, editing(networks("node", &[NODES, "192.168.1.0/24"])));
    world.unchanged(MODULE, editing(networks("node", &["192.168.1.0/24", NODES, NODES])));
    world.converges_as_planned(MODULE, editing(networks("pod", &[PODS])));
    let run = world.module(MODULE).args(editing(networks("node", &[NODES]))).diff().run().assert_changed();
    let both =
        json!({"remote_node_networks": [{"cidrs": [NODES]}], "remote_pod_networks": [{"cidrs": [PODS]}]});
    assert_eq!(
        (&run["remote_network_config"], &run["diff"]["after"]["remote_network_config"]),
        (&both, &both)
    );

    let none = json!({"remote_network_config": {"remote_node_networks": [], "remote_pod_networks": []}});
    world.converges_as_planned(MODULE, editing(none));
    assert!(prod(&world)["remoteNetworkConfig"].is_null());
}

#[test]
fn the_tier_goes_up_and_back() {
    let world = with_prod(json!({}));
    let tier = |tier| editing(json!({"control_plane_scaling_config": {"tier": tier}}));
    world.unchanged(MODULE, tier("standard"));
    for wanted in ["tier-2xl", "standard"] {
        world.converges_as_planned(MODULE, tier(wanted));
        assert_eq!(prod(&world)["controlPlaneScalingConfig"]["tier"], wanted);
    }
    world.refuses(MODULE, tier("huge"), "invalid_input").assert_msg("tier-xl");
}

#[test]
fn networks_that_eks_would_refuse_stop_the_run_before_any_write() {
    let world = with_prod(json!({"kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16"}}));
    for cidr in ["8.8.8.0/24", "192.168.0.1/24", "192.168.0.0/15", "fd00::/64", "lan"] {
        let run = world.refuses(MODULE, editing(networks("pod", &[cidr])), "invalid_input");
        run.assert_msg("remote_pod_networks[0].cidrs[0]");
    }
    world
        .refuses(MODULE, editing(networks("node", &["172.16.0.0/12"])), "refused")
        .assert_msg("172.20.0.0/16");
}

#[test]
fn remote_networks_follow_the_move_out_of_config_map() {
    let world = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    let args = editing(networks("node", &[NODES]));
    world.refuses(MODULE, &args, "refused").assert_msg("authentication_mode");
    world.converges_as_planned(MODULE, merged(args, json!({"authentication_mode": "API_AND_CONFIG_MAP"})));
}

#[test]
fn a_list_that_a_rival_sets_meanwhile_is_not_sent_back_as_it_was() {
    let world = with_prod(json!({}));
    let hang = world.inject(Fault::HangAfter.on("ListUpdates"));
    let running = world.module(MODULE).args(editing(networks("node", &[NODES]))).spawn();
    hang.wait_for_hit();
    let theirs = json!({"remoteNetworkConfig": {"remotePodNetworks": [{"cidrs": [PODS]}]}});
    world.eks_now("POST", "/clusters/prod/update-config", theirs);
    hang.release();
    let run = running.wait().assert_changed();
    assert_eq!(run["remote_network_config"]["remote_pod_networks"], json!([{"cidrs": [PODS]}]));
}

//! What a plan tells a reviewer about node groups, profiles and add-ons.

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Value, World, json, merged};

use crate::workloads::{ADDON, NODEGROUP, addon, group, prod_with_group, whole_group};

fn twelve_nodes() -> Value {
    json!({"scalingConfig": {"minSize": 1, "maxSize": 20, "desiredSize": 12}, "releaseVersion": "1.33.0-20260101"})
}

fn text(world: &World, module: &str, args: Value) -> String {
    world.module(module).args(args).check().flag("--output").flag("text").raw().run().stdout
}

#[test]
fn a_replacement_is_one_block_with_its_cause_its_steps_and_its_cost() {
    let args = whole_group(json!({"instance_types": ["m7i.large"], "replace": true}));
    let shown = text(&prod_with_group(twelve_nodes()), NODEGROUP, args);
    let block = r#"-/+ nodegroups/workers: replace
    instance_types: ["t3.medium"] -> ["m7i.large"]  (forces replacement)
    1. create node group workers-stand-in
    2. delete node group workers and its nodes
    3. create node group workers
    4. delete node group workers-stand-in and its nodes
    ! ends 12 nodes
    ! restarts its pods twice

Plan: 1 to replace."#;
    assert!(shown.starts_with(block), "{shown}");
}

#[test]
fn a_replacement_shows_that_the_ami_changes_too() {
    let world = prod_with_group(twelve_nodes());
    let newest = r#"release_version: "1.33.0-20260101" -> "latest""#;
    for (extra, line) in [
        (json!({"disk_size": 40, "release_version": "latest"}), newest),
        (json!({"ami_type": "BOTTLEROCKET_x86_64"}), newest),
        (
            json!({"launch_template": {"name": "custom-ami"}}),
            r#"ami_type: "AL2023_x86_64_STANDARD" -> "CUSTOM""#,
        ),
    ] {
        let shown = text(&world, NODEGROUP, whole_group(merged(extra, json!({"replace": true}))));
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn the_last_step_of_a_replacement_says_that_the_nodes_are_the_stand_ins() {
    let world = prod_with_group(twelve_nodes());
    let stand_in = merged(twelve_nodes(), json!({"tags": {"converge:stand-in-for": "workers"}}));
    world.active_nodegroup("prod", "workers-stand-in", stand_in);
    let shown = text(&world, NODEGROUP, whole_group(json!({"replace": true})));
    assert!(shown.contains("! deletes its stand-in, and so ends 12 nodes"), "{shown}");
}

#[test]
fn every_step_of_a_replacement_has_that_effect_on_the_real_resource() {
    for strategy in ["stand_in", "delete_first"] {
        let args = whole_group(json!({"disk_size": 40, "replace": true, "replace_strategy": strategy}));
        let run = prod_with_group(json!({})).converges(NODEGROUP, args).assert_msg("was replaced");
        let is_step =
            |action: &Value| action["effect"] == "replace" && action["resource"] == "nodegroups/workers";
        assert!(run["actions"].as_array().unwrap().iter().all(is_step), "{run}");
    }
}

#[test]
fn each_cost_is_named() {
    let world = prod_with_group(twelve_nodes());
    world.active_fargate_profile("prod", "web", json!({}));
    let associations = json!([{"serviceAccount": "aws-node", "roleArn": POD_ROLE}]);
    world.active_addon("prod", "vpc-cni", json!({"podIdentityAssociations": associations}));
    let profile = json!({"name": "web", "cluster_name": "prod", "role_arn": POD_ROLE, "selectors": [{"namespace": "a"}], "replace": true});
    for (module, args, cost) in [
        (NODEGROUP, group(json!({"state": "absent"})), "ends 12 nodes"),
        (NODEGROUP, group(json!({"release_version": "latest"})), "rolls 12 nodes"),
        (NODEGROUP, group(json!({"scaling_config": {"max_size": 5}})), "ends 7 nodes"),
        (NODEGROUP, group(json!({"taints": [{"key": "a", "effect": "NO_EXECUTE"}]})), "evicts the pods"),
        (
            NODEGROUP,
            whole_group(json!({"name": "new", "remote_access": {"ec2_ssh_key": "ops"}})),
            "opens port 22 to all",
        ),
        ("fargate_profile", profile.clone(), "stops its pods in web"),
        (
            "fargate_profile",
            merged(&profile, json!({"selectors": [{"namespace": "web", "labels": {"a": "1"}}]})),
            "no longer selects some pods in web",
        ),
        (
            ADDON,
            addon("vpc-cni", json!({"pod_identity_associations": []})),
            "takes its role from the pods of service account aws-node",
        ),
        ("fargate_profile", profile, "drops the selectors for web"),
        (ADDON, addon("vpc-cni", json!({"state": "absent"})), "removes its software"),
        (
            ADDON,
            addon("vpc-cni", json!({"version": "latest", "resolve_conflicts": "OVERWRITE"})),
            "overwrites edits",
        ),
    ] {
        let shown = text(&world, module, args);
        assert!(shown.contains(&format!("! {cost}")), "{shown}");
    }
    let preserved = text(&world, ADDON, addon("vpc-cni", json!({"state": "absent", "preserve": true})));
    assert!(preserved.contains("addons/vpc-cni: delete") && !preserved.contains('!'), "{preserved}");
}

#[test]
fn leaving_al2_says_that_pods_lose_the_nodes_role() {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world.active_nodegroup("prod", "workers", json!({"amiType": "AL2_x86_64"}));
    let args = whole_group(json!({"ami_type": "AL2023_x86_64_STANDARD", "replace": true}));
    let plan = world.check(NODEGROUP, args).assert_warning("pods that used the node's role lose it");
    assert!(plan["disruptions"][0].as_str().unwrap().contains("lowers the IMDS hop limit to 1"), "{plan}");
}

//! What a node group or a profile may be made of, and how nodes and the control plane move.

use converge_sim::network::*;
use serde_json::json;

use crate::*;

const CONFIG: &str = "/clusters/c/node-groups/n/update-config";
const ROLL: &str = "/clusters/c/node-groups/n/update-version";
const WINDOWS: &str = "WINDOWS_CORE_2022_x86_64";

#[track_caller]
pub fn refuses_group(sim: &Sim, mut body: Value, text: &str) {
    (body["nodegroupName"], body["nodeRole"], body["subnets"]) =
        (json!("x"), json!(NODE_ROLE), json!(SUBNETS));
    refuses(sim, "POST /clusters/c/node-groups", body, INVALID, text);
}

fn at(version: &str, group: Value) -> Sim {
    let sim = sim();
    sim.active_cluster_with("c", json!({"version": version}));
    sim.active_nodegroup("c", "n", group);
    sim
}

fn move_cluster(sim: &Sim, version: &str) {
    sim.eks_now("POST", "/clusters/c/updates", json!({"version": version}));
}

#[test]
fn machines_labels_and_releases_are_checked() {
    let sim = sim_with_cluster();
    for (body, text) in [
        (json!({"instanceTypes": ["m5.large", "m7g.large"]}), "[m7g.large] is not a valid instance type"),
        (json!({"amiType": "AL2023_ARM_64_STANDARD"}), "[t3.medium] is not a valid instance type"),
        (json!({"instanceTypes": vec!["m5.large"; 21]}), "at most 20"),
        (json!({"amiType": "UBUNTU_x86_64"}), "not valid"),
        (json!({"labels": {"x": ""}}), "alphanumeric"),
        (json!({"labels": {"x": "a b"}}), "alphanumeric"),
        (json!({"labels": {"a/b/c": "d"}}), "alphanumeric"),
        (json!({"labels": {"eks.amazonaws.com/x": "y"}}), "reserved prefixes"),
        (json!({"releaseVersion": "latest"}), "is invalid"),
        (json!({"releaseVersion": "1.34.x-20260101"}), "is invalid"),
        (json!({"releaseVersion": "1.33.0-20260101"}), "is invalid"),
        (json!({"amiType": "BOTTLEROCKET_x86_64", "releaseVersion": "1.49.0"}), "not valid for"),
        (json!({"amiType": "BOTTLEROCKET_x86_64", "releaseVersion": "1.34.2-20261201"}), "not valid for"),
        (json!({"amiType": WINDOWS, "releaseVersion": "1.34-2026.07.14"}), "not valid for"),
    ] {
        refuses_group(&sim, body, text);
    }
    let arm = json!({"amiType": "BOTTLEROCKET_ARM_64", "instanceTypes": ["t4g.small"], "labels": {"a.io/b_c": "D-1"}});
    assert_eq!(sim.active_nodegroup("c", "arm", arm)["releaseVersion"], "1.52.0-b7ac6e1a");
    let windows = json!({"amiType": WINDOWS, "releaseVersion": "1.34-2026.08.11"});
    sim.active_nodegroup("c", "windows", windows.clone());
    sim.publish_release(WINDOWS, "1.34", "1.34-2027.01.12");
    refuses_group(&sim, windows, "not valid for");
}

#[test]
fn a_profile_has_five_selectors_and_a_role_of_its_own_account() {
    let sim = sim_with_cluster();
    let create =
        |extra| sim.try_eks("POST", "/clusters/c/fargate-profiles", sim.fargate_profile_request("p", extra));
    assert_refused(
        create(json!({"selectors": vec![json!({"namespace": "a"}); 6]})),
        "ResourceLimitExceededException",
        "5",
    );
    let foreign = POD_ROLE.replace(ACCOUNT, OTHER_ACCOUNT);
    assert_refused(create(json!({"podExecutionRoleArn": foreign})), "AccessDeniedException", "Cross-account");
}

#[test]
fn a_degraded_group_takes_updates() {
    let sim = at("1.34", NONE);
    let group = || sim.nodegroup("c", "n").unwrap();
    let degrade = |code: &str| {
        sim.edit(group()["nodegroupArn"].as_str().unwrap(), |doc| {
            (doc["status"], doc["health"]) = (json!("DEGRADED"), json!({"issues": [{"code": code}]}));
        });
    };
    degrade("AccessDenied");
    refuses(&sim, &format!("POST {ROLL}"), json!({}), INVALID_REQUEST, "issues other than");
    sim.eks_now("POST", CONFIG, json!({"labels": {"addOrUpdateLabels": {"a": "b"}}}));
    assert_eq!((&group()["status"], &group()["labels"]["a"]), (&json!("DEGRADED"), &json!("b")));
    sim.eks_now("POST", CONFIG, json!({"scalingConfig": {"minSize": 0, "desiredSize": 0}}));
    assert_eq!(group()["status"], "ACTIVE");
    degrade("AsgInstanceLaunchFailures");
    sim.eks_now("POST", ROLL, json!({}));
    assert_eq!(group()["status"], "ACTIVE");
    degrade("AsgInstanceLaunchFailures");
    sim.set_rules(|rules| rules.degraded_updates = false);
    refuses(&sim, &format!("POST {ROLL}"), json!({}), IN_USE, "not in Active State");
}

#[test]
fn nodes_match_the_control_plane_or_trail_by_three() {
    let sim = at("1.30", NONE);
    move_cluster(&sim, "1.31");
    refuses(&sim, "POST /clusters/c/updates", json!({"version": "1.32"}), INVALID, "Nodegroups n must");
    sim.set_rules(|rules| rules.nodes_may_trail = true);
    move_cluster(&sim, "1.32");
    move_cluster(&sim, "1.33");
    refuses(&sim, "POST /clusters/c/updates", json!({"version": "1.34"}), INVALID, "Nodegroups n must");
}

#[test]
fn node_groups_roll_back_before_the_cluster() {
    let sim = at("1.33", NONE);
    move_cluster(&sim, "1.34");
    sim.eks_now("POST", ROLL, json!({"version": "1.34"}));
    let back = json!({"version": "1.33"});
    refuses(&sim, "POST /clusters/c/updates", back.clone(), INVALID, "Nodegroups n must be rolled back");
    sim.set_rules(|rules| rules.nodegroup_rollback = false);
    refuses(&sim, &format!("POST {ROLL}"), back.clone(), INVALID, "cannot be rolled back");
    sim.set_rules(|rules| rules.nodegroup_rollback = true);
    sim.eks_now("POST", ROLL, back);
    move_cluster(&sim, "1.33");
    assert_eq!(sim.cluster("c").unwrap()["version"], "1.33");
}

#[test]
fn amazon_linux_2_ends_at_1_32() {
    let sim = at("1.32", json!({"amiType": "AL2_x86_64"}));
    move_cluster(&sim, "1.33");
    refuses(&sim, &format!("POST {ROLL}"), json!({"version": "1.33"}), INVALID, "1.32 or earlier");
    refuses_group(&sim, json!({"amiType": "AL2_x86_64"}), "1.32 or earlier");
}

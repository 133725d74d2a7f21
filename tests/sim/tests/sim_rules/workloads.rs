//! Fargate profiles, node groups and add-ons.

use converge_sim::network::*;
use converge_sim::{Op, Quota};
use serde_json::json;

use crate::*;

const PROFILES: &str = "POST /clusters/c/fargate-profiles";
const GROUP_CONFIG: &str = "POST /clusters/c/node-groups/n/update-config";
const GROUP_VERSION: &str = "/clusters/c/node-groups/n/update-version";

#[test]
fn a_bad_profile_is_refused() {
    let sim = sim_with_cluster();
    for (extra, text) in [
        (json!({"fargateProfileName": "eks-p"}), "reserved prefix"),
        (json!({"selectors": []}), "at least one selector"),
        (json!({"selectors": [{"labels": {"a": "b"}}]}), "namespace value"),
        (json!({"subnets": [SUBNET_PUBLIC]}), "not a private subnet"),
    ] {
        refuses(&sim, PROFILES, sim.fargate_profile_request("p", extra), INVALID, text);
    }
    sim.active_fargate_profile("c", "p", NONE);
    refuses(&sim, PROFILES, sim.fargate_profile_request("p", NONE), IN_USE, "already exists");
    sim.set_quota(Quota::FargateProfiles, 1);
    refuses(&sim, PROFILES, sim.fargate_profile_request("q", NONE), "ResourceLimitExceededException", "");
}

#[test]
fn a_cluster_changes_one_profile_at_a_time() {
    let sim = sim_with_cluster();
    sim.active_cluster("other");
    sim.active_fargate_profile("c", "old", NONE);
    sim.eks("POST", "/clusters/c/fargate-profiles", sim.fargate_profile_request("p", NONE));
    refuses(&sim, PROFILES, sim.fargate_profile_request("q", NONE), IN_USE, "profile p in status CREATING");
    refuses(&sim, "DELETE /clusters/c/fargate-profiles/old", NONE, IN_USE, "Cannot Delete");
    assert_eq!(sim.active_fargate_profile("other", "q", NONE)["status"], "ACTIVE");
    assert_eq!(sim.fargate_profile("c", "p").unwrap()["status"], "CREATING");
    sim.settle();
    sim.eks("DELETE", "/clusters/c/fargate-profiles/old", NONE);
    refuses(&sim, PROFILES, sim.fargate_profile_request("q", NONE), IN_USE, "in status DELETING");
    sim.fail_next(Op::FargateDelete);
    sim.settle();
    assert_eq!(sim.fargate_profile("c", "old").unwrap()["status"], "DELETE_FAILED");
}

#[test]
fn a_bad_node_group_is_refused() {
    let sim = sim_with_cluster();
    for (mut body, text) in [
        (json!({"version": "1.33"}), "equal to Cluster"),
        (json!({"scalingConfig": {"minSize": 3, "maxSize": 4}}), "minSize can't be greater"),
        (json!({"launchTemplate": {"id": TEMPLATE_WORKERS, "name": "workers"}}), "not both"),
        (json!({"launchTemplate": {"name": "workers"}, "diskSize": 30}), "diskSize"),
        (json!({"launchTemplate": {"name": "custom-ami"}, "version": "1.34"}), "custom AMIs"),
        (json!({"updateConfig": {"maxUnavailable": 1, "maxUnavailablePercentage": 5}}), "Only one"),
        (json!({"taints": [{"key": "k", "effect": "NoSchedule"}]}), "effect"),
    ] {
        (body["nodegroupName"], body["nodeRole"], body["subnets"]) =
            (json!("n"), json!(NODE_ROLE), json!(SUBNETS));
        refuses(&sim, "POST /clusters/c/node-groups", body, INVALID, text);
    }
}

#[test]
fn a_node_group_update_counts_what_it_omits() {
    let sim = sim_with_cluster();
    sim.active_nodegroup("c", "n", json!({"labels": {"a": "1", "b": "2"}}));
    refuses(
        &sim,
        GROUP_CONFIG,
        json!({"scalingConfig": {"minSize": 3, "maxSize": 5}}),
        INVALID,
        "desired size 2",
    );
    refuses(&sim, GROUP_CONFIG, json!({"labels": {}}), INVALID, "labels payload");
    let labels = json!({"labels": {"addOrUpdateLabels": {"c": "3"}, "removeLabels": ["a"]}});
    let update = sim.eks("POST", "/clusters/c/node-groups/n/update-config", labels.clone());
    refuses(&sim, GROUP_CONFIG, labels, IN_USE, "not in Active State");
    let uri = format!("/clusters/c/updates/{}", update["update"]["id"].as_str().unwrap());
    refuses(&sim, &format!("GET {uri}"), NONE, NOT_FOUND, "No update found");
    sim.settle();
    assert_eq!(sim.eks("GET", &format!("{uri}?nodegroupName=n"), NONE)["update"]["status"], "Successful");
    assert_eq!(sim.nodegroup("c", "n").unwrap()["labels"], json!({"b": "2", "c": "3"}));
}

#[test]
fn an_empty_version_update_rolls_and_force_overrides_eviction() {
    let sim = sim_with_cluster();
    let extra = json!({"releaseVersion": "1.34.1-20260101", "launchTemplate": {"name": "workers", "version": "$Latest"}});
    assert_eq!(sim.active_nodegroup("c", "n", extra)["launchTemplate"]["version"], "3");
    for (body, status, release) in
        [(json!({}), "Failed", "1.34.1-20260101"), (json!({"force": true}), "Successful", "1.34.2-20261201")]
    {
        sim.fail_next(Op::NodegroupRoll);
        sim.eks_now("POST", GROUP_VERSION, body);
        assert_eq!(sim.updates("c").last().unwrap()["status"], status);
        assert_eq!(sim.nodegroup("c", "n").unwrap()["releaseVersion"], release);
    }
    assert_eq!(sim.updates("c")[0]["errors"][0]["errorCode"], "PodEvictionFailure");
    refuses(&sim, &format!("POST {GROUP_VERSION}"), json!({"version": "1.35"}), INVALID, "newer than");
    refuses(
        &sim,
        &format!("POST {GROUP_VERSION}"),
        json!({"launchTemplate": {"name": "custom-ami"}}),
        INVALID,
        "created with",
    );
}

#[test]
fn an_add_on_is_checked_and_degraded_until_there_are_nodes() {
    let sim = sim_with_cluster();
    let create = "POST /clusters/c/addons";
    refuses(
        &sim,
        create,
        json!({"addonName": "kube-proxy", "addonVersion": "v1.35.0-eksbuild.2"}),
        INVALID,
        "not supported",
    );
    refuses(
        &sim,
        create,
        json!({"addonName": "coredns", "configurationValues": "replicas: 3"}),
        INVALID,
        "$.replicas",
    );
    let addon = sim.active_addon("c", "coredns", json!({"configurationValues": "replicaCount:  3\n"}));
    assert_eq!(
        (&addon["status"], &addon["configurationValues"]),
        (&json!("DEGRADED"), &json!("replicaCount:  3\n"))
    );
    refuses(&sim, create, json!({"addonName": "coredns"}), IN_USE, "already exists");
    sim.active_nodegroup("c", "n", NONE);
    assert_eq!(sim.addon("c", "coredns").unwrap()["status"], "ACTIVE");
    sim.fail_next(Op::AddonUpdate);
    sim.eks_now("POST", "/clusters/c/addons/coredns/update", json!({"addonVersion": "v1.12.4-eksbuild.10"}));
    assert_eq!(sim.addon("c", "coredns").unwrap()["status"], "UPDATE_FAILED");
}

#[test]
fn an_add_on_owns_its_associations() {
    let sim = sim_with_cluster();
    let owned = json!({"podIdentityAssociations": [{"serviceAccount": "aws-node", "roleArn": POD_ROLE}]});
    let addon = sim.active_addon("c", "vpc-cni", owned);
    let association = &sim.pod_identity_associations("c")[0];
    assert_eq!(association["ownerArn"], addon["addonArn"]);
    let delete = format!(
        "DELETE /clusters/c/pod-identity-associations/{}",
        association["associationId"].as_str().unwrap()
    );
    refuses(&sim, &delete, NONE, INVALID_REQUEST, "owned by");
    sim.eks_now("DELETE", "/clusters/c/addons/vpc-cni", NONE);
    assert!(sim.pod_identity_associations("c").is_empty());
}

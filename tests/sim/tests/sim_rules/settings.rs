//! The further settings of clusters, node groups, add-ons and associations.

use converge_sim::network::*;
use serde_json::json;

use crate::nodes::refuses_group;
use crate::*;

#[test]
fn a_cluster_keeps_its_tier_and_remote_networks() {
    let sim = sim_with_cluster();
    let uri = "/clusters/c/update-config";
    let remote = |cidrs: Value| json!({"remoteNetworkConfig": {"remoteNodeNetworks": [{"cidrs": cidrs}]}});
    let tier = |tier| json!({"controlPlaneScalingConfig": {"tier": tier}});
    refuses(&sim, "POST /clusters", sim.cluster_request("d", tier("huge")), INVALID, "tier");
    refuses(&sim, &format!("POST {uri}"), tier("huge"), INVALID, "tier");
    refuses(&sim, &format!("POST {uri}"), remote(json!(["10.0.9.0/24"])), INVALID, "Invalid remote network");
    let many = (0..16).map(|n| format!("10.9.{n}.0/24")).collect();
    refuses(&sim, &format!("POST {uri}"), remote(many), "ResourceLimitExceededException", "15");
    for (member, body) in [
        ("controlPlaneScalingConfig", tier("tier-xl")),
        ("remoteNetworkConfig", remote(json!(["10.9.0.0/16"]))),
    ] {
        sim.eks_now("POST", uri, body.clone());
        assert_eq!(sim.cluster("c").unwrap()[member], body[member]);
    }
    sim.eks_now(
        "POST",
        uri,
        json!({"remoteNetworkConfig": {"remoteNodeNetworks": [], "remotePodNetworks": []}}),
    );
    assert_eq!(sim.cluster("c").unwrap()["remoteNetworkConfig"], NONE);
}

#[test]
fn repair_and_warm_pools_are_checked_on_creation_and_update() {
    let sim = sim_with_cluster();
    let uri = "/clusters/c/node-groups/n/update-config";
    sim.active_nodegroup(
        "c",
        "n",
        json!({"amiType": "BOTTLEROCKET_x86_64", "warmPoolConfig": {"enabled": true}}),
    );
    for (mut body, text) in [
        (
            json!({"nodeRepairConfig": {"maxParallelNodesRepairedCount": 1, "maxParallelNodesRepairedPercentage": 5}}),
            "Only one",
        ),
        (json!({"nodeRepairConfig": {"maxUnhealthyNodeThresholdPercentage": 101}}), "between 1 and 100"),
        (
            json!({"nodeRepairConfig": {"nodeRepairConfigOverrides": [{"repairAction": "Reboot"}]}}),
            "all of its values",
        ),
        (json!({"warmPoolConfig": {"poolState": "Stopped"}}), "poolState"),
        (json!({"warmPoolConfig": {"minSize": -1}}), "at least 0"),
        (json!({"warmPoolConfig": {"reuseOnScaleIn": true}}), "Bottlerocket"),
        (json!({"updateConfig": {"updateStrategy": "FAST"}}), "updateStrategy"),
    ] {
        refuses(&sim, &format!("POST {uri}"), body.clone(), INVALID, text);
        body["amiType"] = json!("BOTTLEROCKET_x86_64");
        refuses_group(&sim, body, text);
    }
    let repair = json!({"enabled": true, "maxParallelNodesRepairedCount": 2});
    sim.eks_now("POST", uri, json!({"warmPoolConfig": {"minSize": 1}, "nodeRepairConfig": repair}));
    let group = sim.nodegroup("c", "n").unwrap();
    assert_eq!(
        (&group["warmPoolConfig"], &group["nodeRepairConfig"]),
        (&json!({"enabled": true, "minSize": 1}), &repair)
    );
}

#[test]
fn an_add_on_has_a_namespace_that_its_associations_share() {
    let sim = sim_with_cluster();
    let bad = json!({"addonName": "vpc-cni", "namespaceConfig": {"namespace": "Net"}});
    refuses(&sim, "POST /clusters/c/addons", bad, INVALID, "namespace");
    sim.active_addon("c", "vpc-cni", json!({"namespaceConfig": {"namespace": "net"}}));
    let update = |body| sim.eks_now("POST", "/clusters/c/addons/vpc-cni/update", body);
    update(json!({"podIdentityAssociations": [{"serviceAccount": "aws-node", "roleArn": POD_ROLE}]}));
    update(json!({"configurationValues": "{}"}));
    assert_eq!(sim.pod_identity_associations("c")[0]["namespace"], "net");
    update(json!({"podIdentityAssociations": []}));
    assert!(sim.pod_identity_associations("c").is_empty());
}

#[test]
fn an_association_has_a_target_role_and_a_policy() {
    let sim = sim_with_cluster();
    let body = json!({"namespace": "web", "serviceAccount": "app", "roleArn": POD_ROLE});
    let id =
        sim.eks("POST", "/clusters/c/pod-identity-associations", body)["association"]["associationId"].take();
    let uri = format!("/clusters/c/pod-identity-associations/{}", id.as_str().unwrap());
    for (body, text) in [
        (json!({"targetRoleArn": "admin"}), "targetRoleArn"),
        (json!({"policy": "{}"}), "disableSessionTags"),
        (json!({"policy": "allow", "disableSessionTags": true}), "JSON"),
    ] {
        refuses(&sim, &format!("POST {uri}"), body, INVALID, text);
    }
    let target = POD_ROLE.replace(ACCOUNT, OTHER_ACCOUNT);
    let updated = sim.eks(
        "POST",
        &uri,
        json!({"targetRoleArn": target, "policy": "{}", "disableSessionTags": true}),
    )["association"]
        .take();
    assert_eq!(
        [&updated["targetRoleArn"], &updated["externalId"]],
        [&target, "us-east-1/123456789012/c/web/app"]
    );
}

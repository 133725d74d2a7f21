//! Clusters: creating, updating, tagging and deleting.

use converge_sim::network::*;
use converge_sim::{Op, encode};
use serde_json::json;

use crate::*;

const CONFIG: &str = "POST /clusters/c/update-config";
const VERSION: &str = "POST /clusters/c/updates";

fn auto_mode(on: bool, pools: &[&str], role: Option<&str>) -> Value {
    json!({
        "computeConfig": {"enabled": on, "nodePools": pools, "nodeRoleArn": role},
        "storageConfig": {"blockStorage": {"enabled": on}},
        "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": on}},
    })
}

#[test]
fn a_bad_create_is_refused() {
    let sim = sim();
    let vpc = |members: Value| json!({"resourcesVpcConfig": members});
    let service_cidr = |cidr: &str| json!({"kubernetesNetworkConfig": {"serviceIpv4Cidr": cidr}});
    for (extra, text) in [
        (json!({"name": "a.b"}), "invalid characters"),
        (json!({"version": "1.3"}), "unsupported Kubernetes version"),
        (json!({"version": "1.30", "upgradePolicy": {"supportType": "STANDARD"}}), "extended support"),
        (json!({"clientRequestToken": "short"}), "between 33 and 126"),
        (json!({"colour": "red"}), "takes no member colour"),
        (json!({"tags": {"AWS:x": "y"}}), "reserved"),
        (json!({"computeConfig": {"enabled": true}}), "fully enabled or fully disabled"),
        (auto_mode(true, &[], None), "bootstrapSelfManagedAddons"),
        (
            json!({"accessConfig": {"authenticationMode": null, "bootstrapClusterCreatorAdminPermissions": false}}),
            "must be true",
        ),
        (vpc(json!({"subnetIds": []})), "Subnet Id is required"),
        (vpc(json!({"subnetIds": [SUBNET_A1, SUBNET_A2]})), "two different AZs"),
        (vpc(json!({"subnetIds": [SUBNET_A1, OTHER_SUBNET_B]})), "VPC"),
        (vpc(json!({"securityGroupIds": [OTHER_SG_NODES]})), "same VPC"),
        (vpc(json!({"endpointPublicAccess": false})), "cannot be false"),
        (vpc(json!({"publicAccessCidrs": ["10.0.0.0/8"]})), "invalid in publicAccessCidrs"),
        (service_cidr("8.8.0.0/16"), "RFC1918"),
        (service_cidr("10.100.0.0/25"), "netmask"),
        (service_cidr("10.0.0.0/12"), "overlaps"),
    ] {
        refuses(&sim, "POST /clusters", sim.cluster_request("c", extra), INVALID, text);
    }
    let request = sim.cluster_request("c", vpc(json!({"subnetIds": [SUBNET_A1, SUBNET_UNSUPPORTED]})));
    refuses(&sim, "POST /clusters", request, "UnsupportedAvailabilityZoneException", "us-east-1e");
    refuses(&sim, "POST /cluster-registrations", NONE, "UnknownOperationException", "");
}

#[test]
fn a_create_takes_time_and_its_token_makes_it_repeatable() {
    let sim = sim();
    let request = sim.cluster_request("c", json!({"clientRequestToken": "t".repeat(33)}));
    sim.hide_role(CLUSTER_ROLE, 1);
    refuses(&sim, "POST /clusters", request.clone(), INVALID, "does not exist");
    let first = sim.eks("POST", "/clusters", request.clone());
    assert_eq!((&first["cluster"]["status"], &first["cluster"]["endpoint"]), (&json!("CREATING"), &NONE));
    assert_eq!(sim.eks("POST", "/clusters", request), first);
    refuses(&sim, "POST /clusters", sim.cluster_request("c", NONE), IN_USE, "already exists");
    refuses(&sim, VERSION, json!({"version": "1.35"}), INVALID_REQUEST, "not in Active State");
    sim.settle();
    let cluster = sim.cluster("c").unwrap();
    assert_eq!(cluster["status"], "ACTIVE");
    assert_eq!(cluster["accessConfig"], json!({"authenticationMode": "API_AND_CONFIG_MAP"}));
    assert_eq!(sim.in_region("eu-west-1").cluster("c"), None);
}

#[test]
fn a_held_operation_outlasts_its_duration_and_can_fail() {
    let sim = Sim::start(Config { scale: 0.0, ..Config::default() }).unwrap();
    sim.hold(Op::ClusterCreate);
    sim.fail_next(Op::ClusterCreate);
    sim.eks("POST", "/clusters", sim.cluster_request("c", NONE));
    assert_eq!(sim.cluster("c").unwrap()["status"], "CREATING");
    sim.release(Op::ClusterCreate);
    let cluster = sim.cluster("c").unwrap();
    assert_eq!(cluster["status"], "FAILED");
    assert_eq!(cluster["health"]["issues"][0]["code"], "InternalFailure");
}

#[test]
fn an_update_is_of_one_type_and_changes_something() {
    let sim = sim_with_cluster();
    let vpc = |members: Value| json!({"resourcesVpcConfig": members});
    for (body, text) in [
        (json!({}), "was not provided"),
        (json!({"deletionProtection": true, "zonalShiftConfig": {"enabled": false}}), "Only one type"),
        (vpc(json!({"subnetIds": SUBNETS, "endpointPrivateAccess": true})), "Only one type"),
        (vpc(json!({"endpointPublicAccess": true})), "already at the desired configuration"),
        (vpc(json!({"subnetIds": SUBNETS})), "No changes"),
        (vpc(json!({"subnetIds": [SUBNET_A1, SUBNET_C1]})), "exact set of AZs"),
        (json!({"logging": {"clusterLogging": [{"types": ["api"], "enabled": false}]}}), "No changes"),
        (json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}), "Unsupported authentication mode"),
        (json!({"upgradePolicy": {"supportType": "EXTENDED"}}), "No changes"),
        (json!({"deletionProtection": false}), "No changes"),
        (json!({"storageConfig": {"blockStorage": {"enabled": true}}}), "was not provided"),
        (auto_mode(true, &[], Some(NODE_ROLE)), "nodePool value(s) must be provided"),
    ] {
        refuses(&sim, CONFIG, body, INVALID, text);
    }
    refuses(&sim, CONFIG, auto_mode(false, &[], None), INVALID_REQUEST, "not enabled");
    sim.eks_now("POST", "/clusters/c/update-config", auto_mode(true, &["system"], Some(NODE_ROLE)));
    refuses(&sim, CONFIG, auto_mode(true, &["system"], Some(POD_ROLE)), INVALID, "cannot be changed");

    let key = json!({"encryptionConfig": [{"resources": ["secrets"], "provider": {"keyArn": KMS_KEY}}]});
    sim.eks_now("POST", "/clusters/c/encryption-config/associate", key.clone());
    refuses(&sim, "POST /clusters/c/encryption-config/associate", key, INVALID, "already enabled");
}

#[test]
fn one_update_runs_at_a_time_and_the_status_lags() {
    let sim = sim_with_cluster();
    sim.fail_next(Op::ClusterUpdate);
    let update = sim.eks("POST", "/clusters/c/update-config", json!({"deletionProtection": true}));
    let id = update["update"]["id"].as_str().unwrap();
    assert_eq!(sim.cluster("c").unwrap()["status"], "ACTIVE");
    refuses(&sim, VERSION, json!({"version": "1.35"}), IN_USE, id);
    refuses(&sim, "DELETE /clusters/c", NONE, IN_USE, "update in progress");
    sim.finish(Op::StatusLag);
    assert_eq!(sim.cluster("c").unwrap()["status"], "UPDATING");
    sim.settle();
    let update = &sim.eks("GET", &format!("/clusters/c/updates/{id}"), NONE)["update"];
    assert_eq!((&update["status"], &update["errors"][0]["resourceIds"]), (&json!("Failed"), &json!(["c"])));
    let cluster = sim.cluster("c").unwrap();
    assert_eq!((&cluster["status"], &cluster["deletionProtection"]), (&json!("ACTIVE"), &json!(false)));

    let own = sim.start_own_update("c");
    sim.finish(Op::StatusLag);
    assert_eq!(sim.cluster("c").unwrap()["status"], "ACTIVE");
    refuses(&sim, CONFIG, json!({"deletionProtection": true}), IN_USE, &own);
}

#[test]
fn versions_move_one_minor_and_back_only_after_an_upgrade() {
    let sim = sim();
    sim.active_cluster_with("c", json!({"version": "1.32"}));
    for version in ["1.31", "1.32", "1.34"] {
        refuses(&sim, VERSION, json!({"version": version}), INVALID, "minor version update");
    }
    sim.active_nodegroup("c", "n", NONE);
    sim.eks_now("POST", "/clusters/c/updates", json!({"version": "1.33"}));
    refuses(&sim, VERSION, json!({"version": "1.34"}), INVALID, "Nodegroups n must be updated");
    let back = sim.eks_now("POST", "/clusters/c/updates", json!({"version": "1.32"}));
    assert_eq!(back["update"]["type"], "VersionRollback");
    assert_eq!(sim.cluster("c").unwrap()["version"], "1.32");
}

#[test]
fn a_cluster_made_private_keeps_its_cidrs_and_one_born_private_has_none() {
    let sim = sim_with_cluster();
    let private =
        json!({"resourcesVpcConfig": {"endpointPublicAccess": false, "endpointPrivateAccess": true}});
    sim.eks_now("POST", "/clusters/c/update-config", private.clone());
    assert_eq!(sim.cluster("c").unwrap()["resourcesVpcConfig"]["publicAccessCidrs"], json!(["0.0.0.0/0"]));
    assert_eq!(sim.active_cluster_with("d", private)["resourcesVpcConfig"]["publicAccessCidrs"], json!([]));
}

#[test]
fn protection_and_children_block_a_delete() {
    let sim = sim();
    sim.active_cluster_with("c", json!({"deletionProtection": true}));
    sim.active_nodegroup("c", "x", NONE);
    sim.active_fargate_profile("c", "x", NONE);
    sim.active_capability("c", "x");
    sim.active_addon("c", "vpc-cni", NONE);
    refuses(&sim, "DELETE /clusters/c", NONE, INVALID_REQUEST, "deletion protection");
    sim.eks_now("POST", "/clusters/c/update-config", json!({"deletionProtection": false}));
    for (path, text) in
        [("node-groups", "nodegroups"), ("fargate-profiles", "Fargate"), ("capabilities", "capabilities")]
    {
        sim.eks("DELETE", &format!("/clusters/c/{path}/x"), NONE);
        refuses(&sim, "DELETE /clusters/c", NONE, IN_USE, text);
        sim.settle();
    }
    assert_eq!(sim.eks("DELETE", "/clusters/c", NONE)["cluster"]["status"], "DELETING");
    refuses(&sim, "DELETE /clusters/c", NONE, IN_USE, "");
    sim.settle();
    refuses(&sim, "GET /clusters/c", NONE, NOT_FOUND, "No cluster found for name: c.");
    sim.set_missing_cluster_as_client_exception(true);
    refuses(&sim, "GET /clusters/c", NONE, "ClientException", "No cluster found for name: c");
}

#[test]
fn tags_merge_up_to_fifty_and_system_tags_are_untouchable() {
    let sim = sim_with_cluster();
    let arn = sim.cluster("c").unwrap()["arn"].as_str().unwrap().to_owned();
    let (uri, bad) = (format!("/tags/{}", encode(&arn)), "BadRequestException");
    sim.add_system_tag(&arn, "aws:stack", "s");
    sim.eks("POST", &uri, json!({"tags": (0..50).map(|n| (format!("_{n}"), "v")).collect::<Value>()}));
    assert_eq!(sim.cluster("c").unwrap()["tags"].as_object().unwrap().len(), 51);
    refuses(&sim, &format!("POST {uri}"), json!({"tags": {"more": ""}}), bad, "more than 50");
    refuses(&sim, &format!("POST {uri}"), json!({"tags": {}}), bad, "at least one");
    refuses(&sim, &format!("DELETE {uri}?tagKeys=aws:stack"), NONE, bad, "System tags");
    refuses(&sim, &format!("DELETE {uri}"), NONE, bad, "1 to 50");
    refuses(&sim, &format!("GET {uri}x"), NONE, "NotFoundException", "");
}

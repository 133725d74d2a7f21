//! Insights, AMI parameters and add-on catalogues.

use converge_sim::Op;
use serde_json::json;

use crate::http::try_send;
use crate::*;

const UPDATES: &str = "/clusters/c/updates";
const REFRESH: &str = "/clusters/c/insights-refresh";

fn cluster_at(version: &str) -> Sim {
    let sim = sim();
    sim.active_cluster_with("c", json!({"version": version}));
    sim
}

/// The insights with a status, in full and sorted by name.
fn insights(sim: &Sim, status: &str) -> Vec<Value> {
    let listed = sim.eks("POST", "/clusters/c/insights", json!({"filter": {"statuses": [status]}}));
    let describe = |item: &Value| {
        sim.eks("GET", &format!("/clusters/c/insights/{}", item["id"].as_str().unwrap()), NONE)["insight"]
            .take()
    };
    let mut all: Vec<_> = listed["insights"].as_array().unwrap().iter().map(describe).collect();
    all.sort_by_key(|insight| insight["name"].to_string());
    all
}

fn names(sim: &Sim, status: &str) -> Vec<Value> {
    insights(sim, status).iter().map(|insight| insight["name"].clone()).collect()
}

#[test]
fn insights_show_the_state_at_the_last_refresh() {
    let sim = cluster_at("1.29");
    sim.set_rules(|rules| rules.nodes_may_trail = true);
    let group = sim.active_nodegroup("c", "n", json!({"amiType": "AL2_x86_64"}));
    sim.active_addon("c", "kube-proxy", NONE);
    assert_eq!(names(&sim, "PASSING").len(), 4);
    sim.eks_now("POST", UPDATES, json!({"version": "1.30"}));
    sim.eks("POST", REFRESH, NONE);
    assert_eq!(sim.eks("GET", REFRESH, NONE)["status"], "IN_PROGRESS");
    assert_eq!(insights(&sim, "PASSING")[3]["kubernetesVersion"], "1.30");
    sim.settle();
    assert_eq!(sim.eks("GET", REFRESH, NONE)["status"], "COMPLETED");
    assert_eq!(names(&sim, "WARNING"), ["Kubelet version skew", "kube-proxy version skew"]);

    for version in ["1.31", "1.32"] {
        sim.eks_now("POST", UPDATES, json!({"version": version}));
    }
    sim.fail_next(Op::InsightsRefresh);
    sim.eks_now("POST", REFRESH, NONE);
    assert_eq!((&sim.eks("GET", REFRESH, NONE)["status"], names(&sim, "ERROR").len()), (&json!("FAILED"), 0));
    sim.refresh_insights("c");
    assert_eq!(names(&sim, "PASSING"), ["Cluster health issues"]);
    let errors = insights(&sim, "ERROR");
    assert_eq!(errors[0]["name"], "Amazon Linux 2 compatibility");
    assert_eq!(errors[1]["categorySpecificSummary"]["addonCompatibilityDetails"][0]["name"], "kube-proxy");
    assert_eq!(errors[2]["resources"][0]["arn"], group["nodegroupArn"]);
    let first = sim.eks("POST", "/clusters/c/insights", json!({"maxResults": 4}));
    let rest = sim.eks("POST", "/clusters/c/insights", json!({"nextToken": first["nextToken"]}));
    assert_eq!(rest["insights"].as_array().unwrap().len(), 1);
}

#[test]
fn insights_block_a_rollback_and_may_block_an_upgrade_unless_forced() {
    let sim = cluster_at("1.32");
    sim.set_insight("c", "Deprecated APIs", "ERROR", NONE);
    sim.set_insight_on_refresh("c", "Later", "ERROR", json!({"kubernetesVersion": "1.34"}));
    assert_eq!(names(&sim, "ERROR"), ["Deprecated APIs"]);
    sim.eks_now("POST", UPDATES, json!({"version": "1.33"}));
    sim.eks_now("POST", REFRESH, NONE);
    sim.set_rules(|rules| rules.insights_block = true);
    refuses(
        &sim,
        "POST /clusters/c/updates",
        json!({"version": "1.34"}),
        "InvalidStateException",
        "Upgrade readiness",
    );
    sim.eks_now("POST", UPDATES, json!({"version": "1.34", "force": true}));
    sim.set_rules(|rules| rules.insights_block = false);
    sim.set_insight("c", "Back", "UNKNOWN", json!({"category": "ROLLBACK_READINESS"}));
    refuses(
        &sim,
        "POST /clusters/c/updates",
        json!({"version": "1.33"}),
        "InvalidStateException",
        "Rollback readiness",
    );
    sim.eks_now("POST", UPDATES, json!({"version": "1.33", "force": true}));
}

fn ssm(sim: &Sim, operation: &str, body: Value) -> Value {
    let target = format!("x-amz-target: AmazonSSM.{operation}\r\n");
    try_send(sim.url(), "ssm", "POST /", &target, &body.to_string()).unwrap().json()
}

#[test]
fn the_public_parameters_name_the_release_that_eks_gives() {
    let sim = cluster_at("1.32");
    let value = |name: &str| {
        ssm(&sim, "GetParameter", json!({"Name": format!("/aws/service/{name}")}))["Parameter"]["Value"]
            .take()
    };
    let al2023 = "eks/optimized-ami/1.32/amazon-linux-2023/arm64/nvidia/recommended/release_version";
    for (ami_type, machine, name) in [
        (
            "AL2_x86_64_GPU",
            "g5.xlarge",
            "eks/optimized-ami/1.32/amazon-linux-2-gpu/recommended/release_version",
        ),
        ("AL2023_ARM_64_NVIDIA", "g5g.xlarge", al2023),
        (
            "BOTTLEROCKET_x86_64_NVIDIA_FIPS",
            "g5.xlarge",
            "bottlerocket/aws-k8s-1.32-nvidia-fips/x86_64/latest/image_version",
        ),
    ] {
        let group =
            sim.active_nodegroup("c", ami_type, json!({"amiType": ami_type, "instanceTypes": [machine]}));
        assert_eq!(group["releaseVersion"], value(name));
    }
    sim.publish_release("AL2023_ARM_64_NVIDIA", "1.32", "1.32.3-20270115");
    assert_eq!(value(al2023), "1.32.3-20270115");
    sim.eks_now(
        "POST",
        "/clusters/c/node-groups/AL2023_ARM_64_NVIDIA/update-version",
        json!({"releaseVersion": value(al2023)}),
    );

    let windows =
        "/aws/service/ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.33/image_id";
    let ended = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2/recommended/release_version";
    assert_eq!(ssm(&sim, "GetParameter", json!({"Name": ended}))["__type"], "ParameterNotFound");
    let both = ssm(&sim, "GetParameters", json!({"Names": [windows, ended]}));
    assert_eq!(
        (&both["Parameters"][0]["Name"], &both["InvalidParameters"]),
        (&json!(windows), &json!([ended]))
    );
    let needed = sim.calls().pop().unwrap().permissions.remove(0);
    assert_eq!(needed.to_string(), format!("ssm:GetParameters on arn:aws:ssm:us-east-1::parameter{windows}"));
}

#[test]
fn each_minor_has_its_own_catalogue() {
    let sim = sim();
    let offered = |name: &str, minor: u32| {
        let uri = format!("/addons/supported-versions?addonName={name}&kubernetesVersion=1.{minor}");
        sim.eks("GET", &uri, NONE)["addons"][0]["addonVersions"].as_array().cloned().unwrap_or_default()
    };
    let default = |name: &str, minor| {
        let mut all = offered(name, minor);
        all.retain(|version| version["compatibilities"][0]["defaultVersion"] == true);
        assert_eq!(all.len(), 1, "{name} on 1.{minor}");
        all[0]["addonVersion"].clone()
    };
    for name in
        ["aws-ebs-csi-driver", "coredns", "eks-pod-identity-agent", "kube-proxy", "metrics-server", "vpc-cni"]
    {
        (29..=35).for_each(|minor| drop(default(name, minor)));
    }
    assert_eq!([31, 34].map(|minor| default("vpc-cni", minor)), ["v1.18.6-eksbuild.1", "v1.20.4-eksbuild.2"]);
    let has =
        |name, minor, version: &str| offered(name, minor).iter().any(|item| item["addonVersion"] == version);
    assert_eq!([32, 33].map(|minor| has("vpc-cni", minor, "v1.18.6-eksbuild.1")), [true, false]);
    assert_eq!(
        [30, 31, 34, 35].map(|minor| has("kube-proxy", minor, "v1.31.0-eksbuild.4")),
        [false, true, true, false]
    );
    sim.withdraw_addon("coredns", "1.34");
    assert_eq!([33, 34].map(|minor| offered("coredns", minor).is_empty()), [false, true]);
}

#[test]
fn vpc_cni_moves_one_minor_at_a_time() {
    let sim = cluster_at("1.31");
    sim.active_addon("c", "vpc-cni", NONE);
    let (uri, to) = ("/clusters/c/addons/vpc-cni/update", |version| json!({"addonVersion": version}));
    refuses(&sim, &format!("POST {uri}"), to("v1.20.4-eksbuild.2"), INVALID, "1 minor version at a time");
    sim.eks_now("POST", uri, to("v1.19.6-eksbuild.7"));
    sim.set_rules(|rules| rules.vpc_cni_steps = false);
    sim.eks_now("POST", uri, to("v1.21.1-eksbuild.1"));
}

#[test]
fn a_second_refresh_is_refused_while_one_runs() {
    let sim = cluster_at("1.33");
    sim.eks("POST", REFRESH, NONE);
    refuses(&sim, &format!("POST {REFRESH}"), NONE, INVALID_REQUEST, "in progress");
}

#[test]
fn an_add_ons_update_ends_only_once_it_has_nodes() {
    let sim = cluster_at("1.33");
    sim.set_duration(Op::AddonUpdate, std::time::Duration::ZERO);
    sim.active_addon("c", "coredns", NONE);
    sim.eks("POST", "/clusters/c/addons/coredns/update", json!({"configurationValues": "replicaCount: 3"}));
    assert_eq!(sim.updates("c")[0]["status"], "InProgress");
    sim.active_nodegroup("c", "n", NONE);
    assert_eq!(sim.updates("c")[0]["status"], "Successful");
}

//! The modules read EKS's replies by the names that the model gives their members.
//!
//! Replies are read from their JSON, so the compiler cannot notice a misspelt name. A test of behaviour does
//! notice one, unless the simulator shares the mistake. So every member of the simulator's replies is held
//! against the model here, both where all goes well and where operations fail.

use converge_e2e::network::*;
use converge_e2e::{Call, Op, World, json, merged};

use crate::model::botocore::Model;
use crate::model::tour;

/// Runs the modules into failed operations and an insight, and lists all that a cluster holds.
fn trouble() -> Vec<Call> {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.active_nodegroup("prod", "web", json!({}));
    world.active_addon("prod", "kube-proxy", json!({}));
    world.active_fargate_profile("prod", "web", json!({}));
    world.active_capability("prod", "argo");
    let fails = |op, module, args| {
        world.fail_next(op);
        let task = merged(json!({"cluster_name": "prod", "name": "bad", "wait": true}), args);
        world.run(module, task).failure("resource_failed")
    };
    let labelled = json!({"name": "web", "labels": {"a": "1"}});
    fails(Op::NodegroupUpdate, "eks_nodegroup", labelled).assert_msg("no free IP addresses");
    let group = json!({"node_role": NODE_ROLE, "subnets": SUBNETS});
    fails(Op::NodegroupCreate, "eks_nodegroup", group).assert_msg("failed to join");
    world.eks_now("DELETE", "/clusters/prod/node-groups/bad", json!(null));

    let group = world.nodegroup("prod", "web").unwrap()["nodegroupArn"].take();
    world.set_insight("prod", "Deprecated APIs", "ERROR", json!({"resources": [{"arn": group}]}));
    let upgrade = json!({"name": "prod", "version": "1.34"});
    world.run("eks_upgrade", upgrade).failure("refused").assert_msg("Deprecated APIs");
    world
        .run("eks_cluster_info", json!({"name": "prod", "export": true, "wait_until_settled": true}))
        .success();
    world.calls()
}

#[test]
fn every_member_of_the_simulators_replies_is_in_the_model() {
    let Some(model) = Model::get() else { return };
    let mut answered = model.fields_of(&tour::EVERY_ARGUMENT, "output");
    answered.extend(model.fields_of(&trouble(), "output"));
    for path in [
        "DescribeCluster.cluster.remoteNetworkConfig.remotePodNetworks.cidrs",
        "DescribeNodegroup.nodegroup.health.issues.message",
        "DescribeUpdate.update.errors.errorMessage",
        "DescribeAddonVersions.addons.addonVersions.compatibilities.defaultVersion",
        "ListInsights.insights.insightStatus.status",
        "ListAssociatedAccessPolicies.associatedAccessPolicies.accessScope.namespaces",
    ] {
        assert!(answered.contains(path), "no reply held {path}, so too little was compared: {answered:#?}");
    }
}

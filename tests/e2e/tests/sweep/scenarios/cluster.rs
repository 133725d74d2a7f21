//! The modules that are about a cluster as a whole.

use converge_e2e::kube::objects;
use converge_e2e::network::*;
use converge_e2e::{Service, Value, World, json, merged};

use super::nodes::with_our_template;
use super::{ADMIN, DEV, OPS, Scenario, VIEW, nothing, prod};
use crate::sweep::state::KUBECONFIG;

fn bare(world: &World) {
    world.active_cluster_with("prod", json!({"version": "1.33", "tags": {"old": "1"}}));
}

pub fn cluster() -> Vec<Scenario> {
    let of = |name, seed, args: Value| {
        Scenario::new("eks_cluster", name, seed, merged(json!({"name": "prod", "wait": true}), args))
    };
    let whole = |extra| merged(json!({"role_arn": CLUSTER_ROLE, "subnets": SUBNETS}), extra);
    let entries = |principal, policy| json!([{"principal_arn": principal, "policies": [{"policy": policy}]}]);
    let (everything, itself) = (&["prod/"], &["prod/cluster", "prod/updates"]);
    let ready = json!({
        "security_groups": ["control-plane"], "access_entries": entries(DEV, ADMIN), "wait_for_endpoint": true,
    });
    let edited = json!({
        "subnets": [SUBNET_A1, SUBNET_B2], "logging": ["audit"], "tags": {"new": "1"}, "purge_tags": true,
    });
    let hybrid = json!({
        "remote_network_config": {"remote_node_networks": [{"cidrs": ["192.168.0.0/24"]}]},
        "control_plane_scaling_config": {"tier": "tier-xl"},
    });
    let leaving = |world: &World| {
        bare(world);
        world.eks("DELETE", "/clusters/prod", Value::Null);
    };
    let legacy = |world: &World| {
        world.active_cluster_with("prod", json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    };
    let full = |world: &World| {
        prod(world);
        world.active_capability("prod", "argo");
        world.active_fargate_profile("prod", "web", json!({}));
        world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
    };
    let deprecated = |world: &World| {
        bare(world);
        world.set_insight("prod", "Kubelet version skew", "ERROR", json!({}));
    };
    let without_admin = |world: &World| {
        world.active_cluster_with(
            "prod",
            json!({"accessConfig": {"bootstrapClusterCreatorAdminPermissions": false}}),
        );
    };
    let mapped = |world: &World| {
        bare(world);
        let trust = json!({"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sts:AssumeRole"});
        let role = world.create_role("mapped", &json!({"Statement": [trust]}));
        let rows = json!([{"rolearn": role, "username": "admin", "groups": ["system:masters"]}]);
        world.kube("prod").set_aws_auth(json!({"mapRoles": rows.to_string()}));
    };
    let logged = |world: &World| {
        bare(world);
        let group = json!({"logGroupName": "/aws/eks/prod/cluster"});
        world.json(Service::Logs, "CreateLogGroup", group.clone());
        world.json(Service::Logs, "PutRetentionPolicy", merged(group, json!({"retentionInDays": 7})));
    };
    let templated = |world: &World| {
        with_our_template(world);
        for (kind, name) in [("node-groups", "web-2"), ("fargate-profiles", "web-2")] {
            world.eks_now("DELETE", &format!("/clusters/prod/{kind}/{name}"), Value::Null);
        }
    };
    let serving = |world: &World| {
        bare(world);
        world.kube("prod").create(objects::load_balancer("front"));
    };
    let config = "UpdateClusterConfig";
    vec![
        of("create", nothing as fn(&World), whole(ready))
            .writes(everything, &["CreateCluster", "CreateAccessEntry", "AssociateAccessPolicy"]),
        of("create without waiting", nothing, whole(json!({"wait": false})))
            .writes(everything, &["CreateCluster"]),
        of("create after a delete", leaving, whole(json!({}))).writes(everything, &["CreateCluster"]),
        of("no-op", prod, whole(json!({"version": "1.33", "access_entries": entries(OPS, VIEW)}))),
        of("update", bare, edited).writes(
            &["prod/cluster", "prod/updates", "log-group/"],
            &[config, "UntagResource", "TagResource", config],
        ),
        of("hybrid nodes and a tier", bare, hybrid).writes(itself, &[config; 2]),
        of("forced upgrade", bare, json!({"version": "1.34", "force_update_version": true}))
            .writes(itself, &["UpdateClusterVersion"]),
        of("upgrade", bare, json!({"version": "1.35"})).writes(itself, &["UpdateClusterVersion"; 2]),
        of("adopt", legacy, json!({"authentication_mode": "API", "access_entries": entries(DEV, ADMIN)}))
            .writes(everything, &[config, "CreateAccessEntry", "AssociateAccessPolicy", config]),
        of("migrate", mapped, json!({"authentication_mode": "API", "migrate_aws_auth": true}))
            .writes(everything, &["CreateAccessEntry", "AssociateAccessPolicy", "UntagResource", config]),
        of("guard of rows", mapped, json!({"authentication_mode": "API"})).refused("refused"),
        of("log retention", bare, json!({"log_retention_days": 30}))
            .writes(&["log-group/"], &["CreateLogGroup", "PutRetentionPolicy"]),
        of("logs for ever", logged, json!({"log_retention_days": 0}))
            .writes(&["log-group/"], &["DeleteRetentionPolicy"]),
        of("cascade of a template", templated, json!({"state": "absent", "cascade": true})).writes(
            &["prod/", "network/converge/prod/web"],
            &["DeleteNodegroup", "DeleteCluster", "DeleteLaunchTemplate"],
        ),
        of("cascade of a load balancer", serving, json!({"state": "absent", "cascade": true}))
            .writes(everything, &["DeleteService", "DeleteCluster"]),
        of("delete", bare, json!({"state": "absent"})).writes(everything, &["DeleteCluster"]),
        of("cascade", full, json!({"state": "absent", "cascade": true, "deletion_protection": false}))
            .writes(
                everything,
                &[
                    config,
                    "DeleteNodegroup",
                    "DeleteCapability",
                    "DeleteFargateProfile",
                    "DeleteFargateProfile",
                    "DeleteCluster",
                ],
            ),
        of("guard of contents", full, json!({"state": "absent", "deletion_protection": false}))
            .refused("refused"),
        of("guard of insights", deprecated, json!({"version": "1.34"})).refused("refused"),
        of("guard of admins", without_admin, json!({"authentication_mode": "API"})).refused("refused"),
        of("guard of networks", bare, json!({"public_access_cidrs": ["203.0.113.7/32"]})).refused("refused"),
        of("guard of versions", bare, json!({"version": "1.53"})).refused("refused"),
    ]
}

pub fn info() -> Vec<Scenario> {
    let paged = |world: &World| {
        bare(world);
        world.set_page_size(1);
    };
    vec![
        Scenario::new("eks_cluster_info", "one", bare, json!({"name": "prod"})),
        Scenario::new("eks_cluster_info", "all", paged, json!({})),
    ]
}

const THEIRS: &str = "\
# My clusters.
apiVersion: v1
kind: Config
clusters:
- name: lab
  cluster: {server: 'https://127.0.0.1:1'}
contexts:
- name: lab
  context: {cluster: lab, user: me}
current-context: lab
users:
- name: me
  user: {token: theirs}
";

pub fn kubeconfig() -> Vec<Scenario> {
    const MODULE: &str = "eks_kubeconfig";
    fn task(extra: Value) -> Value {
        merged(json!({"name": "prod", "command": "eks_kubeconfig"}), extra)
    }
    fn theirs(world: &World) {
        bare(world);
        world.write(KUBECONFIG, THEIRS);
    }
    fn ours(world: &World) {
        theirs(world);
        world.run(MODULE, task(json!({}))).assert_changed();
    }
    let of = |name, seed, extra| Scenario::new(MODULE, name, seed, task(extra));
    let (file, write) = (&["kubeconfig"], &["UpdateKubeconfig"]);
    vec![
        of("create", bare as fn(&World), json!({})).writes(file, write),
        of("merge", theirs, json!({})).writes(file, write),
        of("no-op", ours, json!({})),
        of("update", ours, json!({"set_current": true})).writes(file, write),
        of("delete", ours, json!({"state": "absent"})).writes(file, write),
    ]
}

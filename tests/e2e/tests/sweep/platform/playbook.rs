//! The first playbook: the tasks that build the platform, in order.

use converge_e2e::network::{ACCOUNT, SUBNETS};
use converge_e2e::{Value, World, json, merged};

use crate::sweep::health;
use crate::sweep::pace::Pace;
use crate::sweep::scenarios::bucket;
use crate::sweep::state::State;

pub const VERSION: &str = "1.33";
pub const AMI_TYPE: &str = "AL2023_x86_64_STANDARD";
/// Older than the newest one for [`VERSION`].
pub const RELEASE: &str = "1.33.0-20260101";

/// Each role's name and purpose. Something in the cluster uses every one of them.
pub const ROLES: [(&str, &str); 6] = [
    ("control-plane", "cluster"),
    ("nodes", "node"),
    ("fargate", "fargate"),
    ("cni", "irsa"),
    ("ebs", "pod_identity"),
    ("web", "pod_identity"),
];

pub type Task = (&'static str, Value);

pub fn arn(role: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{role}")
}

pub fn in_prod(module: &'static str, args: Value) -> Task {
    (module, merged(json!({"cluster_name": "prod", "wait": true}), args))
}

/// `version` is how the playbook states the version of the cluster and of its node groups.
pub fn tasks(version: &str) -> Vec<Task> {
    let role = |(name, purpose): (&str, &str)| {
        let accounts = (purpose == "irsa").then(|| json!([{"namespace": "kube-system", "name": "aws-node"}]));
        in_prod("eks_iam_role", json!({"name": name, "purpose": purpose, "service_accounts": accounts}))
    };
    let group = |args| {
        let common = json!({"node_role": arn("nodes"), "subnets": SUBNETS, "version": version});
        in_prod("eks_nodegroup", merged(common, args))
    };
    let addon = |args| in_prod("eks_addon", merged(json!({"resolve_conflicts": "OVERWRITE"}), args));
    let entry = |name, policy| json!({"principal_arn": arn(name), "policies": [{"policy": policy}]});
    let cluster = json!({
        "name": "prod", "version": version, "role_arn": arn("control-plane"), "subnets": SUBNETS,
        "deletion_protection": true, "access_entries": [entry("admins", "AmazonEKSClusterAdminPolicy")], "wait": true,
    });
    let profile = json!({"name": "jobs", "role_arn": arn("fargate"), "selectors": [{"namespace": "jobs"}]});
    let identity = json!([{"service_account": "ebs-csi-controller-sa", "role_arn": arn("ebs")}]);
    let association = json!({"namespace": "apps", "service_account": "web", "role_arn": arn("web")});

    let mut all = vec![
        ("s3_state_bucket", json!({"name": bucket::NAME})),
        role(ROLES[0]),
        ("eks_cluster", cluster),
        in_prod("eks_oidc_provider", json!({})),
    ];
    all.extend(ROLES[1..].iter().copied().map(role));
    all.extend([
        in_prod("eks_access_entry", entry("developers", "AmazonEKSEditPolicy")),
        group(json!({"name": "system", "scaling_config": {"min_size": 2, "max_size": 6}})),
        group(json!({"name": "batch", "release_version": RELEASE})),
        in_prod("fargate_profile", profile),
        addon(json!({"name": "vpc-cni", "version": "default", "service_account_role_arn": arn("cni")})),
        addon(json!({"name": "kube-proxy", "version": "v1.33.0-eksbuild.4"})),
        addon(json!({"name": "coredns", "version": "default"})),
        addon(json!({"name": "eks-pod-identity-agent", "version": "latest"})),
        addon(json!({"name": "aws-ebs-csi-driver", "version": "default", "pod_identity_associations": identity})),
        in_prod("eks_pod_identity_association", association),
        ("eks_kubeconfig", json!({"name": "prod", "command": "eks_kubeconfig"})),
    ]);
    all
}

/// An account in which the playbook has run, and the bucket has been given a state.
pub fn live_platform(version: &str) -> World {
    let world = Pace::Instant.world();
    for (module, args) in tasks(version) {
        world.run(module, args).assert_changed();
    }
    world.put_object(bucket::NAME, "app.tfstate", bucket::LIVE_STATE);
    world.add_leftovers("prod");
    world.settle();
    let state = State::of(&world);
    assert_eq!(health::broken(&state), None);
    for (role, _) in ROLES {
        assert!(health::uses(&state).iter().any(|it| it.arn == arn(role)), "nothing uses {role}");
    }
    world
}

//! Tasks that need a permission, or need one on a resource, that the swept scenarios do not.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Value, World, json, merged};

use super::{ADMIN, DEV, OPS, Scenario, VIEW, associate, bucket, nothing, prod};

/// A scenario whose task lives in `prod` and waits.
fn inside(module: &'static str, name: &'static str, seed: fn(&World), args: Value) -> Scenario {
    let cluster = if module == "eks_cluster" { "name" } else { "cluster_name" };
    Scenario::new(module, name, seed, merged(json!({cluster: "prod", "wait": true}), args))
}

/// `prod` with one tagged resource of each kind.
fn tagged(world: &World) {
    let tags = json!({"tags": {"old": "1"}});
    prod(world);
    world.active_nodegroup("prod", "web", tags.clone());
    world.active_addon("prod", "vpc-cni", tags.clone());
    world.add_access_entry("prod", DEV, &[ADMIN], tags);
    associate(world, "prod", "web");
}

/// The update that allows access entries has begun, and the cluster's status does not show it yet.
fn changing_mode(world: &World) {
    let mode = |mode| json!({"accessConfig": {"authenticationMode": mode}});
    world.active_cluster_with("prod", mode("CONFIG_MAP"));
    world.hold(Op::StatusLag);
    world.eks("POST", "/clusters/prod/update-config", mode("API_AND_CONFIG_MAP"));
}

/// EKS turns the create away without saying which profile is ahead.
fn turned_away(world: &World) {
    prod(world);
    world.inject(
        Fault::error(409, "ResourceInUseException", "Another profile is busy").on("CreateFargateProfile"),
    );
}

/// `DEV` has an entry for nodes, and Karpenter runs a node with another role.
fn with_karpenters_node(world: &World) {
    prod(world);
    world.add_access_entry("prod", DEV, &[], json!({"type": "EC2_LINUX"}));
    let tags = json!({"kubernetes.io/cluster/prod": "owned", "karpenter.sh/nodepool": "default"});
    let profile = "arn:aws:iam::123456789012:instance-profile/other";
    world.add_to_vpc(json!({"kind": "instance", "tags": tags, "profile": profile}));
}

pub fn scenarios() -> Vec<Scenario> {
    let with_tags = |args| merged(args, json!({"tags": {"new": "1"}, "purge_tags": true}));
    let (all, retag) = (&["prod/"], &["UntagResource", "TagResource"]);
    let account = json!({"namespace": "apps", "service_account": "web", "role_arn": POD_ROLE});
    let entry = json!({"principal_arn": DEV, "username": "dev", "policies": [{"policy": VIEW}]});
    let group = json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS});
    let reachable = json!({
        "replace": true, "instance_types": ["m7i.large"],
        "remote_access": {"ec2_ssh_key": KEY_PAIRS[0], "source_sg": [SG_ADMIN]},
    });
    let profile = json!({"name": "web", "role_arn": POD_ROLE, "selectors": [{"namespace": "web"}]});
    let cluster = json!({
        "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "support_type": "STANDARD",
        "access_entries": [{"principal_arn": OPS, "tags": {"new": "1"}}],
    });
    let node = json!({"principal_arn": "arn:aws:iam::123456789012:role/own-nodes", "type": "EC2_LINUX"});
    let secured = |world: &World| {
        drop(world.run(bucket::MODULE, json!({"name": bucket::NAME, "enforce_tls": true})).assert_changed())
    };
    let entry_writes =
        ["AssociateAccessPolicy", "TagResource", "UpdateAccessEntry", "DisassociateAccessPolicy"];
    let with_capability = |world: &World| {
        prod(world);
        world.active_capability("prod", "argo");
    };
    let with_companions = |world: &World| {
        world.active_cluster("prod");
        world.active_identity_provider("prod", "sso", json!({}));
        world.run("eks_karpenter", json!({"cluster_name": "prod"})).assert_changed();
        let hardened = json!({
            "cluster_name": "prod", "name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS, "launch_settings": {},
        });
        world.run("eks_nodegroup", hardened).assert_changed();
    };
    let updating = |world: &World| {
        prod(world);
        world.eks("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
    };
    let info = |name, seed: fn(&World), argument: &str| {
        Scenario::new("eks_cluster_info", name, seed, json!({"name": "prod", argument: true}))
    };
    vec![
        info("export with a capability", with_capability, "export"),
        info("export with companions", with_companions, "export"),
        Scenario::new(
            "eks_cluster_info",
            "audit every region",
            tagged,
            json!({"regions": "all", "audit": true}),
        ),
        info("settle behind an update", updating, "wait_until_settled"),
        inside(
            "eks_access_entry",
            "create during a change of mode",
            changing_mode,
            json!({"principal_arn": DEV}),
        )
        .writes(all, &["CreateAccessEntry"]),
        inside("fargate_profile", "create behind an unnamed one", turned_away, profile.clone())
            .writes(all, &["CreateFargateProfile"]),
        inside("eks_cluster", "create with tags", nothing, with_tags(cluster))
            .writes(all, &["CreateCluster", "CreateAccessEntry"]),
        inside("eks_cluster", "add a key", prod, json!({"kms_key_arn": KMS_KEY}))
            .writes(all, &["AssociateEncryptionConfig"]),
        inside(
            "eks_cluster",
            "edit an entry",
            tagged,
            json!({"access_entries": [merged(entry, json!({"tags": {"new": "1"}}))]}),
        )
        .writes(all, &entry_writes),
        inside("eks_access_entry", "retag", tagged, with_tags(json!({"principal_arn": DEV})))
            .writes(all, retag),
        inside("eks_access_entry", "create for nodes", prod, node).writes(all, &["CreateAccessEntry"]),
        inside(
            "eks_access_entry",
            "delete beside Karpenter's nodes",
            with_karpenters_node,
            json!({"principal_arn": DEV, "state": "absent"}),
        )
        .writes(all, &["DeleteAccessEntry"]),
        inside("eks_addon", "retag", tagged, with_tags(json!({"name": "vpc-cni"}))).writes(all, retag),
        inside("eks_nodegroup", "retag", tagged, with_tags(group.clone())).writes(all, retag),
        inside("eks_nodegroup", "create with tags", prod, with_tags(group.clone()))
            .writes(all, &["CreateNodegroup"]),
        inside("eks_nodegroup", "replace with remote access", tagged, merged(group, reachable))
            .writes(all, &["CreateNodegroup", "DeleteNodegroup"].repeat(2)),
        inside("eks_pod_identity_association", "retag", tagged, with_tags(account.clone()))
            .writes(all, retag),
        inside("eks_pod_identity_association", "create with tags", prod, with_tags(account))
            .writes(all, &["CreatePodIdentityAssociation"]),
        inside("fargate_profile", "create with tags", prod, with_tags(profile))
            .writes(all, &["CreateFargateProfile"]),
        Scenario::new(
            bucket::MODULE,
            "drop the statement",
            secured,
            json!({"name": bucket::NAME, "enforce_tls": false}),
        )
        .writes(&["bucket/"], &["DeleteBucketPolicy"]),
    ]
}

//! The modules for what lives in a cluster.

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

use super::{ADMIN, DEV, EDIT, OPS, Scenario, VIEW, associate, prod};

/// Makes a module's scenarios, each with its own arguments laid over `base`.
fn maker(module: &'static str, base: Value) -> impl Fn(&'static str, fn(&World), Value) -> Scenario {
    let base = merged(json!({"cluster_name": "prod", "wait": true}), base);
    move |name, seed, extra| Scenario::new(module, name, seed, merged(&base, extra))
}

fn absent() -> Value {
    json!({"state": "absent"})
}

pub fn profile() -> Vec<Scenario> {
    let base = json!({"name": "web", "role_arn": POD_ROLE, "selectors": [{"namespace": "web"}]});
    let of = maker("fargate_profile", base);
    let seeded = |world: &World| {
        prod(world);
        world.active_fargate_profile("prod", "web", json!({"tags": {"old": "1"}}));
    };
    let busy = |world: &World| {
        prod(world);
        world.eks("DELETE", "/clusters/prod/fargate-profiles/web-2", Value::Null);
    };
    let named = &["prod/fargate-profiles/web"];
    let (create, delete) = ("CreateFargateProfile", "DeleteFargateProfile");
    let moved = |subnet| {
        json!({
            "replace": true, "replace_strategy": "delete_first", "subnets": [subnet], "tags": {"new": "1"},
            "purge_tags": true,
        })
    };
    vec![
        of("create", prod, json!({})).writes(named, &[create]),
        of("create without waiting", prod, json!({"wait": false})).writes(named, &[create]),
        of("create behind another", busy, json!({}))
            .writes(&[named[0], "prod/fargate-profiles/web-2"], &[create]),
        of("no-op", seeded, json!({})),
        of("update", seeded, json!({"tags": {"new": "1"}, "purge_tags": true}))
            .writes(named, &["UntagResource", "TagResource"]),
        of("replace", seeded, moved(SUBNET_A2)).writes(named, &[delete, create]),
        of(
            "replace and inherit",
            seeded,
            json!({"replace": true, "replace_strategy": "delete_first", "role_arn": OPS}),
        )
        .writes(named, &[delete, create])
        .inheriting(),
        of("delete", seeded, absent()).writes(named, &[delete]),
        of("guard of a missing subnet", seeded, moved("subnet-0dead")).refused("refused"),
        of("guard of a public subnet", seeded, moved(SUBNET_PUBLIC)).refused("refused"),
    ]
}

pub fn nodegroup() -> Vec<Scenario> {
    let of = maker("eks_nodegroup", json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS}));
    let seeded = |world: &World| {
        prod(world);
        world.active_nodegroup("prod", "web", json!({"releaseVersion": "1.33.0-20260101"}));
    };
    let templated = |world: &World| {
        prod(world);
        world.active_nodegroup("prod", "web", json!({"launchTemplate": {"name": "workers"}}));
    };
    let named = &["prod/node-groups/web", "prod/updates"];
    let (create, delete, roll) = ("CreateNodegroup", "DeleteNodegroup", "UpdateNodegroupVersion");
    let edited = json!({"scaling_config": {"max_size": 5, "desired_size": 4}, "labels": {"a": "1"}, "tags": {"a": "1"}});
    let spot = json!({"replace": true, "replace_strategy": "delete_first", "capacity_type": "SPOT", "release_version": "1.33.0-20260101"});
    let spot = merged(spot, json!({"scaling_config": {"min_size": 2, "max_size": 2, "desired_size": 2}}));
    let template = |name, version| json!({"launch_template": {"name": name, "version": version}});
    let replacing = |extra| {
        merged(extra, json!({"replace": true, "replace_strategy": "delete_first", "capacity_type": "SPOT"}))
    };
    vec![
        of("create", prod, json!({"labels": {"a": "1"}})).writes(named, &[create]),
        of("no-op", seeded, json!({})),
        of("update", seeded, edited).writes(named, &["TagResource", "UpdateNodegroupConfig"]),
        of("roll", seeded, json!({"release_version": "1.33.1-20260601"})).writes(named, &[roll]),
        of("roll to the latest template", templated, template("workers", "$Latest")).writes(named, &[roll]),
        of("replace and inherit", templated, replacing(json!({})))
            .writes(named, &[delete, create])
            .inheriting(),
        of("replace", seeded, spot).writes(named, &[delete, create]),
        of("delete", seeded, absent()).writes(named, &[delete]),
        of("guard of subnets", seeded, replacing(json!({"subnets": ["subnet-0dead"]}))).refused("not_found"),
        of("guard of the old template", templated, replacing(json!({"disk_size": 40}))).refused("refused"),
        of("guard of templates", seeded, replacing(template("wrokers", "1"))).refused("not_found"),
        of("guard of versions", seeded, json!({"version": "1.53"})).refused("refused"),
    ]
}

pub fn addon() -> Vec<Scenario> {
    let of = maker("eks_addon", json!({"name": "vpc-cni"}));
    let seeded = |world: &World| {
        prod(world);
        world.active_addon("prod", "vpc-cni", json!({"serviceAccountRoleArn": POD_ROLE}));
    };
    let named = &["prod/addons/vpc-cni", "prod/updates"];
    let edited = json!({"version": "latest", "configuration": {"env": {"A": "1"}}, "tags": {"a": "1"}});
    vec![
        of("create", prod, edited.clone()).writes(named, &["CreateAddon"]),
        of("no-op", seeded, json!({"version": "default"})),
        of("update", seeded, edited).writes(named, &["TagResource", "UpdateAddon"]),
        of("delete", seeded, absent()).writes(named, &["DeleteAddon"]),
        of("guard of the version", seeded, json!({"version": "v1.19.6-eksbuild.7"})).refused("refused"),
    ]
}

pub fn access_entry() -> Vec<Scenario> {
    let of = maker("eks_access_entry", json!({"principal_arn": DEV}));
    let seeded = |world: &World| {
        prod(world);
        world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
    };
    let named = &[format!("prod/access-entries/{DEV}")];
    let policies = json!([{"policy": VIEW}, {"policy": EDIT, "namespaces": ["web"]}]);
    let edited = json!({"policies": policies, "kubernetes_groups": ["web"], "tags": {"a": "1"}});
    let (grant, delete) = ("AssociateAccessPolicy", "DeleteAccessEntry");
    let own = |force| json!({"principal_arn": USER_ARN, "state": "absent", "force": force});
    vec![
        of("create", prod, edited.clone()).writes(named, &["CreateAccessEntry", grant, grant]),
        of("no-op", seeded, json!({"policies": [{"policy": ADMIN}]})),
        of("update", seeded, edited)
            .writes(named, &["UpdateAccessEntry", grant, grant, "TagResource", "DisassociateAccessPolicy"]),
        of("delete", seeded, absent()).writes(named, &[delete]),
        of("force", prod, own(true)).writes(&[format!("prod/access-entries/{USER_ARN}")], &[delete]),
        of("guard of the caller", seeded, own(false)).refused("refused"),
    ]
}

pub fn association() -> Vec<Scenario> {
    let base = json!({"namespace": "apps", "service_account": "web", "role_arn": POD_ROLE});
    let of = maker("eks_pod_identity_association", base);
    let seeded = |world: &World| {
        prod(world);
        associate(world, "prod", "web");
    };
    let named = &["prod/pod-identity-associations/web"];
    vec![
        of("create", prod, json!({})).writes(named, &["CreatePodIdentityAssociation"]),
        of("no-op", seeded, json!({})),
        of("update", seeded, json!({"role_arn": OPS, "tags": {}, "purge_tags": true}))
            .writes(named, &["UpdatePodIdentityAssociation", "UntagResource"]),
        of("delete", seeded, absent()).writes(named, &["DeletePodIdentityAssociation"]),
    ]
}

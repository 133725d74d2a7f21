//! Stand-ins, the latest release, and the further settings of node groups and associations.

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

use super::{OPS, Scenario, associate, prod};

fn task(module: &'static str, name: &'static str, seed: fn(&World), args: Value) -> Scenario {
    Scenario::new(module, name, seed, merged(json!({"cluster_name": "prod", "wait": true}), args))
}

fn stand_in_tags() -> Value {
    json!({"tags": {"converge:stand-in-for": "web"}})
}

pub fn scenarios() -> Vec<Scenario> {
    [nodegroup(), launch_settings(), profile(), association()].into_iter().flatten().collect()
}

fn nodegroup() -> Vec<Scenario> {
    let of = |name, seed, extra| {
        let base = json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS});
        task("eks_nodegroup", name, seed, merged(base, extra))
    };
    let seeded: fn(&World) = |world| {
        prod(world);
        let old = json!({
            "releaseVersion": "1.33.0-20260101", "labels": {"pool": "batch"}, "tags": {"old": "1"},
            "nodeRepairConfig": {"enabled": true},
        });
        world.active_nodegroup("prod", "web", old);
    };
    let halfway: fn(&World) = |world| {
        prod(world);
        world.active_nodegroup("prod", "web", json!({}));
        world.active_nodegroup("prod", "web-stand-in", stand_in_tags());
    };
    let outgrown: fn(&World) = |world| {
        prod(world);
        world.active_nodegroup(
            "prod",
            "web",
            json!({"scalingConfig": {"minSize": 2, "maxSize": 9, "desiredSize": 9}}),
        );
        world.active_nodegroup(
            "prod",
            "web-stand-in",
            merged(stand_in_tags(), json!({"capacityType": "SPOT"})),
        );
    };
    let named = &["prod/node-groups/web", "prod/updates", "prod/node-groups/web-stand-in"];
    let (create, delete) = ("CreateNodegroup", "DeleteNodegroup");
    let policies = json!({
        "node_repair_config": {"max_parallel_nodes_repaired_count": 2}, "warm_pool_config": {"enabled": true},
        "update_config": {"update_strategy": "MINIMAL"},
    });
    let spot = json!({"capacity_type": "SPOT", "replace": true});
    vec![
        of("set repair, warm pool and strategy", seeded, policies)
            .writes(&named[..2], &["UpdateNodegroupConfig"]),
        of("roll to the latest release", seeded, json!({"release_version": "latest"}))
            .writes(&named[..2], &["UpdateNodegroupVersion"]),
        of("catch up before a delete", outgrown, spot.clone())
            .writes(named, &["UpdateNodegroupConfig", delete, create, delete]),
        of("replace behind a stand-in", seeded, spot).writes(named, &[create, delete, create, delete]),
        of("delete with its stand-in", halfway, json!({"state": "absent"})).writes(named, &[delete, delete]),
    ]
}

/// The group `web` on a template of ours that so far only turns monitoring on.
pub(super) fn with_our_template(world: &World) {
    prod(world);
    let template = [
        ("LaunchTemplateName", "converge/prod/web"),
        ("VersionDescription", "converge:ami-type=AL2023_x86_64_STANDARD"),
        ("TagSpecification.1.ResourceType", "launch-template"),
        ("TagSpecification.1.Tag.1.Key", "converge:launch-template-for"),
        ("TagSpecification.1.Tag.1.Value", "prod/web"),
        ("LaunchTemplateData.Monitoring.Enabled", "true"),
    ];
    world.try_ec2("CreateLaunchTemplate", &template).unwrap();
    world.active_nodegroup("prod", "web", json!({"launchTemplate": {"name": "converge/prod/web"}}));
    world.settle();
}

fn launch_settings() -> Vec<Scenario> {
    let of = |name, seed, extra| {
        let base = json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS});
        task("eks_nodegroup", name, seed, merged(base, extra))
    };
    let named = &[
        "prod/node-groups/web",
        "prod/updates",
        "prod/node-groups/web-stand-in",
        "network/converge/prod/web",
    ];
    let (create, delete, version) = ("CreateNodegroup", "DeleteNodegroup", "CreateLaunchTemplateVersion");
    let settings = json!({"launch_settings": {"kubelet": {"maxPods": 58}, "volume": {"size": 50}}});
    let unfit = json!({"launch_settings": {"ami_id": AMI_WINDOWS}, "replace": true});
    vec![
        of("create with a template", prod, settings.clone()).writes(named, &["CreateLaunchTemplate", create]),
        of("roll to new launch settings", with_our_template, settings.clone())
            .writes(named, &[version, "UpdateNodegroupVersion"]),
        of(
            "replace with new launch settings",
            with_our_template,
            merged(settings, json!({"capacity_type": "SPOT", "replace": true})),
        )
        .writes(named, &[version, create, delete, create, delete]),
        of("delete with its template", with_our_template, json!({"state": "absent"}))
            .writes(named, &[delete, "DeleteLaunchTemplate"]),
        of("guard of an AMI", with_our_template, unfit).refused("refused"),
    ]
}

fn profile() -> Vec<Scenario> {
    let seeded = |world: &World| {
        prod(world);
        world.active_fargate_profile("prod", "web", json!({"subnets": [SUBNET_A2], "tags": {"old": "1"}}));
    };
    let args = json!({
        "name": "web", "role_arn": OPS, "selectors": [{"namespace": "web"}], "replace": true,
    });
    let (create, delete) = ("CreateFargateProfile", "DeleteFargateProfile");
    let named = &["prod/fargate-profiles/web", "prod/fargate-profiles/web-stand-in"];
    vec![
        task("fargate_profile", "replace behind a stand-in", seeded, args)
            .writes(named, &[create, delete, create, delete]),
    ]
}

fn association() -> Vec<Scenario> {
    let seeded = |world: &World| {
        prod(world);
        associate(world, "prod", "web");
    };
    let args = json!({
        "namespace": "apps", "service_account": "web", "role_arn": POD_ROLE, "target_role_arn": NODE_ROLE,
        "disable_session_tags": true,
        "policy": {"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]},
    });
    vec![
        task("eks_pod_identity_association", "set a target role and a policy", seeded, args)
            .writes(&["prod/pod-identity-associations/web"], &["UpdatePodIdentityAssociation"]),
    ]
}

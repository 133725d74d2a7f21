//! From any starting state and with any valid arguments, a run fails before its first write or converges.

use converge_e2e::network::*;
use converge_e2e::property::{Rng, fails_or_converges, for_seeds, maybe, pick, subset};
use converge_e2e::{World, json};

use super::*;

const MODES: [&str; 3] = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"];
const LOGS: [&str; 3] = ["api", "audit", "scheduler"];

/// An argument one time in three, so that most cases get past the guards.
fn sometimes(rng: &mut Rng, value: Value) -> Value {
    if rng.u8(..3) == 0 { value } else { Value::Null }
}

fn seed(world: &World, rng: &mut Rng) {
    let public = rng.bool();
    let mode = pick(rng, &MODES);
    let auto = mode != "CONFIG_MAP" && rng.u8(..4) == 0;
    let mut request = json!({
        "version": pick(rng, &["1.31", "1.32", "1.33"]), "accessConfig": {"authenticationMode": mode},
        "resourcesVpcConfig": {"endpointPublicAccess": public, "endpointPrivateAccess": !public || rng.bool()},
        "deletionProtection": rng.u8(..4) == 0, "tags": {"team": pick(rng, &["a", "b"])},
    });
    if auto {
        let parts = json!({
            "computeConfig": {"enabled": true, "nodePools": ["system"], "nodeRoleArn": NODE_ROLE},
            "storageConfig": {"blockStorage": {"enabled": true}}, "bootstrapSelfManagedAddons": false,
            "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": true}},
        });
        request = merged(request, parts);
    }
    world.active_cluster_with("prod", request);
    if rng.bool() {
        world.active_fargate_profile("prod", "web", json!({}));
    }
    if mode != "CONFIG_MAP" && rng.bool() {
        world.add_access_entry("prod", PLATFORM, &subset(rng, &[ADMIN, VIEW]), json!({}));
    }
}

fn arguments(rng: &mut Rng) -> Value {
    let policies = [json!({"policy": ADMIN}), json!({"policy": VIEW, "namespaces": ["web"]})];
    let auto_modes = [
        json!({"enabled": false}),
        json!({"enabled": true}),
        json!({"enabled": true, "node_pools": ["general-purpose"], "node_role_arn": NODE_ROLE}),
        json!({"node_pools": []}),
    ];
    let choices = json!({
        "state": pick(rng, &["present", "absent"]), "cascade": true,
        "version": pick(rng, &["1.32", "1.33", "1.34", "1.43"]),
        "subnets": pick(rng, &[[SUBNET_A2, SUBNET_B1], [SUBNET_B2, SUBNET_A1], [SUBNET_A1, SUBNET_C1]]),
        "security_groups": subset(rng, &["nodes", SG_ADMIN]), "logging": subset(rng, &LOGS),
        "endpoint_public_access": rng.bool(), "endpoint_private_access": rng.bool(),
        "public_access_cidrs": [pick(rng, &["198.51.100.0/24", "0.0.0.0/0"])],
        "authentication_mode": pick(rng, &MODES[1..]), "support_type": pick(rng, &["STANDARD", "EXTENDED"]),
        "kms_key_arn": KMS_KEY, "deletion_protection": rng.bool(), "zonal_shift": rng.bool(),
        "auto_mode": pick(rng, &auto_modes), "tags": {pick(rng, &["team", "owner"]): "a"}, "purge_tags": true,
        "access_entries": [{
            "principal_arn": PLATFORM, "policies": subset(rng, &policies), "username": maybe(rng, &["platform"]),
        }],
    });
    let chosen = choices
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.clone(), sometimes(rng, value.clone())));
    creating(chosen.filter(|(_, value)| !value.is_null()).collect())
}

#[test]
fn a_run_fails_before_its_first_write_or_converges() {
    for_seeds(32, |rng| {
        let world = World::new();
        let existing = rng.u8(..5) > 0;
        if existing {
            seed(&world, rng);
        }
        fails_or_converges(&world, MODULE, arguments(rng), existing);
    });
}

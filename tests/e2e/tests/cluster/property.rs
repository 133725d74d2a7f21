//! From any starting state and with any valid arguments, a run fails before its first write or converges.

use converge_e2e::network::*;
use converge_e2e::property::{Rng, Tally, for_seeds, maybe, pick, subset};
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

fn sorted(list: &Value) -> Value {
    let mut items = list.as_array().cloned().unwrap_or_default();
    items.sort_by_key(Value::to_string);
    items.into()
}

/// What the simulator has of the cluster and of the entry of [`PLATFORM`], under the arguments' names.
fn stored(world: &World) -> Option<Value> {
    let cluster = world.cluster("prod")?;
    let (network, compute) = (&cluster["resourcesVpcConfig"], &cluster["computeConfig"]);
    let mut logs = cluster["logging"]["clusterLogging"].as_array().into_iter().flatten();
    let logs = logs.find(|group| group["enabled"] == true).unwrap_or(&Value::Null);
    let policy = |policy: Value| {
        let name = policy["policyArn"].as_str().unwrap().rsplit('/').next();
        json!([name, sorted(&policy["accessScope"]["namespaces"])])
    };
    let is_public = network["endpointPublicAccess"] == true;
    Some(json!({
        "version": cluster["version"], "subnets": sorted(&network["subnetIds"]),
        "security_groups": sorted(&network["securityGroupIds"]), "logging": sorted(&logs["types"]),
        "endpoint_public_access": network["endpointPublicAccess"],
        "endpoint_private_access": network["endpointPrivateAccess"],
        "public_access_cidrs": if is_public { sorted(&network["publicAccessCidrs"]) } else { json!([]) },
        "authentication_mode": cluster["accessConfig"]["authenticationMode"],
        "support_type": cluster["upgradePolicy"]["supportType"],
        "kms_key_arn": cluster["encryptionConfig"][0]["provider"]["keyArn"],
        "deletion_protection": cluster["deletionProtection"] == true,
        "zonal_shift": cluster["zonalShiftConfig"]["enabled"] == true, "tags": cluster["tags"],
        "enabled": compute["enabled"] == true, "node_pools": sorted(&compute["nodePools"]),
        "username": world.access_entry("prod", PLATFORM).map(|entry| entry["username"].clone()),
        "policies": sorted(&world.access_policies("prod", PLATFORM).into_iter().map(policy).collect()),
    }))
}

/// What [`stored`] must be after a run: as before, but for what was given.
fn expected(mut wanted: Value, args: &Value) -> Value {
    let entry = &args["access_entries"][0];
    for (name, value) in wanted.as_object_mut().unwrap() {
        let given = [args, &args["auto_mode"], entry].map(|part| &part[name]);
        let Some(given) = given.into_iter().find(|given| !given.is_null()) else { continue };
        let each = |convert: fn(&Value) -> Value| given.as_array().unwrap().iter().map(convert).collect();
        *value = match name.as_str() {
            "tags" if args["purge_tags"] != true => merged(&*value, given),
            "security_groups" => {
                sorted(&each(|group| if group == "nodes" { json!(SG_NODES) } else { group.clone() }))
            }
            "policies" => sorted(&each(|policy| json!([policy["policy"], sorted(&policy["namespaces"])]))),
            _ if given.is_array() => sorted(given),
            _ => given.clone(),
        };
    }
    // A private endpoint has no list of addresses, and one that turns public starts open to all.
    if wanted["endpoint_public_access"] == false {
        wanted["public_access_cidrs"] = json!([]);
    } else if wanted["public_access_cidrs"] == json!([]) {
        wanted["public_access_cidrs"] = json!(["0.0.0.0/0"]);
    }
    if wanted["enabled"] == false {
        wanted["node_pools"] = json!([]);
    }
    if !entry.is_null() && wanted["username"].is_null() {
        wanted["username"] = "arn:aws:sts::123456789012:assumed-role/platform/{{SessionName}}".into();
    }
    wanted
}

#[test]
fn a_run_fails_before_its_first_write_or_converges() {
    let tally = Tally::default();
    for_seeds(32, |rng| {
        let world = World::new();
        let existing = rng.u8(..5) > 0;
        if existing {
            seed(&world, rng);
        }
        let (args, before) = (arguments(rng), stored(&world));
        let run = tally.run(&world, MODULE, &args, existing);
        let after = stored(&world);
        if run.failed() {
            return assert_eq!(after, before, "{run}");
        }
        assert_eq!(after.is_none(), args["state"] == "absent", "{run}");
        let Some(after) = after else { return };
        // What a new cluster was not given is up to EKS.
        assert_eq!(after, expected(before.unwrap_or(after.clone()), &args), "{run}");
    });
    tally.assert_percentages(50, 45);
}

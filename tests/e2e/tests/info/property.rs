//! From any cluster, the exported tasks change nothing there, and make it again in an empty account.

use converge_e2e::network::*;
use converge_e2e::property::{self, Rng, maybe, pick, subset};
use converge_e2e::{Value, World, encode, json, merged};

use crate::info::{DEV, INFO, WEB_ROLE, associate, export, instant_world, tasks};

const AUTO_ROLE: &str = "arn:aws:iam::123456789012:role/auto-nodes";

#[test]
fn the_export_changes_nothing_here_and_makes_the_same_cluster_elsewhere() {
    property::for_seeds(12, |rng| {
        let here = instant_world();
        seed(&here, rng);
        let exported = export(&here);
        assert_eq!(exported.warnings(), [""; 0], "{exported}");

        autoscale(&here);
        let before = here.snapshot();
        for (module, args) in tasks(&exported) {
            here.run(module, as_ansible_passes(args)).assert_unchanged();
        }
        let platform = here.run("eks_platform", &exported["platform"]).assert_unchanged();
        assert_eq!(platform["unlisted"], json!([]), "{platform}");
        assert_eq!(here.snapshot(), before);
        assert_eq!(export(&here)["tasks"], exported["tasks"]);

        let elsewhere = instant_world();
        for (module, args) in tasks(&exported) {
            elsewhere.run(module, as_ansible_passes(args)).success();
        }
        elsewhere.settle();
        assert_eq!(export(&elsewhere)["tasks"], exported["tasks"]);
        // Equal exports would also hold if both lacked a setting.
        assert_eq!(settings(&elsewhere), settings(&here));
    });
}

fn as_ansible_passes(args: &Value) -> Value {
    serde_json::from_str(&args.to_string().replace("{% raw %}", "").replace("{% endraw %}", "")).unwrap()
}

/// All that EKS describes of the cluster and its contents, but for what it makes up or moves.
fn settings(world: &World) -> Value {
    let parts = ["nodegroups", "fargate_profiles", "addons", "access_entries", "pod_identity_associations"];
    let mut all = world.run(INFO, json!({"name": "prod", "include": parts})).success()["clusters"].clone();
    normalize(&mut all);
    all
}

fn normalize(value: &mut Value) {
    const MADE_UP: &str = "created_at modified_at status health endpoint certificate_authority identity resources \
        cluster_security_group_id nodegroup_arn fargate_profile_arn addon_arn access_entry_arn association_arn \
        association_id owner_arn desired_size release_version";
    let is_off = |value: &Value| [json!({}), json!([]), json!({"enabled": false})].contains(value);
    match value {
        Value::String(text) if text.contains(":podidentityassociation/") => text.clear(),
        Value::Array(items) => {
            items.iter_mut().for_each(normalize);
            items.sort_by_key(Value::to_string);
        }
        Value::Object(members) => {
            if let Some(Value::String(text)) = members.get("configuration_values") {
                members["configuration_values"] = serde_saphyr::from_str(text).unwrap();
            }
            members.values_mut().for_each(normalize);
            members.retain(|name, value| !MADE_UP.split(' ').any(|it| it == name) && !is_off(value));
            members.sort_keys();
        }
        _ => {}
    }
}

fn autoscale(world: &World) {
    for group in ["a", "b"].into_iter().filter_map(|name| world.nodegroup("prod", name)) {
        world.edit(group["nodegroupArn"].as_str().unwrap(), |group| {
            group["scalingConfig"]["desiredSize"] = group["scalingConfig"]["maxSize"].clone();
        });
    }
}

fn seed(world: &World, rng: &mut Rng) {
    let mode = pick(rng, &["CONFIG_MAP", "API_AND_CONFIG_MAP", "API", "API"]);
    world.active_cluster_with("prod", cluster(rng, mode));
    if mode != "CONFIG_MAP" {
        seed_entries(world, rng);
    }
    for name in subset(rng, &["a", "b"]) {
        world.active_nodegroup("prod", name, nodegroup(rng));
    }
    for name in subset(rng, &["jobs", "web"]) {
        let selectors = json!([{"namespace": "z-*", "labels": {"computeType": "1.30"}}, {"namespace": name}]);
        let subnets = maybe(rng, &[[SUBNET_B2, SUBNET_A2]]);
        let extra = json!({"selectors": maybe(rng, &[selectors]), "subnets": subnets, "tags": tags(rng)});
        world.active_fargate_profile("prod", name, without_nulls(extra));
    }
    for name in subset(rng, &["coredns", "kube-proxy", "vpc-cni"]) {
        world.active_addon("prod", name, addon(rng, name));
    }
    for account in subset(rng, &["web", "api"]) {
        let policy =
            json!({"Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "${aws:userid}"}]});
        let narrowed = json!({"disableSessionTags": true, "policy": policy.to_string()});
        let chained = json!({"targetRoleArn": format!("arn:aws:iam::{OTHER_ACCOUNT}:role/target")});
        let extra = merged(pick(rng, &[json!({}), narrowed, chained]), json!({"tags": tags(rng)}));
        associate(world, account, without_nulls(extra));
    }
}

/// A null would remove the simulator's default from the request.
fn without_nulls(mut extra: Value) -> Value {
    extra.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    extra
}

fn tags(rng: &mut Rng) -> Option<Value> {
    maybe(rng, &[json!({"costCenter": "007", "empty": ""}), json!({"a b": "true"})])
}

fn cluster(rng: &mut Rng, mode: &str) -> Value {
    let has_api = mode != "CONFIG_MAP";
    let access = [
        json!({}),
        json!({"endpointPublicAccess": false, "endpointPrivateAccess": true}),
        json!({"endpointPrivateAccess": true, "publicAccessCidrs": ["203.0.113.0/24", "198.51.100.7/32"]}),
    ];
    let groups = json!({"securityGroupIds": subset(rng, &[SG_CONTROL_PLANE, SG_ADMIN])});
    let remote = json!({
        "remoteNodeNetworks": [{"cidrs": ["192.168.0.0/24"]}], "remotePodNetworks": [{"cidrs": ["192.168.8.0/24"]}],
    });
    let logs = |types| json!({"clusterLogging": [{"types": types, "enabled": true}]});
    let mut request = json!({
        "version": pick(rng, &["1.33", "1.34"]),
        "resourcesVpcConfig": merged(pick(rng, &access), groups),
        "kubernetesNetworkConfig":
            pick(rng, &[json!({}), json!({"ipFamily": "ipv6"}), json!({"serviceIpv4Cidr": "172.16.0.0/20"})]),
        "accessConfig": {
            "authenticationMode": mode, "bootstrapClusterCreatorAdminPermissions": !has_api || rng.bool(),
        },
        "logging": maybe(rng, &[logs(vec!["api"]), logs(vec!["audit", "controllerManager"])]),
        "encryptionConfig": maybe(rng, &[json!([{"resources": ["secrets"], "provider": {"keyArn": KMS_KEY}}])]),
        "upgradePolicy": maybe(rng, &[json!({"supportType": "STANDARD"})]),
        "zonalShiftConfig": maybe(rng, &[json!({"enabled": true})]),
        "deletionProtection": rng.bool(),
        "controlPlaneScalingConfig": maybe(rng, &[json!({"tier": "tier-xl"})]),
        "remoteNetworkConfig": maybe(rng, &[remote]).filter(|_| has_api),
        "tags": tags(rng),
    });
    if has_api && rng.u8(..3) == 0 {
        let pools = json!({"enabled": true, "nodePools": ["system"], "nodeRoleArn": AUTO_ROLE});
        request["computeConfig"] = pick(rng, &[json!({"enabled": true}), pools]);
        request["storageConfig"] = json!({"blockStorage": {"enabled": true}});
        request["kubernetesNetworkConfig"]["elasticLoadBalancing"] = json!({"enabled": true});
        request["bootstrapSelfManagedAddons"] = json!(false);
    }
    request
}

fn seed_entries(world: &World, rng: &mut Rng) {
    for principal in subset(rng, &[DEV, "arn:aws:iam::123456789012:user/people/ann"]) {
        let extra = json!({
            "username": maybe(rng, &["ann", "dev:{{SessionName}}"]),
            "kubernetesGroups": subset(rng, &["web", "jobs"]),
            "tags": tags(rng),
        });
        world.add_access_entry("prod", principal, &subset(rng, &["AmazonEKSViewPolicy"]), extra);
        if rng.bool() {
            let grant = json!({
                "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy",
                "accessScope": {"type": "namespace", "namespaces": ["web", "dev-*"]},
            });
            let path = format!("/clusters/prod/access-entries/{}/access-policies", encode(principal));
            world.eks_now("POST", &path, grant);
        }
    }
    // These are EKS's own only if a node group uses the role, and they have no tags.
    if let Some(kind) = maybe(rng, &["EC2_LINUX", "HYBRID_LINUX"]) {
        world.add_access_entry("prod", NODE_ROLE, &[], json!({"type": kind, "tags": tags(rng)}));
    }
}

fn nodegroup(rng: &mut Rng) -> Value {
    let machines = [
        json!({}),
        json!({"launchTemplate": {"name": "workers", "version": "1"}, "instanceTypes": ["m5.large"]}),
        json!({"launchTemplate": {"id": TEMPLATE_CUSTOM_AMI}}),
        json!({"amiType": "BOTTLEROCKET_ARM_64", "instanceTypes": ["t4g.large", "m6g.large"], "diskSize": 80}),
        json!({"remoteAccess": {"ec2SshKey": "ops", "sourceSecurityGroups": [SG_ADMIN]}, "capacityType": "SPOT"}),
        json!({"warmPoolConfig": {"enabled": true, "minSize": 1, "poolState": "STOPPED"}}),
    ];
    let limits =
        [json!({"maxUnavailablePercentage": 30}), json!({"maxUnavailable": 2, "updateStrategy": "MINIMAL"})];
    let exception = json!({
        "nodeMonitoringCondition": "AcceleratedHardwareReady", "nodeUnhealthyReason": "NvidiaXID13Error",
        "minRepairWaitTimeMins": 10, "repairAction": "NoAction",
    });
    let repair = [
        json!({"enabled": true}),
        json!({"enabled": true, "maxParallelNodesRepairedCount": 2, "nodeRepairConfigOverrides": [exception]}),
    ];
    let taints = [
        json!({"key": "gpu", "effect": "NO_SCHEDULE"}),
        json!({"key": "a", "value": "1", "effect": "NO_EXECUTE"}),
    ];
    let settings = json!({
        "scalingConfig": {"minSize": rng.u8(..3), "desiredSize": 3, "maxSize": rng.u8(4..9)},
        "updateConfig": maybe(rng, &limits),
        "nodeRepairConfig": maybe(rng, &repair),
        "labels": maybe(rng, &[json!({"poolName": "1.30", "example.com/spot": "true"})]),
        "taints": subset(rng, &taints),
        "tags": tags(rng),
    });
    merged(settings, pick(rng, &machines))
}

fn addon(rng: &mut Rng, name: &str) -> Value {
    let configurations = [
        r#"{"podLabels": {"a": "", "b": "{{ x }}"}, "tolerations": []}"#,
        "# A note.\npodLabels:\n  teamName: web\n",
    ];
    let roles = [
        json!({}),
        json!({"serviceAccountRoleArn": WEB_ROLE}),
        json!({"podIdentityAssociations": [{"serviceAccount": name, "roleArn": WEB_ROLE}]}),
    ];
    let settings = json!({
        "addonVersion": maybe(rng, &["v1.19.6-eksbuild.7"]).filter(|_| name == "vpc-cni"),
        "configurationValues": maybe(rng, &configurations),
        "namespaceConfig": maybe(rng, &[json!({"namespace": "addons"})]),
        "tags": tags(rng),
    });
    merged(settings, pick(rng, &roles))
}

//! A second opinion on the wire format, from emulators that others wrote. boto3 seeds and inspects them.

use std::path::PathBuf;

use converge_e2e::network::*;
use converge_e2e::programs::{self, Server};
use converge_e2e::{Outcome, Value, World, json, merged};

use crate::workloads::{ASSOCIATION, NODEGROUP, OTHER_ROLE, association, group, whole_group};

const BOTO: &str = "
import boto3, json, sys
reply = getattr(boto3.client(sys.argv[1]), sys.argv[2])(**json.loads(sys.argv[3]))
print(json.dumps(reply, default=str))
";

struct Emulated {
    world: World,
    python: PathBuf,
    _server: Server,
}

impl Emulated {
    /// With the cluster `prod`.
    fn new(start: fn() -> Option<Server>) -> Option<Self> {
        let (python, server, mut world) = (programs::python_with_boto()?, start()?, World::new());
        world.set_env("AWS_ENDPOINT_URL", server.url());
        world.set_env("AWS_DEFAULT_REGION", REGION);
        let emulated = Self { world, python, _server: server };
        let cluster = json!({"name": "prod", "roleArn": CLUSTER_ROLE, "version": "1.33", "resourcesVpcConfig": {"subnetIds": SUBNETS}});
        emulated.boto("eks", "create_cluster", cluster);
        Some(emulated)
    }

    fn boto(&self, service: &str, method: &str, args: Value) -> Value {
        let mut command = self.world.command(&self.python);
        let output = command.args(["-c", BOTO, service, method, &args.to_string()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn converges(&self, module: &str, args: Value, operations: &[&str]) -> Outcome {
        // A short limit turns an emulator that ignores a write into a prompt failure.
        let outcome = self.world.converges(module, merged(args, json!({"wait_timeout": 30})));
        assert_eq!(outcome.operations(), operations, "{outcome}");
        outcome
    }
}

#[test]
fn node_groups_against_moto() {
    let Some(moto) = Emulated::new(programs::moto) else { return };
    // moto gives every group this key, and a replacement checks that it exists.
    moto.boto("ec2", "create_key_pair", json!({"KeyName": "eksKeypair"}));
    let taints = json!([{"key": "gpu", "value": "yes", "effect": "NO_SCHEDULE"}]);
    let args = whole_group(json!({
        "instance_types": ["m5.large"], "disk_size": 40, "capacity_type": "SPOT", "ami_type": "AL2023_x86_64_STANDARD",
        "scaling_config": {"min_size": 1, "max_size": 4}, "labels": {"appName": "web"}, "taints": taints,
        "tags": {"costCenter": "7"},
    }));
    moto.converges(NODEGROUP, args, &["CreateNodegroup"]);
    let describe = || {
        moto.boto("eks", "describe_nodegroup", json!({"clusterName": "prod", "nodegroupName": "workers"}))["nodegroup"].take()
    };
    let stored = describe();
    assert_eq!(stored["scalingConfig"], json!({"minSize": 1, "maxSize": 4, "desiredSize": 1}));
    assert_eq!((&stored["taints"], &stored["diskSize"]), (&taints, &json!(40)));
    assert_eq!((&stored["labels"]["appName"], &stored["tags"]["costCenter"]), (&json!("web"), &json!("7")));

    let taints = json!([{"key": "team", "value": "ml", "effect": "NO_EXECUTE"}]);
    // moto has no DescribeUpdate to wait with.
    let edits =
        json!({"wait": false, "scaling_config": {"min_size": 2}, "labels": {"tier": "1"}, "taints": taints});
    moto.converges(NODEGROUP, group(edits), &["UpdateNodegroupConfig"]);

    moto.world.refuses(NODEGROUP, group(json!({"disk_size": 50})), "immutable");
    // The cluster's endpoint is a name that moto has made up.
    let replace = |extra| merged(whole_group(extra), json!({"replace": true, "use_kubernetes": false}));
    for (extra, says) in [
        (json!({"instance_types": ["m5.lrage"]}), "m5.lrage"),
        (json!({"remote_access": {"ec2_ssh_key": "nobodys"}}), "nobodys"),
    ] {
        moto.world.run(NODEGROUP, replace(extra)).failure("not_found").assert_msg(says);
    }
    for extra in [json!({"instance_types": ["m6g.large"]}), json!({"ami_type": "AL2023_ARM_64_STANDARD"})] {
        moto.world.refuses(NODEGROUP, replace(extra), "refused").assert_msg("cannot run");
    }
    moto.converges(
        NODEGROUP,
        replace(json!({"disk_size": 50})),
        &["CreateNodegroup", "DeleteNodegroup"].repeat(2),
    );
    let stored = describe();
    assert_eq!((&stored["taints"], &stored["diskSize"]), (&taints, &json!(50)));
    assert_eq!(stored["scalingConfig"], json!({"minSize": 2, "maxSize": 4, "desiredSize": 2}));
    assert_eq!(stored["labels"], json!({"tier": "1"}));

    moto.converges(
        NODEGROUP,
        group(json!({"state": "absent", "use_kubernetes": false})),
        &["DeleteNodegroup"],
    );
    assert_eq!(moto.boto("eks", "list_nodegroups", json!({"clusterName": "prod"}))["nodegroups"], json!([]));
}

#[test]
fn launch_settings_against_moto() {
    let Some(moto) = Emulated::new(programs::moto) else { return };
    let settings = json!({
        "volume": {"size": 80, "iops": 4000}, "kubelet": {"maxPods": 58}, "user_data": "#!/bin/sh\ntrue\n",
        "instance_tags": {"team": "web"},
        "template": {"monitoring": {"enabled": true}, "network_interfaces": [{"device_index": 0}]},
    });
    let task = |extra| merged(whole_group(extra), json!({"use_kubernetes": false}));
    moto.converges(
        NODEGROUP,
        task(json!({"launch_settings": settings})),
        &["CreateLaunchTemplate", "CreateNodegroup"],
    );
    // moto cannot roll a group, so a replacement brings the second version.
    let spot = json!({"launch_settings": {"imds_hop_limit": 2}, "capacity_type": "SPOT", "replace": true});
    let (create, delete) = ("CreateNodegroup", "DeleteNodegroup");
    moto.converges(NODEGROUP, task(spot), &["CreateLaunchTemplateVersion", create, delete, create, delete]);

    let latest = json!({"LaunchTemplateName": "converge/prod/workers", "Versions": ["2"]});
    let versions = moto.boto("ec2", "describe_launch_template_versions", latest);
    let data = &versions["LaunchTemplateVersions"][0]["LaunchTemplateData"];
    let imds = json!({"HttpTokens": "required", "HttpPutResponseHopLimit": 2, "HttpEndpoint": "enabled", "InstanceMetadataTags": "disabled"});
    let ebs = json!({"Encrypted": true, "DeleteOnTermination": true, "Iops": 4000, "VolumeSize": 80, "VolumeType": "gp3"});
    assert_eq!((&data["MetadataOptions"], &data["BlockDeviceMappings"][0]["Ebs"]), (&imds, &ebs));
    assert_eq!(data["TagSpecifications"][2]["Tags"], json!([{"Key": "team", "Value": "web"}]));
    assert_eq!(
        (&data["Monitoring"]["Enabled"], &data["NetworkInterfaces"][0]["DeviceIndex"]),
        (&json!(true), &json!(0))
    );

    moto.converges(NODEGROUP, task(json!({"state": "absent"})), &[delete, "DeleteLaunchTemplate"]);
    assert_eq!(moto.boto("ec2", "describe_launch_templates", json!({}))["LaunchTemplates"], json!([]));
}

#[test]
fn pod_identity_against_ministack() {
    let Some(ministack) = Emulated::new(programs::ministack) else { return };
    let neighbour = association(json!({"service_account": "other"}));
    ministack.converges(ASSOCIATION, neighbour.clone(), &["CreatePodIdentityAssociation"]);
    let created = ministack.converges(
        ASSOCIATION,
        association(json!({"tags": {"appName": "web"}})),
        &["CreatePodIdentityAssociation"],
    );
    ministack.converges(
        ASSOCIATION,
        association(json!({"role_arn": OTHER_ROLE})),
        &["UpdatePodIdentityAssociation"],
    );
    let by_id = json!({"clusterName": "prod", "associationId": created["association_id"]});
    let stored = ministack.boto("eks", "describe_pod_identity_association", by_id)["association"].take();
    assert_eq!((&stored["roleArn"], &stored["tags"]), (&json!(OTHER_ROLE), &json!({"appName": "web"})));
    ministack.converges(
        ASSOCIATION,
        association(json!({"state": "absent"})),
        &["DeletePodIdentityAssociation"],
    );
    ministack.world.unchanged(ASSOCIATION, neighbour);
}

//! `launch_settings`: the life of the template that a node group owns.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Outcome, Value, World, json, merged, side_by_side};

use super::{NODEGROUP, group, prod, prod_with_group, whole_group};

const NAME: &str = "converge/prod/workers";
const MAKE: &str = "CreateLaunchTemplate";
const VERSION: &str = "CreateLaunchTemplateVersion";
const REMOVE: &str = "DeleteLaunchTemplate";
const ROLL: &str = "UpdateNodegroupVersion";
const CREATE: &str = "CreateNodegroup";
const DELETE: &str = "DeleteNodegroup";
const SCRIPT: &str = "#!/bin/sh\necho hunter2-is-secret\n";

/// The template of `workers`, or null.
pub fn template(world: &World) -> Value {
    world.snapshot()["network"][format!("{REGION}/{NAME}")].take()
}

/// The data of the version that `workers` runs, under the names of EC2's requests.
pub fn running(world: &World) -> Value {
    let version = world.nodegroup("prod", "workers").unwrap()["launchTemplate"]["version"].take();
    template(world)["versions"][version.as_str().unwrap().parse::<usize>().unwrap() - 1]["data"].take()
}

fn with(settings: Value) -> Value {
    whole_group(json!({"launch_settings": settings}))
}

fn made(args: Value) -> World {
    let world = prod();
    world.run(NODEGROUP, args).success();
    world
}

#[track_caller]
fn does(world: &World, args: Value, operations: &[&str]) -> Outcome {
    let run = world.converges_as_planned(NODEGROUP, args);
    assert_eq!(run.operations(), operations, "{run}");
    run
}

/// Later releases find the template by its name and tag, and read its versions.
#[test]
fn an_empty_object_gives_hardened_nodes_in_a_form_that_never_changes() {
    let world = prod();
    does(&world, merged(with(json!({})), json!({"tags": {"team": "web"}})), &[MAKE, CREATE]);
    let stored = template(&world);
    assert_eq!(stored["tags"], json!({"converge:launch-template-for": "prod/workers", "team": "web"}));
    let ebs =
        json!({"Encrypted": "true", "DeleteOnTermination": "true", "VolumeSize": "20", "VolumeType": "gp3"});
    let data = json!({
        "BlockDeviceMapping": [{"DeviceName": "/dev/xvda", "Ebs": ebs}],
        "MetadataOptions": {
            "HttpTokens": "required", "HttpPutResponseHopLimit": "1", "HttpEndpoint": "enabled",
            "InstanceMetadataTags": "disabled",
        },
    });
    assert_eq!(
        stored["versions"],
        json!([{"description": "converge:ami-type=AL2023_x86_64_STANDARD", "data": data}])
    );

    does(&world, group(json!({"state": "absent", "wait": false})), &[DELETE, REMOVE]);
    assert_eq!(template(&world), Value::Null);

    let (cluster, name) = ("c".repeat(100), "n".repeat(63));
    world.active_cluster(&cluster);
    let long = world.run(NODEGROUP, merged(with(json!({})), json!({"cluster_name": cluster, "name": name})));
    assert_eq!(long.success()["launch_template"]["name"], format!("converge/{cluster}/n.8aaf38685a68ec01"));
}

#[test]
fn each_change_is_one_version_and_one_roll_and_the_rest_stays() {
    let world = prod();
    let settings = json!({
        "volume": {"iops": 4000, "throughput": 250, "kms_key_id": KMS_KEY},
        "security_groups": ["nodes", SG_ADMIN], "kubelet": {"maxPods": "58"}, "user_data": SCRIPT,
        "instance_tags": {"team": "a<b", "empty": ""},
        "template": {
            "monitoring": {"enabled": true}, "metadata_options": {"http_protocol_ipv6": "enabled"},
            "block_device_mappings": [{"device_name": "/dev/sdf", "ebs": {"volume_size": 500}}],
        },
    });
    let first = merged(with(settings), json!({"disk_size": 80, "remote_access": {"ec2_ssh_key": "ops"}}));
    let created = does(&world, first, &[MAKE, CREATE]).assert_warning("AWSServiceRoleForAutoScaling");
    let data = running(&world);
    let own = world.cluster("prod").unwrap()["resourcesVpcConfig"]["clusterSecurityGroupId"].take();
    let groups = data["SecurityGroupId"].as_array().unwrap();
    assert!(
        groups.len() == 3 && [json!(SG_NODES), json!(SG_ADMIN), own].iter().all(|id| groups.contains(id))
    );
    assert_eq!((&data["KeyName"], data["TagSpecification"].as_array().unwrap().len()), (&json!("ops"), 3));
    for disk in data["BlockDeviceMapping"].as_array().unwrap() {
        assert_eq!((&disk["Ebs"]["Encrypted"], &disk["Ebs"]["KmsKeyId"]), (&json!("true"), &json!(KMS_KEY)));
    }

    // A result can be given back, and a task that names nothing still shows the settings.
    let shown = world.unchanged(NODEGROUP, group(json!({})))["launch_settings"].clone();
    assert_eq!((&shown, &shown["user_data"]), (&created["launch_settings"], &json!("********")));
    world.unchanged(NODEGROUP, group(json!({"launch_settings": shown})));

    let grown = json!({"disk_size": 100, "launch_settings": {"imds_hop_limit": 2}, "scaling_config": {"desired_size": 2}});
    does(&world, group(grown), &[VERSION, "UpdateNodegroupConfig", ROLL]);
    let mut expected = data;
    expected["MetadataOptions"]["HttpPutResponseHopLimit"] = "2".into();
    expected["BlockDeviceMapping"][1]["Ebs"]["VolumeSize"] = "100".into();
    assert_eq!(running(&world), expected);

    let edit = group(json!({"launch_settings": {"user_data": format!("{SCRIPT}true\n")}}));
    let plan = world.module(NODEGROUP).args(edit).check().diff().run().assert_changed();
    assert_eq!(plan["diff"]["after"]["launch_settings"], json!({"user_data": "******** (changed)"}));
    assert!(!plan.stdout.contains("hunter2") && !created.stdout.contains("hunter2"), "{plan}");

    // An upgrade rolls the group on the version that it has.
    world.run("eks_upgrade", json!({"name": "prod", "version": "1.34"})).assert_changed();
    assert_eq!(world.nodegroup("prod", "workers").unwrap()["version"], "1.34");
    assert_eq!(running(&world), expected);

    let cleared = json!({
        "volume": {"type": "gp2", "kms_key_id": ""}, "security_groups": [], "kubelet": {}, "user_data": "",
        "instance_tags": {}, "template": {"key_name": ""},
    });
    does(&world, group(json!({"launch_settings": cleared})), &[VERSION, ROLL]);
    assert_eq!(running(&world).as_object().unwrap().len(), 2, "{}", running(&world));
    assert_eq!(template(&world)["versions"].as_array().unwrap().len(), 3);
}

#[test]
fn an_export_rebuilds_the_template_and_a_cascade_removes_it() {
    let settings = json!({"user_data": SCRIPT, "ami_id": AMI_AL2023, "security_groups": ["nodes"]});
    let world = made(with(settings));
    let info = |extra| world.run("eks_cluster_info", merged(json!({"name": "prod"}), extra)).success();
    let listed = info(json!({"include": ["nodegroups"]}));
    assert!(listed.stdout.contains("launch_settings") && !listed.stdout.contains("hunter2"), "{listed}");
    let export = info(json!({"export": true})).assert_warning("private");
    let tasks = export["tasks"].as_array().unwrap();
    let task = tasks.iter().find_map(|task| task.get("converge.aws.eks_nodegroup")).unwrap();
    world.unchanged(NODEGROUP, task);

    let teardown = json!({"name": "prod", "state": "absent", "cascade": true, "wait": true});
    assert_eq!(world.converges_as_planned("eks_cluster", teardown).operations().last(), Some(&REMOVE));
    assert_eq!(template(&world), Value::Null);

    // The new nodes join only if they get the new cluster's endpoint and security group.
    world.active_cluster("prod");
    assert_eq!(does(&world, task.clone(), &[MAKE, CREATE])["status"], "ACTIVE");
}

#[test]
fn a_no_op_takes_two_round_trips() {
    let args = with(json!({"security_groups": ["nodes"], "kubelet": {"maxPods": 58}}));
    let world = made(args.clone());
    // None of the second round is answered until all of it has been sent.
    let second = ["DescribeCluster", "DescribeLaunchTemplates", "DescribeSecurityGroups"];
    let mut held = Vec::from(second.map(|operation| world.inject(Fault::Hang.on(operation))));
    held.extend([1, 2].map(|nth| world.inject(Fault::Hang.on("DescribeLaunchTemplateVersions").nth(nth))));
    let run = world.module(NODEGROUP).args(args).spawn();
    held.iter().for_each(|fault| fault.wait_for_hit());
    held.iter().for_each(|fault| fault.release());
    let run = run.wait().assert_unchanged();
    assert_eq!(run.requests().len(), 1 + held.len(), "{run}");
}

#[test]
fn a_rerun_after_a_kill_makes_no_second_version_even_if_it_cannot_see_the_first() {
    let world = made(with(json!({})));
    let args = with(json!({"imds_hop_limit": 2}));
    let hang = world.inject(Fault::HangAfter.on(VERSION));
    let killed = world.module(NODEGROUP).args(&args).spawn();
    hang.wait_for_hit();
    killed.kill();
    assert_eq!(world.check(NODEGROUP, &args).operations(), [ROLL]);

    world.inject(Fault::StaleRead.on("DescribeLaunchTemplates"));
    world.inject(Fault::StaleRead.on("DescribeLaunchTemplateVersions").times(2));
    world.hold(Op::TemplateUnseen);
    let rerun = world.module(NODEGROUP).args(&args).spawn();
    world.wait_until("EKS's refusal", || world.calls_to(ROLL).iter().any(|call| call.error_code.is_some()));
    world.release(Op::TemplateUnseen);
    rerun.wait().assert_changed();
    assert_eq!(template(&world)["versions"].as_array().unwrap().len(), 2);
    assert_eq!(running(&world)["MetadataOptions"]["HttpPutResponseHopLimit"], "2");
}

#[test]
fn replacements_share_one_template_and_leave_none_behind() {
    let world = prod_with_group(json!({"diskSize": 70}));
    world.refuses(NODEGROUP, with(json!({})), "immutable").assert_msg("`replace: true`");
    let replace = |extra| merged(whole_group(extra), json!({"replace": true}));
    let plan = world.module(NODEGROUP).args(replace(json!({"launch_settings": {}}))).check().diff().run();
    let hardened = json!({"imds_hop_limit": 1, "volume": {"size": 70, "type": "gp3"}});
    assert_eq!(plan["diff"]["before"], json!({"launch_settings": {"volume": {"size": 70}}}));
    assert_eq!(plan["diff"]["after"], json!({"launch_settings": hardened}));
    let adopted = does(
        &world,
        replace(json!({"launch_settings": {"kubelet": {"maxPods": 30}}})),
        &[MAKE, CREATE, DELETE, CREATE, DELETE],
    );
    let creations: Vec<_> = adopted.calls.iter().filter(|call| call.operation == CREATE).collect();
    assert_eq!(creations[0].body["launchTemplate"], creations[1].body["launchTemplate"]);
    assert_eq!(adopted["launch_settings"]["volume"]["size"], 70);

    // The settings move to the new family's disk and form, though the task names none of them.
    let moved = does(
        &world,
        replace(json!({"ami_type": "BOTTLEROCKET_x86_64"})),
        &[VERSION, CREATE, DELETE, CREATE, DELETE],
    );
    assert_eq!(moved["launch_settings"], adopted["launch_settings"]);
    let data_disk = running(&world)["BlockDeviceMapping"][1].take();
    assert_eq!(
        (&data_disk["DeviceName"], &data_disk["Ebs"]["VolumeSize"]),
        (&json!("/dev/xvdb"), &json!("70"))
    );

    let theirs = json!({"launch_template": {"name": "workers"}, "replace_strategy": "delete_first"});
    does(&world, replace(theirs), &[DELETE, CREATE, REMOVE]);
    world
        .refuses(NODEGROUP, replace(json!({"launch_settings": {}})), "refused")
        .assert_msg("purge_launch_template");
}

#[test]
fn an_ami_of_ones_own_rolls_forward_only() {
    let own = |ami| merged(with(json!({"ami_id": ami})), json!({"ami_type": "AL2023_x86_64_STANDARD"}));
    let world = prod();
    assert_eq!(does(&world, own(AMI_AL2023), &[MAKE, CREATE])["ami_type"], "CUSTOM");
    let grown = group(json!({"disk_size": 100}));
    let plan = world.module(NODEGROUP).args(grown).check().diff().run().assert_changed();
    assert_eq!(plan["diff"]["before"]["launch_settings"]["volume"]["size"], 20);
    assert_eq!(does(&world, own(AMI_AL2023_NEWER), &[VERSION, ROLL])["release_version"], AMI_AL2023_NEWER);
    assert!(
        !world
            .run(NODEGROUP, own(AMI_AL2023))
            .assert_no_write()
            .assert_warning("allow_downgrade")
            .converged()
    );
    world.refuses(NODEGROUP, own(""), "immutable").assert_msg("ami_id");
    let dropped = merged(own(""), json!({"replace": true}));
    let plan = world.module(NODEGROUP).args(dropped).check().flag("--output").flag("text").raw().run().stdout;
    assert_eq!(plan.matches("launch_settings.ami_id").count(), 1, "{plan}");
    world.refuses(NODEGROUP, own(AMI_WINDOWS), "refused").assert_msg("is for Windows");
    does(&world, merged(own(AMI_AL2023), json!({"allow_downgrade": true})), &[VERSION, ROLL]);
}

#[test]
fn no_ami_is_rolled_out_while_its_date_cannot_be_read() {
    let world = made(with(json!({"ami_id": AMI_AL2023_NEWER})));
    world.inject(Fault::Deny.on("DescribeImages").always());
    world.refuses(NODEGROUP, with(json!({"ami_id": AMI_AL2023})), "access_denied");
}

#[test]
fn only_a_template_with_our_tag_and_no_user_is_touched() {
    let world = made(with(json!({})));
    world.active_cluster("staging");
    world.active_nodegroup("staging", "borrower", json!({"launchTemplate": {"name": NAME}}));
    let absent = group(json!({"state": "absent"}));
    world.inject(Fault::Deny.on("ListNodegroups").always());
    world.refuses(NODEGROUP, &absent, "access_denied");
    world.clear_faults();
    does(&world, absent.clone(), &[DELETE]).assert_warning("node group borrower of cluster staging");
    world.eks_now("DELETE", "/clusters/staging/node-groups/borrower", Value::Null);
    does(&world, absent.clone(), &[REMOVE]);

    world.try_ec2(MAKE, &[("LaunchTemplateName", NAME), ("LaunchTemplateData.KeyName", "ops")]).unwrap();
    world.refuses(NODEGROUP, with(json!({})), "refused").assert_msg("without our tag");
    world.unchanged(NODEGROUP, absent);
}

#[test]
fn a_cascade_leaves_a_template_that_another_cluster_uses() {
    let world = made(with(json!({})));
    world.active_cluster("staging");
    world.active_nodegroup("staging", "borrower", json!({"launchTemplate": {"name": NAME}}));
    let teardown = json!({"name": "prod", "state": "absent", "cascade": true, "wait": true});
    world.run("eks_cluster", teardown).success().assert_warning("node group borrower of cluster staging");
    assert_ne!(template(&world), Value::Null);
}

#[test]
fn a_template_that_comes_into_use_during_the_run_stays() {
    let world = made(with(json!({})));
    world.eks_now("DELETE", "/clusters/prod/node-groups/workers", Value::Null);
    let held = world.inject(Fault::Hang.on("ListClusters").nth(2));
    let running = world.module(NODEGROUP).args(group(json!({"state": "absent"}))).spawn();
    held.wait_for_hit();
    world.active_nodegroup("prod", "borrower", json!({"launchTemplate": {"name": NAME}}));
    held.release();
    running.wait().success().assert_no_write().assert_warning("node group borrower");
}

#[test]
fn a_deleted_template_is_reported_and_a_replacement_makes_it_again() {
    let world = made(with(json!({})));
    world.try_ec2(REMOVE, &[("LaunchTemplateId", template(&world)["id"].as_str().unwrap())]).unwrap();
    assert!(!world.run(NODEGROUP, group(json!({}))).assert_warning("has been deleted").converged());
    world.refuses(NODEGROUP, with(json!({})), "not_found").assert_msg("has been deleted");
    does(
        &world,
        merged(with(json!({})), json!({"replace": true, "replace_strategy": "delete_first"})),
        &[MAKE, DELETE, CREATE],
    );
}

#[test]
fn a_version_that_a_person_has_weakened_is_hardened_and_keeps_what_they_added() {
    let world = made(with(json!({})));
    let id = template(&world)["id"].take();
    let data = [("LaunchTemplateId", id.as_str().unwrap()), ("LaunchTemplateData.EbsOptimized", "true")];
    world.try_ec2(VERSION, &data).unwrap();
    let roll = json!({"launchTemplate": {"id": id, "version": "2"}});
    world.eks_now("POST", "/clusters/prod/node-groups/workers/update-version", roll);
    does(&world, with(json!({})), &[VERSION, ROLL]);
    let data = running(&world);
    assert_eq!(
        (&data["EbsOptimized"], &data["MetadataOptions"]["HttpTokens"]),
        (&json!("true"), &json!("required"))
    );
}

#[test]
fn what_would_fail_late_is_refused_before_any_write() {
    let of = |ami_type: &str, settings| merged(with(settings), json!({"ami_type": ami_type}));
    let (windows, bottlerocket) = ("WINDOWS_CORE_2022_x86_64", "BOTTLEROCKET_x86_64");
    let far_key = KMS_KEY.replace("us-east-1", "eu-west-1");
    let ssh = json!({"remote_access": {"ec2_ssh_key": "ops", "source_sg": [SG_ADMIN]}});
    let tags: Value = (0..46).map(|n| (n.to_string(), "x")).collect();
    let copied = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {cluster: {name: staging}}";
    let stale = "settings.kubernetes.api-server = 'https://A1.gr7.us-east-1.eks.amazonaws.com'";
    let interface = |it: Value| with(json!({"template": {"network_interfaces": [it]}}));
    let root_again = json!({"device_name": "xvda", "ebs": {"volume_size": 30}});
    let in_metadata = json!({"template": {"metadata_options": {"instance_metadata_tags": "enabled"}}});
    let cases = [
        (with(json!({"instance_tags": tags})), "invalid_input", "room for 45"),
        (with(json!({"kubelet": {"shutdownGracePeriod": 30}})), "invalid_input", "a duration"),
        (with(json!({"kubelet": {"clusterDNS": "10.0.0.10"}})), "invalid_input", "a list"),
        (interface(json!({"network_interface_id": "eni-1"})), "invalid_input", "of its own"),
        (interface(json!({"interface_type": "efa"})), "invalid_input", "`device_index`"),
        (with(json!({"template": {"block_device_mappings": [root_again]}})), "refused", "of its own"),
        (with(in_metadata), "invalid_input", "such tags"),
        (with(json!({"kubelet": {"maxPods": -1}})), "invalid_input", "at least 1"),
        (with(json!({"user_data": copied})), "refused", "another cluster"),
        (of(bottlerocket, json!({"user_data": stale})), "refused", "another cluster"),
        (with(json!({"ami_id": AMI_BOTTLEROCKET})), "refused", "is Bottlerocket"),
        (
            merged(with(json!({})), json!({"launch_template": {"name": "workers"}})),
            "invalid_input",
            "exclude",
        ),
        (merged(with(json!({})), ssh), "invalid_input", "source_sg"),
        (
            with(json!({"template": {"network_interfaces": [{"subnet_id": SUBNET_A1}]}})),
            "invalid_input",
            "`subnets`",
        ),
        (with(json!({"template": {"iam_instance_profile": {"name": "a"}}})), "invalid_input", "`node_role`"),
        (with(json!({"template": {"placement": {"tenacy": "host"}}})), "invalid_input", "`tenancy`"),
        (with(json!({"kubelet": {"clusterDomain": "a\n--b"}})), "invalid_input", "line break"),
        (with(json!({"user_data": "x".repeat(20_000)})), "invalid_input", "at most"),
        (with(json!({"user_data": format!("#!/bin/sh\n{}", "x".repeat(14_000))})), "refused", "room for"),
        (with(json!({"user_data": "********"})), "refused", "no such value"),
        (with(json!({"user_data": "echo hunter2-is-secret"})), "refused", "starts with #!"),
        (with(json!({"kubelet": {"maxPod": 5}})), "invalid_input", "`maxPods`"),
        (with(json!({"kubelet": {"serializeImagePulls": "maybe"}})), "invalid_input", "a boolean"),
        (with(json!({"volume": {"kms_key_id": "not a key"}})), "invalid_input", "KMS key"),
        (with(json!({"volume": {"size": 10}})), "refused", "needs 20"),
        (with(json!({"volume": {"type": "io2"}})), "refused", "needs `iops`"),
        (with(json!({"volume": {"kms_key_id": far_key}})), "refused", "another region"),
        (with(json!({"security_groups": [OTHER_SG_NODES]})), "not_found", OTHER_SG_NODES),
        (with(json!({"template": {"instance_type": "m6g.large"}})), "refused", "cannot run"),
        (of(bottlerocket, json!({"user_data": SCRIPT})), "refused", "line 2"),
        (of(bottlerocket, json!({"ami_id": AMI_AL2023})), "refused", "/dev/xvdb"),
        (of(windows, json!({"user_data": "a</PowerShell><script>b"})), "refused", "one block"),
        (of(windows, json!({"kubelet": {"maxPods": 5}})), "refused", "needs `ami_id`"),
        (
            of(windows, json!({"ami_id": AMI_WINDOWS, "kubelet": {"clusterDomain": "a' ; b"}})),
            "refused",
            "only letters",
        ),
    ];
    let world = prod();
    side_by_side(&cases, |(args, kind, says)| {
        let run = world.run(NODEGROUP, args).failure(kind).assert_msg(says).assert_no_write();
        assert!(!run.stdout.contains("hunter2"), "{run}");
    });
    let of_al2 = with(json!({"user_data": "\u{feff}\n#!/bin/sh\n/etc/eks/bootstrap.sh prod\n"}));
    world.check(NODEGROUP, of_al2).assert_changed().assert_warning("does nothing on AL2023");
    // An earlier task may make these.
    for settings in [json!({"security_groups": ["later"]}), json!({"ami_id": "ami-0123456789abcdef0"})] {
        assert!(!world.check(NODEGROUP, with(settings.clone())).assert_changed().warnings().is_empty());
        world.run(NODEGROUP, with(settings)).failure("not_found").assert_no_write();
    }
}

/// The simulator's side of the checks above: EC2 and EKS take such a template, and the group fails later.
#[test]
fn eks_fails_a_bad_template_late() {
    let world = prod();
    for (name, member, value, code) in [
        ("bare", "UserData", "IyEvYmluL3No", "Ec2LaunchTemplateInvalidConfiguration"),
        ("cut-off", "SecurityGroupId.1", SG_ADMIN, "NodeCreationFailure"),
        ("lost", "ImageId", AMI_AL2023, "NodeCreationFailure"),
    ] {
        world
            .try_ec2(MAKE, &[("LaunchTemplateName", name), (&format!("LaunchTemplateData.{member}"), value)])
            .unwrap();
        let args = whole_group(json!({"name": name, "launch_template": {"name": name}}));
        world.run(NODEGROUP, args).failure("resource_failed").assert_msg(code);
    }
}

//! `export`: what the tasks say. That they work is the property in `property.rs`.

use converge_e2e::network::{CLUSTER_ROLE, NODE_ROLE, POD_ROLE, SUBNETS, USER_ARN};
use converge_e2e::{Fault, Op, Value, World, json};

use crate::info::{DEV, INFO, WEB_ROLE, associate, export, full_world, instant_world, tasks};

fn edit(world: &World, described: &Value, arn: &str, change: impl FnOnce(&mut Value)) {
    world.edit(described[arn].as_str().unwrap(), change);
}

#[test]
fn the_tasks_hold_the_settings_and_nothing_that_eks_makes_or_moves() {
    let world = full_world();
    world.active_addon("prod", "vpc-cni", json!({"configurationValues": "env:\n  A: ''\n"}));
    let cluster = world.cluster("prod").unwrap();
    edit(&world, &cluster, "arn", |it| {
        it["tags"] = json!({"aws:cloudformation:stack-name": "x", "converge:moving-pods": "web", "team": ""})
    });
    // The task states empty labels whether or not EKS describes them.
    edit(&world, &world.nodegroup("prod", "web").unwrap(), "nodegroupArn", |it| {
        it.as_object_mut().unwrap().remove("labels");
    });
    let run = export(&world);
    assert_eq!(run.warnings(), [""; 0]);
    let addon = |name: &str, version: &str| {
        json!({"cluster_name": "prod", "name": name, "version": format!(">={version}"), "configuration": {},
               "resolve_conflicts": "OVERWRITE_ON_CREATE",
               "namespace_config": {"namespace": "kube-system"}})
    };
    let mut cni = addon("vpc-cni", "v1.20.4-eksbuild.2");
    cni["configuration"] = json!({"env": {"A": ""}});
    let entry = |principal: &str, policy: &str| json!({"cluster_name": "prod", "principal_arn": principal, "kubernetes_groups": [], "policies": [{"policy": policy}]});
    let expected = [
        (
            "eks_cluster",
            json!({
                "name": "prod", "version": ">=1.33", "logging": [], "role_arn": CLUSTER_ROLE, "subnets": SUBNETS,
                "endpoint_public_access": true, "endpoint_private_access": false,
                "public_access_cidrs": ["0.0.0.0/0"], "ip_family": "ipv4", "service_ipv4_cidr": "172.20.0.0/16",
                "authentication_mode": "API_AND_CONFIG_MAP", "bootstrap_cluster_creator_admin_permissions": false,
                "support_type": "EXTENDED", "zonal_shift": false, "deletion_protection": false,
                "control_plane_scaling_config": {"tier": "standard"}, "tags": {"team": ""}, "wait": true,
            }),
        ),
        ("eks_access_entry", entry(DEV, "AmazonEKSViewPolicy")),
        ("eks_access_entry", entry(USER_ARN, "AmazonEKSClusterAdminPolicy")),
        (
            "eks_pod_identity_association",
            json!({"cluster_name": "prod", "namespace": "apps", "service_account": "web", "role_arn": WEB_ROLE,
                   "disable_session_tags": false}),
        ),
        ("eks_addon", cni),
        (
            "eks_nodegroup",
            json!({
                "cluster_name": "prod", "name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS,
                "scaling_config": {"min_size": 2, "max_size": 2}, "update_config": {"max_unavailable": 1},
                "instance_types": ["t3.medium"], "ami_type": "AL2023_x86_64_STANDARD",
                "capacity_type": "ON_DEMAND", "disk_size": 20, "labels": {}, "taints": [], "wait": true,
            }),
        ),
        (
            "fargate_profile",
            json!({"cluster_name": "prod", "name": "jobs", "role_arn": POD_ROLE, "subnets": SUBNETS,
                   "selectors": [{"namespace": "jobs"}], "wait": true}),
        ),
        ("eks_addon", addon("coredns", "v1.12.4-eksbuild.2")),
    ];
    assert_eq!(tasks(&run), expected.iter().map(|(module, args)| (*module, args)).collect::<Vec<_>>());
    assert_eq!(run["tasks"][5]["name"], "Manage node group web");
    assert_eq!(run["clusters"][0].get("nodegroups"), None);
}

#[test]
fn text_that_ansible_would_template_is_raw() {
    let world = instant_world();
    world.active_cluster("prod");
    world.add_access_entry("prod", DEV, &[], json!({"username": "dev:{{SessionName}}"}));
    let notes = json!({"podAnnotations": {"{{key}}": "{% endraw %}", "comment": "{# x", "plain": "}}"}});
    world.active_addon("prod", "coredns", json!({"configurationValues": notes.to_string()}));
    let run = export(&world);
    let tasks = tasks(&run);
    assert_eq!(tasks[1].1["username"], "{% raw %}dev:{{SessionName}}{% endraw %}");
    let expected = json!({
        "{{key}}": "{% raw %}{% end{% endraw %}{% raw %}raw %}{% endraw %}",
        "comment": "{% raw %}{# x{% endraw %}",
        "plain": "}}",
    });
    assert_eq!(tasks[3].1["configuration"]["podAnnotations"], expected);
}

#[test]
fn what_no_argument_can_express_is_named() {
    let world = full_world();
    edit(&world, &world.cluster("prod").unwrap(), "arn", |cluster| {
        cluster["resourcesVpcConfig"]["controlPlaneEgressMode"] = json!("CUSTOMER_ROUTED");
        cluster["kubeApiServerConfig"] = json!({"eventTtl": "30m"});
        cluster["logging"] = json!({"clusterLogging": [{"types": ["newest"], "enabled": true}]});
    });
    edit(&world, &world.nodegroup("prod", "web").unwrap(), "nodegroupArn", |group| {
        group["updateConfig"]["surge"] = json!(2);
        group["amiType"] = json!("AL2_x86_64");
    });
    edit(&world, &associate(&world, "api", json!({})), "associationArn", |association| {
        association["workloadIdentityConfig"] = json!({"enabled": true});
    });
    let expected = [
        "`resources_vpc_config.control_plane_egress_mode` of cluster prod",
        "`kube_api_server_config` of cluster prod",
        "the exported task for cluster prod needs an edit: `logging[0]`",
        "`workload_identity_config` of the pod identity of apps/api",
        "cannot make node group web again, since EKS has no AL2_x86_64 AMI for 1.33",
        "`update_config.surge` of node group web",
    ];
    let run = expected.iter().fold(export(&world), |run, text| run.assert_warning(text));
    assert_eq!(run.warnings().len(), expected.len(), "{run}");
}

#[test]
fn what_a_task_would_not_leave_alone_is_left_out() {
    let world = full_world();
    world.active_nodegroup("prod", "web-stand-in", json!({"tags": {"converge:stand-in-for": "web"}}));
    world.fail_next(Op::AddonCreate);
    world.active_addon("prod", "vpc-cni", json!({}));
    world.hold(Op::FargateDelete);
    world.eks("DELETE", "/clusters/prod/fargate-profiles/jobs", Value::Null);
    let run = export(&world)
        .assert_warning("node group web-stand-in, which stands in for web")
        .assert_warning("add-on vpc-cni, which is CREATE_FAILED")
        .assert_warning("Fargate profile jobs, which is DELETING");
    let names: Vec<_> = tasks(&run).iter().filter_map(|(_, args)| args["name"].as_str()).collect();
    assert_eq!(names, ["prod", "web", "coredns"]);
}

#[test]
fn a_stand_in_that_is_all_that_is_left_is_exported_under_the_real_name() {
    let world = full_world();
    let tags = json!({"converge:stand-in-for": "batch", "team": "ml"});
    world.active_nodegroup("prod", "batch-stand-in", json!({"tags": tags, "diskSize": 80}));
    world.active_fargate_profile("prod", "batch-stand-in", json!({"tags": tags}));
    let run = export(&world).assert_warning("node group batch is being replaced");
    let all = tasks(&run);
    let batch: Vec<_> = all.iter().map(|(_, args)| args).filter(|args| args["name"] == "batch").collect();
    assert_eq!(batch.len(), 2, "{run}");
    assert!(batch.iter().all(|args| args["tags"] == json!({"team": "ml"})), "{run}");
    assert_eq!(batch[0]["disk_size"], 80);
}

#[test]
fn capabilities_and_identity_providers_are_included_and_exported_unless_denied() {
    let world = full_world();
    world.active_capability("prod", "ack");
    world.active_identity_provider("prod", "sso", json!({}));
    let parts = json!({"name": "prod", "include": ["capabilities", "identity_providers"]});
    let included = world.run(INFO, &parts).success();
    assert_eq!(included["clusters"][0]["capabilities"][0]["capability_name"], "ack");
    assert_eq!(included["clusters"][0]["identity_providers"][0]["identity_provider_config_name"], "sso");
    let run = export(&world);
    assert_eq!(run.warnings(), [""; 0]);
    let all = tasks(&run);
    let [.., capability @ ("eks_capability", _), provider @ ("eks_identity_provider", _)] = all[..] else {
        panic!("{run}")
    };
    for (module, args) in [capability, provider, ("eks_platform", &run["platform"])] {
        assert!(world.run(module, args).assert_unchanged().converged(), "{module}");
    }

    world.inject(Fault::error(403, "AccessDeniedException", "no").on("ListIdentityProviderConfigs").always());
    let blind = export(&world).assert_warning("eks:ListIdentityProviderConfigs is denied");
    assert_eq!(blind["platform"].get("identity_providers"), None);
    world.run(INFO, parts).failure("access_denied");
}

#[test]
fn a_dead_entry_is_left_out() {
    let (world, gone) = (full_world(), "arn:aws:iam::123456789012:role/gone");
    let trust =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    world.create_role("gone", &json!({"Version": "2012-10-17", "Statement": [trust]}));
    world.add_access_entry("prod", gone, &[], json!({}));
    assert!(export(&world)["tasks"].to_string().contains(gone));
    world.delete_role("gone");
    let run = export(&world).assert_warning(&format!("leaves out the access entry of {gone}"));
    assert!(!run["tasks"].to_string().contains(gone), "{run}");
}

#[test]
fn a_missing_cluster_has_no_tasks() {
    assert_eq!(export(&instant_world()).assert_warning("does not exist")["tasks"], json!([]));
}

#[test]
fn an_entrys_task_notices_its_first_policy_and_its_first_group() {
    let world = instant_world();
    world.active_cluster("prod");
    world.add_access_entry("prod", DEV, &[], json!({}));
    let exported = export(&world);
    let (module, task) = tasks(&exported)[1];
    let grants = json!({
        "cluster_name": "prod", "principal_arn": DEV, "kubernetes_groups": ["ops"],
        "policies": [{"policy": "AmazonEKSClusterAdminPolicy"}],
    });
    world.run(module, grants).assert_changed();
    let drift = world.check(module, task).assert_changed();
    assert_eq!(drift.operations(), ["UpdateAccessEntry", "DisassociateAccessPolicy"]);
}

#[test]
fn an_add_on_in_a_version_that_eks_no_longer_installs_is_named() {
    let world = instant_world();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world.active_addon("prod", "vpc-cni", json!({"addonVersion": "v1.18.6-eksbuild.1"}));
    assert_eq!(export(&world).warnings(), [""; 0]);
    world.eks_now("POST", "/clusters/prod/updates", json!({"version": "1.33"}));
    // A later version meets the exported minimum.
    assert_eq!(export(&world).warnings(), [""; 0]);
    let addon = world.addon("prod", "vpc-cni").unwrap();
    edit(&world, &addon, "addonArn", |addon| addon["addonVersion"] = json!("v9.0.0-eksbuild.1"));
    export(&world)
        .assert_warning("add-on vpc-cni again, since EKS does not offer v9.0.0-eksbuild.1 or later for 1.33");
    world.inject(Fault::Deny.on("DescribeAddonVersions").always());
    export(&world).assert_warning("eks:DescribeAddonVersions is denied");
}

//! A platform from its creation to its teardown.

use converge_e2e::network::{POD_ROLE, SG_ADMIN, USER_ARN};
use converge_e2e::{Op, Value, World, json, merged};

use super::{ADMIN, MODULE, OPS, absent, actions, applies, document, own_roles, place, world};

fn production() -> Value {
    document(json!({
        "tags": {"team": "core"},
        "cluster": {"logging": ["audit"], "log_retention_days": 30},
        "nodegroups": [{"name": "system", "scaling_config": {"min_size": 2, "max_size": 6}, "tags": {"pool": "a"}}],
        "fargate_profiles": [{"name": "jobs", "selectors": [{"namespace": "job*"}]}],
        "addons": [{"name": "aws-ebs-csi-driver"}],
        "access_entries": [{"principal_arn": OPS, "policies": [{"policy": ADMIN}]}],
        "service_accounts": [
            {"namespace": "kube-system", "name": "balancer", "presets": ["load_balancer_controller"]},
            {"namespace": "jobs", "name": "reports", "managed_policies": ["AmazonS3ReadOnlyAccess"]},
        ],
        "pod_identity_associations": [{"namespace": "web", "service_account": "front", "role_arn": POD_ROLE}],
        "karpenter": {},
        "state_bucket": {"name": "acme-state"},
        "kubeconfig": {"context": "prod"},
    }))
}

fn names(all: &Value, key: &str) -> Vec<String> {
    all.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap().to_owned()).collect()
}

/// All that the account holds, but for what a teardown keeps.
fn holdings(world: &World) -> Value {
    let mut all = world.snapshot();
    all.as_object_mut().unwrap().retain(|kind, _| kind != "buckets" && !kind.to_lowercase().contains("log"));
    // A service-linked role is the whole account's, and a terminated instance stays on show for a while.
    for stored in all.as_object_mut().unwrap().values_mut().filter_map(Value::as_object_mut) {
        stored.retain(|name, it| !name.contains("/aws-service-role/") && it["state"] != "terminated");
    }
    all.as_object_mut().unwrap().retain(|_, stored| *stored != json!({}));
    all
}

#[test]
fn a_whole_cluster_comes_from_one_document_and_goes_without_a_trace() {
    let (world, document) = (world(), production());
    world.active_cluster("prod-2");
    world.active_nodegroup("prod-2", "system", json!({}));
    world.add_leftovers("prod-2");
    world.create_oidc_provider("https://token.example.com", &["sts.amazonaws.com"]);
    let before = holdings(&world);
    world.set_policy(&world.module(MODULE).flag("--iam-policy").run().success().result);

    let made = applies(&world, &document);
    assert!(made.converged() && made["unlisted"] == json!([]), "{made}");
    // The bucket warns that the simulator is reached without TLS.
    assert!(made.warnings().iter().all(|it| it.starts_with("state_bucket: ")), "{made}");
    let cluster = world.cluster("prod").unwrap();
    assert_eq!(made["cluster"]["endpoint"], cluster["endpoint"]);
    assert_eq!(cluster["accessConfig"]["authenticationMode"], "API");
    assert_eq!(cluster["resourcesVpcConfig"]["endpointPrivateAccess"], true);
    let addons = ["aws-ebs-csi-driver", "vpc-cni", "kube-proxy", "coredns", "eks-pod-identity-agent"];
    assert_eq!(names(&made["addons"], "addon_name"), addons);
    assert_eq!(names(&made["service_accounts"], "identity"), ["pod_identity", "irsa"]);
    assert_eq!(made["nodegroups"][0]["tags"], json!({"team": "core", "pool": "a"}));
    assert!(made["nodegroups"][0]["launch_settings"].is_object(), "{made}");
    assert!(made["karpenter"]["queue_name"].is_string() && made["kubeconfig"]["context"] == "prod");
    assert!(place(&made, "CreateAddon", "vpc-cni") < place(&made, "CreateNodegroup", "system"));
    assert!(place(&made, "CreateNodegroup", "system") < place(&made, "CreateAddon", "coredns"));

    // Later releases must find what this one has stored.
    let marks = json!({"team": "core", "converge:platform": "us-east-1/prod", "converge:creator": "123456789012/user/simulator"});
    assert_eq!(cluster["tags"], marks);
    assert_eq!(world.addon("prod", "coredns").unwrap()["tags"]["converge:platform"], "us-east-1/prod");
    let stored = [
        "us-east-1/prod/addons/pod_identity/aws-ebs-csi-driver/prod-ebs-csi-controller-sa-f36d5d9923",
        "us-east-1/prod/addons/pod_identity/vpc-cni/prod-aws-node-30dade50ea",
        "us-east-1/prod/cluster/cluster/prod-cluster-44768b71d6",
        "us-east-1/prod/fargate_profiles/fargate/prod-fargate-b525ee00d9",
        "us-east-1/prod/nodegroups/node/prod-nodes-572bf3d12e",
        "us-east-1/prod/service_accounts/irsa/prod-jobs-reports-0f94ba29db",
        "us-east-1/prod/service_accounts/pod_identity/prod-kube-system-balancer-01d0cd5c56",
    ];
    assert_eq!(own_roles(&world), stored);

    // The creator's entry is no drift for another caller either, and `purge_tags` leaves the marks.
    world.add_key("AKIAOPERATOR00000000", OPS);
    let purging = merged(&document, json!({"purge_tags": true, "prune": true, "kubeconfig": null}));
    let again = world.module(MODULE).args(purging).env("AWS_ACCESS_KEY_ID", "AKIAOPERATOR00000000").run();
    assert!(again.assert_unchanged().converged() && world.access_entry("prod", USER_ARN).is_some());

    // Nothing in the teardown depends on what the document still lists.
    world.add_leftovers("prod");
    let bare = absent(&super::document(
        json!({"state_bucket": {"name": "acme-state"}, "kubeconfig": {"context": "prod"}}),
    ));
    let gone = applies(&world, &bare);
    assert_eq!(gone["kept"]["state_bucket"], "acme-state");
    assert!(world.bucket("acme-state").is_some());
    assert_eq!(holdings(&world), before);
}

#[test]
fn a_protected_platform_is_not_touched_until_the_document_lifts_that() {
    let world = world();
    let account = json!([{"namespace": "web", "name": "front", "identity": "irsa"}]);
    let protected = document(json!({"cluster": {"deletion_protection": true}, "service_accounts": account}));
    world.run(MODULE, &protected).success();
    world.refuses(MODULE, absent(&protected), "refused").assert_msg("deletion protection");
    applies(&world, &absent(&merged(protected, json!({"cluster": {"deletion_protection": false}}))));
    assert!(world.cluster("prod").is_none() && own_roles(&world).is_empty());
}

#[test]
fn an_existing_cluster_gets_nothing_that_is_not_listed_and_keeps_what_others_made() {
    let world = world();
    let issuer =
        world.active_cluster_with("prod", json!({"version": "1.33"}))["identity"]["oidc"]["issuer"].clone();
    world.active_nodegroup("prod", "web", json!({}));
    world.create_oidc_provider(issuer.as_str().unwrap(), &["sts.amazonaws.com"]);
    let adopted = document(json!({"nodegroups": [{"name": "web"}], "addons": [], "replace": true}));
    assert!(world.unchanged(MODULE, &adopted).converged());

    let account = json!([{"namespace": "web", "name": "front", "identity": "irsa"}]);
    let grown = merged(adopted, json!({"service_accounts": account}));
    assert_eq!(applies(&world, &grown).operations(), ["CreateRole"]);
    // The VPC CNI that runs there keeps the credentials that it has.
    let managed = merged(&grown, json!({"addons": [{"name": "vpc-cni"}]}));
    assert_eq!(applies(&world, &managed).operations(), ["CreateAddon"]);
    applies(&world, &absent(&grown));
    assert!(own_roles(&world).is_empty() && world.oidc_provider(issuer.as_str().unwrap()).is_some());
}

#[test]
fn fargate_alone_and_auto_mode_get_only_what_they_need() {
    let fargate = json!({"fargate_profiles": [{"name": "all", "selectors": [{"namespace": "*"}]}]});
    let auto_mode = json!({
        "cluster": {"auto_mode": {"enabled": true, "node_pools": ["system"]}},
        "service_accounts": [{"namespace": "web", "name": "front"}],
    });
    let cases = [(fargate, vec!["vpc-cni", "kube-proxy", "coredns"]), (auto_mode, vec![])];
    converge_e2e::side_by_side(&cases, |(extra, addons)| {
        let (world, document) = (world(), document(extra.clone()));
        assert_eq!(names(&applies(&world, &document)["addons"], "addon_name"), *addons);
        if let Some(dns) = world.addon("prod", "coredns") {
            assert!(dns["configurationValues"].as_str().unwrap().contains("Fargate"));
        }
        applies(&world, &absent(&document));
        assert_eq!((own_roles(&world), world.snapshot()["oidcProviders"].clone()), (vec![], Value::Null));
    });
}

#[test]
fn two_runs_at_once_converge_and_one_name_in_two_regions_shares_nothing() {
    let world = World::new();
    let account = json!([{"namespace": "web", "name": "front"}]);
    let document =
        document(json!({"nodegroups": [{"name": "web"}], "service_accounts": account, "karpenter": {}}));
    let in_europe = merged(&document, json!({"region": "eu-west-1"}));
    let runs = [&document, &document, &in_europe].map(|args| world.module(MODULE).args(args).spawn());
    for run in runs {
        assert!(run.wait().success().converged());
    }
    let both = own_roles(&world);
    applies(&world, &absent(&in_europe));
    let left: Vec<_> = both.iter().filter(|role| role.starts_with("us-east-1/")).cloned().collect();
    assert_eq!((own_roles(&world), both.len()), (left.clone(), 2 * left.len()));
    assert!(world.unchanged(MODULE, &document).converged());
}

#[test]
fn a_karpenter_that_another_task_set_up_is_not_marked_and_outlives_the_platform() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    let theirs = world.run("eks_karpenter", json!({"cluster_name": "prod"})).assert_changed();
    world.unchanged(MODULE, document(json!({"karpenter": {}})));
    applies(&world, &absent(&document(json!({}))));
    assert!(
        world.role(theirs["controller_role_arn"].as_str().unwrap().rsplit('/').next().unwrap()).is_some()
    );
}

#[test]
fn the_plan_for_an_adopted_cluster_that_is_being_deleted_has_all_that_then_follows() {
    let world = world();
    let provider = json!({"name": "sso", "issuer_url": "https://sso.example.com", "client_id": "kubernetes"});
    let contents = json!({
        "identity_providers": [provider], "addons": [{"name": "kube-proxy"}],
        "access_entries": production()["access_entries"],
        "pod_identity_associations": production()["pod_identity_associations"],
    });
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.run(MODULE, document(contents.clone())).success();
    let document = merged(merged(production(), contents), json!({"state_bucket": null}));
    world.hold(Op::ClusterDelete);
    world.run("eks_cluster", json!({"name": "prod", "state": "absent", "cascade": true})).assert_changed();

    let plan = world.check(MODULE, &document).assert_changed().assert_warning("is being deleted");
    world.clear_calls();
    let running = world.module(MODULE).args(&document).spawn();
    // The first is the survey's, and the others are of the cluster's part at its turn.
    world.wait_for_calls("DescribeCluster", 3);
    world.release(Op::ClusterDelete);
    assert_eq!(actions(&plan), actions(&running.wait().success()));
    world.run(MODULE, &document).assert_unchanged();
}

#[test]
fn a_group_that_admits_security_groups_by_ssh_gets_no_template() {
    let world = world();
    world.add_key_pair("ops");
    let group =
        json!({"name": "web", "remote_access": {"ec2_ssh_key": "ops", "source_security_groups": [SG_ADMIN]}});
    let with_both = document(json!({"nodegroups": [merged(&group, json!({"launch_settings": {}}))]}));
    world.refuses(MODULE, with_both, "invalid_input").assert_msg("`launch_settings.security_groups`");
    applies(&world, &document(json!({"nodegroups": [group]}))).assert_warning("gets no `launch_settings`");
    assert_eq!(
        world.nodegroup("prod", "web").unwrap()["remoteAccess"]["sourceSecurityGroups"],
        json!([SG_ADMIN])
    );
}

#[test]
fn in_an_ipv6_platform_whatever_runs_the_cni_may_assign_addresses() {
    let cases =
        [(json!([]), "/addons/pod_identity/vpc-cni/"), (json!(["addons/vpc-cni"]), "/nodegroups/node/")];
    converge_e2e::side_by_side(&cases, |(unmanaged, holder)| {
        let world = world();
        let extra = json!({
            "cluster": {"ip_family": "ipv6"}, "nodegroups": [{"name": "web"}], "unmanaged": unmanaged,
            "karpenter": {"identity": "irsa", "subnets": converge_e2e::network::SUBNETS, "security_groups": ["cluster"]},
        });
        applies(&world, &document(extra));
        let mut roles = world.snapshot()["roles"].as_object().unwrap().clone();
        roles.retain(|_, role| role.to_string().contains("AssignIpv6Addresses"));
        let has = |text| roles.keys().any(|arn| arn.contains(text));
        assert!(
            roles.len() == 2 && has(*holder) && has("/karpenter-node-"),
            "{:?}",
            Vec::from_iter(roles.keys())
        );
    });
}

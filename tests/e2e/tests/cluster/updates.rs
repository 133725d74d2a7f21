use converge_e2e::network::*;
use converge_e2e::{Op, World, json};

use super::*;

fn update_types(world: &World) -> Vec<String> {
    world.updates("prod").iter().map(|update| update["type"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_setting_changes_in_one_run_one_update_at_a_time() {
    let world = with_prod(json!({"version": "1.32", "accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    let args = editing(json!({
        "version": "1.34", "subnets": [SUBNET_B2, SUBNET_A2], "security_groups": ["nodes"],
        "endpoint_private_access": true, "public_access_cidrs": ["198.51.100.0/24"], "logging": ["api"],
        "authentication_mode": "API", "kms_key_arn": KMS_KEY, "support_type": "STANDARD",
        "deletion_protection": true, "zonal_shift": true, "tags": {"team": "a"},
        "auto_mode": {"enabled": true, "node_pools": ["system"], "node_role_arn": NODE_ROLE},
        "access_entries": [{"principal_arn": PLATFORM}],
    }));
    let run = world.converges_as_planned(MODULE, &args);
    assert!(
        run.calls.iter().all(|call| !call.is_write || call.took_effect),
        "a write was turned away\n{run}"
    );
    assert_eq!(
        update_types(&world),
        [
            "VpcConfigUpdate",
            "VpcConfigUpdate",
            "EndpointAccessUpdate",
            "AccessConfigUpdate",
            "DeletionProtectionUpdate",
            "AccessConfigUpdate",
            "LoggingUpdate",
            "ZonalShiftConfigUpdate",
            "AutoModeUpdate",
            "AssociateEncryptionConfig",
            "UpgradePolicyUpdate",
            "VersionUpdate",
            "VersionUpdate",
        ]
    );
    assert_eq!((&run["version"], &run["status"]), (&json!("1.34"), &json!("ACTIVE")));
    // The entry is there before the aws-auth ConfigMap stops working.
    let position = |test: &dyn Fn(&converge_e2e::Call) -> bool| run.calls.iter().position(test).unwrap();
    let entry = position(&|call| call.operation == "CreateAccessEntry");
    assert!(entry < position(&|call| call.body["accessConfig"]["authenticationMode"] == "API"));
}

#[test]
fn settings_change_back() {
    let world = World::new();
    let on = json!({
        "logging": ["api", "audit"], "zonal_shift": true, "deletion_protection": true, "security_groups": [SG_NODES],
        "auto_mode": {"enabled": true, "node_pools": ["system"], "node_role_arn": NODE_ROLE},
    });
    world.run(MODULE, creating(on)).assert_changed();
    let no_pools = world.converges_as_planned(MODULE, editing(json!({"auto_mode": {"node_pools": []}})));
    assert_eq!(no_pools["compute_config"]["enabled"], true);
    let off = json!({
        "logging": [], "zonal_shift": false, "deletion_protection": false, "security_groups": [],
        "auto_mode": {"enabled": false},
    });
    assert_eq!(world.converges_as_planned(MODULE, editing(off)).operations().len(), 5);
}

#[test]
fn changing_one_endpoint_flag_keeps_the_allowed_networks() {
    let world = with_prod(json!({"resourcesVpcConfig": {"publicAccessCidrs": ["198.51.100.0/24"]}}));
    for flags in [
        json!({"endpoint_private_access": true}),
        json!({"endpoint_public_access": false}),
        json!({"endpoint_public_access": true}),
    ] {
        let run = world.converges_as_planned(MODULE, editing(flags));
        assert_eq!(run["resources_vpc_config"]["public_access_cidrs"], json!(["198.51.100.0/24"]));
    }
}

#[test]
fn the_diff_shows_only_what_differs() {
    let world = with_prod(json!({"version": "1.33", "tags": {"same": "1", "team": "a"}}));
    let args = creating(
        json!({"version": "1.34", "logging": ["api"], "zonal_shift": false, "tags": {"same": "1", "team": "b"}}),
    );
    let expected = json!({
        "before": {"version": "1.33", "logging": [], "tags": {"team": "a"}},
        "after": {"version": "1.34", "logging": ["api"], "tags": {"team": "b"}},
    });
    assert_eq!(world.module(MODULE).args(&args).diff().check().run()["diff"], expected);
    assert_eq!(world.module(MODULE).args(&args).diff().run()["diff"], expected);
    assert_eq!(world.module(MODULE).args(&args).diff().run()["diff"], json!({"before": {}, "after": {}}));
}

#[test]
fn what_eks_cannot_change_fails_before_any_write() {
    let encrypted = json!([{"provider": {"keyArn": KMS_KEY}, "resources": ["secrets"]}]);
    let world = with_prod(json!({"encryptionConfig": encrypted, "version": "1.31"}));
    let cases = [
        ("role_arn", json!(NODE_ROLE), CLUSTER_ROLE),
        ("ip_family", json!("ipv6"), "from ipv4 to ipv6"),
        ("service_ipv4_cidr", json!("192.168.0.0/16"), "to 192.168.0.0/16"),
        ("kms_key_arn", json!(KMS_KEY.replace("1111", "9999")), KMS_KEY),
        ("authentication_mode", json!("CONFIG_MAP"), "only moves forward"),
        ("subnets", json!([SUBNET_A1, SUBNET_C1]), "us-east-1b"),
        ("subnets", json!([OTHER_SUBNET_A, OTHER_SUBNET_B]), VPC),
        ("support_type", json!("STANDARD"), "raise `version`"),
    ];
    for (name, value, said) in cases {
        let args = editing(json!({name: value, "logging": ["api"], "tags": {"a": "b"}}));
        world.refuses(MODULE, args, "immutable").assert_msg(&format!("`{name}`")).assert_msg(said);
    }
    let dark = editing(json!({"endpoint_public_access": false, "logging": ["api"]}));
    world.refuses(MODULE, dark, "refused").assert_msg("endpoint_private_access");
}

#[test]
fn the_support_type_changes_once_the_version_allows_it() {
    let world = with_prod(json!({"version": "1.31"}));
    world.converges_as_planned(MODULE, editing(json!({"version": "1.32", "support_type": "STANDARD"})));
    assert_eq!(update_types(&world), ["VersionUpdate", "UpgradePolicyUpdate"]);
}

#[test]
fn a_version_that_does_not_exist_starts_no_upgrade() {
    let world = with_prod(json!({"version": "1.33"}));
    world.set_page_size(2);
    world.refuses(MODULE, editing(json!({"version": "1.43"})), "refused").assert_msg("the newest is 1.35");
}

#[test]
fn a_downgrade_needs_leave() {
    let world = with_prod(json!({"version": "1.33"}));
    world.run(MODULE, editing(json!({"version": "1.34"}))).assert_changed();
    world.refuses(MODULE, editing(json!({"version": "1.33"})), "refused").assert_msg("allow_downgrade");
    world.refuses(MODULE, editing(json!({"version": "1.32", "allow_downgrade": true})), "immutable");
    let back =
        world.converges_as_planned(MODULE, editing(json!({"version": "1.33", "allow_downgrade": true})));
    assert_eq!(back["version"], "1.33");
}

#[test]
fn yamls_1_3_means_1_30() {
    let world = with_prod(json!({"version": "1.30"}));
    for version in [json!(1.3), json!("1.3")] {
        world.unchanged(MODULE, editing(json!({"version": version}))).assert_warning("1.30");
    }
}

#[test]
fn a_failed_update_fails_though_the_cluster_is_active_again() {
    let world = with_prod(json!({}));
    world.fail_next_with(Op::ClusterUpdate, "AccessDenied", "no way in");
    let run = world
        .run(MODULE, editing(json!({"logging": ["api"], "zonal_shift": true})))
        .failure("resource_failed");
    assert!(run.changed() && run.msg().ends_with("no way in"), "{run}");
    assert_eq!(run["error"]["code"], "AccessDenied");
    assert_eq!((prod(&world)["status"].clone(), update_types(&world).len()), (json!("ACTIVE"), 1));
}

#[test]
fn an_update_that_fails_after_the_run_is_told_by_the_next() {
    let world = with_prod(json!({}));
    world.hold(Op::ClusterUpdate);
    let args = editing(json!({"logging": ["api"], "wait": false}));
    assert!(!world.run(MODULE, &args).assert_changed().converged());
    world.fail_next_with(Op::ClusterUpdate, "AccessDenied", "no way in");
    world.settle();
    world.release(Op::ClusterUpdate);
    assert!(world.run(MODULE, &args).assert_changed().assert_warning("no way in").converged());
}

#[test]
fn someone_elses_update_is_waited_out_and_the_plan_made_afresh() {
    let world = with_prod(json!({}));
    world.hold(Op::ClusterUpdate);
    world.eks("POST", "/clusters/prod/update-config", json!({"zonalShiftConfig": {"enabled": true}}));
    let running =
        world.module(MODULE).args(editing(json!({"zonal_shift": true, "logging": ["api"]}))).spawn();
    world.wait_for_calls("DescribeUpdate", 3);
    world.release(Op::ClusterUpdate);
    let run = running.wait().assert_changed();
    assert_eq!(run.calls.iter().filter(|call| call.is_write).count(), 1, "{run}");
    assert_eq!(update_types(&world), ["ZonalShiftConfigUpdate", "LoggingUpdate"]);
}

#[test]
fn an_update_of_ekss_own_is_waited_out_even_where_updates_cannot_be_listed() {
    let world = with_prod(json!({}));
    world.inject(converge_e2e::Fault::error(403, "AccessDeniedException", "no").on("ListUpdates").always());
    world.hold(Op::ClusterUpdate);
    world.start_own_update("prod");
    let running = world.module(MODULE).args(editing(json!({"logging": ["api"]}))).spawn();
    world.wait_for_calls("UpdateClusterConfig", 2);
    world.release(Op::ClusterUpdate);
    assert_eq!(running.wait().assert_changed().writes(), ["UpdateClusterConfig"]);
}

#[test]
fn earlier_updates_are_waited_for_even_without_wait() {
    let world = with_prod(json!({"version": "1.33"}));
    world.hold(Op::ClusterUpgrade);
    let run = world.run(MODULE, editing(json!({"logging": ["api"], "version": "1.34", "wait": false})));
    assert_eq!(run.writes(), ["UpdateClusterConfig", "UpdateClusterVersion"]);
    assert!(!run.assert_changed().converged());
}

#[test]
fn a_private_ipv6_cluster_is_opened_to_both_families() {
    let world = with_prod(json!({
        "kubernetesNetworkConfig": {"ipFamily": "ipv6"},
        "resourcesVpcConfig": {"endpointPublicAccess": false, "endpointPrivateAccess": true},
    }));
    let run = world.converges_as_planned(MODULE, editing(json!({"endpoint_public_access": true})));
    assert!(
        world.calls_to("UpdateClusterConfig")[0].body["resourcesVpcConfig"]["publicAccessCidrs"].is_null()
    );
    assert!(
        run["resources_vpc_config"]["public_access_cidrs"].as_array().unwrap().contains(&json!("::/0")),
        "{run}"
    );
}

#[test]
fn a_bare_alias_is_refused_as_a_new_key() {
    let alias = json!({"kms_key_arn": "alias/eks", "logging": ["api"]});
    with_prod(json!({})).refuses(MODULE, editing(alias.clone()), "refused").assert_msg("only the ARN");
    World::new().refuses(MODULE, creating(alias), "refused").assert_msg("only the ARN");
}

#[test]
fn editing_a_missing_cluster_is_a_change_in_check_mode_and_else_has_awss_error_code() {
    let (world, args) = (World::new(), editing(json!({"logging": ["api"]})));
    world.check(MODULE, &args).assert_changed().assert_warning("cluster prod does not exist");
    assert_eq!(world.run(MODULE, &args).failure("not_found")["error"]["code"], "ResourceNotFoundException");
}

#[test]
fn an_unknown_argument_gets_no_far_fetched_guess() {
    let run = World::new().refuses(MODULE, editing(json!({"oidc_provider": true})), "invalid_input");
    assert!(!run.msg().contains("nearest"), "{run}");
}

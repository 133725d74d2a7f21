//! Changes that would take the API server from the nodes or from the last admin.

use converge_e2e::{Fault, encode};

use super::*;

fn to_api(extra: Value) -> Value {
    editing(merged(json!({"authentication_mode": "API"}), extra))
}

fn without_admin() -> World {
    with_prod(json!({"accessConfig": {"bootstrapClusterCreatorAdminPermissions": false}}))
}

fn remove_entry(world: &World, principal: &str) {
    world.eks_now("DELETE", &format!("/clusters/prod/access-entries/{}", encode(principal)), Value::Null);
}

#[test]
fn mode_api_needs_an_admin_of_the_whole_cluster() {
    let world = without_admin();
    let partial =
        json!([{"principal_arn": PLATFORM, "policies": [{"policy": ADMIN, "namespaces": ["web"]}]}]);
    for entries in [json!(null), json!([granting(PLATFORM, VIEW)]), partial] {
        world
            .refuses(MODULE, to_api(json!({"access_entries": entries})), "refused")
            .assert_msg("no cluster admin");
    }
    // The caller has no way into this cluster, so it cannot read aws-auth.
    let with_admin = to_api(json!({"access_entries": [granting(PLATFORM, ADMIN)]}));
    world.refuses(MODULE, &with_admin, "refused").assert_msg("Kubernetes must be asked");
    world.converges_as_planned(MODULE, merged(with_admin, json!({"use_kubernetes": false})));
    with_prod(json!({})).converges_as_planned(MODULE, to_api(json!({})));
}

#[test]
fn a_dead_entry_is_no_admin() {
    let (world, gone) = (without_admin(), role("gone"));
    let trust =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    world.create_role("gone", &json!({"Version": "2012-10-17", "Statement": [trust]}));
    world.add_access_entry("prod", &gone, &[ADMIN], json!({}));
    world.delete_role("gone");
    world.refuses(MODULE, to_api(json!({})), "refused").assert_msg("no cluster admin");
}

#[test]
fn admins_that_cannot_be_read_or_have_just_gone_do_not_count() {
    let world = with_prod(json!({}));
    world.inject(Fault::Deny.on("ListAccessEntries").always());
    world.refuses(MODULE, to_api(json!({})), "access_denied");
    world.clear_faults();

    let hang = world.inject(Fault::Hang.on("ListUpdates"));
    let running = world.module(MODULE).args(to_api(json!({}))).spawn();
    hang.wait_for_hit();
    remove_entry(&world, USER_ARN);
    hang.release();
    running.wait().failure("refused").assert_no_write();
}

#[test]
fn mode_api_needs_an_entry_for_the_role_of_each_node_group() {
    let legacy = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    let both = with_prod(json!({}));
    [&legacy, &both].into_iter().for_each(|world| drop(world.active_nodegroup("prod", "web", json!({}))));
    both.check(MODULE, to_api(json!({}))).assert_changed();
    remove_entry(&both, NODE_ROLE);
    for world in [legacy, both] {
        world.refuses(MODULE, to_api(json!({})), "refused").assert_msg("node group web");
        world.converges(
            MODULE,
            to_api(json!({"access_entries": [{"principal_arn": NODE_ROLE, "type": "EC2_LINUX"}]})),
        );
    }
}

#[test]
fn mode_api_needs_every_lookup_that_the_run_makes() {
    let principal = "arn:aws:iam::123456789012:role/viewers";
    let viewer = json!({"principal_arn": principal, "policies": [{"policy": "AmazonEKSViewPolicy"}]});
    for (lookup, extra) in [
        ("ListNodegroups", json!({})),
        ("DescribeSubnets", json!({"subnets": [SUBNET_A2, SUBNET_B2]})),
        ("DescribeClusterVersions", json!({"support_type": "STANDARD"})),
        ("ListAccessPolicies", json!({"access_entries": [viewer]})),
    ] {
        let world = with_prod(json!({}));
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(MODULE, to_api(extra), "access_denied");
    }
}

#[test]
fn narrowing_the_only_endpoint_needs_a_word_on_private_access() {
    let narrow = editing(json!({"public_access_cidrs": ["203.0.113.7/32"]}));
    for private in [true, false] {
        let world = with_prod(json!({}));
        world.refuses(MODULE, &narrow, "refused").assert_msg("`endpoint_private_access: true`");
        world.converges_as_planned(MODULE, merged(&narrow, json!({"endpoint_private_access": private})));
        world.unchanged(MODULE, &narrow);
        world.converges_as_planned(MODULE, editing(json!({"public_access_cidrs": ["203.0.113.0/24"]})));
    }
    with_prod(json!({"resourcesVpcConfig": {"endpointPrivateAccess": true}})).converges(MODULE, &narrow);
    World::new().converges(MODULE, creating(narrow));
}

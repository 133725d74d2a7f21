//! `eks_oidc_provider`.

use converge_e2e::Fault;

use super::*;

fn of_prod(extra: Value) -> Value {
    merged(json!({"cluster_name": "prod"}), extra)
}

#[test]
fn it_is_created_tagged_and_deleted_beside_another_clusters() {
    let world = with_prod();
    world.active_cluster("prod-2");
    world.converges(PROVIDER, json!({"cluster_name": "prod-2"}));
    let (before, issuer) = (world.snapshot(), issuer(&world, "prod"));

    let made = world.converges_as_planned(PROVIDER, of_prod(json!({"tags": {"a": "1"}})));
    assert_eq!(made["arn"], format!("arn:aws:iam::{ACCOUNT}:oidc-provider/{issuer}"));
    assert_eq!(made["url"], format!("https://{issuer}"));
    assert_eq!(made["client_ids"], json!(["sts.amazonaws.com"]));
    assert_eq!(
        world.converges_as_planned(PROVIDER, of_prod(json!({"tags": {"A": "2"}, "purge_tags": true})))["tags"],
        json!({"A": "2"})
    );
    world.converges_as_planned(PROVIDER, absent(of_prod(json!({}))));
    assert_eq!(world.snapshot(), before);
}

#[test]
fn an_existing_one_is_adopted_with_its_client_ids() {
    let world = with_prod();
    world.create_oidc_provider(&format!("https://{}", issuer(&world, "prod")), &["vault"]);
    let adopted = world.converges_as_planned(PROVIDER, of_prod(json!({})));
    assert_eq!(adopted.operations(), ["AddClientIDToOpenIDConnectProvider", "TagOpenIDConnectProvider"]);
    assert_eq!(adopted["client_ids"], json!(["sts.amazonaws.com", "vault"]));
}

fn protect(world: &World) {
    world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
}

#[test]
fn once_the_cluster_is_gone_those_of_its_name_are_found_by_their_tag() {
    let world = World::new();
    let leave_one = |name: &str| {
        let cluster = world.active_cluster(name);
        let made = world.converges(PROVIDER, json!({"cluster_name": name, "tags": {}, "purge_tags": true}));
        let url = made["url"].as_str().unwrap().to_owned();
        assert_eq!(
            world.oidc_provider(&url).unwrap()["tags"],
            json!({"converge:cluster-arn": cluster["arn"]})
        );
        world.eks_now("DELETE", &format!("/clusters/{name}"), Value::Null);
        url
    };
    let urls = ["prod", "prod", "prod-2"].map(leave_one);
    world.converges_as_planned(PROVIDER, absent(of_prod(json!({}))));
    assert_eq!(urls.map(|url| world.oidc_provider(&url).is_some()), [false, false, true]);
}

#[test]
fn one_without_the_tag_is_named_and_found_by_url() {
    let world = with_prod();
    world.active_cluster("live");
    let [url, of_live] = ["prod", "live"].map(|name| format!("https://{}", issuer(&world, name)));
    [&url, &of_live].iter().for_each(|url| drop(world.create_oidc_provider(url, &["sts.amazonaws.com"])));
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    world.run(PROVIDER, of_prod(json!({"url": url}))).failure("not_found").assert_no_write();
    let run = world.unchanged(PROVIDER, absent(of_prod(json!({})))).assert_warning(&url);
    assert!(!run.stdout.contains(&of_live), "{run}");
    world.converges_as_planned(PROVIDER, absent(of_prod(json!({"url": url}))));
    assert_eq!(world.oidc_provider(&url), None);
}

#[test]
fn a_cluster_that_is_made_during_the_search_keeps_its_provider() {
    let world = World::new();
    let held = world.inject(Fault::Hang.on("ListOpenIDConnectProviders"));
    let running = world.module(PROVIDER).args(absent(of_prod(json!({})))).spawn();
    held.wait_for_hit();
    world.active_cluster("prod");
    world.run(PROVIDER, of_prod(json!({}))).assert_changed();
    held.release();
    assert!(!running.wait().success().changed());
    world.unchanged(PROVIDER, of_prod(json!({})));
}

#[test]
fn deletion_protection_covers_it_however_it_is_named() {
    let world = with_prod();
    let url = world.converges(PROVIDER, of_prod(json!({})))["url"].clone();
    for lookup in ["ListUpdates", "ListClusters"] {
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(PROVIDER, absent(json!({"url": url})), "access_denied");
        world.clear_faults();
    }
    protect(&world);
    for args in [of_prod(json!({})), json!({"url": url}), json!({"url": url, "cluster_name": "gone"})] {
        world.refuses(PROVIDER, absent(args), "refused").assert_msg("cluster prod has deletion protection");
    }
    world.refuses(PROVIDER, absent(json!({"url": url, "region": "eu-west-1"})), "refused");
}

#[test]
fn protection_that_comes_during_the_run_is_noticed() {
    let world = with_prod();
    world.converges(PROVIDER, of_prod(json!({})));
    let held = world.inject(Fault::Hang.on("ListUpdates").nth(2));
    let running = world.module(PROVIDER).args(absent(of_prod(json!({})))).spawn();
    held.wait_for_hit();
    protect(&world);
    held.release();
    running.wait().failure("refused").assert_no_write();
}

#[test]
fn an_earlier_clusters_url_never_removes_its_successors_provider() {
    let world = with_prod();
    let old = world.converges(PROVIDER, of_prod(json!({})))["url"].clone();
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    world.active_cluster("prod");
    world.converges(PROVIDER, of_prod(json!({})));
    world.refuses(PROVIDER, absent(of_prod(json!({"url": old}))), "refused").assert_msg("give `url` alone");
    world.converges(PROVIDER, absent(json!({"url": old})));
    world.unchanged(PROVIDER, of_prod(json!({})));
}

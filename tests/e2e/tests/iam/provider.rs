//! `eks_oidc_provider`.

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
        world.converges_as_planned(PROVIDER, of_prod(json!({"tags": {"A": "2"}})))["tags"],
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
    assert_eq!(adopted.operations(), ["AddClientIDToOpenIDConnectProvider"]);
    assert_eq!(adopted["client_ids"], json!(["sts.amazonaws.com", "vault"]));
}

#[test]
fn once_the_cluster_is_gone_it_is_found_by_url() {
    let world = with_prod();
    let url = world.converges(PROVIDER, of_prod(json!({})))["url"].clone();
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    world.run(PROVIDER, of_prod(json!({"url": url}))).failure("not_found").assert_no_write();
    world.unchanged(PROVIDER, absent(of_prod(json!({})))).assert_warning("name it by `url`");
    world.converges_as_planned(PROVIDER, absent(of_prod(json!({"url": url}))));
    assert_eq!(world.oidc_provider(url.as_str().unwrap()), None);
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

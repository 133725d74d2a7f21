//! OIDC identity providers.

use converge_e2e::network::USER_ARN;
use converge_e2e::{Fault, Op, Value, json, merged};

use super::prod;

const MODULE: &str = "eks_identity_provider";

fn task(extra: Value) -> Value {
    let base = json!({
        "cluster_name": "prod", "name": "staff", "issuer_url": "https://login.example.com", "client_id": "kubernetes",
        "wait": true,
    });
    merged(base, extra)
}

#[test]
fn is_added_tagged_and_removed_and_the_names_of_claims_keep_their_spelling() {
    let world = prod();
    let claims = json!({"tenantId": "7", "_hostedDomain": "example.com"});
    let args = task(
        json!({"groups_claim": "groups", "groups_prefix": "staff:", "required_claims": claims, "tags": {"a": "1"}}),
    );
    let added = world.converges_as_planned(MODULE, &args);
    assert_eq!((&added["status"], &added["required_claims"]), (&json!("ACTIVE"), &claims));
    assert_eq!(world.identity_provider("prod", "staff").unwrap()["requiredClaims"], claims);
    assert_eq!(world.unchanged(MODULE, &args).requests(), ["DescribeIdentityProviderConfig"]);

    let retagged = world.converges_as_planned(MODULE, task(json!({"tags": {"b": "2"}})));
    assert_eq!(retagged["tags"], json!({"a": "1", "b": "2"}));
    world.refuses(MODULE, task(json!({"client_id": "other"})), "immutable").assert_msg("`client_id`");
    world.check(MODULE, task(json!({"name": "second"}))).assert_warning("identity provider staff");

    world.converges_as_planned(MODULE, task(json!({"state": "absent"})));
    assert!(world.identity_provider("prod", "staff").is_none());
}

#[test]
fn bad_input_fails_before_any_write() {
    let world = prod();
    let own = world.cluster("prod").unwrap()["identity"]["oidc"]["issuer"].take();
    for (extra, kind, words) in [
        (json!({"issuer_url": "http://login.example.com"}), "invalid_input", "https://"),
        (json!({"issuer_url": "https://login.example.com/?tenant=7"}), "invalid_input", "query"),
        (json!({"groups_prefix": "system:"}), "invalid_input", "`groups_prefix`"),
        (json!({"required_claims": {"a": "x".repeat(254)}}), "invalid_input", "`required_claims`"),
        (json!({"client_id": null}), "not_found", "`client_id`"),
        (json!({"issuer_url": own}), "refused", "eks_oidc_provider"),
    ] {
        world.refuses(MODULE, task(extra), kind).assert_msg(words);
    }
}

#[test]
fn an_association_that_fails_unwatched_is_repeated_and_waited_for() {
    let world = prod();
    let args = task(json!({"wait": false}));
    world.hold(Op::IdentityProviderUpdate);
    let started = world.run(MODULE, &args).assert_changed();
    assert!(!started.converged() && started["status"] == "CREATING", "{started}");
    assert!(!world.run(MODULE, &args).assert_unchanged().converged());
    world.fail_next(Op::IdentityProviderUpdate);
    world.release(Op::IdentityProviderUpdate);
    assert!(world.identity_provider("prod", "staff").is_none());

    world.fail_next(Op::IdentityProviderUpdate);
    world.run(MODULE, &args).failure("resource_failed").assert_warning("an earlier try");
    assert!(world.run(MODULE, &args).assert_changed().converged());
}

#[test]
fn it_stays_while_its_users_may_be_the_last_admins() {
    let (world, absent) = (prod(), task(json!({"state": "absent"})));
    world.active_identity_provider("prod", "staff", json!({}));
    // The last entry goes once the removal has been planned.
    let hang = world.inject(Fault::Hang.on("ListUpdates"));
    let running = world.module(MODULE).args(&absent).spawn();
    hang.wait_for_hit();
    let entry = format!("/clusters/prod/access-entries/{}", USER_ARN.replace(':', "%3A").replace('/', "%2F"));
    world.eks_now("DELETE", &entry, Value::Null);
    hang.release();
    running.wait().failure("refused").assert_msg("last admins");

    world.inject(Fault::Deny.on("ListAccessEntries").always());
    world.refuses(MODULE, &absent, "access_denied");
    world.converges_as_planned(MODULE, merged(absent, json!({"force": true})));
    assert!(world.identity_provider("prod", "staff").is_none());
}

#[test]
fn it_stays_while_the_clusters_updates_cannot_be_read() {
    let world = prod();
    world.active_identity_provider("prod", "staff", json!({}));
    world.inject(Fault::Deny.on("ListUpdates").always());
    world.refuses(MODULE, task(json!({"state": "absent"})), "access_denied");
}

//! Capabilities and identity providers.

use converge_sim::Op;
use converge_sim::network::POD_ROLE;
use serde_json::json;

use crate::{IN_USE, INVALID, INVALID_REQUEST, NOT_FOUND, refuses, sim_with_cluster};

#[test]
fn a_capability_needs_a_free_type_access_entries_and_a_role_that_trusts_it() {
    let sim = sim_with_cluster();
    sim.active_capability("c", "ack");
    assert!(sim.access_entry("c", POD_ROLE).is_some());
    sim.active_cluster_with("old", json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    let untagged = json!({
        "Effect": "Allow", "Principal": {"Service": "capabilities.eks.amazonaws.com"}, "Action": "sts:AssumeRole",
    });
    let untagged = sim.create_role("untagged", &json!({"Version": "2012-10-17", "Statement": [untagged]}));
    sim.settle();
    for (cluster, kind, role, code, text) in [
        ("c", "ACK", POD_ROLE, IN_USE, "type ACK"),
        ("c", "ARGOCD", POD_ROLE, INVALID, "awsIdc"),
        ("c", "KRO", &untagged, INVALID, "trust policy"),
        ("old", "KRO", POD_ROLE, INVALID_REQUEST, "authentication mode"),
    ] {
        let body = json!({"capabilityName": "x", "type": kind, "roleArn": role, "deletePropagationPolicy": "RETAIN"});
        refuses(&sim, &format!("POST /clusters/{cluster}/capabilities"), body, code, text);
    }

    let change = json!({"configuration": {"ack": {"enableCrossNamespace": true}}});
    let id = sim.eks("POST", "/clusters/c/capabilities/ack", change.clone())["update"]["id"].take();
    refuses(&sim, "POST /clusters/c/capabilities/ack", change, IN_USE, "current state");
    let update = format!("/clusters/c/updates/{}", id.as_str().unwrap());
    refuses(&sim, &format!("GET {update}"), json!(null), NOT_FOUND, "No update");
    sim.finish(Op::CapabilityUpdate);
    assert_eq!(
        sim.eks("GET", &format!("{update}?capabilityName=ack"), json!(null))["update"]["status"],
        "Successful"
    );
}

#[test]
fn an_identity_provider_is_an_update_of_the_cluster() {
    let sim = sim_with_cluster();
    let path = "/clusters/c/identity-provider-configs/associate";
    let body = |name: &str, url: &str| json!({"oidc": {"identityProviderConfigName": name, "issuerUrl": url, "clientId": "k"}});
    let (call, url) = (format!("POST {path}"), "https://login.example.com");
    let own = sim.cluster("c").unwrap()["identity"]["oidc"]["issuer"].take();
    refuses(&sim, &call, body("a", own.as_str().unwrap()), INVALID, "cannot be same");
    sim.eks("POST", path, body("a", url));
    assert_eq!(sim.identity_provider("c", "a").unwrap()["status"], "CREATING");
    refuses(
        &sim,
        "POST /clusters/c/update-config",
        json!({"deletionProtection": true}),
        IN_USE,
        "in progress",
    );
    sim.finish(Op::IdentityProviderUpdate);
    assert_eq!(sim.identity_provider("c", "a").unwrap()["status"], "ACTIVE");
    refuses(&sim, &call, body("b", url), INVALID_REQUEST, "only one");
}

//! Table tests of the plan.

use converge_common::Fact;
use converge_eks::access::Access;
use converge_eks::testing::{arguments, cluster, merged, outline, parse, updating};
use serde_json::{Value, json};

use crate::plan::{self, Memory, Observed};
use crate::{IdentityProvider, Spec};

const ISSUER: &str = "https://login.example.com";
const OWN_ISSUER: &str = "https://oidc.eks.us-east-1.amazonaws.com/id/A";
const ADD: &str = "AssociateIdentityProviderConfig";
const REMOVE: &str = "DisassociateIdentityProviderConfig";

/// The provider with `edits`, or none if they are null.
fn observed(edits: &Value) -> Observed {
    let base = json!({
        "identity_provider_config_name": "staff", "identity_provider_config_arn": "a1", "status": "ACTIVE",
        "issuer_url": ISSUER, "client_id": "k8s",
    });
    Observed {
        provider: edits.is_object().then(|| parse(merged(base, edits))),
        cluster: Fact::Known(Some(cluster(&json!({"identity": {"oidc": {"issuer": OWN_ISSUER}}})))),
        history: Fact::Known(Default::default()),
        names: Fact::Known(Vec::new()),
        access: Access { admins: Fact::Known(["ops".to_owned()].into()), ..Access::default() },
    }
}

fn plan(extra: &Value, have: &Observed, memory: &Memory) -> String {
    let base = json!({"cluster_name": "prod", "name": "staff", "issuer_url": ISSUER, "client_id": "k8s"});
    let given = arguments::<IdentityProvider>(&merged(base, extra));
    outline(&plan::plan(&Spec::new(given.params, &given.common).unwrap(), have, memory))
}

#[test]
fn each_difference_has_its_plan() {
    let (plain, absent) = (json!({}), json!({"state": "absent"}));
    let (creating, deleting) = (json!({"status": "CREATING"}), json!({"status": "DELETING"}));
    let wait = |status| format!("wait for identity provider staff to finish {status}");
    for (args, provider, expected) in [
        (&plain, &Value::Null, ADD),
        (&json!({"issuer_url": null, "client_id": null}), &Value::Null, "(missing)"),
        (&json!({"issuer_url": OWN_ISSUER}), &Value::Null, "fails as Refused"),
        (&plain, &json!({"groups_claim": "groups"}), ""),
        (&json!({"username_claim": "sub", "required_claims": {}}), &plain, ""),
        (&json!({"required_claims": {}}), &json!({"required_claims": {"a": "1"}}), "fails as Immutable"),
        (&json!({"groups_prefix": "a:"}), &plain, "fails as Immutable"),
        (&json!({"tags": {"a": "1"}}), &plain, "TagResource"),
        (&plain, &creating, &wait("CREATING")),
        (&json!({"client_id": "new"}), &deleting, &format!("{}, {ADD}", wait("DELETING"))),
        (&absent, &plain, REMOVE),
        (&absent, &creating, &format!("{}, {REMOVE}", wait("CREATING"))),
        (&absent, &deleting, &wait("DELETING")),
        (&absent, &Value::Null, ""),
    ] {
        assert_eq!(plan(args, &observed(provider), &Memory::default()), expected, "{args} on {provider}");
    }
}

#[test]
fn a_removal_waits_for_the_cluster_and_spares_a_successor() {
    let absent = json!({"state": "absent"});
    let busy = Observed { history: Fact::Known(updating("VersionUpdate")), ..observed(&json!({})) };
    let expected = format!("wait for VersionUpdate u1 of the cluster, {REMOVE}");
    assert_eq!(plan(&absent, &busy, &Memory::default()), expected);

    let later = observed(&json!({"identity_provider_config_arn": "a2"}));
    assert_eq!(plan(&absent, &later, &Memory::default().with_observation(busy)), "(unconverged)");
}

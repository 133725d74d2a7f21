//! Table tests of the plan.

use converge_common::Fact;
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse, updating};
use serde_json::{Value, json};

use crate::plan::{self, Memory, Observed};
use crate::{EksCapability, Spec};

/// The Argo CD capability with `edits`, or none if they are null.
fn observed(edits: &Value) -> Observed {
    let base = json!({
        "capability_name": "argo", "arn": "a1", "type": "ARGOCD", "role_arn": ROLE, "status": "ACTIVE", "created_at": "t1",
    });
    Observed {
        capability: edits.is_object().then(|| parse(merged(base, edits))),
        cluster: Fact::Known(Some(cluster(&json!({})).value)),
        history: Fact::Known(Default::default()),
        all: Fact::Known(Vec::new()),
    }
}

fn plan(extra: &Value, have: &Observed, memory: &Memory) -> String {
    let given = arguments::<EksCapability>(&merged(json!({"cluster_name": "prod", "name": "argo"}), extra));
    outline(&plan::plan(&Spec::new(given.params, &given.common).unwrap(), have, memory))
}

fn argo(config: Value) -> Value {
    json!({"configuration": {"argo_cd": config}})
}

/// One mapping for each of these admins.
fn admins(ids: &[&str]) -> Value {
    let mapping = |id| json!({"role": "ADMIN", "identities": [{"type": "SSO_USER", "id": id}]});
    argo(json!({"rbac_role_mappings": ids.iter().map(mapping).collect::<Vec<_>>()}))
}

#[test]
fn each_difference_has_its_plan() {
    let (plain, absent, kro) =
        (json!({}), json!({"state": "absent"}), json!({"type": "KRO", "role_arn": ROLE}));
    let status = |status| json!({"status": status});
    for (args, capability, expected) in [
        (kro.clone(), Value::Null, "CreateCapability"),
        (plain.clone(), Value::Null, "(missing)"),
        (json!({"type": "ARGOCD", "role_arn": ROLE}), Value::Null, "fails as NotFound"),
        (kro.clone(), status("DELETING"), "wait for capability argo to be deleted, CreateCapability"),
        (kro, plain.clone(), "fails as Immutable"),
        (argo(json!({"namespace": "b"})), argo(json!({"namespace": "a"})), "fails as Immutable"),
        (json!({"configuration": {"ack": {}}}), plain.clone(), "fails as Immutable"),
        (admins(&["b", "a", "a"]), admins(&["a", "b"]), ""),
        (admins(&[]), plain.clone(), ""),
        (plain.clone(), admins(&["a"]), ""),
        (admins(&["a", "b"]), admins(&["a"]), "UpdateCapability"),
        (admins(&[]), admins(&["a"]), "UpdateCapability"),
        (admins(&["b"]), admins(&["a"]), "UpdateCapability, UpdateCapability"),
        (argo(json!({"network_access": {"vpce_ids": []}})), plain.clone(), ""),
        (plain.clone(), status("CREATING"), "wait for capability argo to become ACTIVE"),
        (plain.clone(), status("UPDATING"), "wait for capability argo to finish UPDATING"),
        (plain.clone(), status("DEGRADED"), "(unconverged)"),
        (admins(&["a"]), status("DEGRADED"), "UpdateCapability"),
        (plain.clone(), status("CREATE_FAILED"), "fails as ResourceFailed"),
        (absent.clone(), status("CREATE_FAILED"), "DeleteCapability"),
        (absent.clone(), status("DELETING"), "wait for capability argo to be deleted"),
        (absent, Value::Null, ""),
    ] {
        let planned = plan(&args, &observed(&capability), &Memory::default());
        assert_eq!(planned, expected, "{args} on {capability}");
    }
}

#[test]
fn what_stands_in_the_way_is_waited_for_or_refused() {
    let (none, kro) = (Memory::default(), json!({"type": "KRO", "role_arn": ROLE}));
    let beside = |status| {
        let other = json!({"capability_name": "old", "type": "KRO", "status": status, "created_at": "t0"});
        Observed { all: Fact::Known(vec![parse(other)]), ..observed(&Value::Null) }
    };
    assert_eq!(plan(&kro, &beside("ACTIVE"), &none), "fails as Refused");
    assert_eq!(
        plan(&kro, &beside("DELETING"), &none),
        "wait for capability old to be deleted, CreateCapability"
    );

    let old = cluster(&json!({"access_config": {}})).value;
    let have = Observed { cluster: Fact::Known(Some(old)), ..observed(&Value::Null) };
    assert_eq!(plan(&kro, &have, &none), "CreateCapability, (missing)");

    let have = Observed { history: Fact::Known(updating("CapabilityUpdate")), ..observed(&json!({})) };
    let expected = "wait for CapabilityUpdate u1 of capability argo, UpdateCapability";
    assert_eq!(plan(&admins(&["a"]), &have, &none), expected);

    let memory = Memory::default().with_observation(observed(&json!({})));
    let later = observed(&json!({"created_at": "t2"}));
    assert_eq!(plan(&json!({"state": "absent"}), &later, &memory), "(unconverged)");
}

//! Table tests of the plan.

use converge_common::Fact;
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse};
use serde_json::{Value, json};

use crate::plan::{self, Memory, Observed};
use crate::{PodIdentityAssociation, Spec};

const OTHER_ROLE: &str = "arn:aws:iam::123456789012:role/b";
const UPDATE: &str = "UpdatePodIdentityAssociation";

/// The association with `edits`, or none if they are null.
fn observed(edits: &Value) -> Observed {
    let association = json!({"association_id": "a-1", "association_arn": "arn", "role_arn": ROLE});
    Observed {
        association: edits.is_object().then(|| parse(merged(association, edits))),
        cluster: Fact::Known(Some(cluster(&json!({})).value)),
    }
}

fn plan(extra: &Value, have: &Observed, memory: &Memory) -> String {
    let base =
        json!({"cluster_name": "prod", "namespace": "web", "service_account": "app", "role_arn": ROLE});
    let given = arguments::<PodIdentityAssociation>(&merged(base, extra));
    outline(&plan::plan(&Spec::new(given.params, &given.common).unwrap(), have, memory))
}

#[test]
fn each_difference_has_its_plan() {
    let policy = |action| json!({"Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]});
    let narrowed = json!({"disable_session_tags": true, "policy": policy(json!("s3:*")).to_string()});
    let (plain, owned) = (json!({}), json!({"owner_arn": "addon"}));
    for (args, association, expected) in [
        (json!({}), &plain, ""),
        (json!({}), &Value::Null, "CreatePodIdentityAssociation"),
        (json!({"role_arn": null}), &Value::Null, "(missing)"),
        (
            json!({"role_arn": OTHER_ROLE, "tags": {"a": "1"}}),
            &plain,
            "UpdatePodIdentityAssociation, TagResource",
        ),
        (json!({"target_role_arn": OTHER_ROLE}), &plain, UPDATE),
        (json!({"purge_target_role": true}), &json!({"target_role_arn": OTHER_ROLE}), UPDATE),
        (
            json!({"purge_target_role": true, "purge_policy": true}),
            &json!({"target_role_arn": "", "policy": ""}),
            "",
        ),
        (json!({"disable_session_tags": false}), &plain, ""),
        (json!({"disable_session_tags": false}), &narrowed, "fails as Refused"),
        (json!({"policy": policy(json!("s3:*"))}), &plain, "fails as Refused"),
        (json!({"policy": policy(json!(["s3:*"]))}), &narrowed, ""),
        (json!({"policy": policy(json!("s3:Get*"))}), &narrowed, UPDATE),
        (json!({"policy": ""}), &narrowed, ""),
        (json!({"purge_policy": true}), &narrowed, UPDATE),
        (json!({"role_arn": OTHER_ROLE}), &json!({"workload_identity_config": {"a": 1}}), "fails as Refused"),
        (json!({}), &owned, ""),
        (json!({"state": "absent"}), &owned, "fails as Refused"),
        (json!({"state": "absent"}), &plain, "DeletePodIdentityAssociation"),
        (json!({"state": "absent"}), &Value::Null, ""),
    ] {
        assert_eq!(
            plan(&args, &observed(association), &Memory::default()),
            expected,
            "{args} on {association}"
        );
    }
}

#[test]
fn only_a_write_needs_the_cluster() {
    let have = Observed { cluster: Fact::NotRead, ..observed(&json!({})) };
    assert_eq!(plan(&json!({}), &have, &Memory::default()), "");
    assert_eq!(plan(&json!({"role_arn": OTHER_ROLE}), &have, &Memory::default()), "needs NeedCluster");
}

#[test]
fn absent_spares_a_later_association_of_the_same_service_account() {
    let memory = Memory::default().with_observation(observed(&json!({})));
    let later = observed(&json!({"association_id": "a-2"}));
    assert_eq!(plan(&json!({"state": "absent"}), &later, &memory), "(unconverged)");
}

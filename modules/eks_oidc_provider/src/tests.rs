//! The planner, case by case.

use converge_common::Fact;
use converge_eks::testing::{arguments, cluster, merged, outline, updating};
use converge_eks::updates::History;
use serde_json::{Value, json};

use crate::observed::{CLUSTER_TAG, Observed, Provider};
use crate::plan::{Memory, plan};
use crate::{OidcProvider, Spec};

const URL: &str = "https://oidc.eks.us-east-1.amazonaws.com/id/A";

/// An ACTIVE cluster, and perhaps its provider with this client id and time of creation.
fn observed(provider: Option<(&str, &str)>) -> Observed {
    let cluster = cluster(&json!({"identity": {"oidc": {"issuer": URL}}}));
    let arn = URL.replace("https://", "arn:aws:iam::123456789012:oidc-provider/");
    let provider = provider.map(|(client_id, created)| Provider {
        arn: arn.clone(),
        create_date: created.to_owned(),
        client_ids: [client_id.to_owned()].into(),
        tags: [("old".to_owned(), "1".to_owned()), (CLUSTER_TAG.to_owned(), cluster.arn.clone())].into(),
    });
    Observed {
        owner: Fact::Known(Some((cluster.value.clone(), History::default()))),
        cluster: Some(cluster),
        arns: vec![arn],
        providers: Vec::from_iter(provider),
        untagged: Vec::new(),
    }
}

fn planned(given: &Value, have: &Observed, memory: &Memory) -> String {
    let given = arguments::<OidcProvider>(&merged(json!({"cluster_name": "prod"}), given));
    let spec = Spec::new(given.params, &given.common).unwrap();
    outline(&plan(&spec, have, memory)).replace("OpenIDConnectProvider", "")
}

#[test]
fn each_state_has_its_plan() {
    let ours = || observed(Some(("sts.amazonaws.com", "t1")));
    let without_issuer =
        |status| Observed { cluster: Some(cluster(&json!({"status": status}))), ..Observed::default() };
    let owned = |is_protected: bool, history| {
        let owner = cluster(&json!({"deletion_protection": is_protected})).value;
        Observed { owner: Fact::Known(Some((owner, history))), ..ours() }
    };
    for (given, have, expected) in [
        (json!({}), observed(None), "Create"),
        (json!({}), ours(), ""),
        (json!({"url": URL.replace("https://", "")}), ours(), ""),
        (json!({}), observed(Some(("vault", "t1"))), "AddClientIDTo"),
        (json!({"tags": {"new": "1"}}), ours(), "Tag"),
        (json!({"tags": {"new": "1"}, "purge_tags": true}), ours(), "Untag, Tag"),
        (json!({"tags": {"old": "1"}, "purge_tags": true}), ours(), ""),
        (json!({"purge_tags": true}), ours(), ""),
        (json!({"tags": {"new": "a,b"}}), ours(), "fails as InvalidInput"),
        (json!({"state": "absent"}), Observed { owner: Fact::NotRead, ..ours() }, "needs NeedOwner"),
        (json!({"state": "absent"}), owned(true, History::default()), "fails as Refused"),
        (json!({"state": "absent"}), owned(false, updating("VersionUpdate")), "Delete"),
        (
            json!({"state": "absent"}),
            owned(false, updating("DeletionProtectionUpdate")),
            "wait for DeletionProtectionUpdate u1 of the cluster, Delete",
        ),
        (json!({}), Observed::default(), "Create, (missing)"),
        (json!({}), without_issuer("CREATING"), "wait for the cluster to finish CREATING, Create"),
        (json!({}), without_issuer("DELETING"), "Create, (missing)"),
        (json!({}), without_issuer("FAILED"), "fails as ResourceFailed"),
        (json!({}), without_issuer("ACTIVE"), "fails as NotFound"),
        (json!({"state": "absent"}), ours(), "Delete"),
        (json!({"state": "absent"}), observed(None), ""),
        (json!({"state": "absent"}), Observed::default(), ""),
        (json!({"state": "absent", "url": format!("{URL}B")}), ours(), "fails as Refused"),
    ] {
        assert_eq!(planned(&given, &have, &Memory::default()), expected, "{given} {have:?}");
    }
}

#[test]
fn a_successor_is_spared() {
    let memory = Memory::default().with_observation(observed(Some(("a", "t1"))));
    assert_eq!(planned(&json!({"state": "absent"}), &observed(Some(("a", "t2"))), &memory), "(unconverged)");
}

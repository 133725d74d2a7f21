//! Table tests of the plan.

use std::collections::BTreeSet;

use converge_common::{Error, Fact, Kind};
use converge_eks::access::{Access, Availability, Found};
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse, updating};
use converge_eks::updates::History;
use serde_json::{Value, json};

use crate::plan::{Memory, Observed, plan};
use crate::{AccessEntry, Spec};

const ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const VIEW: &str = "AmazonEKSViewPolicy";
const OTHER: &str = "arn:aws:iam::123456789012:user/other";

fn policy_arn(name: &str) -> String {
    format!("arn:aws:eks::aws:cluster-access-policy/{name}")
}

/// A cluster with `edits` and without the entry, in which [`OTHER`] is calling and is admin.
fn without_entry(edits: Value) -> Observed {
    let cluster = cluster(&edits).value;
    let access = Access {
        availability: Availability::of(&cluster),
        caller: Fact::Known(OTHER.to_owned()),
        admins: Fact::Known([OTHER.to_owned()].into()),
        offered: Fact::Known([ADMIN, VIEW].map(policy_arn).into()),
        uses: Fact::Known(Vec::new()),
        ..Access::default()
    };
    Observed {
        cluster: Some(cluster),
        cluster_history: Fact::Known(History::default()),
        access,
        ..Observed::default()
    }
}

/// The entry with `edits`, holding one policy on the whole cluster.
fn with_entry(edits: Value, policy: &str) -> Observed {
    let entry = json!({
        "access_entry_arn": "arn", "created_at": "t1", "type": "STANDARD", "username": "a", "kubernetes_groups": ["web"],
    });
    let policies = Fact::Known([(policy_arn(policy), BTreeSet::new())].into());
    let mut have = without_entry(json!({}));
    have.access.found.insert(ROLE.to_owned(), Found { entry: parse(merged(entry, &edits)), policies });
    have
}

fn edited(mut have: Observed, edit: impl FnOnce(&mut Observed)) -> Observed {
    edit(&mut have);
    have
}

fn planned(args: &Value, have: &Observed, memory: &Memory) -> String {
    let given =
        arguments::<AccessEntry>(&merged(json!({"cluster_name": "prod", "principal_arn": ROLE}), args));
    outline(&plan(&Spec::new(given.params, &given.common).unwrap(), have, memory))
}

#[track_caller]
fn assert_plans<const N: usize>(rows: [(Value, Observed, &str); N]) {
    for (row, (args, have, expected)) in rows.into_iter().enumerate() {
        assert_eq!(planned(&args, &have, &Memory::default()), expected, "row {row}: {args}");
    }
}

fn only(policy: &str) -> Value {
    json!({"policies": [{"policy": policy}]})
}

fn absent() -> Value {
    json!({"state": "absent"})
}

#[test]
fn an_entry_gets_its_grants_before_its_revocations() {
    let viewer = || with_entry(json!({}), VIEW);
    let regrouped = merged(only(ADMIN), &json!({"kubernetes_groups": []}));
    assert_plans([
        (only(VIEW), without_entry(json!({})), "CreateAccessEntry, AssociateAccessPolicy"),
        (only("AmazonEKSVeiwPolicy"), without_entry(json!({})), "fails as NotFound"),
        (only(VIEW), viewer(), ""),
        (json!({}), viewer(), ""),
        (json!({"username": "b", "tags": {"a": "1"}}), viewer(), "TagResource, UpdateAccessEntry"),
        (regrouped, viewer(), "AssociateAccessPolicy, UpdateAccessEntry, DisassociateAccessPolicy"),
        (json!({"type": "EC2_LINUX"}), viewer(), "fails as Immutable"),
        (json!({"username": "b"}), with_entry(json!({"type": "EC2"}), VIEW), "fails as Immutable"),
        (absent(), viewer(), "DeleteAccessEntry"),
        (absent(), without_entry(json!({})), ""),
    ]);
}

#[test]
fn the_lockout_guard_passes_only_on_facts_that_were_read() {
    let admin = || with_entry(json!({}), ADMIN);
    let last = || edited(admin(), |have| have.access.admins = Fact::Known([ROLE.to_owned()].into()));
    let session = "arn:aws:sts::123456789012:assumed-role/a/me".to_owned();
    let denied = Fact::Denied(Error::new(Kind::AccessDenied, "no"));
    assert_plans([
        (absent(), admin(), "DeleteAccessEntry"),
        (absent(), last(), "fails as Refused"),
        (only(VIEW), last(), "fails as Refused"),
        (json!({"state": "absent", "force": true}), last(), "DeleteAccessEntry"),
        (absent(), edited(admin(), |have| have.access.caller = Fact::Known(session)), "fails as Refused"),
        (absent(), edited(admin(), |have| have.access.caller = Fact::NotRead), "needs Access(Caller)"),
        (absent(), edited(admin(), |have| have.access.admins = Fact::NotRead), "needs Access(Admins)"),
        (absent(), edited(admin(), |have| have.access.admins = denied), "fails as AccessDenied"),
    ]);
}

#[test]
fn each_state_of_the_cluster_has_its_plan() {
    let status = |status| without_entry(json!({"status": status}));
    let legacy = || without_entry(json!({"access_config": {"authentication_mode": "CONFIG_MAP"}}));
    let moving = edited(legacy(), |have| have.cluster_history = Fact::Known(updating("AccessConfigUpdate")));
    let missing = || edited(status("DELETING"), |have| have.cluster = None);
    assert_plans([
        (json!({}), status("CREATING"), "wait for the cluster to finish CREATING, CreateAccessEntry"),
        (json!({}), status("DELETING"), "CreateAccessEntry, (missing)"),
        (json!({}), missing(), "CreateAccessEntry, (missing)"),
        (json!({}), status("FAILED"), "fails as ResourceFailed"),
        (json!({}), legacy(), "fails as Refused"),
        (json!({}), edited(legacy(), |have| have.cluster_history = Fact::NotRead), "needs ClusterHistory"),
        (json!({}), moving, "wait for AccessConfigUpdate u1 of the cluster, CreateAccessEntry"),
        (absent(), status("CREATING"), "wait for the cluster to finish CREATING"),
        (absent(), missing(), ""),
        (absent(), legacy(), ""),
    ]);
}

#[test]
fn a_later_entry_of_the_same_principal_is_spared() {
    let memory = Memory::default().with_observation(with_entry(json!({}), VIEW));
    assert_eq!(planned(&absent(), &with_entry(json!({"created_at": "t2"}), VIEW), &memory), "(unconverged)");
}

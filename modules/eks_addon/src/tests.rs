//! Table tests of the plan.

use converge_common::{Error, Fact, Kind, Memory, Reconciler};
use converge_eks::child::{ChildReconciler, ChildWrite, Observed, PlanOf, Planned};
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse, updating};
use converge_eks::updates::History;
use serde_json::{Value, json};

use crate::{Addon, EksAddon};

/// vpc-cni, found as `described` over an ACTIVE one at v1.19.1, with every fact read. 1.33 offers
/// v1.19 to v1.22, with v1.20.1 as its default; v1.17 and v1.18 are for 1.32, and v1.23 is for 1.34.
fn found(described: Option<Value>) -> Observed<Addon> {
    let release = |(version, kubernetes): (&str, &str)| {
        let fit = json!({"cluster_version": kubernetes, "default_version": version == "v1.20.1"});
        json!({"addon_version": version, "compatibilities": [fit]})
    };
    let current = ["v1.19.1", "v1.20.1", "v1.20.9", "v1.20.10", "v1.21.1", "v1.22.1"].map(|it| (it, "1.33"));
    let others = [("v1.17.1", "1.32"), ("v1.18.1", "1.32"), ("v1.23.1", "1.34")];
    let releases: Vec<Value> = current.into_iter().chain(others).map(release).collect();
    let base =
        json!({"addon_arn": "arn", "status": "ACTIVE", "created_at": "t1", "addon_version": "v1.19.1"});

    let mut have = Observed::<Addon>::of(described.map(|edits| parse(merged(base, &edits))));
    have.cluster = Fact::Known(Some(cluster(&json!({})).value));
    (have.history, have.cluster_history) = (Fact::Known(History::default()), Fact::Known(History::default()));
    let offer =
        json!({"addon_name": "vpc-cni", "default_namespace": "kube-system", "addon_versions": releases});
    have.facts.catalogue = Fact::Known(parse(json!([offer])));
    have.facts.owned = Fact::Known(parse(owning("aws-node")));
    have.facts.listed = Fact::Known(parse(json!([{"namespace": "kube-system", "service_account": "taken"}])));
    have
}

fn owning(account: &str) -> Value {
    json!([{"service_account": account, "role_arn": ROLE}])
}

fn plan(extra: &Value, have: &Observed<Addon>) -> Planned<Addon, PlanOf<Addon>> {
    let given = arguments::<EksAddon>(&merged(json!({"name": "vpc-cni", "cluster_name": "prod"}), extra));
    ChildReconciler::plan(&given.params.into_spec(&given.common).unwrap(), have, &Memory::default())
}

#[test]
fn what_is_found_and_what_is_wanted_decide_the_steps() {
    let (update, recreate) = ("UpdateAddon", "DeleteAddon, CreateAddon");
    let is = |status: &str| Some(json!({"status": status}));
    let (active, owner) = (is("ACTIVE"), Some(json!({"pod_identity_associations": ["arn/a-1"]})));
    let clashed =
        json!({"status": "CREATE_FAILED", "health": {"issues": [{"code": "ConfigurationConflict"}]}});
    let (overwrite, purge) =
        (json!({"resolve_conflicts": "OVERWRITE"}), json!({"purge_service_account_role": true}));
    let associations = |wanted: Value| json!({"pod_identity_associations": wanted});
    let namespace = |name: &str| json!({"namespace_config": {"namespace": name}});
    for (described, wanted, expected) in [
        (None, json!({}), "CreateAddon"),
        (None, json!({"state": "absent"}), ""),
        (None, json!({"version": "v9"}), "fails as NotFound"),
        (None, json!({"version": "v1.23.1"}), "CreateAddon, (missing)"),
        (None, associations(owning("taken")), "CreateAddon, (missing)"),
        (None, merged(associations(owning("taken")), &namespace("net")), "CreateAddon"),
        (active.clone(), overwrite.clone(), ""),
        (active.clone(), json!({"version": "v1.19.1", "configuration": {}}), ""),
        (active.clone(), json!({"configuration": "a: 1"}), update),
        (Some(json!({"configuration_values": "{\"a\": 1.0}"})), json!({"configuration": "a: 1"}), ""),
        (active.clone(), json!({"state": "absent"}), "DeleteAddon"),
        (Some(json!({"addon_version": "v1.21.1"})), json!({"version": "default"}), ""),
        (Some(json!({"addon_version": "v1.23.1"})), json!({"version": "latest"}), ""),
        (Some(json!({"addon_version": "v1.21.1"})), json!({"version": "v1.20.1"}), "fails as Refused"),
        (None, json!({"version": ">=v1.23"}), "CreateAddon, (missing)"),
        (active.clone(), purge.clone(), ""),
        (Some(json!({"service_account_role_arn": ""})), purge.clone(), ""),
        (Some(json!({"service_account_role_arn": ROLE})), purge, update),
        (active.clone(), associations(json!([])), ""),
        (active.clone(), associations(owning("aws-node")), update),
        (owner.clone(), associations(owning("aws-node")), ""),
        (owner, associations(json!([])), update),
        (active.clone(), namespace("kube-system"), ""),
        (active, namespace("net"), "fails as Immutable"),
        (is("DEGRADED"), json!({}), "wait for add-on vpc-cni to become ACTIVE"),
        (is("DEGRADED"), json!({"version": "default"}), update),
        (is("DELETING"), json!({}), "wait for add-on vpc-cni to be deleted, CreateAddon"),
        (is("UPDATE_FAILED"), json!({}), "fails as ResourceFailed"),
        (is("UPDATE_FAILED"), overwrite.clone(), update),
        (is("DELETE_FAILED"), overwrite.clone(), "fails as ResourceFailed"),
        (is("CREATE_FAILED"), overwrite.clone(), "fails as ResourceFailed"),
        (is("CREATE_FAILED"), json!({"version": "latest"}), recreate),
        (Some(clashed.clone()), overwrite.clone(), recreate),
        (Some(merged(clashed, &associations(json!(["arn/a-1"])))), overwrite, "fails as ResourceFailed"),
    ] {
        assert_eq!(outline(&plan(&wanted, &found(described.clone()))), expected, "{described:?} {wanted}");
    }
}

#[test]
fn only_vpc_cni_passes_through_the_newest_of_each_minor() {
    for (name, from, to, expected) in [
        ("vpc-cni", "v1.19.1", "default", "v1.20.1"),
        ("vpc-cni", "v1.20.1", "v1.20.9", "v1.20.9"),
        ("vpc-cni", "v1.19.1", "latest", "v1.20.10 v1.21.1 v1.22.1"),
        ("vpc-cni", "v1.22.1", "v1.19.1", "v1.21.1 v1.20.10 v1.19.1"),
        ("vpc-cni", "v1.21.1", "v1.23.1", "v1.22.1 v1.23.1"),
        ("vpc-cni", "v1.17.1", "v1.19.1", "fails as Refused"),
        ("coredns", "v1.17.1", "latest", "v1.22.1"),
        ("coredns", "v1.17.1", ">=v1.20.2", "v1.20.9"),
        ("coredns", "v1.21.1", ">= 1.20", ""),
    ] {
        let planned = plan(
            &json!({"name": name, "version": to, "allow_downgrade": true}),
            &found(Some(json!({"addon_version": from}))),
        );
        let target = |write: &ChildWrite<_, crate::settings::Update>| match write {
            ChildWrite::Update(update) => update.settings.version.clone(),
            _ => None,
        };
        let steps =
            planned.as_ref().map(|plan| plan.writes().filter_map(target).collect::<Vec<_>>().join(" "));
        assert_eq!(steps.unwrap_or_else(|_| outline(&planned)), expected, "{name} from {from} to {to}");
    }
}

#[test]
fn a_lookup_is_asked_for_only_when_needed_and_done_without_only_if_eks_would_refuse() {
    let described = || {
        Some(parse(
            json!({"addon_arn": "arn", "status": "ACTIVE", "created_at": "t1", "addon_version": "v1"}),
        ))
    };
    assert_eq!(outline(&plan(&json!({"version": "v1"}), &Observed::of(described()))), "");
    assert_eq!(outline(&plan(&json!({"version": "v2"}), &Observed::of(described()))), "needs Own(Catalogue)");

    let denial = Error::new(Kind::AccessDenied, "no");
    let mut have = found(Some(json!({"pod_identity_associations": ["arn/a-1"]})));
    (have.facts.catalogue, have.facts.owned) = (Fact::Denied(denial.clone()), Fact::Denied(denial));
    for (wanted, expected) in [
        (json!({"version": "v1.20.1"}), "UpdateAddon"),
        (json!({"version": "v1.22.1"}), "fails as AccessDenied"),
        (json!({"version": "latest"}), "fails as AccessDenied"),
        (json!({"pod_identity_associations": []}), "fails as AccessDenied"),
    ] {
        assert_eq!(outline(&plan(&wanted, &have)), expected, "{wanted}");
    }
}

#[test]
fn a_version_waits_for_the_clusters_upgrade() {
    let mut have = found(Some(json!({"addon_version": "v1.22.1"})));
    have.cluster_history = Fact::Known(updating("VersionUpdate"));
    let expected = "wait for VersionUpdate u1 of the cluster, UpdateAddon";
    assert_eq!(outline(&plan(&json!({"version": "v1.23.1"}), &have)), expected);
}

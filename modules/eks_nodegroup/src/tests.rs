//! Table tests of the plan. Both strategies of replacement are shared, and have theirs with Fargate profiles.

use converge_common::{Error, Fact, Kind, Memory, Reconciler, Step, Timeout};
use converge_eks::child::{ChildReconciler, ChildWrite, Observed};
use converge_eks::ec2::Subnet;
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse, updating};
use converge_eks::updates::History;
use serde_json::{Value, json};

use crate::{EksNodegroup, Nodegroup, releases};

const CONFIGURE: &str = "UpdateNodegroupConfig";
const ROLL: &str = "UpdateNodegroupVersion";
const REPLACE: &str = "CreateNodegroup, DeleteNodegroup, CreateNodegroup, DeleteNodegroup";

/// The ACTIVE group `web` with `edits`, or none if they are null, and every fact that a plan may ask for.
fn observed(edits: &Value) -> Observed<Nodegroup> {
    let group = json!({
        "nodegroup_arn": "arn", "status": "ACTIVE", "created_at": "t1", "node_role": ROLE, "subnets": ["subnet-a"],
        "version": "1.32", "release_version": "1.32.1-20260601", "ami_type": "AL2023_x86_64_STANDARD",
        "instance_types": ["m7i.large"], "disk_size": 20, "update_config": {"max_unavailable": 1},
        "scaling_config": {"min_size": 1, "desired_size": 7, "max_size": 10},
    });
    let mut have = Observed::<Nodegroup>::of(edits.is_object().then(|| parse(merged(group, edits))));
    have.dead_entry = Fact::Known(None);
    have.stand_in = Fact::Known(None);
    have.inside.view = converge_kube::Asked::Answered(Default::default());
    have.inside.roll_obstacle = converge_kube::Asked::Answered(None);
    have.cluster = Fact::Known(Some(cluster(&json!({})).value));
    have.history = Fact::Known(History::default());
    have.cluster_history = Fact::Known(History::default());
    have.facts.subnets =
        Fact::Known(vec![Subnet { id: "subnet-a".into(), vpc: "vpc-1".into(), zone: "a".into() }]);
    have.facts.instance_types = Fact::Known(Ok(vec![["m7i.large".into(), "x86_64".into()]]));
    have.facts.versions = Fact::Known([("1.34".into(), true)].into());
    have.facts.newest_release = Fact::Known("1.32.1-20260601".into());
    have
}

fn plan(extra: &Value, have: &Observed<Nodegroup>) -> String {
    let base = json!({"name": "web", "cluster_name": "prod", "node_role": ROLE, "subnets": ["subnet-a"]});
    let given = arguments::<EksNodegroup>(&merged(base, extra));
    let spec = given.params.into_spec(&given.common).unwrap();
    outline(&ChildReconciler::<Nodegroup>::plan(&spec, have, &Memory::default()))
}

#[test]
fn each_difference_has_its_plan() {
    let latest = json!({"release_version": "latest"});
    let pool = json!({"warm_pool_config": {"enabled": true}});
    for (args, group, expected) in [
        (json!({}), json!({}), ""),
        (json!({}), json!(null), "CreateNodegroup"),
        (json!({"node_role": null, "subnets": null}), json!(null), "(missing)"),
        (json!({"subnets": null}), json!(null), "fails as NotFound"),
        (json!({}), json!({"status": "DELETING"}), "wait for node group web to be deleted, CreateNodegroup"),
        (json!({}), json!({"status": "CREATING"}), "wait for node group web to become ACTIVE"),
        (json!({}), json!({"status": "CREATE_FAILED"}), "fails as ResourceFailed"),
        (json!({"replace": true}), json!({"status": "CREATE_FAILED"}), REPLACE),
        (json!({"replace": true}), json!({"status": "DEGRADED"}), "(unconverged)"),
        (
            json!({"labels": {"a": "1"}}),
            json!({"status": "DEGRADED"}),
            "UpdateNodegroupConfig, (unconverged)",
        ),
        (json!({"state": "absent"}), json!({}), "DeleteNodegroup"),
        (json!({"state": "absent"}), json!(null), ""),
        (json!({"scaling_config": {"max_size": 5}}), json!({}), CONFIGURE),
        (json!({"scaling_config": {"desired_size": 12}}), json!({}), "fails as Refused"),
        (json!({"update_config": {"update_strategy": "DEFAULT"}}), json!({}), ""),
        (json!({"update_config": {"update_strategy": "MINIMAL"}}), json!({}), CONFIGURE),
        (
            json!({"update_config": {"max_unavailable": 2}}),
            json!({"update_config": {"new": 1}}),
            "fails as Refused",
        ),
        (
            json!({"node_repair_config": {"enabled": false, "node_repair_config_overrides": []}}),
            json!({}),
            "",
        ),
        (json!({"node_repair_config": {"enabled": true}}), json!({}), CONFIGURE),
        (json!({"warm_pool_config": {"enabled": false, "min_size": 2}}), json!({}), ""),
        (json!({"warm_pool_config": {"min_size": 2}}), json!({}), "fails as Refused"),
        (json!({"warm_pool_config": {"min_size": 2}}), pool.clone(), CONFIGURE),
        (json!({"warm_pool_config": {"min_size": 0, "pool_state": "STOPPED"}}), pool, ""),
        (
            json!({"version": "1.33", "labels": {"a": "1"}}),
            json!({}),
            "UpdateNodegroupConfig, UpdateNodegroupVersion",
        ),
        (json!({"version": "1.34"}), json!({}), "UpdateNodegroupVersion, (missing)"),
        (json!({"version": "1.31"}), json!({}), "fails as Refused"),
        (json!({"version": "1.31", "allow_downgrade": true}), json!({}), ROLL),
        (json!({"version": "1.33"}), json!({"ami_type": "AL2_x86_64"}), "fails as Refused"),
        (json!({"version": ">=1.31"}), json!({}), ""),
        (json!({"version": ">=1.33"}), json!({}), ROLL),
        (json!({"version": ">=1.31"}), json!(null), "CreateNodegroup"),
        (json!({"version": ">=1.34"}), json!(null), "CreateNodegroup, (missing)"),
        (json!({"version": ">=1.33", "release_version": "1.32.1-20260601"}), json!({}), "fails as Refused"),
        (json!({"release_version": "1.32.0-20260101"}), json!({}), "(unconverged)"),
        (json!({"release_version": "1.31.9-20261201"}), json!({}), "(unconverged)"),
        (json!({"release_version": "1.33.0-20260101"}), json!({}), ROLL),
        (json!({"release_version": "1.32.0-20260101", "allow_downgrade": true}), json!({}), ROLL),
        (latest.clone(), json!({}), ""),
        (latest.clone(), json!({"release_version": "1.32.0-20260101"}), ROLL),
        (latest.clone(), json!({"release_version": "1.32.1-20260701"}), ""),
        (latest.clone(), json!({"ami_type": "CUSTOM"}), "fails as Refused"),
        (latest, json!({"ami_type": "AL2031_x86_64"}), "fails as Refused"),
        (json!({"disk_size": 40}), json!({}), "fails as Immutable"),
        (json!({"disk_size": 40, "replace": true}), json!({}), REPLACE),
        (json!({"ami_type": "AL2023_ARM_64_STANDARD", "replace": true}), json!({}), "fails as Refused"),
    ] {
        assert_eq!(plan(&args, &observed(&group)), expected, "{args} on {group}");
    }
}

#[test]
fn a_guard_asks_for_its_fact_and_only_a_prediction_does_without() {
    let denied = || Error::new(Kind::AccessDenied, "no");
    let (replace, mut have) = (json!({"disk_size": 40, "replace": true}), observed(&json!({})));
    have.facts.subnets = Fact::NotRead;
    assert_eq!(plan(&replace, &have), r#"needs Own(Subnets(["subnet-a"]))"#);
    have.facts.subnets = Fact::Denied(denied());
    assert_eq!(plan(&replace, &have), "fails as AccessDenied");
    have.resource = None;
    assert_eq!(plan(&replace, &have), "CreateNodegroup");
    have.stand_in = Fact::Denied(denied());
    assert_eq!(plan(&json!({}), &have), "fails as AccessDenied");

    let mut have = observed(&json!({}));
    have.cluster_history = Fact::Denied(denied());
    assert_eq!(plan(&replace, &have), "fails as AccessDenied");
    (have.history, have.cluster_history) = (Fact::Denied(denied()), Fact::Known(History::default()));
    for args in [replace, json!({"version": "1.33"})] {
        assert_eq!(plan(&args, &have), "fails as AccessDenied");
    }
}

#[test]
fn the_limit_of_a_roll_grows_with_the_group_whoever_started_it() {
    let mut have = observed(&json!({"scaling_config": {"min_size": 1, "desired_size": 40, "max_size": 50}}));
    have.history = Fact::Known(updating("VersionUpdate"));
    let given = arguments::<EksNodegroup>(&json!({"name": "web", "cluster_name": "prod", "version": "1.33"}));
    let spec = given.params.into_spec(&given.common).unwrap();
    let plan = ChildReconciler::<Nodegroup>::plan(&spec, &have, &Memory::default()).unwrap();
    let [Step::Wait(theirs), Step::Write(ChildWrite::Update(ours))] = plan.steps.as_slice() else {
        panic!("{:?}", plan.outline())
    };
    assert_eq!([theirs.timeout, ours.timeout], [Timeout::Roll(40); 2]);
}

#[test]
fn an_update_in_flight_is_waited_out_if_it_may_change_what_the_task_manages() {
    let mut have = observed(&json!({"status": "UPDATING"}));
    have.history = Fact::Known(updating("ConfigUpdate"));
    for (args, expected) in [
        (json!({"node_repair_config": {"enabled": false}}), "wait for ConfigUpdate u1 of node group web"),
        (json!({"release_version": "latest"}), "wait for node group web to finish UPDATING"),
    ] {
        assert_eq!(plan(&args, &have), expected, "{args}");
    }
}

#[test]
fn each_family_orders_its_releases_in_its_own_way() {
    for (ami_type, older, newer) in [
        ("AL2023_x86_64_STANDARD", "1.32.9-20260101", "1.32.10-20260201"),
        ("BOTTLEROCKET_x86_64", "1.9.0-99999999", "1.10.0-11111111"),
        ("WINDOWS_CORE_2022_x86_64", "1.32-2026.12.01", "1.32-2027.01.01"),
    ] {
        assert!(releases::is_older(ami_type, older, newer) && !releases::is_older(ami_type, newer, older));
    }
}

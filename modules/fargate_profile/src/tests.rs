//! Table tests of the plan, and with it of the two strategies of replacement that node groups share.

use converge_common::{Error, Fact, Fate, Kind, Memory, MemoryOf, Reconciler};
use converge_eks::child::{ChildReconciler, Inside, Need, Observed, PlanOf, Planned, STAND_IN_TAG};
use converge_eks::ec2::Subnet;
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse};
use converge_kube::Asked;
use serde_json::{Value, json};

use crate::settings::Facts;
use crate::{FargateProfile, Profile};

type Profiles<'a> = ChildReconciler<'a, Profile>;

/// A profile that selects `namespace`.
fn profile(status: &str, namespace: &str) -> Value {
    json!({
        "fargate_profile_arn": "arn", "status": status, "created_at": "t1", "pod_execution_role_arn": ROLE,
        "subnets": ["subnet-a"], "selectors": [{"namespace": namespace}],
    })
}

fn stand_in(status: &str, namespace: &str) -> Value {
    merged(profile(status, namespace), &json!({"created_at": "t2", "tags": {STAND_IN_TAG: "web"}}))
}

fn observed(profile: &Value, stand_in: &Value) -> Observed<Profile> {
    let subnet = Subnet { id: "subnet-a".into(), vpc: "vpc-1".into(), zone: "a".into() };
    Observed {
        facts: Facts { subnets: Fact::Known(vec![subnet]), public_subnets: Fact::Known(Vec::new()) },
        stand_in: Fact::Known(parse(stand_in.clone())),
        cluster: Fact::Known(Some(cluster(&json!({})).value)),
        inside: Inside { view: Asked::Answered(Default::default()), ..Inside::default() },
        dead_entry: Fact::Known(None),
        ..Observed::of(parse(profile.clone()))
    }
}

/// The plan of a task that wants `web` to select the namespace `new`.
fn plan(
    extra: &Value,
    have: &Observed<Profile>,
    memory: &MemoryOf<Profiles<'_>>,
) -> Planned<Profile, PlanOf<Profile>> {
    let base =
        json!({"name": "web", "cluster_name": "prod", "role_arn": ROLE, "selectors": [{"namespace": "new"}]});
    let given = arguments::<FargateProfile>(&merged(base, extra));
    Profiles::plan(&given.params.into_spec(&given.common).unwrap(), have, memory)
}

/// The writes in short, such as `create web-stand-in, delete web`.
fn writes(plan: &PlanOf<Profile>) -> String {
    let summaries: Vec<_> =
        plan.writes().map(|write| converge_common::Write::action(write).summary).collect();
    summaries.join(", ").replace("Fargate profile ", "")
}

#[test]
fn each_difference_has_its_plan() {
    let (replace, absent) =
        (json!({"replace": true, "replace_strategy": "delete_first"}), json!({"state": "absent"}));
    let both = "DeleteFargateProfile, CreateFargateProfile";
    let abroad = json!({"replace": true, "role_arn": "arn:aws:iam::210987654321:role/a"});
    for (args, have, expected) in [
        (&json!({}), profile("ACTIVE", "new"), ""),
        (&json!({}), Value::Null, "CreateFargateProfile"),
        (&json!({"role_arn": null, "selectors": null}), Value::Null, "(missing)"),
        (&json!({"tags": {"a": "1"}}), profile("ACTIVE", "new"), "TagResource"),
        (&json!({}), profile("ACTIVE", "old"), "fails as Immutable"),
        (&json!({}), profile("CREATE_FAILED", "new"), "fails as ResourceFailed"),
        (
            &json!({}),
            profile("DELETING", "old"),
            "wait for Fargate profile web to be deleted, CreateFargateProfile",
        ),
        (&replace, profile("ACTIVE", "old"), both),
        (&replace, profile("CREATE_FAILED", "new"), both),
        (&abroad, profile("ACTIVE", "new"), "fails as Refused"),
        (&json!({"replace": true, "role_arn": null}), profile("ACTIVE", "old"), "fails as Refused"),
        (&json!({"subnets": ["subnet-b"]}), Value::Null, "CreateFargateProfile, (missing)"),
        (&json!({"replace": true, "name": "eks"}), profile("ACTIVE", "old"), "fails as Refused"),
        (&absent, profile("ACTIVE", "old"), "DeleteFargateProfile"),
        (&absent, profile("DELETING", "old"), "wait for Fargate profile web to be deleted"),
        (&absent, Value::Null, ""),
    ] {
        let answer = plan(args, &observed(&have, &Value::Null), &Memory::default());
        assert_eq!(outline(&answer), expected, "{args} on {have}");
    }
}

#[test]
fn a_replacement_behind_a_stand_in_goes_on_from_what_it_finds() {
    let args = json!({"replace": true});
    let steps =
        ["delete web-stand-in", "create web-stand-in", "delete web", "create web", "delete web-stand-in"];
    let elder = |status| merged(stand_in(status, "other"), &json!({"created_at": "t0"}));
    for (own, stand_in, next_step) in [
        (profile("ACTIVE", "old"), stand_in("CREATE_FAILED", "new"), 0),
        (profile("ACTIVE", "old"), stand_in("ACTIVE", "other"), 0),
        (profile("DEGRADED", "old"), stand_in("DEGRADED", "other"), 0),
        (profile("ACTIVE", "old"), Value::Null, 1),
        (profile("ACTIVE", "old"), stand_in("DELETING", "new"), 1),
        (profile("ACTIVE", "old"), stand_in("CREATING", "new"), 2),
        (profile("ACTIVE", "old"), stand_in("ACTIVE", "new"), 2),
        (profile("CREATE_FAILED", "other"), elder("ACTIVE"), 2),
        (profile("CREATE_FAILED", "other"), elder("DEGRADED"), 2),
        (profile("DELETING", "old"), stand_in("ACTIVE", "new"), 3),
        (Value::Null, stand_in("ACTIVE", "new"), 3),
        (profile("CREATING", "new"), stand_in("ACTIVE", "new"), 4),
        (profile("ACTIVE", "new"), stand_in("ACTIVE", "new"), 4),
        (profile("DEGRADED", "new"), stand_in("ACTIVE", "new"), 5),
        (profile("ACTIVE", "new"), stand_in("DELETING", "new"), 5),
    ] {
        let plan = plan(&args, &observed(&own, &stand_in), &Memory::default()).unwrap();
        assert_eq!(writes(&plan), steps[next_step..].join(", "), "{own} beside {stand_in}");
        assert!(plan.implies_wait);
    }
    let unread = Observed { stand_in: Fact::NotRead, ..observed(&Value::Null, &Value::Null) };
    assert_eq!(
        outline(&plan(&args, &unread, &Memory::default())),
        format!("needs {:?}", Need::<()>::StandIn)
    );
}

#[test]
fn after_its_own_delete_a_run_creates_the_successor_or_else_the_predecessor() {
    let (args, gone) =
        (json!({"replace": true, "replace_strategy": "delete_first"}), observed(&Value::Null, &Value::Null));
    let old = || observed(&profile("ACTIVE", "old"), &Value::Null);
    let delete = plan(&args, &old(), &Memory::default()).unwrap().writes().next().unwrap().clone();
    let memory = Memory::default().with_write(delete, old(), Fate::Accepted);

    let next = plan(&args, &gone, &memory).unwrap();
    assert_eq!(writes(&next), "create web");
    assert_eq!(next.recovery.carried_over.unwrap()["subnets"], json!(["subnet-a"]));
    let refused = memory.with_failure(Error::new(Kind::Aws, "no"));
    assert_eq!(writes(&plan(&args, &gone, &refused).unwrap()), "create web again as it was");
}

#[test]
fn absent_spares_a_later_profile_of_the_same_name() {
    let memory = Memory::default().with_observation(observed(&profile("DELETING", "old"), &Value::Null));
    let later = merged(profile("ACTIVE", "new"), &json!({"created_at": "t2"}));
    assert_eq!(
        outline(&plan(&json!({"state": "absent"}), &observed(&later, &Value::Null), &memory)),
        "(unconverged)"
    );
}

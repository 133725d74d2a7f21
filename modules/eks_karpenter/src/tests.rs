//! Table tests of the plans, and the stored names.

use converge_common::tags::{Tags, Wanted};
use converge_common::{State, Stop};
use converge_eks::testing::outline;
use serde_json::{Value, json};

use crate::names::{Names, OWNER_TAG, Site};
use crate::params::Identity;
use crate::profiles::{Profile, Profiles};
use crate::rule::EVENTS;
use crate::simple::Simple;
use crate::{controller_policy, queue, rule};

fn site() -> Site {
    Site::new("us-east-1", "123456789012", "prod")
}

fn ours() -> Tags {
    Tags::from([(OWNER_TAG.into(), site().cluster_arn())])
}

fn plan<S: Simple>(wanted: &S, have: &S::Observed) -> String {
    outline(&wanted.plan(have).map_err(Stop::<()>::Fails))
}

#[test]
fn names_fit_and_keep_clusters_apart() {
    let (long, longer) = ("x".repeat(99), "x".repeat(100));
    let clusters =
        [("us-east-1", "prod"), ("us-west-2", "prod"), ("us-east-1", "Prod"), ("a", &long), ("a", &longer)];
    let mut all = Vec::new();
    for names in clusters.map(|(region, cluster)| Names::new(region, cluster)) {
        all.extend([Identity::PodIdentity, Identity::Irsa].map(|identity| names.controller_role(identity)));
        all.extend([names.node_role(), names.queue()]);
        all.extend(EVENTS.map(|event| names.rule(event.kind)));
    }
    assert_eq!(all.iter().map(String::len).max(), Some(64));
    let distinct: std::collections::BTreeSet<String> = all.iter().map(|name| name.to_lowercase()).collect();
    assert_eq!(distinct.len(), all.len());
}

#[test]
fn the_policy_fits_a_role_at_the_longest_names_and_tells_its_node_role() {
    let site = Site::new("us-gov-west-1", "123456789012", &"x".repeat(100));
    let role = site.arn("iam", &format!("role/{}/{}", "p".repeat(510), "r".repeat(64)));
    let document = controller_policy::document(&site, &role);
    assert!(document.to_string().len() <= 10_240, "{}", document.to_string().len());
    assert!(!document.to_string().contains("arn:aws:"));
    assert_eq!(controller_policy::node_role(&document), Some(role));
}

#[test]
fn each_difference_of_the_queue_has_its_plan() {
    let site = site();
    let wanted = |state| queue::Queue { site: &site, state, tags: site.tags(&Wanted::default()) };
    let [allow, deny] = wanted(State::Present).statements();
    let other = json!({"Sid": "Theirs", "Effect": "Deny", "Principal": "*", "Action": "sqs:PurgeQueue"});
    let found = |statements: Value| queue::Found {
        policy: Some(json!({"Statement": statements}).to_string()),
        is_encrypted: true,
        tags: ours(),
        ..Default::default()
    };
    let good = found(json!([other, deny, allow]));
    for (have, present, absent) in [
        (None, "CreateQueue", ""),
        (Some(good.clone()), "", "DeleteQueue"),
        (Some(found(json!([allow]))), "SetQueueAttributes", "DeleteQueue"),
        (Some(queue::Found { is_encrypted: false, ..good.clone() }), "SetQueueAttributes", "DeleteQueue"),
        (Some(queue::Found { tags: Tags::new(), ..good }), "fails as Refused", ""),
    ] {
        assert_eq!(
            [State::Present, State::Absent].map(|it| plan(&wanted(it), &have)),
            [present, absent],
            "{have:?}"
        );
    }
}

#[test]
fn each_difference_of_a_rule_has_its_plan() {
    let site = site();
    let wanted =
        |state| rule::Rule { site: &site, event: EVENTS[0], state, tags: site.tags(&Wanted::default()) };
    let target = ("karpenter-queue".to_owned(), site.queue_arn());
    let good = rule::Found {
        pattern: EVENTS[0].pattern(),
        is_enabled: true,
        description: None,
        tags: ours(),
        targets: [target.clone()].into(),
    };
    let (shared, whole) = ([target, ("theirs".into(), "arn".into())].into(), "RemoveTargets, DeleteRule");
    for (have, present, absent) in [
        (None, "PutRule, PutTargets", ""),
        (Some(good.clone()), "", whole),
        (Some(rule::Found { is_enabled: false, ..good.clone() }), "PutRule", whole),
        (Some(rule::Found { pattern: EVENTS[1].pattern(), ..good.clone() }), "PutRule", whole),
        (Some(rule::Found { targets: [].into(), ..good.clone() }), "PutTargets", "DeleteRule"),
        (Some(rule::Found { targets: shared, ..good.clone() }), "", "RemoveTargets"),
        (Some(rule::Found { tags: Tags::new(), ..good }), "fails as Refused", ""),
    ] {
        assert_eq!(
            [State::Present, State::Absent].map(|it| plan(&wanted(it), &have)),
            [present, absent],
            "{have:?}"
        );
    }
}

#[test]
fn a_new_rules_target_has_the_same_effect_before_and_after_the_rule_is_made() {
    let site = site();
    let wanted = rule::Rule {
        site: &site,
        event: EVENTS[0],
        state: State::Present,
        tags: site.tags(&Wanted::default()),
    };
    let made =
        rule::Found { pattern: EVENTS[0].pattern(), is_enabled: true, tags: ours(), ..Default::default() };
    let effect = |have| wanted.plan(&have).unwrap().writes().last().unwrap().action.effect;
    assert_eq!(effect(None), effect(Some(made)));
}

#[test]
fn only_this_clusters_profiles_go() {
    let site = site();
    let profile = |cluster: &str, region: &str, role: Option<&str>| Profile {
        name: "prod_1".into(),
        role: role.map(String::from),
        tags: Tags::from([
            (format!("kubernetes.io/cluster/{cluster}"), "owned".into()),
            ("topology.kubernetes.io/region".into(), region.into()),
            ("karpenter.k8s.aws/ec2nodeclass".into(), "default".into()),
        ]),
    };
    let (delete, both) = ("DeleteInstanceProfile", "RemoveRoleFromInstanceProfile, DeleteInstanceProfile");
    for (have, of_our_role, of_all) in [
        (profile("prod", "us-east-1", Some("ours")), both, both),
        (profile("prod", "us-east-1", None), delete, delete),
        (profile("prod", "us-east-1", Some("theirs")), "", both),
        (profile("prod", "us-west-2", Some("ours")), "", ""),
        (profile("prod_1", "us-east-1", None), "", ""),
    ] {
        let planned = |holding| plan(&Profiles { site: &site, holding }, &vec![have.clone()]);
        assert_eq!([Some("ours".into()), None].map(planned), [of_our_role, of_all], "{have:?}");
    }
}

//! Trust in Fargate profiles, as other tools and people write it.

use super::*;

fn task() -> Value {
    role("fargate", json!({"cluster_name": "prod"}))
}

/// An Allow for these profiles, each `CLUSTER/NAME`, with further tests for equality.
fn for_profiles(profiles: &[&str], further: Value) -> Value {
    let arn = |profile: &&str| format!("arn:aws:eks:us-east-1:{ACCOUNT}:fargateprofile/{profile}");
    let arns: Vec<String> = profiles.iter().map(arn).collect();
    let mut statement = trusting("eks-fargate-pods.amazonaws.com");
    statement["Condition"] = json!({"ArnLike": {"aws:SourceArn": arns}});
    if !further.is_null() {
        statement["Condition"]["StringEquals"] = further;
    }
    statement
}

fn with_role(statement: Value) -> World {
    let world = World::new();
    world.create_role("app", &document(&[statement]));
    world
}

#[test]
fn a_statement_for_this_cluster_is_adopted_with_its_conditions_and_goes_with_it() {
    for (further, warnings) in
        [(json!({"aws:SourceAccount": ACCOUNT}), 0), (json!({"aws:SourceOrgID": "o-1"}), 1)]
    {
        let world = with_role(for_profiles(&["prod/*"], further));
        let adopted = world.converges_as_planned(ROLE, task());
        assert_eq!(adopted.operations(), ["AttachRolePolicy"]);
        assert_eq!(adopted.warnings().len(), warnings, "{adopted}");
        world.converges_as_planned(ROLE, absent(task()));
        assert_eq!(world.role("app"), None);
    }
}

#[test]
fn a_statement_that_is_also_for_others_stays_and_is_named() {
    for (profiles, statements_then) in [(&["prod/*", "dev/*"][..], 1), (&["*"], 2), (&["prod*"], 2)] {
        let world = with_role(for_profiles(profiles, Value::Null));
        let before = statements(&world);
        world.converges_as_planned(ROLE, task());
        assert_eq!(statements(&world).len(), statements_then, "{profiles:?}");
        world.run(ROLE, absent(task())).success().assert_warning("still trusts that cluster's profiles");
        assert!(statements(&world).len() == 1 && statements(&world)[0]["Sid"] == before[0]["Sid"]);
    }
}

#[test]
fn our_statement_with_a_cluster_added_by_hand_is_not_dropped_in_silence() {
    let world = World::new();
    world.converges(ROLE, task());
    let sid = json!({"Sid": statements(&world)[0]["Sid"]});
    set_statements(&world, &[merged(for_profiles(&["prod/*", "dev/*"], Value::Null), sid)]);
    world.refuses(ROLE, absent(task()), "refused").assert_msg("more than cluster prod");
    world.unchanged(ROLE, task()).assert_warning("the Fargate profiles of other clusters");
    world.converges_as_planned(ROLE, merged(task(), json!({"purge_trust": true})));
}

#[test]
fn a_limit_on_the_clusters_profiles_is_not_cancelled() {
    for limited in
        [for_profiles(&["prod/web/*"], Value::Null), for_profiles(&["*"], json!({"aws:SourceOrgID": "o-1"}))]
    {
        let adopted = with_role(limited).converges(ROLE, task()).assert_warning("only under conditions");
        assert_eq!(adopted.operations(), ["AttachRolePolicy"]);
    }
}

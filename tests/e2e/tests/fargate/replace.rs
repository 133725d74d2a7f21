use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Outcome, Value, json, merged};

use super::*;

fn with_web() -> World {
    let world = with_prod();
    world.active_fargate_profile("prod", "web", json!({"subnets": [SUBNET_A1], "tags": {"team": "a"}}));
    world
}

#[test]
fn a_change_without_replace_is_immutable() {
    let world = with_web();
    let changes = [
        ("role_arn", json!(NODE_ROLE)),
        ("subnets", json!([SUBNET_B1])),
        ("selectors", json!([{"namespace": "x"}])),
    ];
    for (name, value) in changes {
        let args = task("web", json!({name: value, "tags": {"team": "b"}}));
        world.refuses(MODULE, args, "immutable").assert_msg(name).assert_msg("replace: true");
    }
}

#[test]
fn replace_carries_over_what_is_omitted() {
    let world = with_web();
    let args = task(
        "web",
        json!({"selectors": [{"namespace": "shop"}], "replace": true, "replace_strategy": "delete_first"}),
    );
    let diff = world.module(MODULE).args(&args).check().diff().run()["diff"].clone();
    assert_eq!(diff["after"], json!({"selectors": [{"namespace": "shop", "labels": {}}]}));
    let run = world.converges_as_planned(MODULE, &args);
    assert_eq!(run.operations(), ["DeleteFargateProfile", "CreateFargateProfile"]);
    assert_eq!((&run["subnets"], &run["tags"]), (&json!([SUBNET_A1]), &json!({"team": "a"})));
}

#[test]
fn replace_deletes_nothing_that_it_cannot_create_again() {
    let world = with_web();
    let args = task(
        "web",
        json!({"role_arn": null, "selectors": [{"namespace": "shop"}], "replace": true, "replace_strategy": "delete_first"}),
    );
    world.refuses(MODULE, args, "refused").assert_msg("`role_arn`");
    let elsewhere = task(
        "web",
        json!({"subnets": [OTHER_SUBNET_A], "replace": true, "replace_strategy": "delete_first"}),
    );
    world.refuses(MODULE, elsewhere, "refused").assert_msg(OTHER_SUBNET_A);
    world
        .refuses(
            MODULE,
            task(
                "web",
                json!({"subnets": [SUBNET_PUBLIC], "replace": true, "replace_strategy": "delete_first"}),
            ),
            "refused",
        )
        .assert_msg("private");
    let missing = task(
        "web",
        json!({"subnets": ["subnet-0123456789abcdef0"], "replace": true, "replace_strategy": "delete_first"}),
    );
    world.check(MODULE, &missing).assert_changed().assert_warning("subnet-0123456789abcdef0");
    world.run(MODULE, missing).failure("refused").assert_no_write();
}

#[test]
fn a_failed_profile_fails_until_it_is_replaced() {
    let world = with_prod();
    world.fail_next_with(Op::FargateCreate, "AccessDenied", "the role is wrong");
    assert!(world.run(MODULE, task("web", json!({}))).failure("resource_failed").changed());
    world.refuses(MODULE, task("web", json!({})), "resource_failed").assert_msg("the role is wrong");
    assert_eq!(
        world.converges_as_planned(
            MODULE,
            task("web", json!({"replace": true, "replace_strategy": "delete_first"}))
        )["status"],
        "ACTIVE"
    );
}

#[test]
fn a_successor_that_eks_refuses_leaves_the_old_profile() {
    let world = with_web();
    let abroad = json!({"role_arn": format!("arn:aws:iam::{OTHER_ACCOUNT}:role/pods"), "replace": true, "replace_strategy": "delete_first"});
    world.refuses(MODULE, task("web", abroad), "refused").assert_msg("account");

    // The quota of five can be raised, so only EKS knows.
    let six: Vec<_> = (0..6).map(|at| json!({"namespace": format!("n{at}")})).collect();
    let args = task(
        "web",
        json!({"selectors": six, "replace": true, "replace_strategy": "delete_first", "wait": false}),
    );
    let failed = world.run(MODULE, args).failure("aws").assert_msg("created again with its old settings");
    assert_eq!(failed.writes(), ["DeleteFargateProfile", "CreateFargateProfile"]);
    let back = world.unchanged(MODULE, task("web", json!({"subnets": [SUBNET_A1], "tags": {"team": "a"}})));
    assert_eq!(back["status"], "ACTIVE");
}

#[test]
fn a_replacement_never_goes_on_without_the_subnets() {
    let world = with_web();
    let args = task(
        "web",
        json!({"subnets": ["subnet-0dead"], "replace": true, "replace_strategy": "delete_first"}),
    );
    let no_scheme = world.module(MODULE).args(&args).env("AWS_ENDPOINT_URL_EC2", "127.0.0.1").run();
    assert!(no_scheme.assert_no_write().failed());
    world.inject(Fault::error(400, "RequestExpired", "Request has expired.").on("DescribeSubnets").always());
    assert!(world.run(MODULE, &args).assert_no_write().failed());

    world.clear_faults();
    world.inject(Fault::Deny.on("DescribeSubnets").always());
    world.refuses(MODULE, &args, "access_denied");
}

#[test]
fn check_mode_makes_the_same_checks_of_a_creation() {
    let world = with_prod();
    world.refuses(MODULE, task("web", json!({"subnets": [SUBNET_PUBLIC]})), "refused").assert_msg("private");
    let abroad = json!({"role_arn": format!("arn:aws:iam::{OTHER_ACCOUNT}:role/pods")});
    world.refuses(MODULE, task("web", abroad), "refused").assert_msg("account");
    world.check(MODULE, task("web", json!({"subnets": ["subnet-0dead"]}))).assert_warning("earlier task");
    let many: Vec<_> = (0..101).map(|at| json!({"namespace": format!("n{at}")})).collect();
    world.refuses(MODULE, task("web", json!({"selectors": many})), "invalid_input").assert_msg("at most 100");
}

/// Runs `args`, and has another machine run `rivals` between its delete and its create.
fn overtaken(world: &World, args: &Value, rivals: Value) -> Outcome {
    let hang = world.inject(Fault::Hang.on("CreateFargateProfile"));
    let running = world.module(MODULE).args(args).spawn();
    hang.wait_for_hit();
    world.module(MODULE).args(rivals).env("CONVERGE_LOCK_DIR", world.path("other")).run().assert_changed();
    hang.release();
    running.wait().assert_changed()
}

#[test]
fn what_anothers_successor_lacks_is_reported() {
    let args = task(
        "web",
        json!({"selectors": [{"namespace": "shop"}], "replace": true, "replace_strategy": "delete_first"}),
    );
    let theirs = merged(args.clone(), json!({"subnets": [SUBNET_A1], "tags": {"team": "b"}}));
    for (rivals, tags) in [(args.clone(), json!({})), (theirs, json!({"team": "b"}))] {
        let run =
            overtaken(&with_web(), &args, rivals).assert_warning("another writer made the new one first");
        assert_eq!((&run["tags"], run.converged()), (&tags, false));
        let kept = &run["carried_over"];
        assert_eq!((&kept["subnets"], &kept["tags"]), (&json!([SUBNET_A1]), &json!({"team": "a"})));
    }
}

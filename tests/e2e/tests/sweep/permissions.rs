//! The policy that each module prints is enough for all of its scenarios, and holds nothing that none needs.

use std::collections::{BTreeMap, BTreeSet};

use converge_e2e::{Call, Outcome, Value, World, try_side_by_side};

use crate::sweep::pace::{Pace, drive};
use crate::sweep::runner::chosen;
use crate::sweep::scenarios::{self, Scenario};

/// The Sid of a statement for what AWS asks of the caller, which the simulator cannot be relied on to ask.
const ASKED_BY_AWS: &str = "AskedBy";

/// What a module prints.
struct Policies {
    whole: Value,
    read: Value,
}

impl Policies {
    fn of(module: &str) -> Self {
        let world = World::new();
        let print = || world.module(module).flag("--iam-policy");
        let [whole, read] = [print(), print().flag("read")].map(|run| run.run().success().result);
        Policies { whole, read }
    }
}

/// The modules that a module of parts runs.
fn parts_of(module: &str) -> &'static [&'static str] {
    match module {
        "eks_karpenter" => {
            &["eks_access_entry", "eks_iam_role", "eks_oidc_provider", "eks_pod_identity_association"]
        }
        "eks_platform" => &[
            "eks_access_entry",
            "eks_addon",
            "eks_capability",
            "eks_cluster",
            "eks_iam_role",
            "eks_identity_provider",
            "eks_karpenter",
            "eks_kubeconfig",
            "eks_leftovers",
            "eks_nodegroup",
            "eks_oidc_provider",
            "eks_pod_identity_association",
            "eks_upgrade",
            "fargate_profile",
            "s3_state_bucket",
        ],
        _ => &[],
    }
}

fn statements(policy: &Value) -> impl Iterator<Item = &Value> {
    policy["Statement"].as_array().unwrap().iter()
}

fn own_actions(policy: &Value) -> BTreeSet<&str> {
    let own = statements(policy).filter(|it| !it["Sid"].as_str().unwrap().starts_with(ASKED_BY_AWS));
    own.flat_map(|it| it["Action"].as_array().unwrap()).map(|action| action.as_str().unwrap()).collect()
}

fn without(policy: &Value, action: &str) -> Value {
    let mut smaller = policy.clone();
    smaller["Statement"].as_array_mut().unwrap().retain_mut(|statement| {
        let actions = statement["Action"].as_array_mut().unwrap();
        actions.retain(|other| other != action);
        !actions.is_empty()
    });
    smaller
}

fn is_denied(call: &Call) -> bool {
    matches!(
        call.error_code.as_deref(),
        Some("AccessDenied" | "AccessDeniedException" | "UnauthorizedOperation")
    )
}

fn run_under(scenario: &Scenario, policy: &Value) -> Outcome {
    let world = scenario.world(Pace::Watched);
    world.set_policy(policy);
    drive(&world, scenario.task(&world), None)
}

/// Whether check mode says that it skipped a check for want of `action`. A real run may fail either way.
fn check_mode_misses(scenario: &Scenario, policy: &Value, action: &str) -> bool {
    let world = scenario.world(Pace::Watched);
    world.set_policy(policy);
    scenario.task(&world).check().run().warnings().iter().any(|warning| warning.contains(action))
}

/// Runs a scenario in check mode under the read policy, and for real under the whole one.
fn run_undenied(scenario: &Scenario, policies: &Policies) -> Outcome {
    let world = scenario.world(Pace::Watched);
    world.set_policy(&policies.read);
    let plan = scenario.task(&world).check().run();
    let real = run_under(scenario, &policies.whole);
    for (mode, run) in [("check mode", &plan), ("the run", &real)] {
        if let Some(call) = run.calls.iter().find(|call| is_denied(call)) {
            panic!("{mode} is denied: {call}\n{run}");
        }
        let warning =
            run.warnings().into_iter().find(|text| text.contains("permission") || text.contains("denied"));
        assert!(warning.is_none(), "{mode} warns: {warning:?}\n{run}");
    }
    scenario.assert_ending(&real);
    real
}

#[test]
fn each_policy_is_enough_and_each_action_is_needed() {
    let mut all = scenarios::all();
    all.extend(scenarios::for_permissions());
    // No policy gets past the guard of a bucket's owner, which S3 enforces by a denial.
    all.retain(|scenario| scenario.refusal != "access_denied");
    // `CONVERGE_SWEEP=MODULE` tries one module.
    let all = chosen(all);
    let modules: BTreeSet<&str> = all.iter().map(|scenario| scenario.module).collect();
    let policies: BTreeMap<_, _> = modules.into_iter().map(|module| (module, Policies::of(module))).collect();
    let (mut failures, mut runs) = (Vec::new(), Vec::new());
    for (scenario, run) in all.iter().zip(try_side_by_side(&all, |it| run_undenied(it, &policies[it.module])))
    {
        match run {
            Ok(run) => runs.push((scenario, run)),
            Err(why) => failures.push(format!("{scenario}: {why}")),
        }
    }
    runs.sort_by_key(|(_, run)| run.calls.len());

    let mut removals = Vec::new();
    for (module, Policies { whole: policy, .. }) in &policies {
        let mut actions = own_actions(policy);
        // The modules that it runs as parts answer for their own actions.
        for inner in parts_of(module).iter().map(|inner| Policies::of(inner).whole) {
            let theirs: Vec<_> = statements(&inner).flat_map(|it| it["Action"].as_array().unwrap()).collect();
            actions.retain(|action| !theirs.iter().any(|it| it == action));
        }
        removals.extend(actions.into_iter().map(|action| (*module, action, without(policy, action))));
    }
    let results = try_side_by_side(&removals, |(module, action, smaller)| {
        let asks = |run: &Outcome| {
            run.calls.iter().flat_map(|call| &call.permissions).any(|it| it.action == *action)
        };
        let mut users =
            runs.iter().filter(|(scenario, run)| scenario.module == *module && asks(run)).peekable();
        assert!(users.peek().is_some(), "no scenario asks for it");
        let is_missed = users.any(|(scenario, before)| {
            let run = run_under(scenario, smaller);
            let warns = run
                .warnings()
                .iter()
                .any(|warning| !before.warnings().contains(warning) && warning.contains(action));
            (run.failed() && !before.failed())
                || run.error_kind() == "access_denied"
                || warns
                || check_mode_misses(scenario, smaller, action)
        });
        assert!(is_missed, "without it, no scenario fails or names it in a warning");
    });
    for ((module, action, _), result) in removals.iter().zip(results) {
        failures.extend(result.err().map(|why| format!("{module}: {action}: {why}")));
    }
    println!(
        "{} scenarios ran under their policies, and {} actions were taken out",
        runs.len(),
        removals.len()
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_policy_is_small_enough_to_attach() {
    let listed = World::new().module("converge").flag("--list").raw().run().success().stdout;
    for module in listed.lines() {
        let Policies { whole, read } = Policies::of(module);
        let sizes = [whole, read].map(|policy| policy.to_string().len());
        let most = if module == "eks_platform" { 10_240 } else { 6144 };
        assert!(sizes[0] <= most && sizes[1] <= 6144, "{module}: {sizes:?}");
    }
}

#[test]
fn every_module_has_scenarios() {
    let listed = World::new().module("converge").flag("--list").raw().run().success().stdout;
    let swept: BTreeSet<&str> = scenarios::all().iter().map(|scenario| scenario.module).collect();
    assert_eq!(listed.lines().collect::<BTreeSet<_>>(), swept);
}

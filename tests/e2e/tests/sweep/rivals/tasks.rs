//! Rivals that are runs of the same module, as from another machine.

use converge_e2e::network::*;
use converge_e2e::{Call, Value, World, json, merged};

use super::successor;
use crate::sweep::baseline::Baseline;
use crate::sweep::pace::drive;
use crate::sweep::rival::{ANY_FAILURE, Rival, Scene};
use crate::sweep::scenarios::Scenario;
use crate::sweep::state;

/// A second key of the same user, which tells the rival's requests from the run's.
pub const KEY: &str = "AKIARIVAL00000000000";

pub fn is_rivals(call: &Call) -> bool {
    call.access_key.as_deref() == Some(KEY)
}

/// Runs a task to its end, and says whether it changed anything.
fn runs(module: &'static str, args: Value) -> impl Fn(&World) -> bool + Send + Sync {
    move |world| {
        world.add_key(KEY, USER_ARN);
        let task = world.module(module).args(&args).env("AWS_ACCESS_KEY_ID", KEY);
        let run = drive(world, task.env("CONVERGE_LOCK_DIR", world.path("rivals-locks")), None);
        assert_ne!(run.error_kind(), "internal", "the rival ends in a bug\n{run}");
        run.changed()
    }
}

pub fn rivals(scenario: &Scenario, baseline: &Baseline) -> Vec<Rival> {
    let mut all = Vec::new();
    if !scenario.actions.is_empty() {
        all.push(twin("runs the same task", scenario, baseline, json!({})));
        if baseline.suits_any_pace && scenario.args["wait"] == true && scenario.subject().is_some() {
            all.push(twin("starts the same task", scenario, baseline, json!({"wait": false})));
        }
    }
    if scenario.module == "eks_kubeconfig" {
        let theirs =
            merged(&scenario.args, json!({"name": "prod-2", "state": "present", "set_current": null}));
        let rival = Rival::new("adds its context", &[], runs(scenario.module, theirs)).touching("kubeconfig");
        all.push(rival.loses(|scene| {
            let count = |state: &state::State| state.get("kubeconfig").to_string().matches("prod-2").count();
            (count(scene.end) < count(scene.left)).then(|| "its context is gone".into())
        }));
    } else if let Some(subject) = scenario.subject() {
        all.push(opposite(scenario, &subject));
        all.extend(contrary(scenario, &subject));
    }
    all
}

/// Both runs together must end where one would, and neither may replace what the other has made.
fn twin(name: &'static str, scenario: &Scenario, baseline: &Baseline, extra: Value) -> Rival {
    let act = runs(scenario.module, merged(&scenario.args, extra));
    let (subject, inherits) = (scenario.subject().unwrap_or_default(), scenario.inherits);
    // Either run may have sent a write again that changes nothing.
    let history = ["prod/updates".to_owned()];
    let wanted = baseline.end.without(&history);
    Rival::new(name, successor::reads(scenario), act).loses(move |scene| {
        let [start, left, end] =
            [scene.start, scene.left, scene.end].map(|state| state.incarnation(&subject));
        if !left.is_null() && left != start && left != end {
            return Some(format!("the {subject} that it made was deleted"));
        }
        // A run that creates after another's delete has nothing to inherit.
        scene.end.portable().without(&history).difference(&wanted).filter(|_| !inherits)
    })
}

/// The arguments that say which resource a task is about.
fn identity(scenario: &Scenario) -> Value {
    let names = ["name", "cluster_name", "principal_arn", "namespace", "service_account", "purpose"];
    names.into_iter().filter_map(|name| Some((name, scenario.args.get(name)?.clone()))).collect()
}

/// `present` against a task that removes, and `absent` against any other.
fn opposite(scenario: &Scenario, subject: &str) -> Rival {
    let (creation, removal) = match scenario.module {
        "eks_cluster" => (json!({"role_arn": CLUSTER_ROLE, "subnets": SUBNETS}), json!({"cascade": true})),
        "fargate_profile" => (json!({"role_arn": POD_ROLE, "selectors": [{"namespace": "web"}]}), json!({})),
        "eks_nodegroup" => (json!({"node_role": NODE_ROLE, "subnets": SUBNETS}), json!({})),
        "eks_pod_identity_association" => (json!({"role_arn": POD_ROLE}), json!({})),
        "eks_capability" => (json!({"type": "KRO", "role_arn": POD_ROLE}), json!({})),
        "eks_identity_provider" => {
            (json!({"issuer_url": "https://example.com", "client_id": "theirs"}), json!({}))
        }
        "eks_iam_role" if scenario.args["purpose"] == "irsa" => {
            (json!({"service_accounts": [{"namespace": "apps", "name": "theirs"}]}), json!({}))
        }
        "s3_state_bucket" => (json!({}), json!({"force": true, "discard_state": true})),
        _ => (json!({}), json!({})),
    };
    let task = |extra| runs(scenario.module, merged(identity(scenario), extra));
    if scenario.removes() {
        let (create, name) = (task(creation), subject.to_owned());
        let act = move |world: &World| {
            successor::wait_until_distinguishable(&name);
            create(world)
        };
        return successor::guarded(
            Rival::new("runs `present`", successor::reads(scenario), act),
            scenario,
            subject,
        );
    }
    let act = task(merged(removal, json!({"state": "absent"})));
    let rival = Rival::new("runs `absent`", successor::reads(scenario), act).may_cause(ANY_FAILURE);
    rival.touching(successor::extent(subject)).touching("prod/updates").contesting(true)
}

/// A task that wants another value for one of the things that this task names.
fn contrary(scenario: &Scenario, subject: &str) -> Option<Rival> {
    let args = &scenario.args;
    let described = successor::reads(scenario);
    let tags: Value =
        args["tags"].as_object().into_iter().flatten().map(|(key, _)| (key, "theirs")).collect();
    let policies = json!([{"policy": "AmazonEKSAdminViewPolicy"}]);
    let configuration = match scenario.module {
        "eks_capability" => json!({"argo_cd": {"rbac_role_mappings": []}}),
        _ => json!({"env": {"A": "theirs"}}),
    };
    let choices: [(&str, Value, &[&str]); 9] = [
        (
            "service_accounts",
            json!({"service_accounts": [{"namespace": "apps", "name": "theirs"}]}),
            described,
        ),
        ("policies", json!({"policies": policies}), &["ListAssociatedAccessPolicies"]),
        ("logging", json!({"logging": ["api"]}), described),
        ("labels", json!({"labels": {"a": "theirs"}}), described),
        ("configuration", json!({"configuration": configuration}), described),
        ("service_account", json!({"role_arn": NODE_ROLE}), &["DescribePodIdentityAssociation"]),
        (
            "noncurrent_version_days",
            json!({"noncurrent_version_days": 7}),
            &["GetBucketLifecycleConfiguration"],
        ),
        (
            "selectors",
            json!({"replace": true, "role_arn": POD_ROLE, "selectors": [{"namespace": "x"}]}),
            described,
        ),
        (
            "tags",
            json!({"tags": tags}),
            if subject.starts_with("bucket/") { &["GetBucketTagging"] } else { described },
        ),
    ];
    let (argument, extra, seen_by) = choices.into_iter().find(|choice| !args[choice.0].is_null())?;
    let act = runs(scenario.module, merged(identity(scenario), extra));
    let rival =
        Rival::new("runs a conflicting task", seen_by, act).touching(subject).touching("prod/updates");
    let rival = if argument == "selectors" { rival.may_cause(ANY_FAILURE) } else { rival };
    let rival = if subject.starts_with("bucket/") { rival.narrow() } else { rival };
    let (subject, replaces) = (subject.to_owned(), args["replace"] == true);
    let deleted = move |scene: &Scene| {
        let is_lost = !replaces && scene.end.incarnation(&subject) != scene.left.incarnation(&subject);
        is_lost.then(|| format!("{subject} was deleted without `replace`"))
    };
    (!scenario.removes()).then(|| rival.loses(deleted).contesting(true))
}

//! Each module's `absent`, alone. It is refused, or it removes what it names and nothing else.

use std::collections::BTreeSet;

use converge_e2e::network::{USER_ARN, VPC};
use converge_e2e::{Value, World, json, merged, side_by_side};

use super::playbook::{ROLES, Task, VERSION, arn, in_prod, live_platform};
use super::run_alone;
use crate::sweep::scenarios::bucket;
use crate::sweep::state::State;

fn absent(args: &Value) -> Value {
    merged(args, json!({"state": "absent", "wait": true}))
}

/// What the rest of the platform rests on.
fn needed() -> Vec<Task> {
    let entry = |principal: &str| in_prod("eks_access_entry", json!({"principal_arn": principal}));
    let mut all = vec![
        ("eks_cluster", json!({"name": "prod"})),
        ("eks_cluster", json!({"name": "prod", "cascade": true})),
        ("eks_platform", json!({"name": "prod"})),
        in_prod("eks_oidc_provider", json!({})),
        in_prod("eks_leftovers", json!({"vpc_id": VPC})),
        ("s3_state_bucket", json!({"name": bucket::NAME})),
        ("s3_state_bucket", json!({"name": bucket::NAME, "force": true})),
        entry(&arn("nodes")),
        entry(&arn("fargate")),
        entry(USER_ARN),
    ];
    for (name, purpose) in ROLES {
        let role = json!({"name": name, "purpose": purpose});
        all.push(in_prod("eks_iam_role", role.clone()));
        // The other purposes know their trust statement by the cluster.
        all.extend((!["irsa", "fargate"].contains(&purpose)).then_some(("eks_iam_role", role)));
    }
    all
}

/// What the rest can do without, each with the resources that go with it.
fn dispensable() -> Vec<(Task, Vec<String>)> {
    let entry = |role| format!("prod/access-entries/{}", arn(role));
    let association = |account| format!("prod/pod-identity-associations/{account}");
    vec![
        (in_prod("eks_nodegroup", json!({"name": "batch"})), vec!["prod/node-groups/batch".into()]),
        (
            in_prod("fargate_profile", json!({"name": "jobs"})),
            vec!["prod/fargate-profiles/jobs".into(), entry("fargate")],
        ),
        (
            in_prod("eks_addon", json!({"name": "aws-ebs-csi-driver"})),
            vec!["prod/addons/aws-ebs-csi-driver".into(), association("ebs-csi-controller-sa")],
        ),
        (in_prod("eks_access_entry", json!({"principal_arn": arn("developers")})), vec![entry("developers")]),
        (
            in_prod("eks_pod_identity_association", json!({"namespace": "apps", "service_account": "web"})),
            vec![association("web")],
        ),
        (("eks_kubeconfig", json!({"name": "prod"})), vec!["kubeconfig".into()]),
    ]
}

/// What removes nothing by its nature, or names what this platform does not have.
fn removing_nothing() -> [Task; 5] {
    [
        in_prod("eks_capability", json!({"name": "argo"})),
        in_prod("eks_identity_provider", json!({"name": "sso"})),
        in_prod("eks_karpenter", json!({})),
        ("eks_upgrade", json!({"name": "prod", "version": "1.34"})),
        ("eks_cluster_info", json!({"name": "prod"})),
    ]
}

/// A refusal changes nothing, so each of these finds the platform whole.
#[test]
fn what_the_platform_rests_on_is_refused() {
    let world = live_platform(VERSION);
    for (module, args) in needed() {
        run_alone(&world, module, &absent(&args), &[]).failure("refused").assert_no_write();
    }
    for (module, args) in removing_nothing() {
        run_alone(&world, module, &absent(&args), &[]).assert_no_write();
    }
}

#[test]
fn anything_else_goes_alone() {
    side_by_side(&dispensable(), |((module, args), named)| {
        let world = live_platform(VERSION);
        let before = State::of(&world);
        let run = run_alone(&world, module, &absent(args), named).assert_changed();
        assert!(State::of(&world).get(&named[0]) != before.get(&named[0]), "it has stayed\n{run}");
    });
}

#[test]
fn every_module_is_tried() {
    let listed = World::new().module("converge").flag("--list").raw().run().success().stdout;
    let tried =
        needed().into_iter().chain(removing_nothing()).chain(dispensable().into_iter().map(|it| it.0));
    assert_eq!(listed.lines().collect::<BTreeSet<_>>(), tried.map(|(module, _)| module).collect());
}

//! The planner, case by case.

use converge_common::Fact;
use converge_common::policy::{self, Document};
use converge_eks::Resource;
use converge_eks::testing::{arguments, cluster, merged, outline, parse};
use serde_json::{Value, json};

use crate::observed::{Observed, Role, Settings, Trust, Uses, aws_policy};
use crate::plan::{Memory, plan};
use crate::write::Change;
use crate::{IamRole, Spec};

const ISSUER: &str = "oidc.eks.us-east-1.amazonaws.com/id/A";
const PROVIDER: &str = "arn:aws:iam::123456789012:oidc-provider/oidc.eks.us-east-1.amazonaws.com/id/A";
const OUR_SID: &str = "ConvergeIrsa53f31a823f5b6d2e";

fn spec(purpose: &str, given: &Value) -> Spec {
    let identity = json!({"name": "app", "purpose": purpose, "cluster_name": "prod"});
    let given = arguments::<IamRole>(&merged(identity, given));
    Spec::new(given.params, &given.common).unwrap()
}

/// An unused role with these trust statements and no policy, beside the cluster `prod`.
fn observed(statements: &[Value]) -> Observed {
    let json = json!({"Version": "2012-10-17", "Statement": statements});
    let role = Role {
        name: "app".into(),
        arn: "arn:aws:iam::123456789012:role/app".into(),
        id: "AROA1".into(),
        path: "/".into(),
        create_date: "t1".into(),
        trust: Trust { document: Document::parse(&json.to_string()).unwrap(), json },
        settings: Settings { description: None, max_session_duration: 3600 },
        boundary: None,
        tags: Default::default(),
    };
    Observed {
        region: "us-east-1".into(),
        role: Some(role),
        cluster: Fact::Known(Some(cluster(
            &json!({"identity": {"oidc": {"issuer": format!("https://{ISSUER}")}}}),
        ))),
        uses: Fact::Known(Uses::default()),
        ..Observed::default()
    }
}

fn planned(spec: &Spec, have: &Observed) -> String {
    outline(&plan(spec, have, &Memory::default()))
}

fn service(name: &str) -> Value {
    json!({"Effect": "Allow", "Principal": {"Service": name}, "Action": "sts:AssumeRole"})
}

/// Somebody's statement that tests the subject with `operator`.
fn theirs(operator: &str, names: &[&str]) -> Value {
    let subjects: Vec<String> =
        names.iter().map(|name| format!("system:serviceaccount:web:{name}")).collect();
    json!({
        "Effect": "Allow", "Principal": {"Federated": PROVIDER}, "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {operator: {format!("{ISSUER}:sub"): subjects}},
    })
}

/// What the trust policy becomes: for each statement, who wrote it and the names that it tests for.
fn irsa_trust(wanted: &[&str], statements: &[Value]) -> String {
    let accounts: Vec<Value> = wanted.iter().map(|name| json!({"namespace": "web", "name": name})).collect();
    let answer = plan(
        &spec("irsa", &json!({"service_accounts": accounts})),
        &observed(statements),
        &Memory::default(),
    );
    let Some(Change::Trust(text)) = answer.iter().flat_map(|plan| plan.writes()).map(|it| &it.change).next()
    else {
        return outline(&answer);
    };
    let describe = |statement: &Value| {
        let tests = policy::conditions(statement).into_iter().filter(|it| it.key.ends_with(":sub"));
        let names: Vec<String> = tests.flat_map(|it| it.values).collect();
        let author = if policy::sid(statement) == Some(OUR_SID) { "ours" } else { "theirs" };
        format!("{author}({})", names.join(" ").replace("system:serviceaccount:web:", ""))
    };
    Document::parse(text).unwrap().statements.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn service_accounts_end_as_the_exact_set() {
    let equals = |names| theirs("StringEquals", names);
    let like = |names| theirs("StringLike", names);
    let edited = |edits| merged(equals(&["a", "b"]), &edits);
    let two_providers = json!({"Principal": {"Federated": [PROVIDER, "another"]}});
    let for_audience = |audience: &str| {
        let mut statement = like(&["a", "b"]);
        statement["Condition"]["StringLike"][format!("{ISSUER}:aud")] = audience.into();
        statement
    };
    let mut all_but_sts = edited(json!({"NotAction": "sts:*"}));
    all_but_sts.as_object_mut().unwrap().remove("Action");
    let (refused, changed) = ("fails as Refused", "ours(a)");
    for (wanted, statements, expected) in [
        (&["a", "b"][..], vec![equals(&["a"]), like(&["b"])], ""),
        (&["a*"], vec![like(&["a*"]), equals(&["ab"])], ""),
        (&["a"], vec![theirs("ForAnyValue:StringEqualsIfExists", &["a"])], ""),
        (&["a", "b"], vec![equals(&["a"])], "theirs(a) ours(b)"),
        (&["a*"], vec![equals(&["a*"])], "theirs(a*) ours(a*)"),
        (&["a"], vec![equals(&["a", "b"])], changed),
        (&["a"], vec![like(&["a*"])], changed),
        (&["a?"], vec![like(&["a*"])], "ours(a?)"),
        (&["a"], vec![edited(json!({"Condition": {}}))], changed),
        // Ours must test the audience.
        (&["a", "b"], vec![edited(json!({"Sid": OUR_SID}))], "ours(a b)"),
        (&["a"], vec![service("pods.eks.amazonaws.com")], "theirs() ours(a)"),
        (&["a"], vec![like(&["*"]), edited(json!({"Effect": "Deny"}))], "theirs(a b) ours(a)"),
        (&["a", "b"], vec![edited(two_providers.clone())], ""),
        (&["a"], vec![edited(two_providers)], refused),
        (&["a"], vec![edited(json!({"Action": "sts:*"}))], refused),
        (&["a"], vec![edited(json!({"Unknown": 1}))], refused),
        (&["a"], vec![theirs("StringNotEquals", &["b"])], refused),
        // Neither of these lets a pod in.
        (&["a", "b"], vec![for_audience("vault")], "theirs(a b) ours(a b)"),
        (&["a"], vec![all_but_sts], "theirs(a b) ours(a)"),
        (&["a", "b"], vec![for_audience("sts.*")], ""),
    ] {
        assert_eq!(irsa_trust(wanted, &statements), expected, "{wanted:?} {statements:?}");
    }
}

#[test]
fn a_statement_that_grants_the_same_counts_as_ours() {
    let fargate = |operator: &str, cluster: &str| {
        let profiles = format!("arn:aws:eks:us-east-1:123456789012:fargateprofile/{cluster}/*");
        let condition = json!({"Condition": {operator: {"AWS:SourceARN": [profiles]}}});
        merged(service("eks-fargate-pods.amazonaws.com"), &condition)
    };
    let any_action = merged(service("eks.amazonaws.com"), &json!({"Action": "sts:*"}));
    let widened = json!({"Sid": "ConvergeNode", "Principal": {"Service": "ec2.amazonaws.com", "AWS": "*"}});
    for (purpose, statement, is_rewritten) in [
        ("cluster", service("eks.amazonaws.com"), false),
        ("auto_mode_cluster", service("eks.amazonaws.com"), true),
        ("auto_mode_cluster", any_action, false),
        ("node", merged(service(""), &widened), true),
        ("pod_identity", theirs("StringEquals", &["a"]), true),
        ("fargate", fargate("ArnEquals", "prod"), false),
        ("fargate", fargate("ArnLike", "prod-2"), true),
    ] {
        let steps = planned(&spec(purpose, &json!({})), &observed(std::slice::from_ref(&statement)));
        assert_eq!(
            steps.starts_with("UpdateAssumeRolePolicy"),
            is_rewritten,
            "{purpose} {statement}: {steps}"
        );
        assert!(!steps.starts_with("fails"), "{purpose} {statement}");
    }
}

#[test]
fn policies_are_added_first_unless_they_would_not_fit() {
    let args = spec("cluster", &json!({"purge_policies": true}));
    for (attached, first) in [(9, "AttachRolePolicy"), (10, "DetachRolePolicy")] {
        let attached = (0..attached).map(|number| aws_policy("aws", &number.to_string())).collect();
        assert!(
            planned(&args, &Observed { attached, ..observed(&[service("eks.amazonaws.com")]) })
                .starts_with(first)
        );
    }
}

#[test]
fn a_replaced_inline_policy_is_counted_once_towards_the_quota() {
    let large = |action: &str| json!({"Statement": {"Effect": "Allow", "Action": action, "Resource": "x".repeat(6000)}});
    let inline = [("kept".to_owned(), large("s3:A")), ("old".to_owned(), json!({}))].into();
    let have = Observed { inline, ..observed(&[service("pods.eks.amazonaws.com")]) };
    for (name, expected) in [
        ("kept", "PutRolePolicy, DeleteRolePolicy"),
        ("new", "DeleteRolePolicy, DeleteRolePolicy, PutRolePolicy"),
    ] {
        let args = json!({"purge_policies": true, "inline_policies": {name: large("s3:B")}});
        assert_eq!(
            planned(&spec("pod_identity", &args), &have),
            format!("UpdateAssumeRolePolicy, {expected}")
        );
    }
}

#[test]
fn a_removal_is_guarded_by_what_uses_the_role() {
    let group = |status| {
        vec![(Resource::Nodegroup("web".into()), parse(json!({"status": status, "created_at": "t"})))]
    };
    let uses = |profile: Option<&str>, in_cluster| {
        Fact::Known(Uses { instance_profiles: Vec::from_iter(profile.map(Into::into)), in_cluster })
    };
    let of_eks = Some("eks-12c3f4a5-0b1c-2d3e-4f50-6a7b8c9d0e1f");
    for (uses, expected) in [
        (Fact::NotRead, "needs Uses"),
        (uses(None, vec![]), "DeleteRole"),
        (uses(Some("eks-nodes"), vec![]), "fails as Refused"),
        (uses(Some("eks-nodes-123456789012"), vec![]), "fails as Refused"),
        (uses(of_eks, vec![]), "wait for EKS to delete its instance profile, DeleteRole"),
        (uses(of_eks, group("DELETE_FAILED")), "fails as Refused"),
        (uses(None, group("DELETING")), "wait for node group web to be deleted, DeleteRole"),
    ] {
        let have = Observed { uses, ..observed(&[service("ec2.amazonaws.com")]) };
        assert_eq!(planned(&spec("node", &json!({"state": "absent"})), &have), expected);
    }
}

#[test]
fn absent_takes_out_only_what_is_known_to_be_this_clusters() {
    let unlabelled = theirs("StringEquals", &["a"]);
    let ours = merged(unlabelled.clone(), &json!({"Sid": OUR_SID}));
    let shared = merged(unlabelled.clone(), &json!({"Principal": {"Federated": [PROVIDER, "another"]}}));
    for (statements, has_cluster, expected) in [
        (vec![ours.clone()], false, "DeleteRole"),
        (vec![merged(shared.clone(), &json!({"Sid": OUR_SID}))], false, "fails as Refused"),
        (vec![ours, service("pods.eks.amazonaws.com")], false, "UpdateAssumeRolePolicy"),
        (vec![unlabelled.clone()], true, "DeleteRole"),
        (vec![unlabelled], false, ""),
        (vec![shared], true, "fails as Refused"),
    ] {
        let mut have = observed(&statements);
        if !has_cluster {
            have.cluster = Fact::Known(None);
        }
        assert_eq!(planned(&spec("irsa", &json!({"state": "absent"})), &have), expected, "{statements:?}");
    }
}

//! The planner, case by case.

use converge_common::Fact;
use converge_common::policy::{self, Document};
use converge_eks::Resource;
use converge_eks::testing::{arguments, cluster, merged, outline, parse};
use converge_eks::uses::{Use, Via};
use serde_json::{Value, json};

use crate::observed::{Observed, Role, Settings, Trust, aws_policy};
use crate::plan::{Memory, plan};
use crate::quotas::Quotas;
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
        uses: Fact::Known(Vec::new()),
        instance_profiles: Fact::Known(Vec::new()),
        quotas: Fact::Known(Quotas { attached: Some(10), trust_characters: Some(2048) }),
        denying: Fact::Known([].into()),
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
fn irsa_trust(wanted: &[&str], purges: bool, statements: &[Value]) -> String {
    let accounts: Vec<Value> = wanted.iter().map(|name| json!({"namespace": "web", "name": name})).collect();
    let answer = plan(
        &spec("irsa", &json!({"service_accounts": accounts, "purge_trust": purges})),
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
fn our_statement_has_the_exact_set_and_others_stay() {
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
    let mut misplaced = equals(&[]);
    misplaced["Condition"] =
        json!({"StringEquals": {format!("{ISSUER}:aud"): "system:serviceaccount:web:a"}});
    let beside = "theirs(a b) ours(a)";
    for (wanted, statements, expected) in [
        (&["a", "b"][..], vec![equals(&["a"]), like(&["b"])], ""),
        (&["a*"], vec![like(&["a*"]), equals(&["ab"])], ""),
        (&["a"], vec![theirs("ForAnyValue:StringEqualsIfExists", &["a"])], ""),
        (&["a", "b"], vec![equals(&["a"])], "theirs(a) ours(b)"),
        (&["a*"], vec![equals(&["a*"])], "theirs(a*) ours(a*)"),
        (&["a"], vec![equals(&["a", "b"])], beside),
        (&["a?"], vec![like(&["a*"])], "theirs(a*) ours(a?)"),
        (&["a"], vec![edited(json!({"Condition": {}}))], "theirs() ours(a)"),
        (&["a"], vec![edited(json!({"Sid": OUR_SID}))], "ours(a)"),
        // Ours must test the audience.
        (&["a", "b"], vec![edited(json!({"Sid": OUR_SID}))], "ours(a b)"),
        (&["a"], vec![edited(json!({"Sid": OUR_SID, "Effect": "Deny"}))], "fails as Refused"),
        (&["a"], vec![service("pods.eks.amazonaws.com")], "theirs() ours(a)"),
        (&["a"], vec![like(&["*"]), edited(json!({"Effect": "Deny"}))], "theirs(*) theirs(a b) ours(a)"),
        // Ours could cancel whatever else these say.
        (&["a", "b"], vec![edited(two_providers.clone())], ""),
        (&["a"], vec![edited(two_providers)], ""),
        (&["a"], vec![edited(json!({"Unknown": 1}))], ""),
        (&["a"], vec![theirs("StringNotEquals", &["b"])], ""),
        // None of these lets a pod in.
        (&["a"], vec![for_audience("vault")], beside),
        (&["a"], vec![misplaced], "theirs() ours(a)"),
        (&["a"], vec![all_but_sts], beside),
        (&["a", "b"], vec![for_audience("sts.*")], ""),
    ] {
        assert_eq!(irsa_trust(wanted, false, &statements), expected, "{wanted:?} {statements:?}");
    }
    let denial = edited(json!({"Effect": "Deny"}));
    assert_eq!(irsa_trust(&["a"], true, &[like(&["*"]), denial]), beside);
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
        ("node", merged(service(""), &widened), false),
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
        ("new", "DeleteRolePolicy, PutRolePolicy, DeleteRolePolicy"),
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
    let group = |is_going: bool| {
        let resource = Resource::Nodegroup("web".into());
        Fact::Known(vec![Use {
            used: "arn:aws:iam::123456789012:role/app".into(),
            via: Via::Nodegroup,
            cluster: "other".into(),
            user: resource.to_string(),
            path: resource.path(),
            ends_with: is_going.then(|| (resource, parse(json!("t")))),
        }])
    };
    let (none, of_eks) = (|| Fact::Known(Vec::new()), Some("eks-12c3f4a5-0b1c-2d3e-4f50-6a7b8c9d0e1f"));
    let waits = "wait for EKS to delete its instance profile, DeleteRole";
    for (uses, profile, expected) in [
        (Fact::NotRead, None, "needs Uses(Role)"),
        (none(), None, "DeleteRole"),
        (none(), Some("eks-nodes"), "fails as Refused"),
        (none(), Some("eks-us-east-1-123456789012"), "fails as Refused"),
        (none(), of_eks, "fails as Refused"),
        (none(), Some("eks-us-east-1-prod-1234abcd"), waits),
        (group(false), of_eks, "fails as Refused"),
        (group(true), of_eks, &format!("wait for node group web to be deleted, {waits}")),
    ] {
        let instance_profiles = Fact::Known(Vec::from_iter(profile.map(Into::into)));
        let have = Observed { uses, instance_profiles, ..observed(&[service("ec2.amazonaws.com")]) };
        assert_eq!(planned(&spec("node", &json!({"state": "absent"})), &have), expected, "{profile:?}");
    }
}

#[test]
fn a_raised_quota_is_used_and_an_unknown_one_is_left_to_iam() {
    let attached = (0..10).map(|number| aws_policy("aws", &number.to_string())).collect();
    let full = Observed { attached, ..observed(&[service("eks.amazonaws.com")]) };
    for (attached, expected) in
        [(Some(10), "fails as Refused"), (Some(20), "AttachRolePolicy"), (None, "AttachRolePolicy")]
    {
        let have = Observed { quotas: Fact::Known(Quotas { attached, ..Quotas::default() }), ..full.clone() };
        assert_eq!(planned(&spec("cluster", &json!({})), &have), expected);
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
        (vec![shared], true, ""),
        (vec![theirs("StringEquals", &["b"])], true, ""),
    ] {
        let mut have = observed(&statements);
        if !has_cluster {
            have.cluster = Fact::Known(None);
        }
        let args = json!({"state": "absent", "service_accounts": [{"namespace": "web", "name": "a"}]});
        assert_eq!(planned(&spec("irsa", &args), &have), expected, "{statements:?}");
    }
}

#[test]
fn an_owner_touches_only_the_role_with_its_tag() {
    let owned = |given: Value| Spec {
        owner: Some(("made-by".into(), "us".into())),
        ..spec("auto_mode_node", &given)
    };
    let (present, absent) =
        (owned(json!({"tags": {}, "purge_tags": true})), owned(json!({"state": "absent"})));
    let mut have = observed(&[service("ec2.amazonaws.com")]);
    assert_eq!([planned(&present, &have), planned(&absent, &have)], ["fails as Refused", ""]);

    have.role.as_mut().unwrap().tags.insert("made-by".into(), "us".into());
    assert_eq!(planned(&present, &have), "AttachRolePolicy, AttachRolePolicy");
    assert_eq!(planned(&absent, &have), "DeleteRole");
}

//! Bad input gets a clear error before any request.

use super::*;

#[test]
fn bad_input_is_named_and_nothing_is_asked_of_aws() {
    let world = with_prod();
    let accounts = |accounts: Value| merged(irsa("prod", &[]), json!({"service_accounts": accounts}));
    let inline = |policy: Value| role("node", json!({"inline_policies": {"p": policy}}));
    let statement = |extra| merged(json!({"Effect": "Allow", "Action": "s3:A", "Resource": "*"}), extra);
    let named = |sid: &str| statement(json!({"Sid": sid}));
    for (module, args, said) in [
        (ROLE, accounts(json!([])), "`service_accounts` must be at least one service account"),
        (ROLE, accounts(json!("")), "`service_accounts` must be at least one service account"),
        (ROLE, accounts(json!([{"namespace": "web", "name": ""}])), "`service_accounts[0].name` is required"),
        (ROLE, accounts(json!([{"namespace": "web:api", "name": "a"}])), "`service_accounts[0].namespace`"),
        (ROLE, irsa("prod", &["${aws:username}"]), "`service_accounts[0].name`"),
        (ROLE, merged(irsa("prod", &["api"]), json!({"purpose": "pod_identity"})), "would not narrow"),
        (ROLE, role("fargate", json!({})), "needs `cluster_name`"),
        (ROLE, role("fargate", json!({"cluster_name": "*"})), "`cluster_name`"),
        (ROLE, role("nodes", json!({})), "one of cluster, auto_mode_cluster, node"),
        (ROLE, inline(json!("{'Statement': oops")), "\"p\" in `inline_policies` is not JSON"),
        (ROLE, inline(json!("[]")), "has no `Statement`"),
        (ROLE, inline(json!(r#"{"Statement": [], "Statement": []}"#)), "has a member twice"),
        (ROLE, inline(json!({"Statement": ["allow"]})), "needs an `Effect`"),
        (ROLE, inline(document(&[trusting("ec2.amazonaws.com")])), "must not have a `Principal`"),
        (ROLE, inline(allowing(json!([]))), "needs an `Action` in statement 1"),
        (
            ROLE,
            inline(document(&[statement(json!({"Conditions": {}}))])),
            "member \"Conditions\" in statement 1",
        ),
        (ROLE, inline(merged(allowing("s3:A"), json!({"version": "1"}))), "unknown member \"version\""),
        (ROLE, inline(merged(allowing("s3:A"), json!({"Version": "2025-01-01"}))), "`Version` of 2012-10-17"),
        (ROLE, inline(document(&[named("read-s3")])), "`Sid` of letters and digits in statement 1"),
        (ROLE, inline(document(&[named("A"), named("A")])), "`Sid` of letters and digits in statement 2"),
        (ROLE, role("node", json!({"inline_policies": {"a b": allowing("s3:A")}})), "needs a name of"),
        (ROLE, role("node", json!({"managed_policies": ["a policy"]})), "`managed_policies[0]`"),
        (ROLE, role("node", json!({"tags": {"Env": "a", "env": "b"}})), "ignores letter case"),
        (ROLE, role("node", json!({"path": "eks"})), "starts and ends with /"),
        (ROLE, role("node", json!({"description": "€"})), "Latin-1"),
        (ROLE, role("node", json!({"max_session_duration": 60})), "at least 3600"),
        (ROLE, role("cluster", json!({"cni_policy": true})), "`cni_policy` is for the purpose node"),
        (
            ROLE,
            role("irsa", json!({"cluster_name": "prod", "purge_trust": true})),
            "needs `service_accounts`",
        ),
        (ROLE, inline(allowing("a".repeat(10_240))), "the 10240 characters"),
        (ROLE, inline(allowing(vec!["a".repeat(100); 5000]).to_string().into()), "the 10240 characters"),
        (ROLE, irsa("prod", &["a"; 301]), "`service_accounts`"),
        (PROVIDER, json!({}), "`cluster_name` is required"),
        (PROVIDER, absent(json!({"url": "https://token.ci.example.com"})), "OIDC issuer of an EKS cluster"),
    ] {
        let refused = world.run(module, args).failure("invalid_input").assert_msg(said);
        assert_eq!(refused.requests(), [""; 0]);
    }
}

//! Region, endpoint and transport faults.

use converge_e2e::network::{CLUSTER_ROLE, SUBNETS};
use converge_e2e::{Fault, World, json};

use super::*;

#[test]
fn no_region_and_no_credentials_each_name_their_cause() {
    let world = World::new();
    let run = || world.module("eks_cluster").args(harmless(json!({})));
    run().env_remove("AWS_REGION").run().failure("invalid_input").assert_msg("no AWS region is set");
    let keyless = run().env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    keyless.run().failure("credentials").assert_msg("no AWS credentials were found");
    run().env_remove("AWS_SECRET_ACCESS_KEY").run().failure("credentials").assert_msg("secret_key");
    assert!(world.calls().is_empty());
}

#[test]
fn a_region_or_an_endpoint_that_is_none_is_refused() {
    let world = World::new();
    for extra in [
        json!({"region": "example.com/#"}),
        json!({"endpoint_url": "127.0.0.1:1"}),
        json!({"aws_ca_bundle": "/dev/null"}),
    ] {
        world.run("eks_cluster", harmless(extra)).failure("invalid_input");
    }
    assert!(world.calls().is_empty());
}

#[test]
fn an_endpoint_that_does_not_answer_is_named() {
    let world = World::new();
    // Bound and not listening, so that connections are refused and no other test gets the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let nobody = socket.local_addr().unwrap();
    let refused = world
        .module("eks_cluster")
        .args(harmless(json!({"endpoint_url": format!("http://{nobody}")})))
        .spawn();
    world.inject(Fault::Hang.on_any().always());
    let silent =
        world.module("eks_cluster").args(harmless(json!({}))).env("CONVERGE_REQUEST_TIMEOUT", "2").run();
    silent.failure("unreachable").assert_msg("did not answer DescribeCluster within 2 s");
    refused.wait().failure("unreachable").assert_msg(&format!("could not connect to {nobody}"));
}

#[test]
fn passing_faults_are_retried_and_refusals_are_not() {
    let world = World::new();
    for fault in
        [Fault::Throttle, Fault::ServerError, Fault::Drop, Fault::ProxyHtml(502), Fault::ProxyHtml(200)]
    {
        world.inject(fault.on_any().times(2));
        assert_eq!(world.run("eks_cluster", harmless(json!({}))).assert_unchanged().calls.len(), 3);
    }
    world.inject(Fault::error(403, "AccessDeniedException", "not you").on_any());
    assert_eq!(world.run("eks_cluster", harmless(json!({}))).failure("access_denied").calls.len(), 1);
}

#[test]
fn settings_that_boto3_accepts_do_not_break_a_run() {
    let run = World::new();
    let run = run.module("eks_cluster").args(harmless(json!({})));
    run.env("AWS_RETRY_MODE", "legacy").env("AWS_MAX_ATTEMPTS", "0").env("AWS_PROFILE", "").run().success();
}

#[test]
fn an_endless_reply_is_cut_off_and_asked_for_again() {
    let world = World::new();
    for module in ["eks_cluster", "s3_state_bucket"] {
        world.inject(Fault::EndlessBody.on_any());
        let run = world.module(module).args(harmless(json!({}))).env("CONVERGE_REQUEST_TIMEOUT", "120");
        let outcome = run.env("CONVERGE_LOG", "warn").allow_stderr().run().assert_unchanged();
        assert!(outcome.stderr.contains("the reply is larger than 4 MiB"), "{outcome}");
    }
}

#[test]
fn a_list_whose_tokens_go_round_is_an_error() {
    let world = World::new();
    world.inject(Fault::TokenCycle.on("DescribeSecurityGroups").always());
    let args =
        json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "security_groups": "nodes"});
    world.run("eks_cluster", args).failure("aws").assert_msg("the same paging token twice").assert_no_write();
}

#[test]
fn every_module_gives_awss_error_code_for_a_missing_cluster() {
    use converge_e2e::network::POD_ROLE;

    let world = converge_e2e::World::new();
    let account = json!([{"namespace": "a", "name": "b"}]);
    for (module, mut args) in [
        ("fargate_profile", json!({"name": "a", "role_arn": POD_ROLE, "selectors": [{"namespace": "a"}]})),
        ("eks_addon", json!({"name": "coredns"})),
        (
            "eks_pod_identity_association",
            json!({"namespace": "a", "service_account": "b", "role_arn": POD_ROLE}),
        ),
        ("eks_kubeconfig", json!({})),
        ("eks_upgrade", json!({})),
        ("eks_oidc_provider", json!({})),
        ("eks_iam_role", json!({"name": "app", "purpose": "irsa", "service_accounts": account})),
    ] {
        args["cluster_name"] = "gone".into();
        let run = world.run(module, args).failure("not_found");
        assert_eq!(run["error"]["code"], "ResourceNotFoundException", "{run}");
    }
}

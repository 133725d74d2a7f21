//! The `token` subcommand. Its signature is checked in `kubectl.rs`.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use converge_e2e::Run;

use crate::kubeconfig::*;

fn token(world: &World, words: &[&str]) -> Run {
    words.iter().fold(world.module(MODULE).flag("token"), Run::flag)
}

fn url(run: &Outcome) -> String {
    let encoded = run["status"]["token"].as_str().and_then(|token| token.strip_prefix("k8s-aws-v1."));
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded.unwrap_or_else(|| panic!("{run}"))).unwrap())
        .unwrap()
}

#[test]
fn a_token_needs_no_request_and_names_the_regions_own_sts() {
    let world = World::new();
    for (region, domain) in [("eu-west-1", "amazonaws.com"), ("cn-north-1", "amazonaws.com.cn")] {
        let run = token(&world, &["--cluster-name", "prod", "--region", region]).run().success();
        assert!(run.calls.is_empty(), "{run}");
        assert_eq!(run["kind"], "ExecCredential");
        assert_eq!(run["apiVersion"], "client.authentication.k8s.io/v1beta1");
        let url = url(&run);
        assert!(
            url.starts_with(&format!("https://sts.{region}.{domain}/?Action=GetCallerIdentity&")),
            "{url}"
        );
        assert!(
            url.contains("X-Amz-Expires=60") && url.contains("SignedHeaders=host%3Bx-k8s-aws-id"),
            "{url}"
        );
    }
}

#[test]
fn a_profile_wins_over_keys_and_its_expiry_ends_the_token() {
    let mut world = World::new();
    let soon = world.command("date").args(["-u", "-d", "+10 minutes", "+%FT%TZ"]).output().unwrap().stdout;
    let soon = String::from_utf8(soon).unwrap().trim().to_owned();
    let keys = json!({
        "Version": 1, "AccessKeyId": "ASIAOPS", "SecretAccessKey": "secret-of-ops", "SessionToken": "a+b/c=",
        "Expiration": soon,
    });
    world.write("keys.json", keys.to_string());
    world.set_env(
        "AWS_CONFIG_FILE",
        world.write("aws", "[profile ops]\ncredential_process = cat keys.json\n"),
    );
    let run = token(&world, &["--cluster-name=prod", "--profile", "ops"]).run().success();
    assert!(
        url(&run).contains("Credential=ASIAOPS") && url(&run).contains("Token=a%2Bb%2Fc%3D"),
        "{}",
        url(&run)
    );
    assert_eq!(run["status"]["expirationTimestamp"], soon);
}

#[test]
fn a_failure_goes_to_standard_error() {
    let world = World::new();
    for (words, code, cause) in [
        (&[][..], 2, "--cluster-name is required"),
        (&["--cluster-name", "a b"], 2, "letters, digits"),
        (&["--cluster-name", "prod", "--role", "x"], 2, "--role"),
        (&["--cluster-name", "prod", "--profile", "nobody"], 1, "\"nobody\" does not exist"),
    ] {
        let run = token(&world, words).raw().run();
        assert!(run.code == Some(code) && run.stdout.is_empty() && run.stderr.contains(cause), "{run}");
    }
    assert!(token(&world, &["--help"]).raw().run().stdout.starts_with("Usage:"));
}

#[test]
fn a_role_is_assumed_as_by_the_aws_cli_and_signs_the_token() {
    let (world, role) = (World::new(), "arn:aws:iam::123456789012:role/admin");
    let words = ["--cluster-name", "prod", "--role-arn", role];
    let run = token(&world, &words).run().success();
    let [call] = &run.calls[..] else { panic!("{run}") };
    assert_eq!(
        (&call.params["RoleArn"], &call.params["RoleSessionName"]),
        (&json!(role), &json!("EKSGetTokenAuth"))
    );
    assert!(
        url(&run).contains("X-Amz-Security-Token=") && !url(&run).contains(call.access_key.as_ref().unwrap())
    );

    // A role that cannot be assumed never falls back to the caller's own identity.
    world.inject(converge_e2e::Fault::Deny.on("AssumeRole").always());
    let run = token(&world, &words).raw().run();
    assert!(run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains("AssumeRole"), "{run}");
}

//! The credentials that a pod, a container or a CI job is given.

use super::stand_ins::{CONTAINER_URL, StandIn};
use super::*;

const TOKEN_FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";

#[test]
fn a_web_identity_is_exchanged_for_a_role() {
    let machine = Machine::new();
    machine.write("token", SECRET);
    machine.config(format!("[profile ci]\nrole_arn = {ROLE}\nweb_identity_token_file = token\n"));
    let by_variables = machine.each(json!({}), &[(TOKEN_FILE, "token"), ("AWS_ROLE_ARN", ROLE)]);
    for outcome in by_variables.into_iter().chain(machine.each(json!({"profile": "ci"}), &[])) {
        let exchange = &outcome.calls[0];
        assert_eq!((&*exchange.operation, exchange.has_credential), ("AssumeRoleWithWebIdentity", false));
        assert_eq!(
            (&exchange.params["RoleArn"], &exchange.params["WebIdentityToken"]),
            (&json!(ROLE), &json!(SECRET))
        );
        assert!(signers(&outcome.success())[0].starts_with("ASIA"));
    }
}

#[test]
fn a_faulty_web_identity_never_leads_to_another_identity() {
    let (mut machine, container) = (Machine::new(), StandIn::container());
    machine.set_env(CONTAINER_URL, &container.url);
    machine.write("token", SECRET);
    machine.hide_role(ROLE, usize::MAX);
    machine.fails("credentials", "without AWS_ROLE_ARN", json!({}), &[(TOKEN_FILE, "token")]);
    machine.fails("credentials", "\"gone\"", json!({}), &[(TOKEN_FILE, "gone"), ("AWS_ROLE_ARN", ROLE)]);
    machine.fails(
        "credentials",
        "not authorized",
        json!({}),
        &[(TOKEN_FILE, "token"), ("AWS_ROLE_ARN", ROLE)],
    );
    assert_eq!(container.heads(), [""; 0]);
}

#[test]
fn a_container_is_asked_with_its_token() {
    let (mut machine, container) = (Machine::new(), StandIn::container());
    machine.set_env(CONTAINER_URL, &format!("{}/v1/keys?id=7", container.url));
    machine.write("token", "from-the-file");
    let [cluster, bucket] =
        machine.each(json!({}), &[("AWS_CONTAINER_AUTHORIZATION_TOKEN", "from-the-variable")]);
    assert_eq!([signers(&cluster.success()), signers(&bucket.success())], [["CONTAINER0"], ["CONTAINER1"]]);
    let pod = machine.task("eks_cluster", json!({})).env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token");
    assert_eq!(signers(&pod.run().success()), ["CONTAINER2"]);
    let heads = container.heads();
    assert!(
        heads[0].starts_with("GET /v1/keys?id=7 ") && heads[0].contains("authorization: from-the-variable")
    );
    assert!(heads[2].contains("authorization: from-the-file"));

    machine.config(format!("[profile prod]\nrole_arn = {ROLE}\ncredential_source = EcsContainer\n"));
    let assumed = machine.task("eks_cluster", json!({"profile": "prod"})).run().success();
    assert_eq!(
        (&*assumed.calls[0].operation, assumed.calls[0].access_key.as_deref()),
        ("AssumeRole", Some("CONTAINER3"))
    );
}

#[test]
fn a_container_that_fails_is_named() {
    for (status, body) in [("403 Forbidden", String::new()), ("200 OK", format!("\"{SECRET}\""))] {
        let container = StandIn::answering(status, body);
        let said = "the container's credentials endpoint failed";
        Machine::new().fails("credentials", said, json!({}), &[(CONTAINER_URL, &container.url)]);
    }
}

#[test]
fn empty_variables_count_as_unset() {
    let names =
        [TOKEN_FILE, "AWS_ROLE_ARN", CONTAINER_URL, "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_CA_BUNDLE"];
    Machine::new().fails(
        "credentials",
        "no AWS credentials were found",
        json!({}),
        &names.map(|name| (name, "")),
    );
}

#[test]
fn an_endless_reply_from_a_container_is_cut_off() {
    let container = StandIn::endless();
    Machine::new().fails("credentials", "larger than 1 MiB", json!({}), &[(CONTAINER_URL, &container.url)]);
}

#[test]
fn an_instance_without_imdsv2_says_what_to_do() {
    let instance = StandIn::answering("404 Not Found", String::new());
    let variables =
        [("AWS_EC2_METADATA_SERVICE_ENDPOINT", &*instance.url), ("AWS_EC2_METADATA_DISABLED", "false")];
    Machine::new().fails("credentials", "enable IMDSv2", json!({}), &variables);
    assert!(instance.heads().iter().all(|head| head.starts_with("PUT /latest/api/token ")));
}

//! A profile's `credential_process`.

use converge_e2e::Signal;

use super::stand_ins::{CONTAINER_URL, StandIn};
use super::*;

/// The default profile runs `script`, from a path with a space in it.
pub fn running(script: &str) -> Machine {
    let machine = Machine::new();
    let path = machine.write("my tools/keys.sh", script);
    machine.config(format!("[default]\ncredential_process = sh \"{}\"\n", path.display()));
    machine
}

fn printing(extra: Value) -> String {
    format!(
        "printf '%s' '{}'",
        merged(json!({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": SECRET}), extra)
    )
}

#[test]
fn it_runs_once_for_a_whole_run() {
    let machine = running(&format!("echo >> runs; echo chatter >&2; {}", printing(json!({}))));
    let outcome = machine.task("s3_state_bucket", json!({"state": "present"})).run().assert_changed();
    assert_eq!(signers(&outcome), ["PROCESS"]);
    assert_eq!(std::fs::read(machine.path("runs")).unwrap(), b"\n");
    machine.signs_as("PROCESS", json!({}), &[]);
}

#[test]
fn its_failure_is_reported_without_its_secrets() {
    let container = StandIn::container();
    let garbage = "credential_process did not print a JSON object";
    let cases = [
        (
            "echo 'please log in' >&2; exit 3".to_owned(),
            "credential_process failed (exit status: 3): please log in",
        ),
        (format!("echo '+ key={SECRET} failed' >&2; echo {SECRET}; exit 1"), "******** failed"),
        ("no-such-program-here".to_owned(), "not found"),
        ("true".to_owned(), garbage),
        ("exec yes".to_owned(), "printed more than 1 MiB"),
        (format!("echo export AWS_SECRET_ACCESS_KEY={SECRET}"), garbage),
        (format!("echo '\"{SECRET}\"'"), garbage),
        (format!("{}; echo '\"{SECRET}\"'", printing(json!({}))), garbage),
        (format!("printf '\\377{SECRET}'"), garbage),
        (printing(json!({"Version": 2})), garbage),
        (printing(json!({"Expiration": SECRET})), garbage),
        (printing(json!({"SessionToken": format!("{SECRET}\n")})), "a character that no AWS key has"),
    ];
    for (script, said) in cases {
        running(&script).fails("credentials", said, json!({}), &[(CONTAINER_URL, &container.url)]);
    }
    assert_eq!(container.heads(), [""; 0]);
}

#[test]
fn a_slow_one_is_waited_for_until_the_run_must_end() {
    // It also ends when the test's folder goes.
    let waits = "touch started; while [ -e started ] && [ ! -e go ]; do sleep 0.1; done";
    let machine = running(&format!("{waits}; {}", printing(json!({}))));
    let mut interrupted = machine.task("eks_cluster", json!({})).spawn();
    machine.wait_until("the process", || machine.path("started").exists());
    interrupted.signal(Signal::TERM);
    interrupted.wait().failure("interrupted");

    let patient = machine.task("eks_cluster", json!({})).spawn();
    machine.task("s3_state_bucket", json!({"total_timeout": 1})).run().failure("timeout");
    machine.write("go", "");
    assert_eq!(signers(&patient.wait().success()), ["PROCESS"]);
}

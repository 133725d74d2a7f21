//! The proxy variables.

use base64::prelude::*;
use converge_e2e::Signal;

use super::stand_ins::{CONTAINER_URL, StandIn};
use super::*;

/// As it stands in a URL, and as it is meant.
const PASSWORD: [&str; 2] = ["hunter2%40work", "hunter2@work"];

fn trusting() -> Value {
    merged(keys("KEY"), json!({"aws_ca_bundle": "ca.pem"}))
}

fn login() -> String {
    BASE64_STANDARD.encode(format!("me:{}", PASSWORD[1]))
}

fn with_password(proxy: &StandIn) -> String {
    proxy.url.replace("//", &format!("//me:{}@", PASSWORD[0]))
}

fn assert_no_password(outcome: &Outcome) {
    assert_hidden(outcome, "hunter2");
    assert_hidden(outcome, &login());
}

#[test]
fn plain_requests_are_forwarded_and_secure_ones_tunnelled() {
    let plain = (Machine::new(), keys("KEY"), ["HTTP_PROXY", "http_proxy"], " http://127.0.0.1:");
    let secure = (Machine::with_tls(), trusting(), ["HTTPS_PROXY", "https_proxy"], "CONNECT 127.0.0.1:");
    for (machine, args, variables, line) in [plain, secure] {
        for variable in variables {
            let proxy = StandIn::proxy(machine.url(), Some(login()));
            for outcome in machine.each(args.clone(), &[(variable, &with_password(&proxy))]) {
                assert_no_password(&outcome.success());
            }
            let heads = proxy.heads();
            assert!(
                heads.len() >= 2 && heads.iter().all(|head| head.contains(line)),
                "{variable}: {heads:?}"
            );
        }
    }
}

#[test]
fn the_password_stays_out_of_the_tunnel() {
    let machine = Machine::with_tls();
    let proxy = StandIn::proxy(machine.url(), Some(login()));
    machine.signs_as("KEY", trusting(), &[("HTTPS_PROXY", &with_password(&proxy))]);
    assert!(machine.calls().iter().all(|call| !call.headers.contains_key("proxy-authorization")));
}

#[test]
fn no_proxy_and_the_other_scheme_go_direct() {
    for (machine, args, own, other) in [
        (Machine::new(), keys("KEY"), "HTTP_PROXY", "HTTPS_PROXY"),
        (Machine::with_tls(), trusting(), "HTTPS_PROXY", "HTTP_PROXY"),
    ] {
        let proxy = StandIn::proxy(machine.url(), None);
        machine.signs_as("KEY", args.clone(), &[(other, &proxy.url), ("ALL_PROXY", &proxy.url)]);
        machine.signs_as("KEY", args.clone(), &[(own, &proxy.url), (&own.to_lowercase(), "")]);
        for exempt in [("NO_PROXY", ".corp.example, 127.0.0.1"), ("no_proxy", "127.0.0.0/8")] {
            machine.signs_as("KEY", args.clone(), &[(own, &proxy.url), exempt]);
        }
        assert_eq!(proxy.heads(), [""; 0]);
    }
}

#[test]
fn a_proxy_that_refuses_the_password_does_not_make_it_leak() {
    for (machine, args) in [(Machine::new(), keys("KEY")), (Machine::with_tls(), trusting())] {
        for module in MODULES {
            let proxy = StandIn::proxy(machine.url(), Some("another login".to_owned()));
            let run = machine
                .task(module, args.clone())
                .env("HTTP_PROXY", with_password(&proxy))
                .env("HTTPS_PROXY", with_password(&proxy));
            let mut run = run.env("CONVERGE_LOG", "trace").allow_stderr().spawn();
            // A refused tunnel is tried again for 20 s.
            machine.wait_until("a refusal", || !run.is_running() || run.stderr().contains("trying again"));
            run.signal(Signal::TERM);
            let outcome = run.wait();
            assert_no_password(&outcome);
            let names_cause = ["407", "proxy auth"].iter().any(|cause| outcome.msg().contains(cause));
            assert!(outcome.failed() && names_cause && outcome.calls.is_empty(), "{outcome}");
        }
    }
}

#[test]
fn a_role_is_assumed_through_the_proxy_and_the_private_ca() {
    let machine = Machine::with_tls();
    let proxy = StandIn::proxy(machine.url(), None);
    machine.credentials(section("dev", "DEV"));
    machine.config(format!("[default]\nrole_arn = {ROLE}\nsource_profile = dev\nca_bundle = ca.pem\n"));
    let outcome = machine.task("eks_cluster", json!({})).env("HTTPS_PROXY", &proxy.url).run().success();
    assert_eq!(outcome.requests(), ["AssumeRole", "DescribeCluster"]);
    // Both services are at one address, so they share a tunnel.
    assert_eq!(proxy.heads().len(), 1);
}

#[test]
fn a_container_is_never_asked_through_the_proxy() {
    let (machine, container) = (Machine::new(), StandIn::container());
    let proxy = StandIn::proxy(machine.url(), None);
    let run = machine.task("eks_cluster", json!({})).env(CONTAINER_URL, &container.url);
    assert_eq!(signers(&run.env("HTTP_PROXY", &proxy.url).run().success()), ["CONTAINER0"]);
    assert_eq!(proxy.heads().len(), 1);
}

#[test]
fn a_proxy_that_cannot_be_used_is_not_passed_over() {
    let socks = [("http_proxy", "socks5://me:hunter2@127.0.0.1:1")];
    let machine = Machine::new();
    machine.fails("invalid_input", "http_proxy or HTTP_PROXY is not an http://", keys("KEY"), &socks);
    machine.each(keys("KEY"), &socks).iter().for_each(assert_no_password);
}

#[test]
fn a_proxys_refusal_is_not_taken_for_a_denied_permission() {
    let proxy = StandIn::answering("403 Forbidden", "blocked".to_owned());
    Machine::new().fails("unreachable", "HTTP 403", keys("KEY"), &[("http_proxy", &proxy.url)]);
}

#[test]
fn aws_config_as_text_is_not_echoed() {
    let text = "{'proxies': {'https': 'http://me:hunter2@proxy'}";
    for outcome in Machine::new().each(merged(keys("KEY"), json!({"aws_config": text})), &[]) {
        assert_no_password(&outcome.failure("invalid_input").assert_msg("`aws_config` must be an object"));
    }
}

//! Which endpoint each service is called at.

use converge_e2e::Service;
use converge_e2e::network::{CLUSTER_ROLE, SUBNETS};

use super::stand_ins::StandIn;
use super::*;

/// Whether the requests of each of `MODULES` arrived at `other`, and not at the machine's own simulator.
#[track_caller]
fn arrived(outcomes: [Outcome; 2], other: &World) -> [bool; 2] {
    let there = other.calls();
    other.clear_calls();
    let [eks, s3] =
        outcomes.map(|outcome| outcome.success().calls.iter().all(|call| call.service == Service::Sts));
    let saw = |service| there.iter().any(|call| call.service == service);
    assert_eq!([saw(Service::Eks), saw(Service::S3)], [eks, s3]);
    [eks, s3]
}

#[test]
fn the_argument_beats_a_services_variable_which_beats_the_general_one() {
    let (machine, other) = (Machine::new(), World::new());
    let (here, there) = (machine.url(), other.url());
    machine.credentials(section("default", "KEY"));
    let moved = |extra, variables: &[(&str, &str)]| arrived(machine.each(extra, variables), &other);
    assert_eq!(moved(json!({}), &[("AWS_ENDPOINT_URL_EKS", there)]), [true, false]);
    assert_eq!(moved(json!({}), &[("AWS_ENDPOINT_URL_S3", there)]), [false, true]);
    assert_eq!(moved(json!({}), &[("AWS_URL", there), ("AWS_ENDPOINT_URL_S3", here)]), [true, true]);
    let given = json!({"endpoint_url": format!("{there}/")});
    assert_eq!(moved(given, &[("AWS_URL", here), ("AWS_ENDPOINT_URL_EKS", here)]), [true, true]);
}

#[test]
fn a_profile_may_name_endpoints() {
    let (machine, other) = (Machine::new(), World::new());
    let (here, there) = (machine.url(), other.url());
    machine.credentials(section("default", "KEY"));
    machine.config(format!(
        "[default]\nendpoint_url = {here}\nservices = ours\n[services ours]\ns3 =\n  endpoint_url = {there}\n"
    ));
    assert_eq!(arrived(machine.each(json!({}), &[]), &other), [false, false]);
    // Were the profile ignored, the requests would end at this proxy and not at AWS.
    let dead_end = StandIn::answering("403 Forbidden", String::new());
    let runs = MODULES.map(|module| {
        machine.task(module, json!({})).env_remove("AWS_ENDPOINT_URL").env("HTTPS_PROXY", &dead_end.url).run()
    });
    assert_eq!(arrived(runs, &other), [false, true]);
}

#[test]
fn sts_and_ec2_have_endpoints_of_their_own() {
    let (machine, sts, ec2) = (Machine::new(), World::new(), World::new());
    machine.credentials(section("dev", "DEV"));
    machine.config(format!("[default]\nrole_arn = {ROLE}\nsource_profile = dev\n"));
    let args =
        json!({"state": "present", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "security_groups": "nodes"});
    let run = machine.task("eks_cluster", args).env("AWS_ENDPOINT_URL_STS", sts.url());
    let outcome = run.env("AWS_ENDPOINT_URL_EC2", ec2.url()).run().assert_changed();
    assert!(outcome.requests().iter().all(|operation| operation.contains("Cluster")), "{outcome}");
    assert_eq!(
        (sts.calls_to("AssumeRole").len(), ec2.calls_to("DescribeSecurityGroups").is_empty()),
        (1, false)
    );
}

#[test]
fn a_services_endpoint_that_is_no_url_is_refused() {
    let machine = Machine::new();
    let with_login = machine.url().replace("//", &format!("//me:{}@", &SECRET[..12]));
    for url in ["127.0.0.1:1", &with_login] {
        let variables = [("AWS_ENDPOINT_URL_EKS", url), ("AWS_ENDPOINT_URL_S3", url)];
        machine.fails("invalid_input", "endpoint", keys("KEY"), &variables);
    }
}

//! The simulator refuses what AWS refuses, and its faults do what they say.

mod access;
mod bounds;
mod buckets;
mod clusters;
mod companions;
mod ec2;
mod endpoint;
mod faults;
mod http;
mod iam;
mod interruptions;
mod kubernetes;
mod nodes;
mod objects;
mod permissions;
mod program;
mod recorded;
mod settings;
mod signatures;
mod signer;
mod upgrades;
mod vpc;
mod workloads;

use std::fmt::Debug;

use converge_sim::{Config, Op, Refusal, Sim};
use serde_json::Value;

const INVALID: &str = "InvalidParameterException";
const INVALID_REQUEST: &str = "InvalidRequestException";
const IN_USE: &str = "ResourceInUseException";
const NOT_FOUND: &str = "ResourceNotFoundException";
const NONE: Value = Value::Null;

/// At AWS's own pace, so that nothing ends until the test says so.
fn sim() -> Sim {
    let sim = Sim::start(Config::default()).unwrap();
    sim.hold(Op::StatusLag);
    sim
}

/// With an active cluster named `c`.
fn sim_with_cluster() -> Sim {
    let sim = sim();
    sim.active_cluster("c");
    sim
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, Refusal>, code: &str, text: &str) {
    let refusal = result.expect_err(&format!("expected {code} with {text:?}"));
    assert!(
        refusal.code == code && refusal.message.contains(text),
        "expected {code} with {text:?}, got {refusal}"
    );
}

/// Asserts that EKS refuses a call such as `POST /clusters`, and that nothing changes.
#[track_caller]
fn refuses(sim: &Sim, call: &str, body: Value, code: &str, text: &str) {
    let (method, uri) = call.split_once(' ').unwrap();
    let before = sim.snapshot();
    assert_refused(sim.try_eks(method, uri, body), code, text);
    assert_eq!(sim.snapshot(), before);
}

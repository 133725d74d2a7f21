//! Helpers for the table tests of the modules' planners.

use converge_common::input::{self, Arguments};
use converge_common::{Module, Plan, Stop, Write};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Described;
use crate::cluster::Cluster;
use crate::updates::History;

pub const ROLE: &str = "arn:aws:iam::123456789012:role/a";

/// # Panics
/// If the fixture does not have the shape of `T`.
pub fn parse<T: DeserializeOwned>(fixture: Value) -> T {
    serde_json::from_value(fixture).expect("a fixture has its type's shape")
}

/// `base` with the top-level members of `edits` added or replaced.
pub fn merged(mut base: Value, edits: &Value) -> Value {
    for (name, value) in edits.as_object().into_iter().flatten() {
        base[name] = value.clone();
    }
    base
}

/// # Panics
/// If the arguments are not valid for `M`.
pub fn arguments<M: Module>(given: &Value) -> Arguments<M::Params> {
    input::parse(given.to_string().as_bytes(), M::SIGNATURE).expect("a fixture's arguments are valid")
}

/// The ACTIVE cluster `prod` at 1.33, with `edits`.
pub fn cluster(edits: &Value) -> Described<Cluster> {
    let base = json!({
        "name": "prod", "arn": "arn:aws:eks:us-east-1:123456789012:cluster/prod", "status": "ACTIVE",
        "created_at": "t1", "version": "1.33", "role_arn": ROLE, "access_config": {"authentication_mode": "API"},
        "resources_vpc_config": {
            "vpc_id": "vpc-1", "subnet_ids": ["subnet-a", "subnet-b"], "endpoint_public_access": true,
            "public_access_cidrs": ["0.0.0.0/0"],
        },
    });
    parse(merged(base, edits))
}

/// A history with an update of this kind in progress, whose id is `u1`.
pub fn updating(kind: &str) -> History {
    History(vec![parse(json!({"id": "u1", "status": "InProgress", "type": kind}))])
}

/// A planner's answer on one line: its steps, `needs ...` or `fails as ...`.
pub fn outline<W: Write, P, N: std::fmt::Debug>(answer: &Result<Plan<W, P>, Stop<N>>) -> String {
    match answer {
        Ok(plan) => {
            let marks = [(plan.missing.is_some(), "missing"), (plan.unconverged, "unconverged")];
            let marks = marks.into_iter().filter(|(is_set, _)| *is_set).map(|(_, mark)| format!("({mark})"));
            plan.outline().into_iter().chain(marks).collect::<Vec<_>>().join(", ")
        }
        Err(Stop::Needs(need)) => format!("needs {need:?}"),
        Err(Stop::Fails(error)) => format!("fails as {:?}", error.kind),
    }
}

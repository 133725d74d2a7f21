//! Holds today's code to release 0.1.0: what worked then works now, and anything may be added.
//!
//! The folder `v0.1.0` was recorded from that release's binaries and examples. It is never edited.

mod calling;
mod examples;
mod no_ops;
mod schemas;
mod simulator;
mod stored;

use std::fs;
use std::path::PathBuf;

use converge_e2e::workspace_root;

/// The modules of the release.
const MODULES: [&str; 9] = [
    "eks_access_entry",
    "eks_addon",
    "eks_cluster",
    "eks_cluster_info",
    "eks_kubeconfig",
    "eks_nodegroup",
    "eks_pod_identity_association",
    "fargate_profile",
    "s3_state_bucket",
];

fn fixture(name: &str) -> PathBuf {
    workspace_root().join("tests/e2e/tests/compat/v0.1.0").join(name)
}

fn read_fixture(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

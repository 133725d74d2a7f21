//! Holds today's code to release 0.2.0: what its docs promised still works, and anything may be added. The
//! only exceptions are the changelog's defaults that change.
//!
//! The folder `v0.2.0` was recorded from that release's binaries and examples, and `v0.1.0` holds what the
//! release before it stored. Neither is ever edited.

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
const MODULES: [&str; 13] = [
    "eks_access_entry",
    "eks_addon",
    "eks_cluster",
    "eks_cluster_info",
    "eks_iam_role",
    "eks_kubeconfig",
    "eks_leftovers",
    "eks_nodegroup",
    "eks_oidc_provider",
    "eks_pod_identity_association",
    "eks_upgrade",
    "fargate_profile",
    "s3_state_bucket",
];

fn fixture(name: &str) -> PathBuf {
    workspace_root().join("tests/e2e/tests/compat").join(name)
}

fn read_fixture(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

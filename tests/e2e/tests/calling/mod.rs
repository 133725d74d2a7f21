//! What every module shares: how it is called, how it reads input, and how it ends.

mod bounds;
mod connection;
mod input;
mod limits;
mod multicall;
mod process;
mod schemas;
mod smoke;

use converge_e2e::{Value, json, merged, workspace_root};

/// Every module in the repository, so that a new one is tested here without being listed.
fn modules() -> Vec<String> {
    let folders = std::fs::read_dir(workspace_root().join("modules")).unwrap();
    let mut names: Vec<String> =
        folders.map(|folder| folder.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name != "converge");
    names.sort();
    names
}

/// Arguments for `eks_cluster` that make one read and no write in an empty account.
fn harmless(extra: Value) -> Value {
    merged(json!({"name": "prod", "state": "absent"}), extra)
}

//! Finding the binaries under test. Cargo does not build another package's binaries for a test.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The root of the repository.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate is two folders below the root")
}

/// The path of one of the workspace's binaries: in `$CONVERGE_BIN_DIR` if that is set, and otherwise in
/// `target/debug`, built once in each test process.
pub fn binary(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if let Some(folder) = env::var_os("CONVERGE_BIN_DIR") {
        return workspace_root().join(folder).join(name);
    }
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(name) {
        build(name);
        built.insert(name.into());
    }
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    workspace_root().join(target).join("debug").join(name)
}

fn build(name: &str) {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace_root()).args(["build", "--quiet", "--workspace", "--bin", name]);
    // Build scripts watch the variables that cargo sets for a test, and would run again if they saw them.
    let per_package =
        ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_", "CARGO_CRATE_", "CARGO_PRIMARY_", "OUT_DIR"];
    for (variable, _) in env::vars_os() {
        if per_package.iter().any(|prefix| variable.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(variable);
        }
    }
    let output = cargo.output().expect("cargo starts");
    assert!(output.status.success(), "{name} does not build:\n{}", String::from_utf8_lossy(&output.stderr));
}

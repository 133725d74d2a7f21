//! What every module shares: how it is called, how it reads input, and how it ends.

mod bounds;
mod connection;
mod input;
mod limits;
mod multicall;
mod plan;
mod process;
mod schemas;
mod secrets;
mod smoke;

use converge_e2e::{Value, json, merged, workspace_root};
use rustix::pty;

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

/// A terminal: the end that a program is given, and the end that shows what it wrote.
pub fn terminal() -> (std::fs::File, std::fs::File) {
    let screen = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&screen, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen).unwrap();
    pty::unlockpt(&screen).unwrap();
    let path = pty::ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    (rustix::fs::open(path, flags, rustix::fs::Mode::empty()).unwrap().into(), screen.into())
}

//! Lists the modules for `main.rs`: every other folder beside this one.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut names: Vec<String> = fs::read_dir("..")?
        .filter_map(|folder| folder.ok()?.file_name().into_string().ok())
        .filter(|name| name != "converge" && Path::new("..").join(name).join("Cargo.toml").exists())
        .collect();
    names.sort();
    let entries: String = names.iter().map(|name| format!("({name:?}, {name}::run),")).collect();
    let list = format!("const MODULES: [(&str, Entry); {}] = [{entries}];", names.len());
    // A new module is a new dependency, so the manifest changes with the list.
    println!("cargo::rerun-if-changed=Cargo.toml");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("modules.rs"), list)
}

//! The licence notices of everything that is linked into the programs that ship.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::workspace::{cargo, output};

pub const FILE_NAME: &str = "THIRD-PARTY-NOTICES.txt";

const PREFACE: &str = "\
Converge's programs hold Rust's standard library (MIT OR Apache-2.0, Copyright The Rust Project
Developers) and the packages below. Each text follows the packages that come with it.
";

/// The notices of the crates that are built for `targets` (`host-tuple` is this machine), and those
/// of `others`, each a name and a text.
pub fn render(targets: &[&str], others: impl IntoIterator<Item = (String, String)>) -> Result<String> {
    let mut metadata = cargo();
    metadata.args(["metadata", "--format-version=1", "--locked"]);
    metadata.args(targets.iter().flat_map(|target| ["--filter-platform", target]));
    let metadata: Value = serde_json::from_str(&output(&mut metadata)?)?;

    let mut users_by_text = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, text) in others {
        users_by_text.entry(text).or_default().insert(name);
    }
    for package in linked(&metadata).filter(|package| !package["source"].is_null()) {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let folder = Path::new(field("manifest_path")).parent().context("a manifest has a folder")?;
        for text in texts(folder)? {
            let label = format!("{} {} ({})", field("name"), field("version"), field("license"));
            users_by_text.entry(text).or_default().insert(label);
        }
    }
    let mut sections: Vec<_> = users_by_text.into_iter().map(|(text, users)| (users, text)).collect();
    sections.sort();
    let rule = "=".repeat(80);
    let section = |(users, text): (BTreeSet<String>, String)| {
        format!("\n{rule}\n{}\n{rule}\n\n{}\n", Vec::from_iter(users).join("\n"), text.trim_end())
    };
    Ok(PREFACE.to_owned() + &sections.into_iter().map(section).collect::<String>())
}

/// The packages that the two programs depend on, without what only tests and build scripts use.
fn linked(metadata: &Value) -> impl Iterator<Item = &Value> {
    let is_shipped = |package: &&Value| package["name"] == "converge" || package["name"] == "converge-sim";
    let mut queue: Vec<_> = items(&metadata["packages"]).filter(is_shipped).map(|root| &root["id"]).collect();
    let mut reached = Vec::new();
    while let Some(id) = queue.pop() {
        if reached.contains(&id) {
            continue;
        }
        reached.push(id);
        let node = items(&metadata["resolve"]["nodes"]).filter(|node| node["id"] == *id);
        for dependency in node.flat_map(|node| items(&node["deps"])) {
            if items(&dependency["dep_kinds"]).any(|kind| kind["kind"].is_null()) {
                queue.push(&dependency["pkg"]);
            }
        }
    }
    items(&metadata["packages"]).filter(move |package| reached.contains(&&package["id"]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The licence files at the top of a package.
fn texts(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        let starts = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];
        if path.is_file() && starts.iter().any(|start| name.starts_with(start)) {
            texts.push(String::from_utf8_lossy(&fs::read(path)?).replace("\r\n", "\n"));
        }
    }
    if texts.is_empty() {
        texts.push("These packages come with no text but the name of their licence.".to_owned());
    }
    Ok(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_ships_is_listed_with_its_text_and_what_only_builds_or_tests_it_is_not() {
        let notices = render(&["host-tuple"], [("musl".to_owned(), "Its notice".to_owned())]).unwrap();
        let is_listed = |name: &str| notices.lines().any(|line| line.starts_with(&format!("{name} ")));
        assert!(["aws-sdk-eks", "ring", "rcgen"].into_iter().all(is_listed));
        assert!(!["cc", "wait4", "eks_cluster"].into_iter().any(is_listed));
        assert!(notices.contains("Its notice") && notices.contains("Apache License"));
    }
}

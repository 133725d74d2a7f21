//! Every field that the modules read is in the model.
//!
//! Replies are read from their JSON, so the compiler cannot notice a misspelt name, and an optional
//! field would silently stay empty. The simulator might share the mistake. So this reads the source,
//! which rustfmt keeps regular.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use converge_e2e::workspace_root;

use crate::model::model::{Model, members, snake_case};

/// The crates that read EKS's replies. The others read only through these.
const CRATES: [&str; 8] = [
    "common/eks",
    "modules/eks_addon",
    "modules/eks_cluster",
    "modules/eks_cluster_info",
    "modules/eks_nodegroup",
    "modules/eks_pod_identity_association",
    "modules/eks_upgrade",
    "modules/fargate_profile",
];
/// Files whose types read arguments.
const ARGUMENTS: [&str; 2] = ["params.rs", "spec.rs"];

fn sources() -> Vec<(PathBuf, String)> {
    fn collect(path: &Path, found: &mut Vec<(PathBuf, String)>) {
        match fs::read_dir(path) {
            Ok(entries) => entries.for_each(|entry| collect(&entry.unwrap().path(), found)),
            Err(_) => found.push((path.to_owned(), fs::read_to_string(path).unwrap())),
        }
    }
    let mut found = Vec::new();
    CRATES.iter().for_each(|name| collect(&workspace_root().join(name).join("src"), &mut found));
    found
}

/// The text in the quotes after each `marker`.
fn quoted_after<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(marker).skip(1).filter_map(|rest| rest.strip_prefix('"')?.split('"').next())
}

/// Each struct that derives `Deserialize`, with the names that each of its fields is read from.
fn structs(source: &str) -> Vec<(&str, Vec<Vec<&str>>)> {
    let mut found = Vec::new();
    for item in source.split("#[derive(").skip(1) {
        let Some((head, body)) = item.split_once(" {\n") else { continue };
        let Some((attributes, name)) = head.split_once("struct ") else { continue };
        // EKS's replies reach these types in snake_case, so one with another case is for another service.
        if !attributes.contains("Deserialize") || attributes.contains("rename_all") || name.contains(';') {
            continue;
        }
        // One that converts from another type has no fields of its own to read.
        if attributes.contains("from = ") {
            continue;
        }
        let (mut fields, mut serde) = (Vec::new(), Vec::new());
        for line in body.lines().map(str::trim).take_while(|line| *line != "}") {
            let declared = line.split_once(": ").and_then(|(left, _)| left.rsplit(' ').next());
            match declared.filter(|_| !line.starts_with(['/', '#', '"']) && line.ends_with(',')) {
                Some(field) => fields.extend(names(field, &std::mem::take(&mut serde))),
                None if line.starts_with("#[serde") => serde.push(line),
                None => {}
            }
        }
        found.push((name, fields));
    }
    found
}

/// The names that a field with these attributes answers to. A flattened or skipped one has none.
fn names<'a>(field: &'a str, attributes: &[&'a str]) -> Option<Vec<&'a str>> {
    let words = || attributes.iter().flat_map(|line| line.split(['(', ')', ',', ' ']));
    if words().any(|word| matches!(word, "flatten" | "skip" | "skip_deserializing")) {
        return None;
    }
    let given = |marker: &'a str| attributes.iter().flat_map(move |line| quoted_after(line, marker));
    let own = given("rename = ").chain(given("deserialize = ")).next().unwrap_or(field);
    Some(given("alias = ").chain([own]).collect())
}

#[test]
fn each_type_that_reads_a_reply_matches_one_structure_of_the_model() {
    let Some(model) = Model::load() else { return };
    let structures = model.reply_structures();
    let (mut checked, mut strangers) = (0, Vec::new());
    for (path, source) in sources().iter().filter(|(path, _)| !ARGUMENTS.iter().any(|it| path.ends_with(it)))
    {
        for (name, fields) in structs(source) {
            let fits = |members: &BTreeSet<String>| {
                fields.iter().all(|names| names.iter().any(|name| members.contains(*name)))
            };
            checked += fields.len();
            if !structures.iter().any(fits) {
                strangers.push(format!("{name} in {}: {fields:?}", path.display()));
            }
        }
    }
    assert!(strangers.is_empty(), "no structure of EKS's has all the fields of\n{}", strangers.join("\n"));
    assert!(checked > 120, "only {checked} fields were found, so this test no longer reads the source well");
}

#[test]
fn each_member_that_is_taken_from_a_reply_is_in_it() {
    let Some(model) = Model::load() else { return };
    let mut checked = 0;
    for (path, source) in sources() {
        // `Eks::find` and `Eks::list` take an operation and then the member.
        let texts: Vec<&str> = source.split('"').collect();
        for window in texts.windows(3).filter(|window| window[1].trim() == ",") {
            let (operation, member) = (window[0], window[2]);
            let is_read = operation.starts_with("Describe") || operation.starts_with("List");
            let reply = model.shape_of(operation, "output");
            if is_read && !reply.is_null() && member.chars().all(|it| it.is_ascii_lowercase() || it == '_') {
                checked += 1;
                let has_it = members(reply).any(|(name, _)| snake_case(name) == member);
                assert!(has_it, "{} takes `{member}` from {operation}", path.display());
            }
        }
    }
    assert!(checked > 20, "only {checked} calls were found, so this test no longer reads the source well");
}

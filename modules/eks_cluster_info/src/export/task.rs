//! Makes a task of a resource's description, by the schema of the module that manages it.

use converge_common::tags::{self, Tags};
use converge_common::{Fields, Module, Result, fields, input};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{platform, template};
use crate::allowance::Allowance;

/// Members of every description that report on the resource, and are no setting.
const REPORTED: [&str; 4] = ["status", "health", "created_at", "modified_at"];
/// Arguments that stay even when empty. Omitted, they would be unmanaged, and the task would not
/// notice an addition, such as a principal's first policy or a group's first taint.
const KEPT_EMPTY: [&str; 7] =
    ["launch_settings", "policies", "kubernetes_groups", "labels", "taints", "configuration", "logging"];

#[derive(Default)]
pub struct Export {
    pub tasks: Vec<Fields>,
    pub platform: Fields,
    pub warnings: Vec<String>,
}

/// What a task is made of.
pub struct Draft<'a> {
    /// The resource, as the task's name and the warnings call it.
    pub subject: String,
    /// Its key in a document for eks_platform.
    pub section: &'a str,
    /// An object of the arguments that differ from the description in name or value. A null one is left out.
    pub arguments: Value,
    /// Each other member of this is given back as the argument of the same name.
    pub described: &'a Fields,
    /// The members that `arguments` stands for under other names, or that are no setting. A dot
    /// leads into an object.
    pub covered: &'a [&'a str],
    /// Whether later tasks need this one's operation to be over.
    pub wait: bool,
}

impl Export {
    /// Adds a task of module `M`, and the same to the document.
    pub fn add<M: Module>(&mut self, draft: Draft<'_>) {
        let Draft { subject, section, described, covered, wait, .. } = &draft;
        let mut arguments = fields::of(draft.arguments.clone());
        let mut lost = Vec::new();
        for (name, value) in *described {
            if arguments.contains_key(name) || REPORTED.contains(&name.as_str()) {
                continue;
            }
            if covered.iter().any(|path| path.split('.').next() == Some(name)) {
                find_uncovered(name, value, covered, &mut lost);
            } else {
                arguments.insert(name.clone(), value.clone());
            }
        }
        if let Some(all) = arguments.shift_remove("tags").and_then(|all| Tags::deserialize(all).ok()) {
            let mut kept = tags::editable(&all);
            // Converge's own say who made a resource, which a copy must not claim.
            kept.retain(|key, _| !tags::is_converges(key));
            arguments.insert("tags".to_owned(), json!(kept));
        }
        if *wait {
            arguments.insert("wait".to_owned(), true.into());
        }

        let mut arguments = Value::Object(arguments);
        fit("", &mut arguments, &input::schema::<M::Params>(M::SIGNATURE), &mut lost);
        let warn = |path| format!("the export lacks `{path}` of {subject}, which no argument can express");
        self.warnings.extend(lost.into_iter().map(warn));
        // EKS may describe a value that is newer than this release, such as a further log type.
        if let Err(error) = input::parse::<M::Params>(arguments.to_string().as_bytes(), M::SIGNATURE) {
            self.warnings.push(format!("the exported task for {subject} needs an edit: {error}"));
        }

        platform::add(&mut self.platform, section, fields::of(arguments.clone()));
        let module = format!("converge.aws.{}", M::NAME);
        let mut task = json!({"name": format!("Manage {subject}"), module: arguments});
        template::protect(&mut task);
        self.tasks.push(fields::of(task));
    }

    /// Counts the last task, and its copy in the document.
    pub fn charge_last(&self, allowance: &Allowance) -> Result<()> {
        self.tasks.last().map_or(Ok(()), |task| allowance.spend(task).and_then(|()| allowance.spend(task)))
    }
}

/// Lists the paths at and below `path` that are set and not covered.
fn find_uncovered(path: &str, value: &Value, covered: &[&str], lost: &mut Vec<String>) {
    if covered.contains(&path) || is_empty(value) {
        return;
    }
    let has_covered_members =
        covered.iter().any(|it| it.strip_prefix(path).is_some_and(|it| it.starts_with('.')));
    match value.as_object().filter(|_| has_covered_members) {
        Some(members) => {
            for (name, value) in members {
                find_uncovered(&format!("{path}.{name}"), value, covered, lost);
            }
        }
        None => lost.push(path.to_owned()),
    }
}

/// Drops the members that are empty, and those that `schema` lacks, which go to `lost`. An object
/// with free keys, such as labels or an add-on's configuration, is the user's and stays whole.
fn fit(path: &str, value: &mut Value, schema: &Value, lost: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fit(path, item, &schema["items"], lost)),
        Value::Object(members) if schema["properties"].is_object() => members.retain(|name, member| {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let Some(schema) = schema["properties"].get(name) else {
                if !is_empty(member) && !lost.contains(&path) {
                    lost.push(path);
                }
                return false;
            };
            fit(&path, member, schema, lost);
            !is_empty(member) || (!member.is_null() && KEPT_EMPTY.contains(&path.as_str()))
        }),
        _ => {}
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

//! The one JSON object that a run prints, and its exit status.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::blocks::Block;
use super::ending::Ending;
use crate::engine::part::PartOutcome;
use crate::secrets::{mask_urls_in, scrub};
use crate::{Action, Diff, Error, Fields, Kind, Module, fields, input};

/// The keys that every result has.
#[derive(Serialize, JsonSchema)]
struct Envelope {
    /// AWS accepted a write from this run, even if the run then failed. In check mode, a real run
    /// would write.
    changed: bool,
    /// Whether the run failed.
    failed: bool,
    /// One sentence that names the resource and the outcome, with the gravest effect. AWS's own message, if any, ends it.
    msg: String,
    /// The resource was seen in the wanted state. It is false when an operation was left running,
    /// and when check mode found work.
    converged: bool,
    /// The writes that were made, or in check mode planned, in order.
    actions: Vec<Action>,
    /// In check mode: a line for each resource that would be rolled, replaced or deleted, with what that costs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    disruptions: Vec<String>,
    /// Things worth knowing that did not stop the run.
    warnings: Vec<String>,
    /// With `--diff`, the managed values that differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<Diff>,
    /// When a replacement fails after its delete, or another writer makes the new resource first and without
    /// them: the settings that it was to have, also those carried over from the old one, under their arguments' names.
    #[serde(skip_serializing_if = "Option::is_none")]
    carried_over: Option<Fields>,
    /// In the plan of a creation: the fields that are null only because AWS has yet to choose their values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unknown: Vec<String>,
    /// When a task of many parts fails after its plan: what became of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<PartOutcome>,
    /// On failure, what went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
}

#[derive(Serialize, JsonSchema)]
struct Failure {
    /// The sort of failure, for scripts to branch on.
    kind: Kind,
    /// AWS's error code.
    code: Option<String>,
    /// AWS's message, or else the cause in our words.
    message: String,
    /// The AWS call that failed.
    operation: Option<String>,
    /// AWS's id for that request.
    request_id: Option<String>,
}

/// The schema of `M`'s result.
pub(crate) fn schema<M: Module>() -> Value {
    let mut schema = input::schema_of_type::<Envelope>();
    let mut properties = fields::of(input::schema_of_type::<M::Returns>()["properties"].take());
    properties.values_mut().for_each(open);
    properties.extend(fields::of(schema["properties"].take()));
    schema["title"] = json!(M::NAME);
    schema["description"] = json!(format!("The result of {}.", M::NAME));
    schema["properties"] = Value::Object(properties);
    schema["additionalProperties"] = json!(true);
    schema
}

/// AWS adds fields over time, and they are passed on.
fn open(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(open);
        schema.shift_remove("additionalProperties");
    }
    schema.get_mut("items").map(open);
}

/// The result of a run that ended so. A diff that is `prepared` holds the text for people too.
pub(crate) fn render(ending: Ending, with_diff: bool, prepared: bool) -> Value {
    let (changed, converged, msg) = (ending.has_changed(), ending.has_converged(), ending.message());
    let prepared = (prepared && changed).then(|| ending.text(false, false));
    let disruptions =
        ending.blocks().iter().filter(|_| ending.is_plan).filter_map(Block::disruption).collect();
    let Ending { report, entries, actions, diff, parts, .. } = ending;
    let error = report.failure.as_ref().map(|error| Failure {
        kind: error.kind,
        code: error.code.as_deref().map(scrub),
        message: scrub(error.message.as_ref().unwrap_or(&error.cause)),
        operation: error.operation.clone(),
        request_id: error.request_id.as_deref().map(scrub),
    });
    let mut result = fields::of(json!(Envelope {
        changed,
        failed: error.is_some(),
        msg,
        converged,
        actions,
        disruptions,
        warnings: entries.warnings,
        diff: with_diff.then(|| if changed { Diff { prepared, ..diff } } else { Diff::default() }),
        carried_over: entries.carried_over.map(fields::of),
        unknown: report.unknown,
        parts,
        error,
    }));
    for (name, value) in report.fields {
        result.entry(name).or_insert(value);
    }
    for (_, value) in result.iter_mut().filter(|(name, _)| !report.exported.contains(&name.as_str())) {
        mask_urls_in(value);
    }
    Value::Object(result)
}

/// JSON lets Unicode's own line ends stand in a string, but Ansible cuts a module's output at them.
pub(crate) fn escape_line_ends(mut json: String) -> String {
    for (end, escape) in [('\u{85}', r"\u0085"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")] {
        if json.contains(end) {
            json = json.replace(end, escape);
        }
    }
    json
}

pub fn exit_status(error: &Error) -> u8 {
    if error.kind == Kind::InvalidInput { 2 } else { 1 }
}

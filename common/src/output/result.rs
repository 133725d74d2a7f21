//! The one JSON object that a run prints, and its exit status.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::journal::Journals;
use crate::secrets::scrub;
use crate::{Action, Diff, Error, Fields, Kind, Module, Report, Result, fields, input};

/// What the caller has asked of a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    pub check: bool,
    pub diff: bool,
}

/// The keys that every result has.
#[derive(Serialize, JsonSchema)]
struct Envelope {
    /// AWS accepted a write from this run, even if the run then failed. In check mode, a real run
    /// would write.
    changed: bool,
    /// Whether the run failed.
    failed: bool,
    /// One sentence that names the resource and the outcome. AWS's own message, if any, ends it.
    msg: String,
    /// The resource was seen in the wanted state. It is false when an operation was left running,
    /// and when check mode found work.
    converged: bool,
    /// The writes that were made, or in check mode planned, in order.
    actions: Vec<Action>,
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

/// The result and the exit status of a run that ended so.
pub(crate) fn render(journals: &Journals, outcome: Result<Report>, mode: Mode) -> (Value, u8) {
    let (mut entries, parts) = journals.take();
    let mut diff = Diff::default();
    entries.diffs.drain(..).for_each(|own| diff.merge(None, own));
    for part in parts {
        part.diffs.into_iter().for_each(|own| diff.merge(Some(&part.resource), own));
        entries.warnings.extend(part.warnings.iter().map(|warning| format!("{}: {warning}", part.title)));
        entries.actions.extend(part.actions);
        entries.unanswered.extend(part.unanswered);
        entries.implies_change |= part.implies_change;
        entries.unconverged |= part.unconverged;
    }
    entries.actions.sort_by_key(|(place, _)| *place);
    for (_, action) in &entries.unanswered {
        let Action { operation, summary } = action;
        entries.warnings.push(format!("{operation} ({summary}) got no answer, and may have taken effect"));
    }
    let changed = !entries.actions.is_empty() || entries.implies_change;
    let converged = outcome.is_ok() && !entries.unconverged;
    let has_written = !entries.actions.is_empty() || !entries.unanswered.is_empty();
    let subject = &entries.title;
    let msg = match &outcome {
        Err(error) if error.message.is_some() || error.cause.ends_with('.') => format!("{subject}: {error}"),
        Err(error) => format!("{subject}: {error}."),
        Ok(_) if changed && mode.check => format!("{subject} would change."),
        Ok(_) if !converged && mode.check => format!("{subject} is not as wanted yet."),
        Ok(_) if entries.running => format!("{subject} has an operation still running."),
        Ok(_) if !converged => format!("{subject} is not as wanted; see the warnings."),
        Ok(_) if changed => format!("{subject} has changed and is as wanted."),
        Ok(_) => format!("{subject} needed no change."),
    };
    let status = outcome.as_ref().err().map_or(0, exit_status);
    let envelope = Envelope {
        changed,
        failed: outcome.is_err(),
        msg: scrub(&msg),
        converged,
        actions: entries.actions.into_iter().map(|(_, action)| action).collect(),
        warnings: entries.warnings.iter().map(|warning| scrub(warning)).collect(),
        diff: mode.diff.then(|| if changed { diff } else { Diff::default() }),
        carried_over: entries.carried_over.filter(|_| has_written).map(fields::of),
        unknown: outcome.as_ref().map(|report| report.unknown.clone()).unwrap_or_default(),
        error: outcome.as_ref().err().map(|error| Failure {
            kind: error.kind,
            code: error.code.clone(),
            message: scrub(error.message.as_ref().unwrap_or(&error.cause)),
            operation: error.operation.clone(),
            request_id: error.request_id.clone(),
        }),
    };
    let mut result = fields::of(json!(envelope));
    for (name, value) in outcome.unwrap_or_default().fields {
        result.entry(name).or_insert(value);
    }
    (Value::Object(result), status)
}

pub(crate) fn exit_status(error: &Error) -> u8 {
    if error.kind == Kind::InvalidInput { 2 } else { 1 }
}

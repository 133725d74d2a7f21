//! A module as a process: arguments in, fields out.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::args::{self, Signature};
use crate::permissions::Permission;
use crate::{Fields, Result, Run};

#[allow(async_fn_in_trait, reason = "a run stays on one thread, so no future needs to be Send")]
pub trait Module {
    const NAME: &'static str;
    /// The default of `purge_tags`.
    const PURGE_TAGS: bool = true;
    /// Shared arguments that mean nothing to this module. They are accepted, with a warning.
    const IGNORES: &'static [&'static str] = &[];
    /// What `--iam-policy` prints, in groups so that modules can share some.
    const PERMISSIONS: &'static [&'static [Permission]];

    /// How the shared arguments apply to this module.
    const SIGNATURE: Signature =
        Signature { name: Self::NAME, purge_tags: Self::PURGE_TAGS, ignores: Self::IGNORES };

    /// The module's own arguments. Its schema drives validation, `--schema`, `--help` and the docs.
    type Params: DeserializeOwned + JsonSchema;
    /// Documents the fields that the module returns.
    type Returns: JsonSchema;

    /// Checks the arguments against each other, names the subject, and calls [`Run::converge`],
    /// usually once. Returns the result's fields.
    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Fields>;
}

/// The fields of a resource that is still to be created: those that its arguments determine, and
/// null for every other that `M` returns.
pub fn predicted<M: Module>(mut fields: Fields) -> Fields {
    fill_with_null(&mut fields, &args::schema_of_type::<M::Returns>());
    fields
}

fn fill_with_null(fields: &mut Fields, schema: &Value) {
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        if member["x-omit-null"] == true {
            continue;
        }
        if let Some(inner) = fields.entry(name).or_insert(Value::Null).as_object_mut() {
            fill_with_null(inner, member);
        }
    }
}

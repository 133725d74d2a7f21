//! A module as a process: arguments in, fields out.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::input::Signature;
use crate::permissions::Permission;
use crate::{Report, Result, Run};

#[allow(async_fn_in_trait, reason = "a run stays on one thread, so no future needs to be Send")]
pub trait Module {
    const NAME: &'static str;
    /// Shared arguments that mean nothing to this module. They are accepted, with a warning.
    const IGNORES: &'static [&'static str] = &[];
    /// What `--iam-policy` prints, in groups so that modules can share some.
    const PERMISSIONS: &'static [&'static [Permission]];

    /// How the shared arguments apply to this module.
    const SIGNATURE: Signature = Signature { name: Self::NAME, ignores: Self::IGNORES };

    /// The module's own arguments. Its schema drives validation, `--schema`, `--help` and the docs.
    type Params: DeserializeOwned + JsonSchema;
    /// Documents the fields that the module returns.
    type Returns: JsonSchema;

    /// Checks the arguments against each other, names the subject, and calls [`Run::converge`],
    /// usually once. Returns the result's fields.
    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report>;
}

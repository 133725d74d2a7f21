//! What a run of a module left behind.

use std::fmt::{self, Debug, Display};
use std::ops::Index;

use converge_sim::Call;
use serde_json::Value;

/// A finished run. `outcome["key"]` reads the result, and `{outcome}` prints all there is to know.
#[derive(Clone)]
pub struct Outcome {
    /// The module, its flags and its input.
    pub command: String,
    /// None if a signal ended the process.
    pub code: Option<i32>,
    /// The JSON object on standard output; null if there is none, which only a raw run lets pass.
    pub result: Value,
    pub stdout: String,
    pub stderr: String,
    /// What the simulator received while the process ran, from other processes too.
    pub calls: Vec<Call>,
}

impl Outcome {
    #[track_caller]
    pub fn changed(&self) -> bool {
        self.flag("changed")
    }

    #[track_caller]
    pub fn converged(&self) -> bool {
        self.flag("converged")
    }

    pub fn failed(&self) -> bool {
        self.code != Some(0)
    }

    #[track_caller]
    fn flag(&self, key: &str) -> bool {
        let Some(flag) = self.result[key].as_bool() else {
            panic!("the result has no boolean `{key}`\n{self}")
        };
        flag
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.result[key].as_array().into_iter().flatten()
    }

    /// The `operation` of each of the result's `actions`: what the module says it wrote, or would write.
    pub fn operations(&self) -> Vec<&str> {
        self.list("actions").map(|action| action["operation"].as_str().unwrap_or("")).collect()
    }

    /// The writes that took effect in the simulator: what the module really wrote.
    pub fn writes(&self) -> Vec<&str> {
        self.calls.iter().filter(|call| call.took_effect).map(|call| call.operation.as_str()).collect()
    }

    /// Whether the module is a list of parts, which run side by side.
    pub fn has_parts(&self) -> bool {
        let program = self.command.split_whitespace().next().unwrap_or_default();
        ["eks_karpenter", "eks_platform"].iter().any(|module| program.ends_with(module))
    }

    /// A list of this run's writes, fit to compare with another: sorted, if parts make them in no fixed order.
    pub fn comparable<'a>(&self, mut writes: Vec<&'a str>) -> Vec<&'a str> {
        if self.has_parts() {
            writes.sort_unstable();
        }
        writes
    }

    /// The operation of every request, reads and refused writes included.
    pub fn requests(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.operation.as_str()).collect()
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.list("warnings").filter_map(Value::as_str).collect()
    }

    /// `error.kind`, or "" on success.
    pub fn error_kind(&self) -> &str {
        self.result["error"]["kind"].as_str().unwrap_or("")
    }

    /// `msg`, or "" if there is none.
    pub fn msg(&self) -> &str {
        self.result["msg"].as_str().unwrap_or("")
    }

    /// Asserts exit status 0 and no failure in the result.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.code == Some(0) && self.result["failed"] != true, "expected success\n{self}");
        self
    }

    /// Asserts a failure of this `error.kind`, with a message and the exit status that goes with the kind.
    #[track_caller]
    pub fn failure(self, kind: &str) -> Self {
        let code = if kind == "invalid_input" { 2 } else { 1 };
        assert!(
            self.error_kind() == kind
                && self.code == Some(code)
                && self.result["failed"] == true
                && !self.msg().is_empty(),
            "expected a failure of kind {kind}, with exit status {code} and a message\n{self}"
        );
        self
    }

    /// Asserts success with `changed: true`.
    #[track_caller]
    pub fn assert_changed(self) -> Self {
        let outcome = self.success();
        assert!(outcome.changed(), "expected a change\n{outcome}");
        outcome
    }

    /// Asserts success with `changed: false`, no actions, and no write attempted.
    #[track_caller]
    pub fn assert_unchanged(self) -> Self {
        let outcome = self.success();
        assert!(!outcome.changed() && outcome.operations().is_empty(), "expected no change\n{outcome}");
        outcome.assert_no_write()
    }

    /// Asserts that no write reached the simulator, not even one that it refused.
    #[track_caller]
    pub fn assert_no_write(self) -> Self {
        assert!(!self.calls.iter().any(|call| call.is_write), "expected no write\n{self}");
        self
    }

    /// Asserts that `msg` contains this text.
    #[track_caller]
    pub fn assert_msg(self, text: &str) -> Self {
        assert!(self.msg().contains(text), "expected {text:?} in the message\n{self}");
        self
    }

    /// Asserts that a warning contains this text.
    #[track_caller]
    pub fn assert_warning(self, text: &str) -> Self {
        assert!(
            self.warnings().iter().any(|warning| warning.contains(text)),
            "expected a warning with {text:?}\n{self}"
        );
        self
    }
}

impl Index<&str> for Outcome {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.result[key]
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 60;
        writeln!(f, "ran:    {}\nexit:   {:?}", self.command, self.code)?;
        writeln!(f, "stdout: {}\nstderr: {}", self.stdout.trim_end(), self.stderr.trim_end())?;
        writeln!(f, "calls:  {} in all", self.calls.len())?;
        self.calls[self.calls.len().saturating_sub(SHOWN)..].iter().try_for_each(|call| writeln!(f, "{call}"))
    }
}

impl Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

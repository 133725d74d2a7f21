//! What becomes of a task that lacks the arguments to create its resource.

use converge_common::text::list;
use converge_common::{Error, Kind, Plan, Result};

/// The arguments that a creation needs and was not given.
#[derive(Debug)]
pub struct MissingArguments {
    names: String,
    all: bool,
}

impl MissingArguments {
    /// Takes each argument that a creation needs, and whether it was given.
    pub fn among(needed: &[(&str, bool)]) -> Option<Self> {
        let names: Vec<_> =
            needed.iter().filter(|(_, given)| !given).map(|(name, _)| format!("`{name}`")).collect();
        (!names.is_empty()).then(|| Self { all: names.len() == needed.len(), names: list(names) })
    }

    /// Ends the plan of `what`, which does not exist. A task with none of the arguments only means to
    /// edit it, so in check mode it may be counting on an earlier task.
    pub fn instead_of_creation<W, P>(
        &self,
        what: impl std::fmt::Display,
        plan: &mut Plan<W, P>,
    ) -> Result<()> {
        let cause = format!("{what} does not exist, and creating it needs {}", self.names);
        let mut error = Error::new(Kind::NotFound, cause);
        error.code = Some("ResourceNotFoundException".to_owned());
        if !self.all {
            return Err(error);
        }
        match plan.missing {
            Some(_) => plan.warn(error.to_string()),
            None => plan.missing = Some(error),
        }
        plan.implies_change = true;
        Ok(())
    }

    pub fn instead_of_replacement(&self) -> Error {
        Error::refused(format!("it was not deleted, since creating it again needs {}", self.names))
    }
}

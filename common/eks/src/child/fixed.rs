//! Wanted changes to settings that EKS cannot change in place.

use converge_common::{Diff, Error, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Lifecycle;

/// Each argument that differs, with the value that it has and the one that is wanted.
#[derive(Default)]
pub struct FixedChanges(Vec<(&'static str, Value, Value)>);

impl FixedChanges {
    pub fn add(&mut self, argument: &'static str, have: impl Serialize, wanted: impl Serialize) {
        self.0.push((argument, json!(have), json!(wanted)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the setting if it is managed and differs.
    pub fn compare<T: PartialEq + Serialize>(
        &mut self,
        argument: &'static str,
        have: &Option<T>,
        wanted: &Option<T>,
    ) {
        if wanted.is_some() && have != wanted {
            self.add(argument, have, wanted);
        }
    }

    /// A resource with such changes needs a replacement, and so does a failed one. If none is
    /// `allowed`, that is an error with this `remedy`.
    pub fn need_replacement(
        self,
        live: &Lifecycle,
        allowed: bool,
        remedy: &str,
        diff: &mut Diff,
    ) -> Result<bool> {
        match (self.0.first(), live.has_failed()) {
            (None, false) => Ok(false),
            (_, true) if !allowed => Err(live.failure("it", remedy)),
            (Some((argument, have, wanted)), _) if !allowed => {
                Err(Error::immutable(argument, have, wanted, remedy))
            }
            _ => {
                self.0
                    .into_iter()
                    .for_each(|(argument, have, wanted)| diff.add_forcing(argument, have, wanted));
                Ok(true)
            }
        }
    }
}

//! The writes, and the text that an edit gives each file.

use std::mem::{Discriminant, discriminant};

use converge_common::{Action, Effect, Error, Result, Write};

use crate::command::Command;
use crate::disk::Place;
use crate::merge::{Config, Entry};

/// What is to become of the files.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Put(Entry),
    TakeOut { context: String, arn: String },
}

impl Edit {
    pub fn context(&self) -> &str {
        let (Self::Put(Entry { context, .. }) | Self::TakeOut { context, .. }) = self;
        context
    }

    /// The cluster's ARN.
    pub fn arn(&self) -> &str {
        let (Self::Put(Entry { arn, .. }) | Self::TakeOut { arn, .. }) = self;
        arn
    }

    pub fn applied_to(&self, config: &Config) -> Config {
        let mut config = config.clone();
        match self {
            Self::Put(entry) => config.put(entry),
            Self::TakeOut { context, arn } => config.take_out(context, arn),
        }
        config
    }
}

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a plan has two at most")]
pub enum FileWrite {
    Copy(Command),
    /// The edit is made anew under the files' locks. A plan that waits for the cluster has none yet.
    Update {
        effect: Effect,
        summary: String,
        edit: Option<Edit>,
        places: Vec<Place>,
    },
}

impl FileWrite {
    pub fn edit(&self) -> Option<&Edit> {
        match self {
            Self::Copy(_) => None,
            Self::Update { edit, .. } => edit.as_ref(),
        }
    }
}

impl Write for FileWrite {
    /// A run has one command and one context.
    type Key = Discriminant<Self>;

    fn key(&self) -> Self::Key {
        discriminant(self)
    }

    fn action(&self) -> Action {
        match self {
            Self::Copy(command) => Action::new(
                Effect::Update,
                "InstallCommand",
                format!("copy this program to {}", command.path),
            )
            .on("token_command"),
            Self::Update { effect, summary, .. } => Action::new(*effect, "UpdateKubeconfig", summary),
        }
    }
}

/// A file's new text.
pub struct Revision {
    pub place: Place,
    pub text: String,
}

/// The files that differ in `outcome`.
pub fn revisions(places: &[Place], outcome: &Config) -> Result<Vec<Revision>> {
    let edited = places.iter().zip(outcome.documents()).filter(|(_, document)| document.is_edited());
    edited
        .map(|(place, document)| {
            let unfit = |why| Error::refused(format!("the file {} {why}", place.path.display()));
            Ok(Revision { place: place.clone(), text: document.render().map_err(unfit)? })
        })
        .collect()
}

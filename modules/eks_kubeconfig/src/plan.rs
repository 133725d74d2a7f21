//! Decides what the files need.

use std::collections::BTreeSet;

use converge_common::text::{list, quote};
use converge_common::{Action, Error, Kind, Result, State, Write};
use converge_eks::{Cluster, Pending, cluster};

use crate::command::Command;
use crate::document::List;
use crate::files::{Files, Place};
use crate::merge::{Config, Entry};
use crate::params::Want;

pub type Plan = converge_common::Plan<FileWrite, Pending>;

/// What is to become of the files.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Put(Entry),
    TakeOut { context: String, arn: String },
}

impl Edit {
    /// The context's name, and the cluster's ARN.
    pub fn names(&self) -> (&str, &str) {
        match self {
            Self::Put(Entry { context, arn, .. }) | Self::TakeOut { context, arn } => (context, arn),
        }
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

#[derive(Clone, Debug)]
pub struct Observed {
    pub files: Files,
    /// It is read only for `present`.
    pub cluster: Option<Cluster>,
    /// `None` when there is no endpoint to put in yet, or nothing to take out.
    pub edit: Option<Edit>,
    pub command: Option<Command>,
    pub needs_copy: bool,
    /// This run has made the edit. What a parallel run did afterwards is not ours to undo.
    pub written: bool,
}

impl Observed {
    /// The files as the run leaves them.
    pub fn outcome(&self) -> Config {
        match self.edit.as_ref().filter(|_| !self.written) {
            Some(edit) => edit.applied_to(&self.files.config),
            None => self.files.config.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileWrite {
    Copy(Command),
    /// The edit is made anew under the files' locks. A plan that waits for the cluster has none yet.
    Update {
        summary: String,
        edit: Option<Edit>,
        places: Vec<Place>,
    },
}

impl Write for FileWrite {
    fn action(&self) -> Action {
        match self {
            Self::Copy(command) => {
                Action::new("InstallCommand", format!("copy this program to {}", command.path))
            }
            Self::Update { summary, .. } => Action::new("UpdateKubeconfig", summary),
        }
    }
}

/// A file's new text.
pub struct Revision {
    pub place: Place,
    pub text: String,
    pub lost_comments: bool,
}

/// The files that differ in `outcome`.
pub fn revisions(places: &[Place], outcome: &Config) -> Result<Vec<Revision>> {
    let edited = places.iter().zip(outcome.documents()).filter(|(_, document)| document.is_edited());
    edited
        .map(|(place, document)| {
            let unfit = |why| Error::refused(format!("the file {} {why}", place.path.display()));
            let rendered = document.render().map_err(unfit)?;
            Ok(Revision { place: place.clone(), text: rendered.text, lost_comments: rendered.lost_comments })
        })
        .collect()
}

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let mut plan = Plan::default();
    let Files { places, config } = &have.files;
    if want.state == State::Present && have.edit.is_none() {
        cluster::require(&want.name, have.cluster.as_ref(), &mut plan)?;
        if plan.steps.is_empty() && plan.missing.is_none() {
            return Err(Error::new(Kind::Aws, "EKS describes the cluster without its endpoint or its CA"));
        }
    }
    if let Some(command) = have.command.as_ref().filter(|_| have.needs_copy) {
        plan.write(FileWrite::Copy(command.clone()));
    }
    let Some(edit) = &have.edit else {
        let context = want.context.as_deref().unwrap_or_default();
        if want.state == State::Present {
            plan.diff.create(serde_json::json!({"context": want.context}));
            plan.write(update(want, None, vec![have.files.home(context).clone()]));
        } else if config.find(List::Contexts, context).is_some() {
            plan.warn(format!(
                "the context {} is not one of cluster {}, and stays",
                quote(context),
                want.name
            ));
        }
        return Ok(plan);
    };

    let outcome = have.outcome();
    let revisions = revisions(places, &outcome)?;
    if revisions.is_empty() {
        return Ok(plan);
    }
    record(edit, config, &outcome, &mut plan);
    for revision in revisions.iter().filter(|revision| revision.lost_comments) {
        let path = revision.place.path.display();
        plan.warn(format!("{path} has a layout that cannot be edited in place, so it loses its comments"));
    }
    plan.write(update(
        want,
        Some(edit.clone()),
        revisions.into_iter().map(|revision| revision.place).collect(),
    ));
    Ok(plan)
}

fn update(want: &Want, edit: Option<Edit>, places: Vec<Place>) -> FileWrite {
    let paths = list(places.iter().map(|place| place.path.to_string_lossy()));
    let context =
        want.context.as_ref().map_or_else(|| "the context".to_owned(), |name| format!("context {name}"));
    let summary = match want.state {
        State::Present => format!("write {context} of cluster {} to {paths}", want.name),
        State::Absent => format!("remove {context} of cluster {} from {paths}", want.name),
    };
    FileWrite::Update { summary, edit, places }
}

fn record(edit: &Edit, before: &Config, after: &Config, plan: &mut Plan) {
    let (context, arn) = edit.names();
    let state =
        |config: &Config| if config.find(List::Contexts, context).is_some() { "present" } else { "absent" };
    plan.diff.add("state", state(before), state(after));
    let (old, new) = (before.view(context), after.view(context));
    for (name, value) in new.as_object().into_iter().flatten() {
        plan.diff.add(name, &old[name], value);
    }
    if let (Edit::Put(_), Some(former)) =
        (edit, before.target(context, List::Clusters).filter(|name| *name != arn))
    {
        plan.warn(format!("the context {} referred to the cluster {} before", quote(context), quote(former)));
    }
}

/// The ARNs of the clusters called `want.name` that the context to remove, or what is left of it, may be for.
pub fn candidates(want: &Want, config: &Config) -> BTreeSet<String> {
    let mut arns: Vec<&str> = Vec::new();
    match &want.context {
        Some(context) if config.find(List::Contexts, context).is_some() => {
            arns.extend(config.target(context, List::Clusters));
        }
        Some(context) => {
            arns.push(context);
            arns.extend(
                config.names(List::Users).filter_map(|user| user.strip_prefix(context)?.strip_prefix('@')),
            );
        }
        None => arns.extend(List::ALL.into_iter().flat_map(|list| config.names(list))),
    }
    let resource = format!("cluster/{}", want.name);
    arns.retain(|arn| matches!(arn.split(':').collect::<Vec<_>>()[..], ["arn", _, "eks", _, _, last] if last == resource));
    arns.into_iter().map(str::to_owned).collect()
}

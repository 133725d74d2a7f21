//! Reads the files and the cluster, and writes the files, for the engine.

use std::collections::BTreeSet;

use converge_common::aws::{Aws, Settings};
use converge_common::{
    Attempt, Error, Fact, MemoryOf, Outcome, PlanOf, Progress, Reconciler, Result, Retry, State, Stop,
};
use converge_eks::{Eks, Pending};
use tokio::sync::OnceCell;

use crate::command::Command;
use crate::disk::{self, Place};
use crate::files::Files;
use crate::observed::{Lookup, Need, Observed, Scope};
use crate::params::Spec;
use crate::write::{Edit, FileWrite, revisions};
use crate::{lock, plan};

pub struct ContextReconciler<'a> {
    settings: &'a Settings,
    /// It connects on first use: a removal often needs no AWS at all.
    eks: OnceCell<Eks>,
}

impl<'a> ContextReconciler<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, eks: OnceCell::new() }
    }

    async fn eks(&self) -> Result<&Eks> {
        self.eks.get_or_try_init(async || Eks::new(Aws::connect(self.settings).await?)).await
    }

    async fn lookup(&self, name: &str) -> Result<Lookup> {
        let eks = self.eks().await?;
        Ok(Lookup {
            cluster: eks.find_cluster(name).await?.map(|cluster| cluster.value),
            region: eks.aws.region().to_owned(),
            profile: eks.aws.profile().map(str::to_owned),
        })
    }

    async fn scope(&self) -> Result<Scope> {
        let aws = &self.eks().await?.aws;
        Ok(Scope { region: aws.region().to_owned(), account: aws.caller().await?.account })
    }
}

impl Reconciler for ContextReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = FileWrite;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, memory: &MemoryOf<Self>) -> Result<Observed> {
        let files = Files::read(&spec.paths)?;
        let command =
            (spec.state == State::Present).then(|| Command::choose(spec.command.as_deref())).transpose()?;
        let has_copied = memory.accepted().any(|record| matches!(record.write, FileWrite::Copy(_)));
        let needs_copy = !has_copied && command.as_ref().is_some_and(Command::needs_copy);
        // A cluster's endpoint and CA never change, so waiting for a lock makes no request.
        let earlier = memory.observations().next_back().and_then(|earlier| earlier.lookup.known());
        let lookup = earlier.filter(|it| it.serving().is_some()).cloned().map_or(Fact::NotRead, Fact::Known);
        Ok(Observed { files, command, needs_copy, lookup, caller: Fact::NotRead, writable: BTreeSet::new() })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        match need {
            Need::Cluster => have.lookup = Fact::from_lookup(self.lookup(&spec.name).await)?,
            Need::Caller => {
                let hint = |error: Error| error.with_hint("with `context`, a removal needs nothing of AWS");
                have.caller = Fact::from_lookup(self.scope().await.map_err(hint))?;
            }
            Need::Writable(path) => {
                disk::check_writable(path)?;
                have.writable.insert(path.clone());
            }
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &MemoryOf<Self>) -> Result<PlanOf<Self>, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    /// An update reads the files again once it holds their locks, which is later than this.
    async fn confirm(&self, _: &Spec, _: &FileWrite, _: &Observed) -> Result<bool> {
        Ok(true)
    }

    async fn apply(&self, spec: &Spec, write: &FileWrite, attempt: &Attempt<'_>) -> Result<Outcome<Pending>> {
        match write {
            FileWrite::Copy(command) => command.copy()?,
            FileWrite::Update { edit: Some(edit), places, .. } => update(spec, edit, places, attempt)?,
            FileWrite::Update { edit: None, .. } => {
                return Err(Error::internal("the cluster has no endpoint yet"));
            }
        }
        Ok(Outcome::Done)
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        self.eks().await?.poll(&spec.name, pending).await
    }
}

/// Locks the files that were planned to change, reads them again, and makes the edit in what it finds.
fn update(spec: &Spec, edit: &Edit, planned: &[Place], attempt: &Attempt<'_>) -> Result<()> {
    let mut in_order: Vec<&Place> = planned.iter().collect();
    in_order.sort();
    let _locks = in_order.into_iter().map(lock::acquire).collect::<Result<Vec<_>>>()?;

    let files = Files::read(&spec.paths)?;
    let revisions = revisions(&files.places, &edit.applied_to(&files.config))?;
    if revisions.is_empty() || !revisions.iter().all(|revision| planned.contains(&revision.place)) {
        return Err(Error::refused("another writer keeps changing the file").with_retry(Retry::Lag));
    }
    for revision in revisions {
        let Place { real, path } = &revision.place;
        disk::replace(real, 0o600, revision.text.as_bytes())
            .map_err(|error| disk::failed(path, "written", &error))?;
        attempt.advanced("written");
    }
    Ok(())
}

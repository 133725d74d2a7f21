//! Reads the files and the cluster, and writes the files, for the engine.

use std::collections::BTreeSet;
use std::fs;

use converge_common::aws::Aws;
use converge_common::{
    Attempt, Error, Fact, MemoryOf, Outcome, PlanOf, Progress, Reconciler, Result, Retry, Run, State, Stop,
};
use converge_eks::{Eks, token};
use tokio::sync::OnceCell;

use crate::command::Command;
use crate::disk::{self, Place};
use crate::document::Document;
use crate::files::Files;
use crate::login::Login;
use crate::observed::{Lookup, Need, Observed, Scope};
use crate::params::Spec;
use crate::pending::ContextPending;
use crate::write::{Edit, FileWrite, revisions};
use crate::{lock, plan};

pub struct ContextReconciler<'a> {
    run: &'a Run<'a>,
    /// It connects on first use: a removal often needs no AWS at all.
    eks: OnceCell<Eks>,
    /// The connection that signs the tokens of `wait_for_access`.
    signer: OnceCell<Aws>,
}

impl<'a> ContextReconciler<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, eks: OnceCell::new(), signer: OnceCell::new() }
    }

    async fn eks(&self) -> Result<&Eks> {
        self.eks.get_or_try_init(async || Eks::new(self.run.connect().await?)).await
    }

    async fn lookup(&self, name: &str) -> Result<Lookup> {
        let eks = self.eks().await?;
        Ok(Lookup {
            cluster: eks.find_cluster(name).await?.map(|cluster| cluster.value),
            region: eks.aws.region().to_owned(),
            profile: eks.aws.profile().map(str::to_owned),
        })
    }

    /// The credentials of a context that names `profile`. One that names none gets this run's.
    async fn connect_as(&self, profile: Option<&str>) -> Result<Aws> {
        let own = &self.eks().await?.aws;
        match profile.filter(|profile| Some(*profile) != own.profile()) {
            Some(profile) => Aws::connect(&self.run.settings().with_profile(own.region(), profile)).await,
            None => Ok(own.clone()),
        }
    }

    async fn signer(&self, login: &Login) -> Result<&Aws> {
        let connect = async || {
            let base = self.connect_as(login.profile.as_deref()).await?;
            // STS denies a role that IAM has not shown it yet, just as one that does not trust the caller.
            let may_lag =
                |error: Error| if error.is("AccessDenied") { error.with_retry(Retry::Lag) } else { error };
            token::signer(base, login.role_arn.as_deref()).await.map_err(may_lag)
        };
        self.signer.get_or_try_init(connect).await
    }

    async fn scope(&self) -> Result<Scope> {
        let aws = &self.eks().await?.aws;
        Ok(Scope { region: aws.region().to_owned(), account: aws.caller().await?.account })
    }
}

impl Reconciler for ContextReconciler<'_> {
    const OBSERVATIONS_KEPT: usize = 2;

    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = FileWrite;
    type Pending = ContextPending;

    async fn observe(&self, spec: &Spec, memory: &MemoryOf<Self>) -> Result<Observed> {
        let files = Files::read(&spec.paths)?;
        let command =
            (spec.state == State::Present).then(|| Command::choose(spec.command.as_deref())).transpose()?;
        let has_copied = memory.accepted().any(|record| matches!(record.write, FileWrite::Copy(_)));
        let needs_copy = !has_copied && command.as_ref().is_some_and(Command::needs_copy);
        // A cluster's endpoint and CA never change, so waiting for a lock makes no request.
        let earlier = memory.observations().next_back().and_then(|earlier| earlier.lookup.known());
        let lookup = earlier.filter(|it| it.serving().is_some()).cloned().map_or(Fact::NotRead, Fact::Known);
        Ok(Observed {
            files,
            command,
            needs_copy,
            lookup,
            caller: Fact::NotRead,
            principals: Fact::NotRead,
            identity: Fact::NotRead,
            writable: BTreeSet::new(),
        })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        match need {
            Need::Cluster => have.lookup = Fact::from_lookup(self.lookup(&spec.name).await)?,
            Need::Caller => {
                let hint = |error: Error| error.with_hint("with `context`, a removal needs nothing of AWS");
                have.caller = Fact::from_lookup(self.scope().await.map_err(hint))?;
            }
            Need::Principals => {
                have.principals = Fact::from_lookup(self.eks().await?.principals(&spec.name).await)?
            }
            Need::Identity { profile } => {
                have.identity = Fact::Known(self.connect_as(profile.as_deref()).await?.caller().await?.arn);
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

    async fn apply(
        &self,
        spec: &Spec,
        write: &FileWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<ContextPending>> {
        match write {
            FileWrite::Copy(command) => command.copy()?,
            FileWrite::Update { edit: Some(edit), places, .. } => update(spec, edit, places, attempt)?,
            FileWrite::Update { edit: None, .. } => {
                return Err(Error::internal("the cluster has no endpoint yet"));
            }
        }
        Ok(Outcome::Done)
    }

    async fn poll(&self, spec: &Spec, pending: &ContextPending) -> Result<Progress> {
        let eks = self.eks().await?;
        match pending {
            ContextPending::Eks(pending) => eks.poll(&spec.name, pending).await,
            ContextPending::Endpoint(endpoint) => Ok(endpoint.poll_ready().await),
            ContextPending::Access(review, login) => {
                eks.poll_access(&spec.name, self.signer(login).await?, review).await
            }
        }
    }
}

/// Locks the files that were planned to change, reads them again, and makes the edit in what it finds.
fn update(spec: &Spec, edit: &Edit, planned: &[Place], attempt: &Attempt<'_>) -> Result<()> {
    let mut in_order: Vec<&Place> = planned.iter().collect();
    in_order.sort();
    let _locks = in_order.into_iter().map(lock::acquire).collect::<Result<Vec<_>>>()?;

    let files = Files::read(&spec.paths)?;
    // The AWS CLI takes no lock, and empties the file before it writes. A rename at that moment
    // would lose all that it is about to write back.
    let is_being_written = |(place, document): (&Place, &Document)| {
        let is_filled_since = || fs::metadata(&place.real).is_ok_and(|found| found.len() > 0);
        document.is_blank() && (disk::was_just_emptied(&place.real) || is_filled_since())
    };
    if files.places.iter().zip(files.config.documents()).any(is_being_written) {
        return Err(Error::refused("another writer has just emptied the file").with_retry(Retry::Lag));
    }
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

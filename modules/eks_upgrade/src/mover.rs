//! Hands a move to the reconciler of the module that manages its resource.

use converge_common::{Attempt, MemoryOf, Outcome, Plan, PlanOf, Progress, Reconciler, Result, Step, Stop};
use converge_eks::child::{ChildKind, ChildReconciler, ChildSpec, Observed};
use converge_eks::{Eks, Pending, Resource};
use eks_addon::Addon;
use eks_addon::catalogue::rank;
use eks_nodegroup::Nodegroup;

use crate::params::Spec;
use crate::survey::name_of;

/// The walk has judged the insights. `force` gets past EKS's own check of the insights, should it make one.
pub fn cluster_spec(spec: &Spec, to: &str, force: bool) -> eks_cluster::Spec {
    let (name, version) = (spec.name.clone(), Some(to.to_owned()));
    eks_cluster::Spec {
        name,
        version,
        force_update_version: force,
        insights: eks_cluster::InsightCheck::Skipped,
        lull: spec.lull,
        ..eks_cluster::Spec::default()
    }
}

/// Something in a cluster that has a version.
pub trait Versioned: ChildKind<Settings: Default> {
    fn version(settings: &Self::Settings) -> Option<&str>;
    fn set_version(settings: &mut Self::Settings, version: &str);
    fn options(spec: &Spec) -> Self::Options;
}

impl Versioned for Nodegroup {
    fn version(settings: &Self::Settings) -> Option<&str> {
        settings.version.as_deref()
    }

    fn set_version(settings: &mut Self::Settings, version: &str) {
        settings.version = Some(version.to_owned());
    }

    fn options(spec: &Spec) -> Self::Options {
        eks_nodegroup::Options { force: spec.force, ..Default::default() }
    }
}

impl Versioned for Addon {
    fn version(settings: &Self::Settings) -> Option<&str> {
        settings.version.as_deref()
    }

    fn set_version(settings: &mut Self::Settings, version: &str) {
        settings.version = Some(version.to_owned());
    }

    fn options(spec: &Spec) -> Self::Options {
        eks_addon::Options { conflicts: Some(spec.conflicts), ..Default::default() }
    }
}

/// A node group's or an add-on's own reconciler, held to raising the version of one that exists.
/// Another writer may have deleted it or moved it further since the survey.
pub struct Mover<'a, K>(ChildReconciler<'a, K>);

pub struct Goal<K: Versioned> {
    child: ChildSpec<K>,
    /// An add-on that was unhealthy before the upgrade is not expected to be healthy after its update.
    was_degraded: bool,
}

impl<K: Versioned> Goal<K> {
    pub fn new(spec: &Spec, resource: &Resource, to: &str, was_degraded: bool) -> Self {
        let mut settings = K::Settings::default();
        K::set_version(&mut settings, to);
        let child =
            ChildSpec::new(spec.name.clone(), name_of(resource).to_owned(), settings, K::options(spec));
        Self { child, was_degraded }
    }
}

impl<'a, K: Versioned> Mover<'a, K> {
    pub fn new(eks: &'a Eks) -> Self {
        Self(ChildReconciler::new(eks))
    }
}

impl<'a, K: Versioned> Reconciler for Mover<'a, K> {
    type Spec = Goal<K>;
    type Observed = Observed<K>;
    type Need = <ChildReconciler<'a, K> as Reconciler>::Need;
    type Write = <ChildReconciler<'a, K> as Reconciler>::Write;
    type Pending = Pending;

    async fn observe(&self, goal: &Goal<K>, memory: &MemoryOf<Self>) -> Result<Observed<K>> {
        self.0.observe(&goal.child, memory).await
    }

    async fn read(&self, goal: &Goal<K>, need: &Self::Need, have: &mut Observed<K>) -> Result<()> {
        self.0.read(&goal.child, need, have).await
    }

    fn plan(
        goal: &Goal<K>,
        have: &Observed<K>,
        memory: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<Self::Need>> {
        let rank_of = |settings| K::version(settings).map(rank);
        let Some(live) = have.live().filter(|live| rank_of(&live.settings) <= rank_of(&goal.child.settings))
        else {
            return Ok(Plan::default());
        };
        if live.lifecycle.has_failed() {
            return Err(live.lifecycle.failure("it", "").into());
        }
        let mut plan = ChildReconciler::<K>::plan(&goal.child, have, memory)?;
        if goal.was_degraded {
            plan.steps.retain(
                |step| !matches!(step, Step::Wait(wait) if matches!(wait.pending, Pending::Created(_))),
            );
        }
        Ok(plan)
    }

    async fn confirm(&self, goal: &Goal<K>, write: &Self::Write, then: &Observed<K>) -> Result<bool> {
        self.0.confirm(&goal.child, write, then).await
    }

    async fn apply(
        &self,
        goal: &Goal<K>,
        write: &Self::Write,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        self.0.apply(&goal.child, write, attempt).await
    }

    async fn poll(&self, goal: &Goal<K>, pending: &Pending) -> Result<Progress> {
        self.0.poll(&goal.child, pending).await
    }

    fn can_show(write: &Self::Write, then: &Observed<K>, have: &Observed<K>) -> bool {
        ChildReconciler::<K>::can_show(write, then, have)
    }
}

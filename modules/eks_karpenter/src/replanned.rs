//! Another module's reconciler, with a rule of this module's around its planner.

use converge_common::{Attempt, MemoryOf, Outcome, PlanOf, Progress, Reconciler, Result, Stop};

pub type Planned<R> = Result<PlanOf<R>, Stop<<R as Reconciler>::Need>>;

/// It is called in place of `R::plan`, and is as pure.
type Planner<'a, R> =
    &'a dyn Fn(&<R as Reconciler>::Spec, &<R as Reconciler>::Observed, &MemoryOf<R>) -> Planned<R>;

pub struct Replanned<'a, R>(pub &'a R);

pub struct Wanted<'a, R: Reconciler> {
    pub spec: &'a R::Spec,
    pub planner: Planner<'a, R>,
}

impl<'a, R: Reconciler> Reconciler for Replanned<'a, R> {
    const AGREEING_READS: u32 = R::AGREEING_READS;
    type Spec = Wanted<'a, R>;
    type Observed = R::Observed;
    type Need = R::Need;
    type Write = R::Write;
    type Pending = R::Pending;

    async fn observe(&self, wanted: &Self::Spec, memory: &MemoryOf<R>) -> Result<R::Observed> {
        self.0.observe(wanted.spec, memory).await
    }

    async fn read(&self, wanted: &Self::Spec, need: &R::Need, have: &mut R::Observed) -> Result<()> {
        self.0.read(wanted.spec, need, have).await
    }

    fn plan(wanted: &Self::Spec, have: &R::Observed, memory: &MemoryOf<R>) -> Planned<R> {
        (wanted.planner)(wanted.spec, have, memory)
    }

    async fn confirm(&self, wanted: &Self::Spec, write: &R::Write, then: &R::Observed) -> Result<bool> {
        self.0.confirm(wanted.spec, write, then).await
    }

    async fn apply(
        &self,
        wanted: &Self::Spec,
        write: &R::Write,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<R::Pending>> {
        self.0.apply(wanted.spec, write, attempt).await
    }

    async fn poll(&self, wanted: &Self::Spec, pending: &R::Pending) -> Result<Progress> {
        self.0.poll(wanted.spec, pending).await
    }

    fn can_show(write: &R::Write, then: &R::Observed, have: &R::Observed) -> bool {
        R::can_show(write, then, have)
    }
}

//! The reconciler of anything that lives in a cluster: all of its requests.

use std::marker::PhantomData;
use std::rc::Rc;

use converge_common::{Attempt, Fact, Kind, MemoryOf, Outcome, Progress, Reconciler, Result, Wait};
use futures_util::future::try_join;

use super::kind::{ChildKind, Context, PlanOf, Planned, WriteOf};
use super::spec::ChildSpec;
use super::state::{Child, ChildTypes, Need, Observed};
use super::write::{ChildWrite, Creation, InPlaceUpdate};
use crate::access::Edit;
use crate::{Eks, Lifecycle, Pending, Resource, fargate_queue, updates};

pub struct ChildReconciler<'a, K> {
    eks: &'a Eks,
    kind: PhantomData<K>,
}

impl<'a, K: ChildKind> ChildReconciler<'a, K> {
    pub fn new(eks: &'a Eks) -> Self {
        Self { eks, kind: PhantomData }
    }

    async fn find_stand_in(&self, spec: &ChildSpec<K>) -> Result<Fact<Option<Child<K::Settings>>>> {
        Fact::from_lookup(
            Box::pin(self.eks.describe(&spec.cluster, &K::resource(spec.stand_in_name()))).await,
        )
    }

    /// Reads the resource, and its stand-in if `with_stand_in`, in one round trip.
    async fn find(&self, spec: &ChildSpec<K>, with_stand_in: bool) -> Result<Observed<K>> {
        let own = spec.resource();
        let stand_in =
            async { if with_stand_in { self.find_stand_in(spec).await } else { Ok(Fact::NotRead) } };
        let (resource, stand_in) =
            try_join(Box::pin(self.eks.describe(&spec.cluster, &own)), stand_in).await?;
        Ok(Observed { stand_in, endpoint: self.eks.endpoint.clone(), ..Observed::of(resource) })
    }

    /// A stand-in that has gone is no failure: another run of the same task may have finished the work,
    /// which the next plan finds out.
    async fn poll_stand_in(&self, cluster: &str, stand_in: &Resource) -> Result<Progress> {
        Ok(match Box::pin(self.eks.describe::<Lifecycle>(cluster, stand_in)).await? {
            Some(now) if now.has_failed() || now.is_degraded() => Progress::Failed(now.failure(stand_in, "")),
            Some(now) if now.is_busy() && !now.is_deleting() => Progress::Waiting(now.describe()),
            _ => Progress::Done,
        })
    }
}

impl<K: ChildKind> Reconciler for ChildReconciler<'_, K> {
    type Spec = ChildSpec<K>;
    type Observed = Observed<K>;
    type Need = Need<K::Need>;
    type Write = WriteOf<K>;
    type Pending = Pending;

    async fn observe(&self, spec: &ChildSpec<K>, memory: &MemoryOf<Self>) -> Result<Observed<K>> {
        self.find(spec, spec.watches_stand_in(memory)).await
    }

    async fn read(&self, spec: &ChildSpec<K>, need: &Self::Need, have: &mut Observed<K>) -> Result<()> {
        let (eks, cluster) = (self.eks, &spec.cluster);
        match need {
            Need::StandIn => have.stand_in = self.find_stand_in(spec).await?,
            Need::Cluster => have.cluster = Fact::Known(eks.find_parent(cluster).await?),
            Need::History => {
                have.history = Fact::from_optional_lookup(eks.history(cluster, &spec.resource()).await)?
            }
            Need::ClusterHistory => {
                have.cluster_history =
                    Fact::from_optional_lookup(eks.history(cluster, &Resource::Cluster).await)?;
                have.cluster = Fact::Known(eks.find_parent(cluster).await?);
            }
            Need::DeadEntry(role) => {
                have.dead_entry =
                    Fact::from_optional_lookup(Box::pin(eks.find_dead_entry(cluster, role)).await)?;
            }
            Need::Inside(need) => {
                let cluster = have.cluster.known().and_then(Option::as_ref);
                Box::pin(have.inside.read(eks, spec, cluster, need)).await?;
            }
            Need::Own(need) => Box::pin(K::read(eks, spec, need, &mut have.facts)).await?,
        }
        Ok(())
    }

    fn plan(spec: &ChildSpec<K>, have: &Observed<K>, memory: &MemoryOf<Self>) -> Planned<K, PlanOf<K>> {
        Context { spec, have, memory }.plan()
    }

    async fn confirm(&self, spec: &ChildSpec<K>, write: &WriteOf<K>, then: &Observed<K>) -> Result<bool> {
        let stand_in = then.at_stand_ins_name();
        match write {
            ChildWrite::Create(_) | ChildWrite::Tags(_) | ChildWrite::Pods(_) => Ok(true),
            ChildWrite::Replacing(write) if matches!(**write, ChildWrite::Tags(_) | ChildWrite::Pods(_)) => {
                Ok(true)
            }
            ChildWrite::DeadEntry(write) => {
                let now =
                    Box::pin(self.eks.find_access_entry(&spec.cluster, &write.principal, false)).await?;
                Ok(now.is_some_and(|now| write.edit == Edit::Delete(now.entry.value.incarnation)))
            }
            // An update sends back the values that are to stay. Tags are left out of the comparison,
            // since this run may have just changed them.
            ChildWrite::Update(_) => {
                let now = self.find(spec, false).await?.resource;
                Ok(now.as_deref().zip(then.resource.as_deref()).is_some_and(|(now, then)| {
                    now.lifecycle == then.lifecycle && now.settings == then.settings
                }))
            }
            // A delete rests on which incarnation this is, on the settings that are to carry over, and
            // on the other of the pair being there to run the pods. Catching up rests on both too.
            ChildWrite::Delete(..) | ChildWrite::Replacing(_) => {
                let now = self.find(spec, stand_in.is_some()).await?;
                Ok(now.resource.as_deref() == then.resource.as_deref() && now.at_stand_ins_name() == stand_in)
            }
        }
    }

    async fn apply(
        &self,
        spec: &ChildSpec<K>,
        write: &WriteOf<K>,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        let (eks, token) = (self.eks, attempt.token());
        match write {
            ChildWrite::Create(new) => {
                let resource = &new.resource;
                let wait =
                    if new.must_be_healthy { resource.until_healthy() } else { resource.until_active() };
                let reply = Box::pin(K::create(eks, spec, new, token)).await.map_err(|error| {
                    match error.is("ResourceLimitExceededException") && new.name != spec.name {
                        true => error.with_hint(
                            "raise the quota, or accept a gap with `replace_strategy: delete_first`",
                        ),
                        false => error,
                    }
                });
                fargate_queue::outcome(resource, reply, wait)
            }
            ChildWrite::Update(update) => {
                let reply = Box::pin(K::update(eks, spec, update, token)).await?;
                Ok(match updates::started(&K::resource(update.name().to_owned()), &reply) {
                    Outcome::Started(wait) => Outcome::Started(Wait { timeout: update.timeout(), ..wait }),
                    outcome => outcome,
                })
            }
            ChildWrite::Replacing(write) => Box::pin(self.apply(spec, write, attempt)).await,
            ChildWrite::Pods(change) => {
                Box::pin(async { eks.kube_of(&spec.cluster).await?.apply(change).await }).await
            }
            ChildWrite::Tags(write) => eks.write_tags(write).await,
            ChildWrite::DeadEntry(write) => Box::pin(eks.write_access(&spec.cluster, write, attempt)).await,
            ChildWrite::Delete(deletion, _) => eks.delete(&spec.cluster, deletion).await,
        }
    }

    async fn poll(&self, spec: &ChildSpec<K>, pending: &Pending) -> Result<Progress> {
        if let Pending::Healthy(resource) = pending
            && *resource != spec.resource()
        {
            return self.poll_stand_in(&spec.cluster, resource).await;
        }
        let is_stand_ins_update = matches!(
            pending,
            Pending::Update { of, .. } | Pending::UpdateVisible { of, .. } if *of != spec.resource()
        );
        match self.eks.poll(&spec.cluster, pending).await? {
            // A second run of the task may have finished the replacement. The next plan finds out.
            Progress::Failed(error) if is_stand_ins_update && error.kind == Kind::NotFound => {
                Ok(Progress::Done)
            }
            progress => Ok(progress),
        }
    }

    fn to_remember(_: &ChildSpec<K>, have: &Rc<Observed<K>>) -> Rc<Observed<K>> {
        if have.inside.view.known().is_some() { Rc::new(have.without_pods()) } else { have.clone() }
    }

    fn can_show(write: &WriteOf<K>, then: &Observed<K>, have: &Observed<K>) -> bool {
        let incarnation = |have: &Observed<K>| have.live().map(|live| live.lifecycle.incarnation.clone());
        match write {
            ChildWrite::Create(new) if new.tags.contains_key(super::spec::STAND_IN_TAG) => {
                have.at_stand_ins_name().is_some()
            }
            ChildWrite::Create(_) => have.live().is_some(),
            ChildWrite::Update(_) | ChildWrite::Tags(_) => incarnation(have) == incarnation(then),
            ChildWrite::Delete(..) | ChildWrite::DeadEntry(_) | ChildWrite::Pods(_) => true,
            ChildWrite::Replacing(write) => Self::can_show(write, then, have),
        }
    }
}

/// What `plan` is still to create under the task's own name, if anything.
pub fn planned_creation<'a, K: ChildTypes>(
    spec: &ChildSpec<K>,
    plan: &'a PlanOf<K>,
) -> Option<&'a Creation<K::Settings>> {
    plan.writes().find_map(|write| match write {
        ChildWrite::Create(new) if new.name == spec.name => Some(&**new),
        _ => None,
    })
}

//! Has each reconciler plan its moves for the state that the moves before them lead to. That finds
//! their refusals before the first write, and gives check mode every write of every hop.

use converge_common::{Fact, Kind, Memory, Plan, Reconciler, Result, Run, Write, plan_with_facts};
use converge_eks::child::{Child, Observed};
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Eks, Lifecycle, Resource, Status};
use converge_kube::View;
use eks_addon::Addon;
use eks_cluster::ClusterReconciler;
use eks_nodegroup::Nodegroup;

use crate::mover::{Goal, Mover, Versioned, cluster_spec};
use crate::params::Spec;
use crate::restart;
use crate::route::{Move, Route};
use crate::survey::{Survey, Versions};

/// Each plan, ready to be recorded.
pub type Plans = Vec<Box<dyn Fn(&Run<'_>)>>;

struct Rehearsal<'a> {
    eks: &'a Eks,
    spec: &'a Spec,
    survey: &'a Survey,
    /// Where the moves so far have led.
    at: Versions,
    plans: Plans,
}

/// Adds the reconcilers' refusals to the route's. `fargate` is given if its pods are restarted after each hop.
pub async fn rehearse(
    eks: &Eks,
    spec: &Spec,
    survey: &Survey,
    fargate: Option<&View>,
    route: &mut Route,
) -> Result<Plans> {
    let mut rehearsal = Rehearsal { eks, spec, survey, at: survey.versions(), plans: Vec::new() };
    let mut refusals = Vec::new();
    for hop in &route.hops {
        rehearsal.plan_all(&hop.preparation, &mut refusals).await?;
        let version = hop.version().unwrap_or(&survey.cluster.version);
        let restarts = fargate.map(|view| restart::plan(view, version, &[])).unwrap_or_default();
        let is_tagged = !restarts.steps.is_empty();
        if is_tagged {
            rehearsal.record(restart::tag_plan(&survey.cluster, true));
        }
        rehearsal.plan_all(&hop.moves, &mut refusals).await?;
        route.warnings.extend(restarts.warnings.iter().cloned());
        if is_tagged {
            rehearsal.record(restarts);
            rehearsal.record(restart::tag_plan(&survey.cluster, false));
        }
    }
    route.refusals.extend(refusals);
    Ok(rehearsal.plans)
}

/// By a move's turn, whatever was in flight is over. A failed status has been refused already.
fn settle(lifecycle: &mut Lifecycle) {
    lifecycle.status = Status::Active;
}

fn idle() -> Fact<History> {
    Fact::Known(History::default())
}

impl Rehearsal<'_> {
    async fn plan_all(&mut self, moves: &[Move], refusals: &mut Vec<String>) -> Result<()> {
        for step in moves {
            match self.plan(step).await {
                Err(error) if error.kind == Kind::Refused => {
                    refusals.push(format!("{}: {error}", step.resource))
                }
                planned => planned?,
            }
            self.at.insert(step.resource.clone(), step.to.clone());
        }
        Ok(())
    }

    fn record<W: Write + 'static, P: 'static>(&mut self, plan: Plan<W, P>) {
        self.plans.push(Box::new(move |run| run.record_plan(&plan)));
    }

    async fn plan(&mut self, Move { resource, to }: &Move) -> Result<()> {
        let (eks, spec, survey) = (self.eks, self.spec, self.survey);
        if let Some(group) = survey.nodegroups.get(resource) {
            let (goal, have) = (Goal::new(spec, resource, to, false), self.child(resource, group));
            return self.keep(resource, &Mover::<Nodegroup>::new(eks), &goal, have).await;
        }
        if let Some(addon) = survey.addons.get(resource) {
            let mut have = self.child::<Addon>(resource, addon);
            have.facts.catalogue = survey.catalogues.get(resource).cloned().unwrap_or_default();
            return self.keep(resource, &Mover::new(eks), &Goal::new(spec, resource, to, false), have).await;
        }
        let have = eks_cluster::Observed {
            cluster: Some(self.cluster()),
            versions: Fact::Known(survey.offered.clone()),
            history: idle(),
            // The route has levelled the node groups that follow, and judged those that are skipped.
            nodegroups: Fact::Known(Vec::new()),
            ..Default::default()
        };
        self.keep(resource, &ClusterReconciler(eks), &cluster_spec(spec, to, false), have).await
    }

    fn cluster(&self) -> Described<Cluster> {
        let mut cluster = self.survey.cluster.clone();
        cluster.value.version.clone_from(&self.at[&Resource::Cluster]);
        settle(&mut cluster.value.lifecycle);
        cluster
    }

    fn child<K: Versioned>(
        &self,
        resource: &Resource,
        surveyed: &Described<Child<K::Settings>>,
    ) -> Observed<K> {
        let mut child = surveyed.clone();
        K::set_version(&mut child.value.settings, &self.at[resource]);
        settle(&mut child.value.lifecycle);
        let cluster = Fact::Known(Some(self.cluster().value));
        Observed { cluster, history: idle(), cluster_history: idle(), ..Observed::of(Some(child)) }
    }

    /// Plans as the engine would, reading any fact that the survey does not have.
    async fn keep<R>(
        &mut self,
        resource: &Resource,
        reconciler: &R,
        spec: &R::Spec,
        mut have: R::Observed,
    ) -> Result<()>
    where
        R: Reconciler<Write: 'static, Pending: 'static>,
    {
        let plan = plan_with_facts(reconciler, spec, &mut have, &Memory::default()).await?;
        let resource = resource.clone();
        self.plans.push(Box::new(move |run| run.part(resource.path(), &resource).record_plan(&plan)));
        Ok(())
    }
}

//! The order in which workloads roll, and the wait for them.

use std::collections::BTreeSet;

use converge_common::text::count;
use converge_common::{Error, Progress, Result, Timeout, Wait};

use crate::model::{PROFILE_LABEL, Pod, Workload};
use crate::{Awaited, Change, Filter, Kube, Object, PodPlan, View, time};

/// How many workloads roll at once. Each needs room in the account's Fargate quota for its extra pods.
const MOST_AT_ONCE: usize = 10;

/// Workloads that are rolling.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollouts {
    pub(super) workloads: Vec<Object>,
    /// The profile that their pods must have left.
    pub(super) from: Option<String>,
    /// A rollout that has failed counts as over.
    pub(super) force: bool,
}

impl Rollouts {
    /// Plans the wait for the rollouts that have `begun`, and then the `changes` in batches.
    ///
    /// CoreDNS goes first and alone, since the others need it as they start. Workloads that share a budget
    /// go one after the other, since each may use all of it.
    pub(super) fn schedule(
        &self,
        view: &View,
        mut begun: Vec<&Workload>,
        mut changes: Vec<(&Workload, Change)>,
        plan: &mut PodPlan,
    ) {
        begun.retain(|workload| !matches!(self.progress(workload, &view.pods, view.now), Progress::Done));
        self.wait_for(begun.iter().map(|it| it.object.clone()).collect(), plan);

        let is_dns = |it: &Workload| it.object.namespace == "kube-system" && it.object.name == "coredns";
        changes.sort_by_key(|(workload, _)| !is_dns(workload));
        let (mut batch, mut budgets) = (Vec::new(), BTreeSet::new());
        for (workload, change) in changes {
            let own = view.budgets.selecting(&workload.object.namespace, &workload.labels);
            let own: BTreeSet<_> = own.into_iter().map(ToString::to_string).collect();
            if batch.len() == MOST_AT_ONCE || !own.is_disjoint(&budgets) {
                self.wait_for(std::mem::take(&mut batch), plan);
                budgets.clear();
            }
            plan.write(change);
            batch.push(workload.object.clone());
            budgets.extend(own);
            if is_dns(workload) {
                self.wait_for(std::mem::take(&mut batch), plan);
            }
        }
        self.wait_for(batch, plan);
    }

    fn wait_for(&self, workloads: Vec<Object>, plan: &mut PodPlan) {
        let what = match workloads.as_slice() {
            [] => return,
            [only] => format!("the rollout of {only}"),
            several => format!("the rollouts of {}", count(several.len(), "workload")),
        };
        // Its clock starts again whenever a pod has moved.
        plan.wait(Wait::new(Timeout::Queue, what, Awaited::Rollouts(Self { workloads, ..self.clone() })));
    }

    pub(crate) async fn poll(&self, kube: &Kube) -> Result<Progress> {
        // The workloads are read first. Once one says that it is complete, its old pods show as ending.
        let mut workloads = Vec::new();
        for object in &self.workloads {
            workloads.extend(Workload::get(kube, object).await?);
        }
        let mut pods = Vec::new();
        for namespace in workloads.iter().map(|it| it.object.namespace.as_str()).collect::<BTreeSet<_>>() {
            pods.extend(Pod::list(kube, Filter { namespace, labels: PROFILE_LABEL, fields: "" }).await?);
        }
        let mut verdict = Progress::Done;
        for workload in &workloads {
            for pod in pods.iter().filter(|pod| blocks_its_set(pod, workload)) {
                kube.delete(&pod.object(), &pod.uid).await?;
            }
            match (self.progress(workload, &pods, time::now()), &verdict) {
                (failed @ Progress::Failed(_), _) => return Ok(failed),
                (progress, Progress::Done) => verdict = progress,
                _ => {}
            }
        }
        Ok(verdict)
    }

    fn progress(&self, workload: &Workload, pods: &[Pod], now: i64) -> Progress {
        let object = &workload.object;
        let is_own =
            |pod: &&Pod| pod.traits.namespace == object.namespace && pod.workload().as_ref() == Some(object);
        let own: Vec<_> = pods.iter().filter(is_own).filter(|pod| !pod.has_ended(now)).collect();
        let starting = own.iter().find(|pod| !pod.is_ready && pod.ends.is_none());
        let starting = starting.map(|pod| format!("; {pod} is not Ready")).unwrap_or_default();
        let mut left = own.iter().filter(|pod| self.from.is_some() && pod.profile() == self.from.as_deref());
        let failure = match (&workload.lacks, left.clone().next()) {
            _ if !workload.rolls() => match left.find(|pod| pod.is_serving()) {
                Some(pod) => {
                    format!("it was paused or got another strategy, with {pod} still on the old profile")
                }
                None => return Progress::Done,
            },
            (Some(lacks), _) if workload.has_stalled => format!("its rollout has stalled: {lacks}{starting}"),
            (Some(lacks), _) => return Progress::Waiting(format!("{object}: {lacks}{starting}")),
            (None, None) => return Progress::Done,
            (None, Some(pod)) if pod.ends.is_some() => return Progress::Waiting(format!("{pod} is ending")),
            (None, Some(pod)) => {
                format!("{pod} is still on the old profile, so another writer may have undone its pin")
            }
        };
        match self.force {
            true => Progress::Done,
            false => Progress::Failed(Error::refused(format!("{object} did not move: {failure}"))),
        }
    }
}

/// A StatefulSet waits for ever on a pod that never became Ready, even once the template that made it has
/// been taken back. See "Forced rollback" in Kubernetes' page on StatefulSets.
fn blocks_its_set(pod: &Pod, workload: &Workload) -> bool {
    let revision = pod.traits.labels.get("controller-revision-hash");
    workload.rolls()
        && workload.update_revision.as_ref().is_some_and(|wanted| revision != Some(wanted))
        && (pod.is_pending || (!pod.is_ready && revision != workload.current_revision.as_ref()))
        && pod.ends.is_none()
        && pod.workload().as_ref() == Some(&workload.object)
}

//! The reconciler of a node group together with the launch template that it may own.

use std::rc::Rc;

use converge_common::{Attempt, Fact, MemoryOf, Outcome, Progress, Reconciler, Result, State, Step, Timeout};
use converge_eks::child::{ChildReconciler, ChildSpec, ChildWrite, Context, Need, Observed};
use converge_eks::{Eks, Pending};
use futures_util::future::try_join;

use crate::facts;
use crate::group::{Cx, GroupWrite, Nodegroup, Plan, Planned};
use crate::launch::{self, TemplateWrite};
use crate::settings::Origin;
use crate::update::{Call, Update};

/// [`ChildReconciler`] plans the group against the version of the template that it is to run. This adds the
/// write that makes that version, and the one that deletes a template which is left unused.
pub struct NodegroupReconciler<'a> {
    eks: &'a Eks,
    group: ChildReconciler<'a, Nodegroup>,
}

impl<'a> NodegroupReconciler<'a> {
    pub fn new(eks: &'a Eks) -> Self {
        Self { eks, group: ChildReconciler::new(eks) }
    }
}

type Spec = ChildSpec<Nodegroup>;
type Have = Observed<Nodegroup>;

impl Reconciler for NodegroupReconciler<'_> {
    type Spec = Spec;
    type Observed = Have;
    type Need = Need<facts::Need>;
    type Write = GroupWrite;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, memory: &MemoryOf<Self>) -> Result<Have> {
        if spec.state == State::Present {
            return self.group.observe(spec, memory).await;
        }
        // A run that was killed may have left only the template, so every removal looks for one.
        let (mut facts, need) = (launch::Facts::default(), launch::Need::template_alone());
        let template = Box::pin(facts.read(self.eks, &spec.cluster, &spec.name, &need));
        let (mut have, ()) = try_join(Box::pin(self.group.observe(spec, memory)), template).await?;
        have.facts.launch = facts;
        Ok(have)
    }

    async fn read(&self, spec: &Spec, need: &Self::Need, have: &mut Have) -> Result<()> {
        match need {
            // Settings are read from a version with the cluster's help, so both come in one round trip.
            Need::Own(facts::Need::Launch(need @ launch::Need::Template { versions, .. }))
                if !versions.is_empty() && matches!(have.cluster, Fact::NotRead) =>
            {
                let template = Box::pin(have.facts.launch.read(self.eks, &spec.cluster, &spec.name, need));
                let ((), cluster) = try_join(template, Box::pin(self.eks.find_parent(&spec.cluster))).await?;
                have.cluster = Fact::Known(cluster);
                Ok(())
            }
            _ => self.group.read(spec, need, have).await,
        }
    }

    fn plan(spec: &Spec, have: &Have, memory: &MemoryOf<Self>) -> Planned<Plan> {
        let cx = &Context { spec, have, memory };
        launch::ask_early(cx)?;
        let mut plan = ChildReconciler::<Nodegroup>::plan(spec, have, memory)?;
        if memory.failure().is_some() {
            return Ok(plan);
        }
        // The version comes before all that disturbs a node, so that EC2's refusal of it costs nothing.
        let is_disturbing =
            |step: &Step<_, _>| !matches!(step, Step::Wait(_) | Step::Write(ChildWrite::Tags(_)));
        let awaited = plan.writes().find_map(awaited_version).cloned();
        if let Some((write, at)) = awaited.zip(plan.steps.iter().position(is_disturbing)) {
            let replaces =
                plan.writes().any(|it| matches!(it, ChildWrite::Delete(..) | ChildWrite::Replacing(_)));
            plan.steps.insert(at, Step::Write(as_step(cx, write, replaces)));
        }
        if let Some(write) = launch::plan_removal(cx, &mut plan)? {
            plan.write(as_step(cx, write, spec.state == State::Present));
        }
        Ok(plan)
    }

    async fn confirm(&self, spec: &Spec, write: &GroupWrite, then: &Have) -> Result<bool> {
        match of_template(write) {
            Some(write) => write.confirm(self.eks).await,
            None => self.group.confirm(spec, write, then).await,
        }
    }

    async fn apply(
        &self,
        spec: &Spec,
        write: &GroupWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        match of_template(write) {
            Some(write) => write.send(self.eks, attempt.token()).await,
            None => self.group.apply(spec, write, attempt).await,
        }
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        self.group.poll(spec, pending).await
    }

    fn to_remember(spec: &Spec, have: &Rc<Have>) -> Rc<Have> {
        ChildReconciler::<Nodegroup>::to_remember(spec, have)
    }

    fn can_show(write: &GroupWrite, then: &Have, have: &Have) -> bool {
        of_template(write).is_some() || ChildReconciler::<Nodegroup>::can_show(write, then, have)
    }
}

/// The write that makes the version which `write` names, if that does not exist yet.
fn awaited_version(write: &GroupWrite) -> Option<&TemplateWrite> {
    let template = match write {
        ChildWrite::Create(new) => new.settings.launch_template.as_ref(),
        ChildWrite::Update(Update { call: Call::Roll(roll), .. }) => roll.template.as_ref(),
        _ => None,
    };
    if let Origin::Planned(write) = &template?.origin { Some(write) } else { None }
}

fn as_step(cx: &Cx<'_>, write: TemplateWrite, replaces: bool) -> GroupWrite {
    let step = ChildWrite::Update(Update {
        group: cx.spec.name.clone(),
        about: Vec::new(),
        call: Call::Template(Box::new(write)),
        degraded: false,
        timeout: Timeout::Update,
    });
    if replaces { ChildWrite::Replacing(Box::new(step)) } else { step }
}

fn of_template(write: &GroupWrite) -> Option<&TemplateWrite> {
    match write {
        ChildWrite::Update(Update { call: Call::Template(write), .. }) => Some(write),
        ChildWrite::Replacing(write) => of_template(write),
        _ => None,
    }
}

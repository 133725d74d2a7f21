//! Deleting our templates once no node group uses them.

use converge_common::text::quote;
use converge_common::{
    Attempt, Error, Fact, Kind, MemoryOf, Outcome, PlanOf, Progress, Reconciler, Request, Result, Retry, Run,
    State, Stop, Write,
};
use converge_eks::child::ChildWrite;
use converge_eks::child::Need::Own;
use converge_eks::uses::{self, Use, Via};
use converge_eks::{Eks, Pending};

use super::facts::Need;
use super::plan::has_our_name;
use super::templates::{self, Described};
use super::write::TemplateWrite;
use crate::facts::Need::Launch as OfLaunch;
use crate::group::{Cx, GroupWrite, Plan, Planned};

const CHECK: &str = "whether a launch template is left";

fn stays(template: &Described, users: &[&Use]) -> String {
    format!(
        "launch template {} stays, since it is in use by {}",
        quote(&template.name),
        uses::naming(users.iter().copied())
    )
}

fn deletes(write: &GroupWrite, path: &str) -> bool {
    match write {
        ChildWrite::Delete(deletion, _) => deletion.resource.path() == path,
        ChildWrite::Replacing(write) => deletes(write, path),
        _ => false,
    }
}

/// The delete that is to end `plan`, if that leaves the group's template unused: the group is to be absent, or
/// to have another template.
pub fn plan_removal(cx: &Cx<'_>, plan: &mut Plan) -> Planned<Option<TemplateWrite>> {
    let (spec, facts) = (cx.spec, &cx.have.facts.launch);
    let observations = || cx.memory.observations().chain([cx.have]);
    let had_ours = observations().any(|then| {
        let stand_in = then.stand_in.known().and_then(Option::as_ref);
        then.resource.as_deref().into_iter().chain(stand_in).any(|group| has_our_name(cx, &group.settings))
    });
    let named = spec.settings.launch_template.as_ref().filter(|it| it.id.is_some() || it.name.is_some());
    let is_absent = spec.state == State::Absent;
    // With `replace`, a run that was killed may have left only the template.
    let moves_on = named.is_some() && (had_ours || spec.replace.is_some());
    if plan.unconverged || !(is_absent || moves_on) {
        return Ok(None);
    }

    let need = Own(OfLaunch(Need::template_alone()));
    let own = match had_ours {
        true => Some(facts.own.require(need)?),
        false => facts.own.if_permitted(need, "ec2", CHECK, &mut plan.warnings)?,
    };
    let Some(template) = own.and_then(|own| own.ours()) else { return Ok(None) };
    let is_named = named
        .is_some_and(|it| it.id.as_ref() == Some(&template.id) || it.name.as_ref() == Some(&template.name));
    // One that has appeared since the run began is for a group that someone else is creating.
    let first = observations().find_map(|then| then.facts.launch.own.known());
    if (is_named && !is_absent)
        || first.is_some_and(|first| first.ours().map(|it| &it.id) != Some(&template.id))
    {
        return Ok(None);
    }

    let mut staying = Vec::new();
    for user in facts.users.require(Own(OfLaunch(Need::Users(template.id.clone()))))? {
        let is_here = user.cluster == spec.cluster;
        if is_here && plan.writes().any(|write| deletes(write, &user.path)) {
            continue;
        }
        match &user.ends_with {
            Some((resource, incarnation)) if is_here => plan.wait(resource.until_deleted(incarnation)),
            _ if is_here && cx.memory.accepted().any(|record| deletes(&record.write, &user.path)) => {
                let cause = format!("{} still shows after its delete", user.user);
                return Err(Error::new(Kind::Aws, cause).with_retry(Retry::Lag).into());
            }
            _ => staying.push(user),
        }
    }
    if !staying.is_empty() {
        plan.warn(stays(template, &staying));
        return Ok(None);
    }
    if is_absent {
        plan.diff.add("launch_template", &template.name, ());
    } else {
        plan.diff.cost("discards its `launch_settings`, of which the template is the only record");
    }
    Ok(Some(TemplateWrite::Delete { name: template.name.clone(), id: template.id.clone() }))
}

/// Deletes the templates that were made for the groups of `cluster` and that nothing uses. It is for after a
/// cluster's teardown, so check mode counts that cluster's groups as gone.
pub async fn remove_unused_templates(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    let teardown = Teardown { cluster: cluster.to_owned(), groups_are_going: run.is_check() };
    run.converge(&UnusedTemplates(eks), &teardown).await.map(drop)
}

struct UnusedTemplates<'a>(&'a Eks);

struct Teardown {
    cluster: String,
    groups_are_going: bool,
}

impl Reconciler for UnusedTemplates<'_> {
    type Spec = Teardown;
    type Observed = Fact<Vec<(Described, Vec<Use>)>>;
    type Need = ();
    type Write = Request<TemplateWrite>;
    type Pending = Pending;

    async fn observe(&self, spec: &Teardown, _: &MemoryOf<Self>) -> Result<Self::Observed> {
        let mut all = Vec::new();
        match Fact::from_optional_lookup(templates::of_cluster(&self.0.aws, &spec.cluster).await)? {
            Fact::Denied(error) => return Ok(Fact::Denied(error)),
            listed => {
                for template in listed.known().into_iter().flatten() {
                    let users = Box::pin(self.0.uses_of(&template.id, &[Via::LaunchTemplate])).await?;
                    all.push((template.clone(), users));
                }
            }
        }
        Ok(Fact::Known(all))
    }

    fn plan(
        spec: &Teardown,
        have: &Self::Observed,
        memory: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<()>> {
        let mut plan = PlanOf::<Self>::default();
        let first = memory.observations().next().and_then(Fact::known);
        for (template, users) in
            have.if_permitted((), "ec2", CHECK, &mut plan.warnings)?.into_iter().flatten()
        {
            let is_going = |user: &&Use| spec.groups_are_going && user.cluster == spec.cluster;
            let staying: Vec<&Use> = users.iter().filter(|user| !is_going(user)).collect();
            if !staying.is_empty() {
                plan.warn(stays(template, &staying));
            } else if first.is_none_or(|first| first.iter().any(|(seen, _)| seen.id == template.id)) {
                let path = format!("launch_templates/{}", template.name);
                plan.diff.of(&path).delete();
                let body = TemplateWrite::Delete { name: template.name.clone(), id: template.id.clone() };
                let action = body.action().on(path);
                plan.write(Request { action, target: template.id.clone(), body, has_token: false });
            }
        }
        Ok(plan)
    }

    async fn confirm(&self, _: &Teardown, write: &Self::Write, _: &Self::Observed) -> Result<bool> {
        write.body.confirm(self.0).await
    }

    async fn apply(
        &self,
        _: &Teardown,
        write: &Self::Write,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        write.body.send(self.0, attempt.token()).await.map(|_| Outcome::Done)
    }

    async fn poll(&self, spec: &Teardown, pending: &Pending) -> Result<Progress> {
        self.0.poll(&spec.cluster, pending).await
    }
}

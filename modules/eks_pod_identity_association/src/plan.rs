//! Decides what an association needs.

use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{Action, Diff, Effect, Error, Fact, Request, State, Stop, Write, secrets};
use converge_eks::creation::MissingArguments;
use converge_eks::tags::TagWrite;
use converge_eks::{Cluster, Described, Pending, cluster, deletion, tags};
use serde_json::json;

use crate::params::Spec;
use crate::settings::{Association, Settings};

pub type Plan = converge_common::Plan<Request<Edit>, Pending>;
pub type Memory = converge_common::Memory<Request<Edit>, Observed>;

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Create(Settings, Tags),
    /// EKS does not say what becomes of an omitted member, and losing the policy would widen the pods'
    /// access. So what was set elsewhere is sent back as it is. An empty target role or policy removes it.
    Update(Settings),
    Delete,
    Tags(TagWrite),
}

fn request(id: &str, action: Action, body: Edit) -> Request<Edit> {
    let has_token = matches!(body, Edit::Create(..) | Edit::Update(_));
    Request { action, target: id.to_owned(), body, has_token }
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub association: Option<Described<Association>>,
    pub cluster: Fact<Option<Cluster>>,
}

#[derive(Debug, PartialEq)]
pub struct NeedCluster;

impl Observed {
    pub fn id(&self) -> Option<&String> {
        self.association.as_ref().map(|association| &association.association_id)
    }

    fn cluster(&self) -> Result<Option<&Cluster>, Stop<NeedCluster>> {
        Ok(self.cluster.require(NeedCluster)?.as_ref())
    }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedCluster>> {
    let (mut plan, title) = (Plan::default(), spec.title());
    let Some(association) = have.association.as_deref() else {
        return if spec.state == State::Absent { Ok(plan) } else { create(spec, have) };
    };
    let id = &association.association_id;
    if spec.state == State::Present {
        let (settings, about) = update(spec, &association.settings, &mut plan.diff)?;
        if !about.is_empty() {
            cluster::require(&spec.cluster, have.cluster()?, &mut plan)?;
            let summary = format!("set {} of {title}", list(about));
            let action = Action::new(Effect::Update, "UpdatePodIdentityAssociation", summary);
            plan.write(request(id, action, Edit::Update(settings)));
        }
        let retags =
            tags::plan(&spec.tags, &association.association_arn, title, &association.tags, &mut plan.diff)?;
        retags.into_iter().for_each(|write| plan.write(request(id, write.action(), Edit::Tags(write))));
    } else if memory.observations().find_map(Observed::id).is_some_and(|first| first != id) {
        deletion::spare_successor(title, &mut plan);
    } else {
        cluster::wait_if_busy(have.cluster()?, &mut plan);
        plan.diff.delete();
        plan.diff.add("role_arn", &association.settings.role_arn, ());
        plan.diff.cost(takes_role(spec, &association.settings));
        let action = Action::new(Effect::Delete, "DeletePodIdentityAssociation", format!("delete {title}"));
        plan.write(request(id, action.aimed_at(id), Edit::Delete));
    }
    match association.owner_arn.as_deref().filter(|owner| !owner.is_empty()) {
        Some(owner) if !plan.steps.is_empty() => {
            let cause =
                format!("it belongs to the add-on {owner} and is left alone; change it through that add-on");
            Err(Error::refused(cause).into())
        }
        _ => Ok(plan),
    }
}

/// The settings for an update to send, and the arguments that differ. Those are added to `diff`.
fn update(spec: &Spec, old: &Settings, diff: &mut Diff) -> Result<(Settings, Vec<&'static str>), Error> {
    let (mut new, mut about) = (old.clone(), Vec::new());
    if let Some(role) = diff.manage("role_arn", &old.role_arn, spec.role.as_ref()) {
        new.role_arn.clone_from(role);
        about.push("role_arn");
    }
    if let Some(target) = diff.manage("target_role_arn", &old.target_role_arn, spec.target_role.as_ref()) {
        new.target_role_arn = Some(target.clone().unwrap_or_default());
        about.push("target_role_arn");
    }
    let disabled = old.disable_session_tags.unwrap_or_default();
    if let Some(disable) = diff.manage("disable_session_tags", &disabled, spec.disable_session_tags.as_ref())
    {
        new.disable_session_tags = Some(*disable);
        about.push("disable_session_tags");
    }
    let mut policy = spec.policy.clone();
    if let Some(Some(given)) = &mut policy {
        *given = secrets::unmask("policy", given, old.policy.as_deref())?.to_owned();
    }
    let policy = policy.as_ref().filter(|wanted| !wanted.as_ref().is_some_and(|it| old.has_policy(it)));
    if let Some(policy) = diff.manage("policy", &old.policy, policy) {
        new.policy = Some(policy.clone().unwrap_or_default());
        about.push("policy");
        if policy.is_none() {
            diff.cost(format!("gives {} all that their role allows", spec.pods()));
        }
    }
    if new.role_of_pods() != old.role_of_pods() {
        diff.cost(takes_role(spec, old));
    }
    if about.is_empty() {
        return Ok((new, about));
    }
    if old.workload_identity_config.as_ref().is_some_and(|config| !config.is_empty()) {
        let cause = "it has a `workload_identity_config`, which this release cannot send back and could lose";
        return Err(Error::refused(cause));
    }
    // The role's own policies may depend on the session tags, so they are never switched off unasked.
    if new.policy.as_ref().is_some_and(|policy| !policy.is_empty()) && new.disable_session_tags != Some(true)
    {
        return Err(Error::refused(
            "EKS allows no session policy beside session tags; give `disable_session_tags: true`, or `purge_policy: true`",
        ));
    }
    Ok((new, about))
}

fn takes_role(spec: &Spec, old: &Settings) -> String {
    format!("takes {} from {}", old.role_of_pods().rsplit(':').next().unwrap_or_default(), spec.pods())
}

fn create(spec: &Spec, have: &Observed) -> Result<Plan, Stop<NeedCluster>> {
    let mut plan = Plan::default();
    cluster::require(&spec.cluster, have.cluster()?, &mut plan)?;
    if let Some(missing) = MissingArguments::among(&[("role_arn", spec.role.is_some())]) {
        missing.instead_of_creation(spec.title(), &mut plan)?;
    }
    if let Some(settings) = spec.for_creation() {
        secrets::unmask("policy", settings.policy.as_deref().unwrap_or_default(), None)?;
        let tags = spec.tags.for_creation()?;
        plan.diff.create(
            json!({"namespace": spec.namespace, "service_account": spec.service_account, "tags": tags}),
        );
        plan.diff.create(&settings);
        let summary = format!("create {} with role {}", spec.title(), settings.role_arn);
        let action = Action::new(Effect::Create, "CreatePodIdentityAssociation", summary);
        plan.write(request("", action, Edit::Create(settings, tags.unwrap_or_default())));
    }
    Ok(plan)
}

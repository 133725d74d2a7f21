//! Decides what a capability needs.

use converge_common::tags::Tags;
use converge_common::text::{count, list};
use converge_common::{Action, Diff, Effect, Error, Fact, Kind, Request, Result, State, Stop, Write};
use converge_eks::creation::MissingArguments;
use converge_eks::deletion::{self, Deletion, Verdict};
use converge_eks::tags::{self, TagWrite};
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Pending, cluster};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::params::Spec;
use crate::settings::{Capability, RoleMapping, Settings, mappings};

pub type Plan = converge_common::Plan<Request<Edit>, Pending>;
pub type Memory = converge_common::Memory<Request<Edit>, Observed>;

const FIXED: &[&str] = &["type", "namespace", "idc_instance_arn", "idc_region", "endpoint_prefix"];
const REMOVE_FIRST: &str = "remove it with `state: absent`, and create it again";

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Create(Tags),
    /// Only what changes. Its role mappings are added to those that are there.
    Update(Box<Settings>),
    Revoke(Vec<RoleMapping>),
    Delete(Deletion),
    Tags(TagWrite),
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub capability: Option<Described<Capability>>,
    pub cluster: Fact<Option<Cluster>>,
    pub history: Fact<History>,
    pub all: Fact<Vec<Summary>>,
}

/// A capability as EKS lists it.
#[derive(Clone, Debug, Deserialize)]
pub struct Summary {
    capability_name: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(flatten)]
    lifecycle: converge_eks::Lifecycle,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Cluster,
    History,
    All,
}

fn request(target: &str, action: Action, body: Edit) -> Request<Edit> {
    let has_token = matches!(body, Edit::Create(_) | Edit::Update(_) | Edit::Revoke(_));
    Request { action, target: target.to_owned(), body, has_token }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
    let mut plan = Plan::default();
    match (spec.state, have.capability.as_deref()) {
        (State::Absent, None) => {}
        (State::Absent, Some(found)) => delete(spec, found, memory, &mut plan),
        (State::Present, Some(found)) if !found.lifecycle.is_deleting() => {
            update(spec, have, found, &mut plan)?;
        }
        (State::Present, going) => {
            if let Some(going) = going {
                plan.wait(spec.resource().until_deleted(&going.lifecycle.incarnation));
            }
            create(spec, have, &mut plan)?;
        }
    }
    Ok(plan)
}

fn create(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<(), Stop<Need>> {
    let (settings, resource) = (&spec.settings, spec.resource());
    let cluster = have.cluster.require(Need::Cluster)?.as_ref();
    cluster::require(&spec.cluster, cluster, plan)?;
    let mut needed = vec![("type", settings.kind.is_some()), ("role_arn", settings.role_arn.is_some())];
    if settings.kind.as_deref() == Some("ARGOCD") {
        let is_given = settings.argo_cd().is_some_and(|it| it.aws_idc.is_some());
        needed.push(("configuration.argo_cd.aws_idc", is_given));
    }
    if let Some(missing) = MissingArguments::among(&needed) {
        return Ok(missing.instead_of_creation(resource, plan)?);
    }
    if let Some(cluster) = cluster.filter(|_| plan.missing.is_none()) {
        // An update that is under way may be the one that turns access entries on.
        if cluster.authentication_mode() == "CONFIG_MAP" && !cluster.lifecycle.is_updating() {
            let cause = format!(
                "cluster {} has no access entries, which a capability needs; run eks_cluster with \
                 `authentication_mode: API_AND_CONFIG_MAP` first",
                spec.cluster
            );
            plan.missing = Some(Error::new(Kind::NotFound, cause).lacking("cluster"));
        }
        require_a_free_type(spec, have, plan)?;
    }
    let tags = spec.tags.for_creation()?;
    plan.diff.create(settings.normalised());
    plan.diff.create(json!({"tags": tags}));
    let action = Action::new(Effect::Create, "CreateCapability", format!("create {resource}"));
    plan.write(request("", action, Edit::Create(tags.unwrap_or_default())));
    Ok(())
}

fn require_a_free_type(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<(), Stop<Need>> {
    let all = have.all.if_permitted(Need::All, "eks", "other capabilities", &mut plan.warnings)?;
    let is_rival =
        |it: &&Summary| it.capability_name != spec.name && Some(&it.kind) == spec.settings.kind.as_ref();
    let Some(other) = all.into_iter().flatten().find(is_rival) else { return Ok(()) };
    let resource = converge_eks::Resource::Capability(other.capability_name.clone());
    if !other.lifecycle.is_deleting() {
        return Err(Error::refused(format!(
            "a cluster has one {} at most, and {resource} is that; give its name, or remove it first",
            other.kind
        ))
        .into());
    }
    plan.wait(resource.until_deleted(&other.lifecycle.incarnation));
    Ok(())
}

fn update(spec: &Spec, have: &Observed, found: &Capability, plan: &mut Plan) -> Result<(), Stop<Need>> {
    let (resource, lifecycle) = (spec.resource(), &found.lifecycle);
    if lifecycle.has_failed() {
        return Err(lifecycle.failure("it", REMOVE_FIRST).into());
    }
    let updates = updates(spec, found, &mut plan.diff)?;
    if lifecycle.is_creating() {
        plan.wait(resource.until_active());
    } else if lifecycle.is_busy() {
        plan.wait_and_replan(resource.until_settled(lifecycle));
    } else if !updates.is_empty() {
        cluster::require(&spec.cluster, have.cluster.require(Need::Cluster)?.as_ref(), plan)?;
        let history = History::of(&have.history, Need::History, &mut plan.warnings)?;
        if let Some(work) = history.in_flight(&resource, lifecycle) {
            plan.wait(work.wait);
        }
        history.warn_of_earlier_failure("CapabilityUpdate", plan);
    } else if lifecycle.is_degraded() {
        plan.warn(format!("{resource} is {}", lifecycle.describe()));
        plan.unconverged = true;
    }
    // Tags go first, since they take effect at once and a run without `wait` ends with its last update.
    for write in tags::plan(&spec.tags, &found.arn, &resource, &found.tags, &mut plan.diff)? {
        plan.write(request(&found.arn, write.action(), Edit::Tags(write)));
    }
    updates.into_iter().for_each(|update| plan.write(update));
    Ok(())
}

/// EKS does not say whether a role's new identities replace its old ones or join them. So the first
/// update names both, and a second takes away those that are to go.
fn updates(spec: &Spec, found: &Capability, diff: &mut Diff) -> Result<Vec<Request<Edit>>> {
    let (resource, old, wanted) = (spec.resource(), &found.settings, &spec.settings);
    let changes = differing("", &json!(old.normalised()), &json!(wanted.normalised()), diff)?;
    wanted.check_type(old.kind.as_deref()).map_err(|error| error.with_kind(Kind::Immutable))?;
    let Some(mut changes) = changes else { return Ok(Vec::new()) };

    let had = old.grants().unwrap_or_default();
    let grants = wanted.grants().unwrap_or_else(|| had.clone());
    let gains = |role: &String| grants.difference(&had).any(|(gaining, _)| gaining == role);
    let added = mappings(grants.union(&had).filter(|(role, _)| gains(role)));
    if let Some(listed) = changes.pointer_mut("/configuration/argo_cd/rbac_role_mappings") {
        *listed = json!(added);
    }
    let mut about: Vec<String> = diff.after.keys().map(|name| format!("`{name}`")).collect();
    about.retain(|name| !added.is_empty() || !name.contains("rbac_role_mappings"));

    let update = |step: &str, summary: String, body| {
        let action = Action::new(Effect::Update, "UpdateCapability", summary);
        request(&format!("{step} {}", found.arn), action, body)
    };
    let mut updates = Vec::new();
    if !about.is_empty() {
        let changes = serde_json::from_value(changes).map_err(|why| Error::internal(why.to_string()))?;
        updates.push(update("set", format!("set {} of {resource}", list(about)), Edit::Update(changes)));
    }
    let lost = had.difference(&grants).count();
    if lost > 0 {
        let what = count(lost, "role mapping");
        diff.cost(format!("takes away {what} in Argo CD"));
        let revoke = Edit::Revoke(mappings(had.difference(&grants)));
        updates.push(update("revoke", format!("remove {what} from {resource}"), revoke));
    }
    match [old, wanted].map(|it| it.vpce_ids().map(|ids| !ids.is_empty())) {
        [Some(true), Some(false)] => diff.cost("opens Argo CD to the internet"),
        [None | Some(false), Some(true)] => diff.cost("closes Argo CD to all but its VPC endpoints"),
        _ => {}
    }
    Ok(updates)
}

/// The part of `want` that `have` lacks, with each differing value recorded under its path.
fn differing(path: &str, have: &Value, want: &Value, diff: &mut Diff) -> Result<Option<Value>> {
    let Value::Object(members) = want else {
        // EKS may leave out what is empty or off.
        if have == want || (have.is_null() && (*want == json!([]) || *want == json!(false))) {
            return Ok(None);
        }
        if FIXED.iter().any(|name| path.rsplit('.').next() == Some(name)) {
            return Err(Error::immutable(path, have, want, REMOVE_FIRST));
        }
        diff.add(path, have, want);
        return Ok(Some(want.clone()));
    };
    let mut changes = serde_json::Map::new();
    for (name, member) in members {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        changes.extend(differing(&path, &have[name], member, diff)?.map(|value| (name.clone(), value)));
    }
    Ok((!changes.is_empty()).then(|| changes.into()))
}

fn delete(spec: &Spec, found: &Capability, memory: &Memory, plan: &mut Plan) {
    let (resource, lifecycle) = (spec.resource(), &found.lifecycle);
    let first = memory.observations().find_map(|earlier| earlier.capability.as_ref());
    match deletion::judge(first.map(|first| &first.lifecycle), lifecycle) {
        Verdict::Spare => deletion::spare_successor(resource, plan),
        Verdict::Await => plan.wait(resource.until_deleted(&lifecycle.incarnation)),
        Verdict::Delete => {
            if lifecycle.is_updating() {
                plan.wait(resource.until_settled(lifecycle));
            }
            plan.diff.delete();
            plan.diff.add("type", &found.settings.kind, ());
            plan.diff.cost("leaves what it manages in place, with no controller");
            let deletion = Deletion::new(resource, lifecycle, None);
            plan.write(request(&found.arn, deletion.action(), Edit::Delete(deletion)));
        }
    }
}

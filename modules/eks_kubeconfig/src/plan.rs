//! Decides what the files need.

use std::collections::BTreeSet;

use converge_common::text::{list, quote};
use converge_common::{Effect, Error, Kind, Memory, Result, State, Stop};
use converge_eks::cluster;

use crate::access;
use crate::disk::Place;
use crate::document::List;
use crate::files::Files;
use crate::login::Login;
use crate::merge::{Config, Entry};
use crate::observed::{Need, Observed};
use crate::params::Spec;
use crate::pending::ContextPending;
use crate::write::{Edit, FileWrite, revisions};

pub type Plan = converge_common::Plan<FileWrite, ContextPending>;

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory<FileWrite, Observed>) -> Result<Plan, Stop<Need>> {
    let is_written = memory.accepted().any(|record| record.write.edit().is_some());
    let final_checks = match spec.wait_for_access.then(|| edit(spec, have)).transpose()?.flatten() {
        Some(edit) => access::final_checks(have, &edit, !is_written)?,
        None => Vec::new(),
    };
    // The edit was made under the lock. What a parallel run did afterwards is not ours to undo.
    if is_written {
        return Ok(Plan { final_checks, ..Plan::default() });
    }
    let plan = Plan { final_checks, ..plan_edit(spec, have, edit(spec, have)?.as_ref())? };
    for write in plan.writes() {
        let paths = match write {
            FileWrite::Copy(command) => vec![command.path.clone().into()],
            FileWrite::Update { places, .. } => places.iter().map(|place| place.real.clone()).collect(),
        };
        if let Some(unchecked) = paths.into_iter().find(|path| !have.writable.contains(path)) {
            return Err(Stop::Needs(Need::Writable(unchecked)));
        }
    }
    Ok(plan)
}

/// `None` when there is no endpoint to put in yet, or nothing to take out.
pub fn edit(spec: &Spec, have: &Observed) -> Result<Option<Edit>, Stop<Need>> {
    let context = |arn: &String| spec.context.as_ref().unwrap_or(arn).clone();
    if spec.state == State::Absent {
        // The cluster may be gone, so its ARN comes from the files and not from EKS.
        let mut arns = candidates(spec, &have.files.config);
        // Other regions and accounts can have a cluster of the same name.
        if spec.context.is_none() && !arns.is_empty() {
            let here = have.caller.require(Need::Caller)?;
            arns.retain(|arn| arn.split(':').skip(3).take(2).eq([&here.region, &here.account]));
        }
        return Ok(arns.pop_first().map(|arn| Edit::TakeOut { context: context(&arn), arn }));
    }
    let lookup = have.lookup.require(Need::Cluster)?;
    Ok(lookup.serving().and_then(|cluster| {
        Some(Edit::Put(Entry {
            context: context(&cluster.arn),
            arn: cluster.arn.clone(),
            server: cluster.endpoint.clone()?,
            certificate_authority: cluster.certificate_authority.data.clone()?,
            command: have.command.as_ref()?.path.clone(),
            name: spec.name.clone(),
            region: lookup.region.clone(),
            login: Login { profile: lookup.profile.clone(), role_arn: spec.role_arn.clone() },
            set_current: spec.set_current,
        }))
    }))
}

fn plan_edit(spec: &Spec, have: &Observed, edit: Option<&Edit>) -> Result<Plan> {
    let mut plan = Plan::default();
    let Files { places, config } = &have.files;
    if let (Some(lookup), None) = (have.lookup.known(), edit) {
        cluster::require(&spec.name, lookup.cluster.as_ref(), &mut plan)?;
        if plan.steps.is_empty() && plan.missing.is_none() {
            return Err(Error::new(Kind::Aws, "EKS describes the cluster without its endpoint or its CA"));
        }
    }
    if let Some(command) = have.command.as_ref().filter(|_| have.needs_copy) {
        plan.write(FileWrite::Copy(command.clone()));
    }
    let Some(edit) = edit else {
        let context = spec.context.as_deref().unwrap_or_default();
        if spec.state == State::Present {
            plan.diff.create(serde_json::json!({"context": spec.context}));
            let outcome = foreseen_edit(spec, have).applied_to(config);
            let places: Vec<Place> = revisions(places, &outcome)?.into_iter().map(|it| it.place).collect();
            record_costs(config, &outcome, &places, &mut plan);
            plan.write(update(spec, config, None, places));
        } else if config.find(List::Contexts, context).is_some() {
            plan.warn(format!(
                "the context {} is not one of cluster {}, and stays",
                quote(context),
                spec.name
            ));
        }
        return Ok(plan);
    };

    let outcome = edit.applied_to(config);
    let revisions = revisions(places, &outcome)?;
    if revisions.is_empty() {
        return Ok(plan);
    }
    let places: Vec<Place> = revisions.into_iter().map(|revision| revision.place).collect();
    record(edit, config, &outcome, &mut plan);
    record_costs(config, &outcome, &places, &mut plan);
    plan.write(update(spec, config, Some(edit.clone()), places));
    Ok(plan)
}

/// The edit for a cluster that has no endpoint yet. It tells which files will change, and is never written.
fn foreseen_edit(spec: &Spec, have: &Observed) -> Edit {
    const UNKNOWN: &str = "unknown";
    let lookup = have.lookup.known();
    let region = lookup.map(|it| it.region.clone()).unwrap_or_default();
    // A cluster that is made again has the ARN that the files hold already.
    let known = || {
        candidates(spec, &have.files.config).into_iter().find(|arn| arn.split(':').nth(3) == Some(&region))
    };
    let arn = lookup.and_then(|it| Some(it.cluster.as_ref()?.arn.clone())).or_else(known);
    let arn = arn.unwrap_or_else(|| UNKNOWN.to_owned());
    Edit::Put(Entry {
        context: spec.context.clone().unwrap_or_else(|| arn.clone()),
        arn,
        server: UNKNOWN.to_owned(),
        certificate_authority: UNKNOWN.to_owned(),
        command: UNKNOWN.to_owned(),
        name: spec.name.clone(),
        region,
        login: Login { profile: lookup.and_then(|it| it.profile.clone()), role_arn: spec.role_arn.clone() },
        set_current: spec.set_current,
    })
}

fn record_costs(before: &Config, after: &Config, edited: &[Place], plan: &mut Plan) {
    match (before.current_context(), after.current_context()) {
        (Some(old), Some(new)) if old != new => {
            plan.diff.cost(format!("points kubectl away from the context {}", quote(old)))
        }
        (Some(_), None) => plan.diff.cost("leaves kubectl with no current context"),
        _ => {}
    }
    plan.diff.cost(format!("edits {}", list(edited.iter().map(|place| place.path.to_string_lossy()))));
}

fn update(spec: &Spec, before: &Config, edit: Option<Edit>, places: Vec<Place>) -> FileWrite {
    let paths = list(places.iter().map(|place| place.path.to_string_lossy()));
    let context =
        spec.context.as_ref().map_or_else(|| "the context".to_owned(), |name| format!("context {name}"));
    let summary = match spec.state {
        State::Present => format!("write {context} of cluster {} to {paths}", spec.name),
        State::Absent => format!("remove {context} of cluster {} from {paths}", spec.name),
    };
    let name = edit.as_ref().map(Edit::context).or(spec.context.as_deref());
    let effect = match spec.state {
        State::Absent => Effect::Delete,
        State::Present if name.is_some_and(|name| before.find(List::Contexts, name).is_some()) => {
            Effect::Update
        }
        State::Present => Effect::Create,
    };
    FileWrite::Update { effect, summary, edit, places }
}

fn record(edit: &Edit, before: &Config, after: &Config, plan: &mut Plan) {
    let (context, arn) = (edit.context(), edit.arn());
    let state =
        |config: &Config| if config.find(List::Contexts, context).is_some() { "present" } else { "absent" };
    plan.diff.add("state", state(before), state(after));
    let (old, new) = (before.view(context), after.view(context));
    for (name, value) in new.as_object().into_iter().flatten() {
        plan.diff.add(name, &old[name], value);
    }
    if state(before) != state(after) {
        // A screenful of base64 tells a reader nothing about a context that comes or goes.
        plan.diff.leave_to_others("certificate_authority");
    }
    if let (Edit::Put(_), Some(former)) =
        (edit, before.target(context, List::Clusters).filter(|name| *name != arn))
    {
        plan.warn(format!("the context {} referred to the cluster {} before", quote(context), quote(former)));
    } else if let (Edit::Put(_), Some(former)) = (edit, before.foreign_login(context)) {
        plan.warn(format!(
            "the context {} logged in with {} before; that user entry stays, and the context now has ours, so kubectl may act as another identity",
            quote(context),
            quote(former)
        ));
    }
    if let (Edit::Put(entry), Some(now)) = (edit, after.profile(context)) {
        let (context, shown) = (quote(context), quote(&now));
        if let Some(former) = before.profile(&entry.context).filter(|former| *former != now) {
            plan.warn(format!(
                "the context {context} now logs in with the profile {shown}, and no longer {}",
                quote(&former)
            ));
        } else if entry.login.profile.as_ref().is_some_and(|own| *own != now) {
            plan.warn(format!(
                "the context {context} keeps the profile {shown} in its `env`, which is not this run's"
            ));
        }
    }
}

/// The ARNs of the clusters called `spec.name` that the context to remove, or what is left of it, may be for.
fn candidates(spec: &Spec, config: &Config) -> BTreeSet<String> {
    let mut arns: Vec<&str> = Vec::new();
    match &spec.context {
        Some(context) if config.find(List::Contexts, context).is_some() => {
            arns.extend(config.target(context, List::Clusters));
        }
        Some(context) => {
            arns.push(context);
            arns.extend(
                config.names(List::Users).filter_map(|user| user.strip_prefix(context)?.strip_prefix('@')),
            );
        }
        None => arns.extend(List::ALL.into_iter().flat_map(|list| config.names(list))),
    }
    let resource = format!("cluster/{}", spec.name);
    arns.retain(|arn| matches!(arn.split(':').collect::<Vec<_>>()[..], ["arn", _, "eks", _, _, last] if last == resource));
    arns.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use converge_common::{Fact, Fate};
    use serde_json::json;

    use super::*;
    use crate::command::Command;
    use crate::document::Document;
    use crate::observed::{Lookup, Scope};

    const ARN: &str = "arn:aws:eks:eu-west-1:123456789012:cluster/prod";

    fn spec(state: State, context: Option<&str>) -> Spec {
        let (name, context) = ("prod".to_owned(), context.map(str::to_owned));
        Spec {
            state,
            name,
            paths: Vec::new(),
            context,
            set_current: None,
            command: None,
            role_arn: None,
            wait_for_access: false,
        }
    }

    fn empty_file() -> Observed {
        let place = Place { real: "/config".into(), path: "/config".into() };
        Observed {
            files: Files { places: vec![place], config: Document::default().into() },
            command: Command::choose(Some("eks_kubeconfig")).ok(),
            needs_copy: false,
            lookup: Fact::NotRead,
            caller: Fact::NotRead,
            principals: Fact::NotRead,
            identity: Fact::NotRead,
            writable: ["/config".into(), "eks_kubeconfig".into()].into(),
        }
    }

    fn with_cluster(status: Option<&str>) -> Observed {
        let describe = |status| {
            json!({
                "name": "prod", "arn": ARN, "status": status, "created_at": "2026-01-01T00:00:00Z", "version": "1.33", "role_arn": "role",
                "endpoint": "https://prod", "certificate_authority": {"data": "Q0E="},
                "resources_vpc_config": {"subnet_ids": [], "endpoint_public_access": true, "endpoint_private_access": false},
            })
        };
        let cluster = status.map(|status| serde_json::from_value(describe(status)).unwrap());
        let lookup = Lookup { cluster, region: "eu-west-1".to_owned(), profile: None };
        Observed { lookup: Fact::Known(lookup), ..empty_file() }
    }

    /// A file that holds the default context, as read by a run in `account`.
    fn with_context(account: Option<&str>) -> Observed {
        let mut have = empty_file();
        let edit = edit(&spec(State::Present, None), &with_cluster(Some("ACTIVE"))).unwrap().unwrap();
        let text = edit.applied_to(&have.files.config).documents()[0].render().unwrap();
        have.files.config = Document::parse(text.as_bytes()).unwrap().into();
        let scope = |account: &str| Scope { region: "eu-west-1".to_owned(), account: account.to_owned() };
        Observed { caller: account.map(scope).map_or(Fact::NotRead, Fact::Known), ..have }
    }

    fn outline(spec: &Spec, have: &Observed, memory: &Memory<FileWrite, Observed>) -> String {
        match plan(spec, have, memory) {
            Ok(plan) => {
                let steps = plan.outline().into_iter().map(|step| step.split(' ').take(1).collect());
                plan.missing.iter().map(|_| "missing".to_owned()).chain(steps).collect::<Vec<_>>().join(" ")
            }
            Err(Stop::Needs(need)) => format!("needs {need:?}"),
            Err(Stop::Fails(error)) => format!("fails {:?}", error.kind),
        }
    }

    #[test]
    fn each_state_of_the_files_and_the_cluster_has_its_plan() {
        let (present, absent) = (&spec(State::Present, None), &spec(State::Absent, None));
        let active = || with_cluster(Some("ACTIVE"));
        let denied = Fact::Denied(Error::new(Kind::AccessDenied, "denied"));
        let with_role = Spec { role_arn: Some("role".to_owned()), ..present.clone() };
        let written = || Observed { files: with_context(None).files, ..active() };
        for (row, (spec, have, expected)) in [
            (present, empty_file(), "needs Cluster"),
            (present, active(), "UpdateKubeconfig"),
            (present, Observed { needs_copy: true, ..active() }, "InstallCommand UpdateKubeconfig"),
            (present, Observed { writable: BTreeSet::new(), ..active() }, "needs Writable(\"/config\")"),
            (present, with_cluster(Some("UPDATING")), "UpdateKubeconfig"),
            (present, with_cluster(Some("CREATING")), "wait UpdateKubeconfig"),
            (present, with_cluster(Some("DELETING")), "missing UpdateKubeconfig"),
            (present, with_cluster(None), "missing UpdateKubeconfig"),
            (present, with_cluster(Some("FAILED")), "fails ResourceFailed"),
            (present, written(), ""),
            (&with_role, written(), "UpdateKubeconfig"),
            (absent, empty_file(), ""),
            (absent, with_context(None), "needs Caller"),
            (absent, Observed { caller: denied, ..with_context(None) }, "fails AccessDenied"),
            (absent, with_context(Some("123456789012")), "UpdateKubeconfig"),
            (absent, with_context(Some("210987654321")), ""),
            (&spec(State::Absent, Some(ARN)), with_context(None), "UpdateKubeconfig"),
            (&spec(State::Absent, Some("other")), with_context(None), ""),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(outline(spec, &have, &Memory::default()), expected, "row {row}");
        }
    }

    #[test]
    fn an_edit_that_a_parallel_run_undid_is_not_made_again() {
        let (spec, have) = (spec(State::Present, None), with_cluster(Some("ACTIVE")));
        let write = plan(&spec, &have, &Memory::default()).unwrap().writes().next().unwrap().clone();
        let memory = Memory::default().with_write(write, have.clone(), Fate::Accepted);
        assert_eq!(outline(&spec, &have, &memory), "");
    }
}

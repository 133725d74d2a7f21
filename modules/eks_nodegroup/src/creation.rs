//! What a node group is created with: the arguments, over what it inherits when it is a replacement.

use converge_common::{Error, Result};
use converge_eks::Cluster;
use converge_eks::child::Need::ClusterHistory;
use converge_eks::names::minor;

use crate::facts::{Need, TemplateVersion};
use crate::group::{Cx, Options, Plan, Planned};
use crate::settings::{CUSTOM, Settings, Template};
use crate::{checks, config, launch, plan, policies, releases, version};

pub fn new_settings(cx: &Cx<'_>, old: Option<&Settings>, plan: &mut Plan) -> Planned<Settings> {
    let Options { latest_release: latest, minimum_version, .. } = cx.spec.options;
    let mut wanted = version::wanted(cx, old, plan)?;
    if let Some(floor) = cx.spec.settings.version.as_ref().filter(|_| minimum_version) {
        // A new group gets its cluster's version.
        version::require_control_plane(cx, floor, plan)?;
        wanted.version = None;
    }
    let ours = launch::for_creation(cx, old, plan)?;
    if let Some(launch::Prepared { launch, .. }) = &ours {
        // From here on it is a group with a template like any other.
        let ami_type = if launch.settings.ami_id.is_some() { CUSTOM } else { &launch.ami_type };
        let (ami_type, launch_settings) = (Some(ami_type.to_owned()), Some(launch.settings.clone()));
        wanted = Settings { ami_type, launch_settings, disk_size: None, remote_access: None, ..wanted };
    }
    let wanted = &wanted;
    let mut new = Settings {
        scaling_config: wanted.scaling_config.for_creation(),
        launch_template: ours.as_ref().map(|it| it.template.clone()).or_else(|| template(wanted, old)),
        update_config: policy(wanted, old, |it| it.update_config.as_ref())?,
        node_repair_config: policy(wanted, old, |it| it.node_repair_config.as_ref())?,
        warm_pool_config: policy(wanted, old, |it| it.warm_pool_config.as_ref())?,
        ..wanted.clone()
    };
    let foreseen = ours.as_ref().map(|ours| TemplateVersion {
        number: ours.template.version.clone().unwrap_or_default(),
        sets_image: ours.launch.settings.ami_id.is_some(),
        sets_instance_type: ours.launch.settings.instance_type().is_some(),
        forbidden: None,
    });
    let found = match &foreseen {
        None => settle_template(cx, &mut new, old, plan)?,
        Some(foreseen) => Some(foreseen),
    };
    if let Some(old) = old {
        if old.launch_template.is_some()
            && new.launch_template.is_none()
            && !cx.spec.options.purge_launch_template
        {
            let cause = "`disk_size` and `remote_access` exclude a launch template, so the new group would lose its \
                         user data, security groups and all else; set them in the template, or give \
                         `purge_launch_template: true`";
            return Err(Error::refused(cause).into());
        }
        // What carries over depends on the cluster's version.
        cx.have.cluster_history.require(ClusterHistory)?;
        cx.await_cluster_upgrade(plan)?;
        new = inherit(new, wanted, old, found, cx.cluster()?)?;
    }
    if latest {
        // A new group that names no release gets the newest.
        new.release_version = None;
    }
    new.version = version::kubernetes_version(wanted, new.ami_type())?;
    check_consistent(&new, latest, found)?;
    check_version(cx, &new, plan)?;
    if let Some(ours) = &ours {
        new.ami_type = Some(ours.launch.ami_type.clone());
    }
    checks::check(cx, &new, old, found, plan)?;
    record_exposure(&new, old, plan);
    if let Some(old) = old {
        record_differences(cx, &new, old, found, plan)?;
    }
    // EKS works this type out from the template, and refuses to be told.
    new.ami_type.take_if(|ami_type| ami_type == CUSTOM);
    Ok(new)
}

fn policy<P: policies::Policy>(
    wanted: &Settings,
    old: Option<&Settings>,
    of: fn(&Settings) -> Option<&P>,
) -> Result<Option<P>> {
    policies::for_creation(of(wanted), old.and_then(of))
}

/// Whether `have` is what `new` creates, in all that no update of its configuration can change.
pub fn is_created_by(have: &Settings, new: &Settings) -> bool {
    let template_version = |it: &Settings| it.launch_template.as_ref().and_then(|it| it.version.clone());
    let is_pinned = new.launch_template.as_ref().is_some_and(|it| it.version.is_some() && !it.floats());
    (new.release_version.is_none() || new.release_version == have.release_version)
        && (!is_pinned || template_version(new) == template_version(have))
        && plan::has_fixed_settings(
            have,
            &Settings { ami_type: new.ami_type_to_send().cloned(), ..new.clone() },
        )
}

/// Whether moving from `old` to `stand_in` would take the pods to an older Kubernetes version, or to an
/// older AMI than `new` asks for.
pub fn is_outdated(stand_in: &Settings, old: &Settings, new: &Settings) -> bool {
    let minor_of = |it: &Settings| it.version.as_deref().and_then(minor);
    let releases = stand_in.release_version.as_deref().zip(new.release_version.as_deref());
    (minor_of(stand_in) < minor_of(old) && minor_of(stand_in) != minor_of(new))
        || releases.is_some_and(|(runs, wanted)| releases::is_older(stand_in.ami_type(), runs, wanted))
}

/// What creates `old` again. A description holds values that a create call may not.
pub fn settings_to_restore(old: &Settings, cluster: Option<&Cluster>) -> Settings {
    let has_template = old.launch_template.is_some();
    Settings {
        version: None,
        release_version: old.release_version.clone().filter(|_| can_keep_release(old, cluster)),
        launch_template: template(&Settings::default(), Some(old)),
        instance_types: old.instance_types.clone().filter(|types| !types.is_empty()),
        ami_type: old.ami_type.clone().filter(|_| !old.has_own_ami()),
        disk_size: old.disk_size.filter(|_| !has_template),
        ..old.clone()
    }
}

/// A new group runs the cluster's version, and a Windows AMI turns private after four months.
fn can_keep_release(old: &Settings, cluster: Option<&Cluster>) -> bool {
    cluster.map(|cluster| &cluster.version) == old.version.as_ref()
        && !old.has_own_ami()
        && !old.ami_type().starts_with("WINDOWS")
}

/// The launch template that the group is to have, given the one that `old` has.
fn template(wanted: &Settings, old: Option<&Settings>) -> Option<Template> {
    let inherited = old.and_then(|old| old.launch_template.as_ref());
    match (&wanted.launch_template, inherited) {
        (Some(named), Some(inherited)) if old.is_some_and(|old| old.uses(named)) => {
            Some(inherited.at(named.version.clone().or_else(|| inherited.version.clone())))
        }
        (Some(named), _) => Some(named.clone()),
        (None, _) if wanted.disk_size.is_some() || wanted.remote_access.is_some() => None,
        (None, inherited) => inherited.map(|inherited| inherited.at(inherited.version.clone())),
    }
}

/// Looks up the template of `new`. Only that shows whether `$Default` or `$Latest` would take an AMI back,
/// and `new` then keeps the version that `old` has.
fn settle_template<'a>(
    cx: &Cx<'a>,
    new: &mut Settings,
    old: Option<&Settings>,
    plan: &mut Plan,
) -> Planned<Option<&'a TemplateVersion>> {
    let found = look_up_template(cx, new.launch_template.as_ref(), plan)?;
    if let (Some(old), Some(found)) = (old, found)
        && !cx.spec.options.allow_downgrade
        && new.launch_template.as_ref().is_some_and(|it| it.floats() && old.uses(it))
        && version::is_older_template(Some(&found.number), old, plan)
    {
        new.launch_template = template(&Settings::default(), Some(old));
        return look_up_template(cx, new.launch_template.as_ref(), plan);
    }
    Ok(found)
}

fn look_up_template<'a>(
    cx: &Cx<'a>,
    template: Option<&Template>,
    plan: &mut Plan,
) -> Planned<Option<&'a TemplateVersion>> {
    let Some(template) = template.filter(|it| it.id.is_some() || it.name.is_some()) else { return Ok(None) };
    let (fact, need) = (cx.have.facts.template(template), Need::Template(template.clone()));
    let answer = cx.fact_for_check(fact, need, ("ec2", "the launch template"), plan)?;
    Ok(answer.and_then(|answer| checks::unless_missing(answer, plan)))
}

fn inherit(
    mut new: Settings,
    wanted: &Settings,
    old: &Settings,
    found: Option<&TemplateVersion>,
    cluster: Option<&Cluster>,
) -> Result<Settings> {
    fn fill<T: Clone + Default + PartialEq>(slot: &mut Option<T>, old: &Option<T>) {
        if slot.is_none() {
            *slot = old.clone().filter(|old| *old != T::default());
        }
    }
    new.scaling_config = wanted.scaling_config.over(old.scaling_config)?;
    fill(&mut new.labels, &old.labels);
    fill(&mut new.taints, &old.taints);
    fill(&mut new.capacity_type, &old.capacity_type);

    // What a template sets cannot be given beside it. One that cannot be read may set anything,
    // unless the old group had it too.
    let (sets_image, sets_type) = match (&new.launch_template, found) {
        (None, _) => (false, false),
        (Some(_), Some(found)) => (found.sets_image, found.sets_instance_type),
        (Some(template), None) => (!old.uses(template), !old.uses(template)),
    };
    if new.launch_template.is_none() {
        fill(&mut new.disk_size, &old.disk_size);
        if let Some(access) = &old.remote_access {
            new.remote_access = Some(new.remote_access.take().unwrap_or_default().over(access));
        }
    }
    if !sets_type {
        fill(&mut new.instance_types, &old.instance_types);
    }
    if !sets_image && !old.has_own_ami() {
        fill(&mut new.ami_type, &old.ami_type);
        let keeps_version = wanted.version.is_none() || wanted.version == old.version;
        if keeps_version && new.ami_type == old.ami_type && can_keep_release(old, cluster) {
            fill(&mut new.release_version, &old.release_version);
        }
    }
    Ok(new)
}

/// Refuses settings that contradict each other or their launch template.
fn check_consistent(new: &Settings, latest: bool, found: Option<&TemplateVersion>) -> Result<()> {
    let (template, custom) = (new.launch_template.as_ref(), new.has_own_ami());
    let chooses_image = latest
        || new.version.is_some()
        || new.release_version.is_some()
        || (new.ami_type.is_some() && !custom);
    if chooses_image && (custom || found.is_some_and(|found| found.sets_image)) {
        return Err(version::own_image());
    }
    if let Some(forbidden) = found.and_then(|found| found.forbidden) {
        return Err(Error::refused(format!(
            "its launch template sets {forbidden}, which EKS does not allow"
        )));
    }
    let cause = if template.is_some_and(|template| template.id.is_none() && template.name.is_none()) {
        "creating it needs `launch_template.id` or `launch_template.name`"
    } else if custom && (template.is_none() || found.is_some_and(|found| !found.sets_image)) {
        "`ami_type: CUSTOM` needs a `launch_template` that names an AMI"
    } else if new.instance_types.is_some() && found.is_some_and(|found| found.sets_instance_type) {
        "its launch template sets the instance type, so `instance_types` cannot be given"
    } else if new.remote_access.as_ref().is_some_and(|access| access.ec2_ssh_key.is_none()) {
        "`remote_access.source_sg` needs `remote_access.ec2_ssh_key`"
    } else {
        return Ok(());
    };
    Err(Error::refused(cause))
}

fn check_version(cx: &Cx<'_>, new: &Settings, plan: &mut Plan) -> Planned<()> {
    let running = cx.cluster()?.map(|cluster| &cluster.version);
    if let (Some(version), Some(running)) = (&new.version, running)
        && minor(version) < minor(running)
    {
        let cause = format!(
            "EKS creates a node group only at its cluster's version, which is {running} and not {version}"
        );
        return Err(Error::refused(cause).into());
    }
    let Some(version) = new.version.as_ref().or(running) else { return Ok(()) };
    version::check_ami_exists(new.ami_type(), version)?;
    version::require_control_plane(cx, version, plan)
}

/// Adds to the diff what a replacement changes beside the settings that made it necessary.
fn record_differences(
    cx: &Cx<'_>,
    new: &Settings,
    old: &Settings,
    found: Option<&TemplateVersion>,
    plan: &mut Plan,
) -> Planned<()> {
    config::plan(cx, old, &mut plan.diff)?;
    if let Some(version) = new.version.as_ref().or(cx.cluster()?.map(|cluster| &cluster.version)) {
        plan.diff.add("version", &old.version, version);
    }
    // What the new group neither names nor inherits is chosen by its template, or else by EKS.
    let has_own_ami = found.map_or(new.has_own_ami(), |found| found.sets_image);
    match &new.release_version {
        Some(release) => plan.diff.add("release_version", &old.release_version, release),
        None if has_own_ami => plan.diff.add("ami_type", old.ami_type(), CUSTOM),
        None => plan.diff.add("release_version", &old.release_version, "latest"),
    }
    if new.instance_types.is_none() {
        plan.diff.add("instance_types", old.instance_types.as_ref().filter(|types| !types.is_empty()), ());
    }
    match (&old.launch_template, &new.launch_template) {
        (Some(dropped), None) => {
            plan.diff.add("launch_template", dropped, ());
            plan.diff.cost("drops its launch template");
        }
        (Some(had), Some(kept)) if old.uses(kept) => {
            plan.diff.add("launch_template", had.at(had.version.clone()), kept)
        }
        (None, Some(_)) => {
            // The template decides these from now on.
            plan.diff.add("disk_size", old.disk_size.filter(|_| new.launch_settings.is_none()), ());
            plan.diff.add("remote_access", &old.remote_access, ());
        }
        _ => {}
    }
    Ok(())
}

/// Says what the new nodes let in or shut out, unlike the old ones. Neither shows in the group's status.
fn record_exposure(new: &Settings, old: Option<&Settings>, plan: &mut Plan) {
    let is_open = |it: &Settings| {
        it.remote_access.as_ref().is_some_and(|access| access.source_sg.as_ref().is_none_or(Vec::is_empty))
    };
    if is_open(new) && !old.is_some_and(is_open) {
        let port = if new.ami_type().starts_with("WINDOWS") { 3389 } else { 22 };
        plan.diff.cost(format!("opens port {port} to all"));
    }
    let leaves_al2 =
        old.is_some_and(|old| old.ami_type().starts_with("AL2_")) && new.ami_type().starts_with("AL2023_");
    if leaves_al2 && new.launch_template.is_none() {
        plan.diff.cost("lowers the IMDS hop limit to 1");
        plan.warn(
            "AL2023 nodes without a launch template have an IMDS hop limit of 1, so pods that used the node's \
             role lose it; give them roles of their own, or a template with a hop limit of 2",
        );
    }
}

//! Decides which version of our template a group is to run, and whether that must first be made.

use converge_common::secrets::MASK;
use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{Diff, Effect, Error, Fact, Fields, Kind, Retry, State, Stop, fields};
use converge_eks::child::FixedChanges;
use converge_eks::child::Need::Own as Needs;
use serde_json::{Value, json};

use super::facts::{Need, Own};
use super::family::{DEFAULT_AMI_TYPE, Family};
use super::members::is_empty;
use super::settings::{Launch, LaunchSettings};
use super::templates::{self, LATEST, OWNER_TAG, Version};
use super::write::TemplateWrite;
use super::{checks, data, images, security_groups};
use crate::facts::Need::Launch as OfLaunch;
use crate::group::{Cx, Plan, Planned};
use crate::settings::{CUSTOM, Origin, Settings, Template};

/// A template can have 50 tags, and one is ours.
const MOST_OTHER_TAGS: usize = 49;

/// The version of our template that a group runs.
pub struct Running<'a> {
    pub launch: Launch,
    version: &'a Version,
}

/// The version that a new group gets.
pub struct Prepared {
    pub launch: Launch,
    pub template: Template,
}

/// Whether the group's template has the name that ours would. Only the tag proves that it is ours.
pub(super) fn has_our_name(cx: &Cx<'_>, group: &Settings) -> bool {
    let name = group.launch_template.as_ref().and_then(|it| it.name.as_ref());
    name == Some(&templates::name(&cx.spec.cluster, &cx.spec.name))
}

/// Asks for the template, with the version that `group` runs, unless that has been read.
fn own<'a>(cx: &Cx<'a>, group: Option<&Settings>) -> Planned<&'a Own> {
    let live = cx.have.live().map(|live| &live.settings);
    let ours = live.into_iter().chain(group).filter(|it| has_our_name(cx, it));
    let mut versions: Vec<String> =
        ours.filter_map(|it| it.launch_template.as_ref()?.version.clone()).collect();
    versions.push(LATEST.to_owned());
    let fact = &cx.have.facts.launch.own;
    let read: Vec<String> = fact.known().into_iter().flat_map(|own| own.versions.keys().cloned()).collect();
    let is_enough = versions.iter().all(|version| read.contains(version));
    versions.extend(read);
    versions.sort();
    versions.dedup();

    let given = cx.spec.settings.launch_settings.iter().flat_map(|it| it.security_groups.iter().flatten());
    let group_names = given.filter(|it| !it.starts_with("sg-")).cloned().collect();
    let need = Needs(OfLaunch(Need::Template { versions, group_names }));
    match fact {
        Fact::Known(_) if !is_enough => Err(Stop::Needs(need)),
        _ => fact.require(need),
    }
}

/// Asks for the template of a group that seems to have ours, since the result shows its settings even if the
/// task names none. A denial fails only a plan that rests on the template.
pub fn ask_early(cx: &Cx<'_>) -> Planned<()> {
    let seems_ours = cx.have.live().is_some_and(|live| has_our_name(cx, &live.settings));
    if seems_ours && cx.spec.state == State::Present && matches!(cx.have.facts.launch.own, Fact::NotRead) {
        own(cx, None)?;
    }
    Ok(())
}

/// Whether someone has deleted the template of ours that `group` runs. EKS launches from its own copy, so the
/// group still scales, but it cannot roll.
pub fn is_lost(cx: &Cx<'_>, group: &Settings) -> bool {
    let id = group.launch_template.as_ref().and_then(|it| it.id.as_ref());
    let shows_it = |own: &Own| own.template.as_ref().is_some_and(|it| Some(&it.id) == id);
    let earlier = cx.memory.observations().filter_map(|then| then.facts.launch.own.known());
    has_our_name(cx, group)
        && cx.have.facts.launch.own.known().is_some_and(|now| !earlier.chain([now]).any(shows_it))
}

/// What `group` runs, if that is our template and the task does not name a template itself.
pub fn running<'a>(cx: &Cx<'a>, group: &Settings) -> Planned<Option<Running<'a>>> {
    let wanted = &cx.spec.settings;
    let Some(used) = group.launch_template.as_ref() else { return Ok(None) };
    if wanted.launch_template.is_some() || !has_our_name(cx, group) {
        return Ok(None);
    }
    let own = own(cx, Some(group))?;
    let is_used = |own: &Own| own.ours().is_some_and(|ours| Some(&ours.id) == used.id.as_ref());
    let was_seen = cx.memory.observations().any(|then| then.facts.launch.own.known().is_some_and(is_used));
    let lags = was_seen && own.template.is_none();
    if !is_used(own) && !lags {
        return Ok(None);
    }
    let number = used.version.as_deref().unwrap_or_default();
    let Some(version) = own.version(number) else {
        let cause = format!(
            "EC2 does not show version {number} of its launch template, which holds its `launch_settings`; if that \
             was deleted, name another version in `launch_template`"
        );
        return Err(Error::new(Kind::NotFound, cause).with_retry(Retry::Lag).into());
    };
    let ami_type = match group.has_own_ami() {
        true => version.ami_type.as_ref().or(wanted.ami_type.as_ref()).map_or(CUSTOM, String::as_str),
        false => group.ami_type(),
    };
    Ok(Some(Running { launch: data::read(&version.data, ami_type, cx.cluster()?)?, version }))
}

impl Running<'_> {
    /// Adds what EKS cannot change in place about a template: whether it names an AMI, and an instance type.
    pub fn add_fixed_changes(&self, wanted: &LaunchSettings, fixed: &mut FixedChanges) {
        let have = &self.launch.settings;
        if let Some(ami) = wanted.ami_id.as_ref().filter(|ami| ami.is_empty() == have.ami_id.is_some()) {
            fixed.add("launch_settings.ami_id", &have.ami_id, Some(ami).filter(|ami| !ami.is_empty()));
        }
        if wanted.template.is_some() && wanted.instance_type().is_some() != have.instance_type().is_some() {
            fixed.add("launch_settings.template.instance_type", have.instance_type(), wanted.instance_type());
        }
    }
}

/// The template of a new group, or of the successor of `old`, if it is to have one of ours.
pub fn for_creation(cx: &Cx<'_>, old: Option<&Settings>, plan: &mut Plan) -> Planned<Option<Prepared>> {
    let wanted = &cx.spec.settings;
    let running = old.map(|old| running(cx, old)).transpose()?.flatten();
    if wanted.launch_settings.is_none() && running.is_none() {
        return Ok(None);
    }
    let (inherited_type, base) = match (&running, old) {
        (Some(running), _) => (running.launch.ami_type.as_str(), running.launch.settings.clone()),
        (None, Some(old)) => (old.ami_type(), carried_over(cx, old, plan)?),
        (None, None) => (DEFAULT_AMI_TYPE, LaunchSettings::default()),
    };
    let named = wanted.ami_type.as_deref().filter(|it| *it != CUSTOM || running.is_none());
    let (launch, data) = resolve(cx, named.unwrap_or(inherited_type), &base, running.as_ref(), plan)?;
    let capacity_type = wanted.capacity_type.as_ref().or(old.and_then(|old| old.capacity_type.as_ref()));
    let image = checks::check(cx, (&launch, &data), &base, capacity_type, plan)?;
    if let Some(old) = old {
        let before = match &running {
            Some(running) => images::with_its_size(cx, &running.launch),
            None => LaunchSettings::default().with_size(old.disk_size),
        };
        record(&before, &images::with_its_size(cx, &launch), &mut plan.diff);
    }
    let data = data::with_disks_of(image, &launch.settings, data)?;
    let template = version_for(cx, &launch, data, running.as_ref())?;
    Ok(Some(Prepared { launch, template }))
}

/// What a group without our template passes on to a successor with one.
fn carried_over(cx: &Cx<'_>, old: &Settings, plan: &mut Plan) -> Planned<LaunchSettings> {
    if is_lost(cx, old) {
        plan.diff.cost("has only the `launch_settings` that the task states");
    } else if old.launch_template.is_some() {
        if !cx.spec.options.purge_launch_template {
            let cause = "`launch_settings` makes a template of its own, so the new group would lose the user data, \
                         security groups and all else of the old one's; state them in `launch_settings`, and give \
                         `purge_launch_template: true`";
            return Err(Error::refused(cause).into());
        }
        plan.diff.add("launch_template", &old.launch_template, ());
        plan.diff.cost("drops its launch template");
    }
    let states_limit =
        cx.spec.settings.launch_settings.as_ref().is_some_and(|it| it.imds_hop_limit.is_some());
    // Without a template, EKS gives AL2023 a limit of 1 and the other families 2.
    if !states_limit && (old.launch_template.is_some() || !old.ami_type().starts_with("AL2023")) {
        plan.diff.cost("sets the IMDS hop limit to 1");
        plan.warn(
            "the new nodes have an IMDS hop limit of 1, so pods that used the node's role lose it; give them roles \
             of their own, or set `launch_settings.imds_hop_limit: 2`",
        );
    }
    let key = old.remote_access.as_ref().and_then(|access| access.ec2_ssh_key.as_ref());
    let template = key.map(|key| fields::of(json!({"key_name": key})));
    if key.is_some() {
        plan.diff.cost("closes the port that EKS opened for `remote_access`");
    }
    Ok(LaunchSettings { template, ..LaunchSettings::default() }.with_size(old.disk_size))
}

/// The version that a group which stays must roll to, if any.
pub fn for_roll(cx: &Cx<'_>, have: &Settings, plan: &mut Plan) -> Planned<Option<Template>> {
    if !cx.spec.settings.names_launch_settings() {
        return Ok(None);
    }
    let Some(running) = running(cx, have)? else { return Ok(None) };
    let old = &running.launch;
    let (launch, data) = resolve(cx, &old.ami_type, &old.settings, Some(&running), plan)?;
    if launch == *old && data::includes(&running.version.data, &data) {
        return Ok(None);
    }
    let image = checks::check(cx, (&launch, &data), &old.settings, have.capacity_type.as_ref(), plan)?;
    record(&images::with_its_size(cx, old), &images::with_its_size(cx, &launch), &mut plan.diff);
    let data = data::with_disks_of(image, &launch.settings, data)?;
    let new = version_for(cx, &launch, data, Some(&running))?;
    plan.diff.add("launch_template", have.launch_template.as_ref().map(|it| it.at(it.version.clone())), &new);
    Ok(Some(new))
}

/// The task's settings over `base`, as they will be read back, and their data.
fn resolve(
    cx: &Cx<'_>,
    ami_type: &str,
    base: &LaunchSettings,
    running: Option<&Running<'_>>,
    plan: &mut Plan,
) -> Planned<(Launch, Value)> {
    let (wanted, family) = (&cx.spec.settings, Family::of(ami_type)?);
    let (own, cluster) = (own(cx, None)?, cx.cluster()?);
    let access = wanted.remote_access.clone().unwrap_or_default();
    access.check_fits_a_template().map_err(|error| error.with_kind(Kind::Refused))?;

    // After a replacement that failed, the template alone holds the text that `carried_over` masks.
    let latest =
        own.versions.get(LATEST).and_then(Option::as_ref).filter(|_| own.is_ours && running.is_none());
    let left = latest.and_then(|it| data::read(&it.data, it.ami_type.as_ref()?, cluster).ok());
    let masked = left.as_ref().map_or(base, |left| &left.settings);

    let given = wanted.launch_settings.clone().unwrap_or_default().with_size(wanted.disk_size);
    let mut settings = given.over(base, masked, family)?;
    if let Some(key) = access.ec2_ssh_key {
        settings.template.get_or_insert_default().insert("key_name".to_owned(), key.into());
    }
    security_groups::resolve_names(cx, &mut settings, plan)?;
    images::hold_back_older(cx, &mut settings, base, plan)?;
    let data = data::render(&Launch { ami_type: ami_type.to_owned(), settings }, cluster)?;
    Ok((data::read(&data, ami_type, cluster)?, data))
}

/// A version that has this data: one that exists, or else the next.
fn version_for(
    cx: &Cx<'_>,
    launch: &Launch,
    data: Value,
    running: Option<&Running<'_>>,
) -> Planned<Template> {
    let (own, cluster) = (own(cx, None)?, cx.cluster()?);
    let (name, ami_type) = (templates::name(&cx.spec.cluster, &cx.spec.name), launch.ami_type.clone());
    let Some(template) = &own.template else {
        let given = cx.spec.tags.for_creation()?.unwrap_or_default();
        let mut tags: Tags = given.into_iter().take(MOST_OTHER_TAGS).collect();
        tags.insert(OWNER_TAG.to_owned(), templates::owner(&cx.spec.cluster, &cx.spec.name));
        let write = TemplateWrite::Create { name: name.clone(), tags, ami_type, data };
        let origin = Origin::Planned(Box::new(write));
        return Ok(Template { id: None, name: Some(name), version: Some("1".to_owned()), origin });
    };
    if !own.is_ours {
        let cause =
            format!("its launch template would be {name}, and that name is taken by one without our tag");
        return Err(Error::refused(cause).into());
    }
    let at = |number: u64, origin| Template {
        id: Some(template.id.clone()),
        name: None,
        version: Some(number.to_string()),
        origin,
    };
    // The bytes of the user data count too: a version from an earlier cluster of this name would join that one.
    let fits = |it: &&Version| {
        it.ami_type.as_ref() == Some(&ami_type)
            && it.data["user_data"].as_str().unwrap_or_default()
                == data["user_data"].as_str().unwrap_or_default()
            && data::includes(&it.data, &data)
            && data::read(&it.data, &ami_type, cluster).is_ok_and(|found| found == *launch)
    };
    if let Some(found) = own.versions.values().flatten().filter(fits).map(|it| it.number).min() {
        return Ok(at(found, Origin::Ours));
    }
    if let Some(edited) =
        running.map(|it| it.version).filter(|it| it.ami_type.is_none() && !it.unknown.is_empty())
    {
        let cause = format!(
            "version {} of its launch template sets {}, which this release does not know and a new \
             version would lose",
            edited.number,
            list(&edited.unknown)
        );
        return Err(Error::refused(cause).into());
    }
    let number = 1 + own.versions.values().flatten().map(|it| it.number).fold(template.latest, u64::max);
    let effect = if running.is_some() { Effect::Update } else { Effect::Create };
    let write = TemplateWrite::AddVersion { name, id: template.id.clone(), number, effect, ami_type, data };
    Ok(at(number, Origin::Planned(Box::new(write))))
}

/// Adds the members that change to `diff`.
fn record(old: &LaunchSettings, new: &LaunchSettings, diff: &mut Diff) {
    let (mut before, mut after) = (fields::of(json!(old)), fields::of(json!(new)));
    if old.user_data.is_some() && new.user_data.is_some() && old.user_data != new.user_data {
        after["user_data"] = format!("{MASK} (changed)").into();
    }
    // What forces a replacement is there already, under its whole path.
    for path in
        diff.before.keys().chain(diff.after.keys()).filter_map(|it| it.strip_prefix("launch_settings."))
    {
        for side in [&mut before, &mut after] {
            match path.split_once('.') {
                Some((name, inner)) => {
                    side.get_mut(name).and_then(|it| it.as_object_mut()?.shift_remove(inner))
                }
                None => side.shift_remove(path),
            };
        }
    }
    let is_same =
        |(name, new): &(&String, &Value)| before.get(*name).map_or(is_empty(new), |old| old == *new);
    let same: Vec<String> = after.iter().filter(is_same).map(|(name, _)| name.clone()).collect();
    for side in [&mut before, &mut after] {
        side.retain(|name, _| !same.contains(name));
    }
    let unless_empty = |side: Fields| Some(side).filter(|side| !side.is_empty());
    diff.add("launch_settings", unless_empty(before), unless_empty(after));
}

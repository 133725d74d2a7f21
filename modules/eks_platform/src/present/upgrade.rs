//! The upgrade's part, and which versions are left to it.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Fields, Part, Report, Results, Run, fields, reads, text};
use converge_eks::Resource;
use converge_eks::names::{KubernetesVersion, minor};
use eks_addon::catalogue::{Version, rank};
use eks_upgrade::Limits;
use serde_json::{Value, json};

use super::{Blueprint, CLUSTER, Stage, UPGRADE, made, upgrade_mark};
use crate::document::{Document, Item, List, supply};
use crate::marks::UPGRADE_TAG;
use crate::survey::Survey;
use crate::unlisted::Unlisted;

/// What EKS gives a group that names no AMI type.
const USUAL_AMI: &str = "AL2023_x86_64_STANDARD";
const AL2_INSIGHT: &str = "Amazon Linux 2 compatibility";

/// The control plane's versions. They are the same when only nodes and add-ons are left to follow.
pub struct Upgrade {
    running: String,
    target: String,
}

impl Upgrade {
    /// There is one if `version` is above the cluster's, or if an earlier run did not finish its own.
    pub fn wanted(document: &Document, survey: &Survey) -> Option<Self> {
        let cluster = survey.cluster.as_ref()?;
        let (running, wanted) = (cluster.version.clone(), document.params.version.as_ref());
        if let Some(target) = wanted.map(KubernetesVersion::floor).filter(|it| minor(it) > minor(&running)) {
            return Some(Self { running, target: target.to_owned() });
        }
        let has_moved = cluster.tags.get(UPGRADE_TAG).is_some_and(|from| minor(from) < minor(&running));
        let goes_back = wanted.is_some_and(|it| !it.is_minimum() && it.floor() != running);
        (has_moved && !goes_back).then(|| Self { target: running.clone(), running })
    }

    pub fn target(&self) -> &str {
        &self.target
    }
}

fn version_of(group: &Item) -> Option<KubernetesVersion> {
    group.text("version").map(|version| KubernetesVersion(version.to_owned()))
}

fn release_of(group: &Item) -> Option<&str> {
    group.text("release_version").filter(|release| !release.eq_ignore_ascii_case("latest"))
}

impl Blueprint<'_> {
    fn skipped_by_document(&self, argument: &str) -> BTreeSet<String> {
        let names =
            self.document.params.upgrade.as_ref().and_then(|options| options.get(argument)?.as_array());
        names.into_iter().flatten().filter_map(|name| name.as_str().map(str::to_owned)).collect()
    }

    fn names_its_ami(&self, group: &Item) -> bool {
        let there = self.survey.find(group.list, &group.id);
        let is_custom =
            group.text("ami_type").or(there.and_then(|it| it.ami_type.as_deref())) == Some("CUSTOM");
        !group.get("launch_settings")["ami_id"].is_null() || (is_custom && group.has("launch_template"))
    }

    /// Whether a group names an image or a version that only its own part can give it, and only the
    /// upgraded cluster may take.
    pub(super) fn group_follows_upgrade(&self, group: &Item) -> bool {
        let Some(upgrade) = &self.upgrade else { return false };
        let there = self.survey.find(group.list, &group.id);
        let is_ahead = version_of(group).is_some_and(|it| minor(it.floor()) > minor(&upgrade.running));
        let is_beyond_the_upgrade =
            there.is_none() || self.skipped_by_document("skip_nodegroups").contains(&group.id);
        self.names_its_ami(group)
            || release_of(group)
                .is_some_and(|release| there.and_then(|it| it.release_version.as_deref()) != Some(release))
            || (is_ahead && is_beyond_the_upgrade)
    }

    /// Whether the upgrade leaves a listed group alone.
    fn is_held(&self, group: &Item, upgrade: &Upgrade) -> bool {
        self.group_follows_upgrade(group)
            || release_of(group).is_some()
            || version_of(group)
                .is_some_and(|it| !it.is_minimum() && minor(it.floor()) <= minor(&upgrade.running))
            || self.skipped_by_document("skip_nodegroups").contains(&group.id)
    }

    /// The upgrade rolls a group to the newest AMI anyway, so its own part does not roll it first.
    pub(super) fn leave_version_to_upgrade(&self, group: &Item, arguments: &mut Fields) {
        let Some(upgrade) = self.upgrade.as_ref().filter(|upgrade| !self.is_held(group, upgrade)) else {
            return;
        };
        if version_of(group).is_none_or(|it| minor(it.floor()) <= minor(&upgrade.target)) {
            arguments.retain(|name, _| name != "version" && name != "release_version");
        }
    }

    pub(super) fn add_upgrade(&mut self, unlisted: &Unlisted) {
        let (eks, document, name) = (self.eks, self.document, self.document.name());
        let Some(upgrade) = &self.upgrade else {
            self.warn_of_groups_behind(unlisted);
            if self.survey.cluster.as_ref().is_some_and(|cluster| cluster.tags.contains_key(UPGRADE_TAG)) {
                let work = async move |run: &Run<'_>, _: &_| {
                    upgrade_mark::clear(run, eks, name).await.map(|()| Report::default())
                };
                self.add(Stage::Upgrade, Part::new(UPGRADE, work).on(CLUSTER));
            }
            return;
        };
        let (arguments, limits) = self.limits(upgrade, unlisted);
        let (whole, as_planned) = (self.run, self.past_mended_insights(&arguments));
        let (running, known) = (upgrade.running.clone(), self.foreseen_by_survey());
        let groups: Vec<&Item> =
            document.items(List::Nodegroups).filter(|it| !self.group_follows_upgrade(it)).collect();
        let used: Vec<String> = groups.iter().map(|group| group.path()).collect();
        let work = async move |run: &Run<'_>, earlier: &Results| {
            let mut foreseen = known.clone();
            foreseen.extend(groups.iter().filter_map(|group| foreseen_group(name, group, earlier)));
            upgrade_mark::set(run, eks, name, &running).await?;
            let arguments = if run.is_check() { &as_planned } else { &arguments };
            let attempt =
                || reads::foreseeing(foreseen.clone(), eks_upgrade::limited(arguments, &limits, run));
            let mut outcome = attempt().await;
            // An insight whose cause is mended stays on show for up to a day, and a plan refreshes none.
            let is_held_by_insights =
                outcome.as_ref().is_err_and(|it| it.lacks.as_deref() == Some(eks_upgrade::INSIGHTS));
            if is_held_by_insights && run.is_check() && !whole.is_check() {
                Box::pin(eks_upgrade::refresh_insights(whole, eks, name)).await?;
                outcome = attempt().await;
            }
            let report = outcome?;
            upgrade_mark::clear(run, eks, name).await?;
            Ok(report)
        };
        let part = used.into_iter().fold(Part::new(UPGRADE, work), Part::using);
        self.add(Stage::Upgrade, part.on(CLUSTER).at("version"));
    }

    /// A control plane that was raised by other means starts no upgrade, so nothing moves its groups.
    fn warn_of_groups_behind(&self, unlisted: &Unlisted) {
        let (document, list) = (self.document, List::Nodegroups);
        let Some(cluster) = self.survey.cluster.as_ref().filter(|_| document.params.version.is_some()) else {
            return;
        };
        let (running, skipped) = (&cluster.version, self.skipped_by_document("skip_nodegroups"));
        let is_spoken_for = |name: &str| match document.item(list, name) {
            Some(group) => {
                let states = |it: KubernetesVersion| !it.is_minimum() || minor(it.floor()) >= minor(running);
                self.names_its_ami(group)
                    || release_of(group).is_some()
                    || version_of(group).is_some_and(states)
            }
            None => {
                document.is_unmanaged(&list.path(name)) || (document.params.prune && unlisted.has(list, name))
            }
        };
        let behind = self.survey.contents.nodegroups.iter().filter_map(|(name, group)| {
            let version = group.version.as_ref().filter(|it| minor(it) < minor(running))?;
            let stays = !group.lifecycle.is_deleting() && group.stands_in_for().is_none();
            (stays && !skipped.contains(name) && !is_spoken_for(name))
                .then(|| format!("{} on {version}", list.path(name)))
        });
        let behind: Vec<String> = behind.collect();
        if !behind.is_empty() {
            self.run.warn(format!(
                "the control plane is on {running}, with {}; run eks_upgrade with `version: \"{running}\"`, or give \
                 each group that `version`",
                text::list(behind)
            ));
        }
    }

    /// The arguments of eks_upgrade, and the versions beyond which it moves nothing.
    fn limits(&self, upgrade: &Upgrade, unlisted: &Unlisted) -> (Value, Limits) {
        let (document, survey) = (self.document, self.survey);
        let mut arguments = document.params.upgrade.clone().unwrap_or_default();
        arguments.extend(fields::of(json!({"name": document.name(), "version": upgrade.target})));
        document.pass_kubernetes(&mut arguments);

        let [mut groups, mut addons] = [(List::Nodegroups, "skip_nodegroups"), (List::Addons, "skip_addons")]
            .map(|(list, argument)| {
                let is_left = |name: &&String| {
                    let is_others = !document.lists(list, name) && document.is_unmanaged(&list.path(name));
                    is_others || (document.params.prune && unlisted.has(list, name))
                };
                let mut skipped = self.skipped_by_document(argument);
                skipped.extend(survey.members(list).keys().filter(is_left).cloned());
                skipped
            });
        let mut pins = BTreeMap::new();
        for group in document.items(List::Nodegroups) {
            if self.group_follows_upgrade(group) && !survey.contents.nodegroups.contains_key(&group.id) {
                groups.remove(&group.id);
            } else if self.is_held(group, upgrade) {
                groups.insert(group.id.clone());
            } else if let Some(pin) = version_of(group).filter(|it| !it.is_minimum()) {
                pins.insert(Resource::Nodegroup(group.id.clone()), pin.floor().to_owned());
            }
        }
        for addon in document.items(List::Addons) {
            let pin = addon.text("version").and_then(|version| Version::of(version).exact());
            let installed = survey.find(addon.list, &addon.id).and_then(|it| it.version.as_deref());
            let Some((pin, installed)) = pin.zip(installed) else { continue };
            if rank(pin) <= rank(installed) {
                addons.insert(addon.id.clone());
            } else {
                pins.insert(Resource::Addon(addon.id.clone()), pin.to_owned());
            }
        }
        arguments.extend(fields::of(json!({"skip_nodegroups": groups, "skip_addons": addons})));
        let added_groups =
            (&groups - &self.skipped_by_document("skip_nodegroups")).into_iter().map(Resource::Nodegroup);
        let added_addons =
            (&addons - &self.skipped_by_document("skip_addons")).into_iter().map(Resource::Addon);
        (arguments.into(), Limits { pins, may_be_gone: added_groups.chain(added_addons).collect() })
    }

    /// The arguments to plan with. EKS cannot know that the first stage replaces the last groups on Amazon
    /// Linux 2. At its turn, the upgrade refreshes the insights and judges them all.
    fn past_mended_insights(&self, arguments: &Value) -> Value {
        let is_old = |ami: &str| ami.starts_with("AL2_");
        let is_replaced = |name: &String| {
            let group =
                self.document.item(List::Nodegroups, name).filter(|it| !self.group_follows_upgrade(it));
            group.and_then(|it| it.text("ami_type")).is_some_and(|ami| !is_old(ami))
        };
        let groups = self.survey.contents.nodegroups.iter();
        let old: Vec<_> =
            groups.filter(|(_, it)| it.ami_type.as_deref().is_some_and(is_old)).map(|it| it.0).collect();
        let mut arguments = arguments.clone();
        if !old.is_empty() && old.into_iter().all(is_replaced) {
            let ignored = arguments["ignore_insights"].as_array().cloned().unwrap_or_default();
            arguments["ignore_insights"] = [ignored, vec![AL2_INSIGHT.into()]].concat().into();
        }
        arguments
    }

    /// The add-ons that the first stage installs, and the stand-ins that it retires.
    fn foreseen_by_survey(&self) -> BTreeMap<String, Value> {
        let (document, mut foreseen) = (self.document, BTreeMap::new());
        for (addon, offer) in &self.offers {
            if self.stages.get(&List::Addons.path(addon)) == Some(&Stage::Build) {
                let made = made(
                    json!({"addon_name": addon, "addon_arn": "", "addon_version": offer.default_version}),
                );
                foreseen.insert(Resource::Addon(addon.clone()).key(document.name()), made);
            }
        }
        for (name, group) in &self.survey.contents.nodegroups {
            let real = group.stands_in_for().map(|real| List::Nodegroups.path(real));
            if real.is_some_and(|real| self.stages.get(&real) == Some(&Stage::Build)) {
                foreseen.insert(Resource::Nodegroup(name.clone()).key(document.name()), Value::Null);
            }
        }
        foreseen
    }
}

/// A group as its own part will have created or replaced it, if that is what it has planned.
fn foreseen_group(cluster: &str, group: &Item, earlier: &Results) -> Option<(String, Value)> {
    let planned = |name: &str| earlier.field(&group.path(), name);
    if !planned("status").is_null() {
        return None;
    }
    let mut members = fields::of(json!({"nodegroup_name": group.id, "nodegroup_arn": ""}));
    for name in ["version", "ami_type", "scaling_config"] {
        supply(&mut members, name, planned(name));
    }
    supply(&mut members, "ami_type", USUAL_AMI);
    Some((Resource::Nodegroup(group.id.clone()).key(cluster), made(members.into())))
}

//! The tasks for node groups, Fargate profiles and add-ons.

use std::borrow::Cow;

use converge_common::{Fields, fields};
use converge_eks::child::{Child, ChildKind, STAND_IN_TAG};
use converge_eks::{Cluster, Described, Resource};
use eks_addon::{Addon, EksAddon};
use eks_nodegroup::{EksNodegroup, Nodegroup};
use fargate_profile::{FargateProfile, Profile};
use serde_json::{Value, json};

use super::task::{Draft, Export};
use crate::contents::Contents;

type Found<S> = (Resource, Described<Child<S>>);

pub fn add_nodegroups(cluster: &Cluster, contents: &Contents, export: &mut Export) {
    for found in &contents.nodegroups {
        let (resource, group) = &*or_its_successor::<Nodegroup>(found, &contents.nodegroups, export);
        let Some(mut arguments) = arguments::<Nodegroup>(cluster, resource, group, export) else { continue };
        // An upgrade, a patch and the autoscaler move these.
        arguments["version"] = Value::Null;
        arguments["release_version"] = Value::Null;
        arguments["scaling_config"]["desired_size"] = Value::Null;
        arguments["labels"] = json!(group.settings.labels.clone().unwrap_or_default());
        arguments["taints"] = json!(group.settings.taints.clone().unwrap_or_default());
        if contents.launches.get(&found.0).is_some_and(|launch| launch.add_to_task(&mut arguments)) {
            export.warnings.push(format!("the export holds the user data of {resource}; keep it private"));
        }
        let (ami_type, version) = (group.settings.ami_type(), &cluster.version);
        if eks_nodegroup::check_ami_exists(ami_type, version).is_err() {
            export.warnings.push(format!(
                "the exported task cannot make {resource} again, since EKS has no {ami_type} AMI for {version}"
            ));
        }
        export.add::<EksNodegroup>(Draft {
            section: "nodegroups",
            subject: resource.to_string(),
            arguments,
            described: &group.fields,
            covered: &["nodegroup_name", "nodegroup_arn", "resources"],
            wait: true,
        });
    }
}

pub fn add_profiles(cluster: &Cluster, contents: &Contents, export: &mut Export) {
    for found in &contents.fargate_profiles {
        let (resource, profile) = &*or_its_successor::<Profile>(found, &contents.fargate_profiles, export);
        let Some(mut arguments) = arguments::<Profile>(cluster, resource, profile, export) else { continue };
        // EKS returns these in any order, and two exports of the same profile should be equal.
        for name in ["subnets", "selectors"] {
            if let Some(items) = arguments[name].as_array_mut() {
                items.sort_by_key(Value::to_string);
            }
        }
        export.add::<FargateProfile>(Draft {
            section: "fargate_profiles",
            subject: resource.to_string(),
            arguments,
            described: &profile.fields,
            covered: &["fargate_profile_name", "fargate_profile_arn", "pod_execution_role_arn"],
            wait: true,
        });
    }
}

/// The add-ons that `is_due` picks. None is waited for, since one with no nodes never becomes ACTIVE.
pub fn add_addons(
    cluster: &Cluster,
    contents: &Contents,
    is_due: impl Fn(&Resource) -> bool,
    export: &mut Export,
) {
    for (resource, addon) in contents.addons.iter().filter(|(resource, _)| is_due(resource)) {
        let Some(mut arguments) = arguments::<Addon>(cluster, resource, addon, export) else { continue };
        arguments["version"] = json!(addon.settings.version.as_ref().map(|version| format!(">={version}")));
        if arguments["configuration"].is_null() {
            arguments["configuration"] = json!({});
        }
        if let Some(configuration) = &addon.settings.configuration
            && configuration.holds_secrets()
        {
            arguments["configuration"] = configuration.meaning.clone();
            export.warnings.push(format!(
                "the export holds secrets of {resource}, from its configuration; keep it private"
            ));
        }
        let owned = contents.associations.iter().filter(|it| it.owner_arn.as_ref() == Some(&addon.arn));
        arguments["pod_identity_associations"] = owned.map(|it| owned_association(&it.fields)).collect();
        // A new cluster comes with its own copies of some add-ons. An update keeps what was edited in the cluster.
        arguments["resolve_conflicts"] = "OVERWRITE_ON_CREATE".into();
        export.add::<EksAddon>(Draft {
            section: "addons",
            subject: resource.to_string(),
            arguments,
            described: &addon.fields,
            covered: &[
                "addon_name",
                "addon_arn",
                "addon_version",
                "configuration_values",
                "publisher",
                "owner",
                "marketplace_information",
            ],
            wait: false,
        });
    }
}

/// An association's settings. The add-on's schema decides which of them it can take.
fn owned_association(described: &Fields) -> Fields {
    let settings = ["service_account", "role_arn", "target_role_arn", "disable_session_tags", "policy"];
    let set = described.iter().filter(|(name, value)| settings.contains(&name.as_str()) && **value != false);
    set.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// In the middle of a replacement, a stand-in may be all that holds a resource's settings. It is then
/// exported as that resource, so that a rebuilt cluster does not lack it.
fn or_its_successor<'a, K: ChildKind>(
    found: &'a Found<K::Settings>,
    all: &[Found<K::Settings>],
    export: &mut Export,
) -> Cow<'a, Found<K::Settings>> {
    let (resource, child) = found;
    let Some(real) = child.tags.get(STAND_IN_TAG).map(|name| K::resource(name.clone())) else {
        return Cow::Borrowed(found);
    };
    let is_usable = |it: &Child<K::Settings>| !it.lifecycle.is_deleting() && !it.lifecycle.has_failed();
    if !is_usable(child) || all.iter().any(|(other, it)| *other == real && is_usable(it)) {
        return Cow::Borrowed(found);
    }
    export.warnings.push(format!("{real} is being replaced, so its task has the settings of {resource}"));
    let mut successor = child.clone();
    successor.value.tags.remove(STAND_IN_TAG);
    successor.fields.insert("tags".to_owned(), json!(successor.value.tags));
    Cow::Owned((real, successor))
}

/// The arguments that create `child` again. If a task for it could not leave it alone, a warning instead.
fn arguments<K: ChildKind>(
    cluster: &Cluster,
    resource: &Resource,
    child: &Child<K::Settings>,
    export: &mut Export,
) -> Option<Value> {
    let (Resource::Nodegroup(name) | Resource::FargateProfile(name) | Resource::Addon(name)) = resource
    else {
        return None;
    };
    let lifecycle = &child.lifecycle;
    let why_not = match child.tags.get(STAND_IN_TAG) {
        Some(real) => Some(format!("stands in for {real} during a replacement")),
        None => {
            (lifecycle.is_deleting() || lifecycle.has_failed()).then(|| format!("is {}", lifecycle.status))
        }
    };
    if let Some(why) = why_not {
        export.warnings.push(format!("the export leaves out {resource}, which {why}"));
        return None;
    }
    let mut arguments = fields::of(json!({"cluster_name": cluster.name, "name": name}));
    let settings = K::settings_to_restore(&child.settings, Some(cluster));
    arguments.extend(fields::of(json!(settings)));
    Some(arguments.into())
}

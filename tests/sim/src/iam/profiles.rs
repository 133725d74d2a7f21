//! Instance profiles. The rules are from the IAM API reference, under each call's name.

use super::call::{Answer, Cx, Keys, already_exists, check_name, no_such_entity, within};
use super::store::{Profile, Role};
use super::{roles, use_by_eks};
use crate::query::{self, Tags, tag_members};
use crate::sts::arn_part;
use crate::wire::{Refusal, Result, element, require, timestamp};

/// A profile as lists show it, without its tags.
fn summary(cx: &Cx, name: &str, role: Option<&Role>) -> String {
    let path = cx.state.iam.profiles.get(name).map_or("/", |profile| &profile.path);
    [
        element("Path", path),
        element("InstanceProfileName", name),
        element("InstanceProfileId", format!("AIPA{:017X}", crc32fast::hash(name.as_bytes()))),
        element("Arn", cx.arn_of(&format!("instance-profile{path}{name}"))),
        element("CreateDate", timestamp(role.map_or(0.0, |role| role.created_at))),
        query::list("Roles", role.map(roles::summary)),
    ]
    .concat()
}

fn role_in<'a>(cx: &'a Cx, name: &str) -> Option<&'a Role> {
    cx.state.iam.roles.get(cx.state.iam.instance_profiles.get(name)?)
}

fn missing(name: &str) -> Refusal {
    no_such_entity(format!("Instance Profile {name} cannot be found."))
}

/// The name of the profile that the call is about, which must exist.
fn existing<'a>(cx: &Cx<'a>) -> Result<&'a str> {
    let name = cx.required("InstanceProfileName")?;
    let exists = cx.state.iam.profiles.contains_key(name) || role_in(cx, name).is_some();
    if exists { Ok(name) } else { Err(missing(name)) }
}

pub(super) fn create(cx: &mut Cx) -> Answer {
    let (name, path) = (cx.required("InstanceProfileName")?, cx.request.param("Path").unwrap_or("/"));
    check_name("instanceProfileName", name, 128)?;
    require!(existing(cx).is_err(), already_exists, "Instance Profile {name} already exists.");
    let arn = cx.arn_of(&format!("instance-profile{path}{name}"));
    let mut profile = Profile { arn, path: path.into(), tags: Tags::new() };
    Keys::Exact.tag(cx.request, &mut profile.tags)?;
    cx.state.iam.profiles.insert(name.into(), profile);
    get(cx)
}

pub(super) fn get(cx: &mut Cx) -> Answer {
    let name = existing(cx)?;
    let tags = cx.state.iam.profiles.get(name).map(|profile| tag_members(&profile.tags)).unwrap_or_default();
    let xml = summary(cx, name, role_in(cx, name)) + &query::list("Tags", tags);
    Ok(Some(format!("<InstanceProfile>{xml}</InstanceProfile>")))
}

pub(super) fn list(cx: &mut Cx) -> Answer {
    let (iam, prefix) = (&cx.state.iam, cx.request.param("PathPrefix").unwrap_or("/"));
    let made = iam.profiles.iter().map(|(name, profile)| (name, profile.path.as_str(), &profile.arn));
    let seeded = iam.instance_profiles.iter().filter(|(name, _)| !iam.profiles.contains_key(*name));
    let all = made.chain(seeded.map(|(name, role)| (name, "/", role)));
    let listed =
        all.filter(|(_, path, arn)| path.starts_with(prefix) && arn_part(arn, 4) == cx.caller.account);
    let members = listed.map(|(name, ..)| (name.clone(), summary(cx, name, role_in(cx, name))));
    cx.page("InstanceProfiles", members.collect())
}

pub(super) fn list_for_role(cx: &mut Cx) -> Answer {
    let role = cx.role()?.clone();
    let names = use_by_eks::instance_profiles(cx.state, &role.arn);
    cx.page(
        "InstanceProfiles",
        names.iter().map(|name| (name.clone(), summary(cx, name, Some(&role)))).collect(),
    )
}

pub(super) fn add_role(cx: &mut Cx) -> Answer {
    let (name, arn) = (existing(cx)?, cx.role()?.arn.clone());
    within("InstanceSessionsPerInstanceProfile", 1, 1 + usize::from(role_in(cx, name).is_some()))?;
    cx.state.iam.instance_profiles.insert(name.into(), arn);
    Ok(None)
}

pub(super) fn remove_role(cx: &mut Cx) -> Answer {
    let (name, arn) = (cx.required("InstanceProfileName")?, cx.role()?.arn.clone());
    if !use_by_eks::instance_profiles(cx.state, &arn).iter().any(|profile| profile == name) {
        return Err(missing(name));
    }
    if cx.state.iam.instance_profiles.remove(name).is_none() {
        cx.state.iam.emptied_profiles.insert(name.into());
    }
    Ok(None)
}

pub(super) fn delete(cx: &mut Cx) -> Answer {
    let name = existing(cx)?;
    require!(
        role_in(cx, name).is_none(),
        |message| Refusal::new(409, "DeleteConflict", message),
        "Cannot delete entity, must remove roles from instance profile first."
    );
    cx.state.iam.profiles.remove(name);
    Ok(None)
}

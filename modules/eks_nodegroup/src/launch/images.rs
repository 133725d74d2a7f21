//! An AMI of the user's own: whether it is of the family that the task names, and newer than the group's.

use converge_common::{Error, Kind, Result};
use converge_eks::child::Need::Own;

use super::facts::{Image, Need};
use super::family::Family;
use super::settings::{Launch, LaunchSettings};
use crate::facts::Need::Launch as OfLaunch;
use crate::group::{Cx, Plan, Planned};

pub fn find<'a>(cx: &Cx<'a>, new: &LaunchSettings, plan: &mut Plan) -> Planned<Option<&'a Image>> {
    let Some(id) = &new.ami_id else { return Ok(None) };
    let (fact, need) = (&cx.have.facts.launch.images, OfLaunch(Need::Images(vec![id.clone()])));
    let Some(all) = cx.fact_for_check(fact, need, ("ec2", "`launch_settings.ami_id`"), plan)? else {
        return Ok(None);
    };
    let image = all.iter().find(|image| image.id == *id && image.is_available);
    if image.is_none() {
        plan.missing.get_or_insert(Error::new(
            Kind::NotFound,
            format!("the AMI {id} is not available in this region"),
        ));
    }
    Ok(image)
}

pub fn check(image: &Image, ami_type: &str, family: Family) -> Result<()> {
    let fault = if image.architecture.starts_with("arm") != ami_type.contains("ARM") {
        format!("is for {}", image.architecture)
    } else if image.is_windows != (family == Family::Windows) {
        format!("is for {}", if image.is_windows { "Windows" } else { "Linux" })
    } else if image.name.starts_with("bottlerocket-") && family != Family::Bottlerocket {
        "is Bottlerocket".to_owned()
    } else if let Some(device) = family.devices().iter().find(|device| !image.disks.contains_key(**device)) {
        // The template would add a second disk, and leave the real one small and unencrypted.
        format!("has no disk {device}")
    } else {
        return Ok(());
    };
    Err(Error::refused(format!(
        "{} {fault}, so it is not built from {ami_type}; give the `ami_type` that it is built from",
        image.id
    )))
}

/// The settings, with the size that they leave to their AMI, if that has been read.
pub fn with_its_size(cx: &Cx<'_>, launch: &Launch) -> LaunchSettings {
    let settings = &launch.settings;
    let of_image = || {
        let all = cx.have.facts.launch.images.known()?;
        let image = all.iter().find(|image| Some(&image.id) == settings.ami_id.as_ref())?;
        i32::try_from(*image.disks.get(Family::of(&launch.ami_type).ok()?.containers_device())?).ok()
    };
    settings.clone().with_size(settings.volume.as_ref().and_then(|volume| volume.size).or_else(of_image))
}

/// Keeps the group's AMI if the task's is older, since such a task is most likely from before a patch.
pub fn hold_back_older(
    cx: &Cx<'_>,
    new: &mut LaunchSettings,
    old: &LaunchSettings,
    plan: &mut Plan,
) -> Planned<()> {
    let (Some(wanted), Some(running)) = (new.ami_id.clone(), &old.ami_id) else { return Ok(()) };
    if wanted == *running || cx.spec.options.allow_downgrade {
        return Ok(());
    }
    let need = Own(OfLaunch(Need::Images(vec![wanted.clone(), running.clone()])));
    let all = cx.have.facts.launch.images.require(need)?;
    let [to, from] = [&wanted, running].map(|id| all.iter().find(|image| image.id == *id));
    // An AMI for another kind of machine is no earlier release of this one.
    let is_older = |(to, from): (&Image, &Image)| {
        to.created < from.created
            && to.architecture == from.architecture
            && to.disks.keys().eq(from.disks.keys())
    };
    if to.zip(from).is_some_and(is_older) {
        crate::version::hold_back(&format!("the older {wanted}"), running, plan);
        new.ami_id = Some(running.clone());
    }
    Ok(())
}

//! Plans a version update, which replaces every node.

use converge_common::Error;
use converge_eks::child::ChildWrite;
use converge_eks::child::Need::Own;
use converge_eks::names::minor;

use crate::facts::Need;
use crate::group::{Cx, Plan, Planned};
use crate::settings::{Settings, Template};
use crate::update::{Call, Roll, Update};
use crate::{launch, releases, version};

/// The roll that the arguments ask for, if any, and what the nodes move to in words.
pub fn plan(cx: &Cx<'_>, have: &Settings, plan: &mut Plan) -> Planned<Option<(Call, Vec<String>)>> {
    let wanted = &version::wanted(cx, Some(have), plan)?;
    let [old_version, old_release] =
        [&have.version, &have.release_version].map(|old| old.clone().unwrap_or_default());
    let wanted_version = version::kubernetes_version(wanted, have.ami_type())?;
    let version = plan.diff.manage("version", &old_version, wanted_version.as_ref());
    let latest = cx.spec.options.latest_release;
    let mut wanted_release = wanted.release_version.clone();
    if have.has_own_ami() {
        // A new template version may be just what brings the wanted version, but that cannot be
        // known beforehand, and a roll is too much to do on a guess.
        if latest || version.is_some() || wanted_release.as_ref().is_some_and(|it| *it != old_release) {
            return Err(version::own_image().into());
        }
    } else if let Some(version) = version {
        check_version(cx, have, version, plan)?;
    }
    if latest && plan.missing.is_none() && !cx.has_created() {
        wanted_release = newest_release(cx, have, version.unwrap_or(&old_version))?;
    }
    let release = plan.diff.manage("release_version", &old_release, wanted_release.as_ref());
    if let Some(release) = release {
        releases::check_form(release)?;
    }
    let template = match launch::for_roll(cx, have, plan)? {
        None => new_template(cx, wanted, have, plan)?,
        ours => ours,
    };
    let parts = [
        version.map(|version| format!("Kubernetes {version}")),
        release.map(|release| format!("AMI release {release}")),
        template.as_ref().and_then(|new| Some(format!("launch template version {}", new.version.as_ref()?))),
    ];
    let about: Vec<String> = parts.into_iter().flatten().collect();
    if about.is_empty() {
        return Ok(None);
    }
    if have.has_own_ami() {
        return Ok(Some((Call::Roll(Roll { version: None, release: None, template }), about)));
    }
    let kept_release = have.release_version.clone().filter(|_| version.is_none());
    let roll = Roll {
        version: version.or(have.version.as_ref()).cloned(),
        release: wanted_release.or(kept_release),
        template,
    };
    Ok(Some((Call::Roll(roll), about)))
}

fn check_version(cx: &Cx<'_>, have: &Settings, version: &str, plan: &mut Plan) -> Planned<()> {
    let old = have.version.as_deref().unwrap_or_default();
    if minor(version) < minor(old) && !cx.spec.options.allow_downgrade {
        let cause = format!(
            "it runs {old}, and going back to {version} needs `allow_downgrade: true`; \
             `version: \">={version}\"` leaves a newer one as it is"
        );
        return Err(Error::refused(cause).into());
    }
    version::check_ami_exists(have.ami_type(), version)?;
    version::require_control_plane(cx, version, plan)
}

/// What `latest` means for the group at this Kubernetes version. `None` keeps the group's release: the
/// parameter can trail the AMI that EKS has given it, and `latest` must never roll nodes back.
fn newest_release(cx: &Cx<'_>, have: &Settings, version: &str) -> Planned<Option<String>> {
    // A release that comes out during this run's roll is the next run's business.
    let rolled_to = cx.memory.sent().find_map(|record| match &record.write {
        ChildWrite::Update(Update { call: Call::Roll(roll), .. })
            if roll.version.as_deref() == Some(version) =>
        {
            roll.release.as_ref()
        }
        _ => None,
    });
    let newest = match rolled_to {
        Some(release) => release,
        None => {
            let parameter = releases::parameter(have.ami_type(), version)?;
            cx.have.facts.newest_release.require(Own(Need::NewestRelease(parameter)))?
        }
    };
    let is_ahead = have.version.as_deref() == Some(version)
        && have.release_version.as_ref().is_some_and(|old| releases::is_older(have.ami_type(), newest, old));
    Ok((!is_ahead).then(|| newest.clone()))
}

/// The group's launch template in the wanted version, if that is another.
fn new_template(
    cx: &Cx<'_>,
    wanted: &Settings,
    have: &Settings,
    plan: &mut Plan,
) -> Planned<Option<Template>> {
    let (Some(wanted), Some(old)) = (&wanted.launch_template, &have.launch_template) else {
        return Ok(None);
    };
    let mut new = old.at(wanted.version.clone());
    if new.floats() {
        match cx.have.facts.template(&new).require(Own(Need::Template(new.clone())))? {
            Ok(found) => new.version = Some(found.number.clone()),
            Err(missing) => plan.missing = Some(missing.clone()),
        }
    }
    let goes_back =
        !cx.spec.options.allow_downgrade && version::is_older_template(new.version.as_deref(), have, plan);
    if goes_back || new.version.is_none() || new.version == old.version {
        return Ok(None);
    }
    plan.diff.add("launch_template", old.at(old.version.clone()), &new);
    Ok(Some(new))
}

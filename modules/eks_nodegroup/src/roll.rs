//! Plans a version update, which replaces every node.

use converge_common::Error;
use converge_eks::child::Need::Own;
use converge_eks::names::minor;

use crate::facts::Need;
use crate::group::{Cx, Plan, Planned};
use crate::settings::{Settings, Template};
use crate::update::{Call, Roll};
use crate::version;

/// The roll that the arguments ask for, if any, and what the nodes move to in words.
pub fn plan(cx: &Cx<'_>, have: &Settings, plan: &mut Plan) -> Planned<Option<(Call, Vec<String>)>> {
    let wanted = &cx.spec.settings;
    let [old_version, old_release] =
        [&have.version, &have.release_version].map(|old| old.clone().unwrap_or_default());
    let wanted_version = version::kubernetes_version(wanted, have.ami_type())?;
    let version = plan.diff.manage("version", &old_version, wanted_version.as_ref());
    let release = plan.diff.manage("release_version", &old_release, wanted.release_version.as_ref());
    let template = new_template(cx, have, plan)?;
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
        // A new template version may be just what brings the wanted version, but that cannot be
        // known beforehand, and a roll is too much to do on a guess.
        return match version.or(release) {
            Some(_) => Err(version::own_image().into()),
            None => Ok(Some((Call::Roll(Roll { version: None, release: None, template }), about))),
        };
    }
    if let Some(version) = version {
        if minor(version) < minor(&old_version) && !cx.spec.options.allow_downgrade {
            let cause =
                format!("it runs {old_version}, and going back to {version} needs `allow_downgrade: true`");
            return Err(Error::refused(cause).into());
        }
        version::check_ami_exists(have.ami_type(), version)?;
        version::require_control_plane(cx, version, plan)?;
    }
    let kept_release = have.release_version.clone().filter(|_| version.is_none());
    let roll = Roll {
        version: version.or(have.version.as_ref()).cloned(),
        release: wanted.release_version.clone().or(kept_release),
        template,
    };
    Ok(Some((Call::Roll(roll), about)))
}

/// The group's launch template in the wanted version, if that is another.
fn new_template(cx: &Cx<'_>, have: &Settings, plan: &mut Plan) -> Planned<Option<Template>> {
    let (Some(wanted), Some(old)) = (&cx.spec.settings.launch_template, &have.launch_template) else {
        return Ok(None);
    };
    let mut new = old.at(wanted.version.clone());
    if new.floats() {
        match cx.have.facts.template(&new).require(Own(Need::Template(new.clone())))? {
            Ok(found) => new.version = Some(found.number.clone()),
            Err(missing) => plan.missing = Some(missing.clone()),
        }
    }
    if new.version.is_none() || new.version == old.version {
        return Ok(None);
    }
    plan.diff.add("launch_template", old.at(old.version.clone()), &new);
    Ok(Some(new))
}

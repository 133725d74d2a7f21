//! Version updates, which replace every node.

use converge_common::text::list;
use converge_common::{Diff, Error, Result};
use converge_eks::names::minor;

use crate::group::{CUSTOM, Group, Observed};
use crate::params::Template;
use crate::want::Want;

/// One UpdateNodegroupVersion call. EKS reads an omitted version as the cluster's and an omitted
/// release as the newest, so the ones that are to stay are named too.
#[derive(Clone, Debug, PartialEq)]
pub struct Roll {
    /// What the nodes move to, in words.
    pub about: String,
    pub version: Option<String>,
    pub release: Option<String>,
    pub template: Option<Template>,
}

impl Roll {
    /// The roll that the arguments ask for, if any. The differences are added to `diff`.
    pub fn plan(want: &Want, have: &Observed, group: &Group, diff: &mut Diff) -> Result<Option<Self>> {
        let wanted_version = kubernetes_version(want, &group.ami_type)?;
        let version = diff.manage("version", &group.version, wanted_version.as_ref());
        let release = diff.manage("release_version", &group.release_version, want.release.as_ref());
        let template = new_template(want, have, group);
        if let Some(template) = &template {
            diff.add(
                "launch_template",
                group.launch_template.as_ref().map(|old| old.at(old.version.clone())),
                template,
            );
        }
        let parts = [
            version.map(|version| format!("Kubernetes {version}")),
            release.map(|release| format!("AMI release {release}")),
            template
                .as_ref()
                .and_then(|new| Some(format!("launch template version {}", new.version.as_ref()?))),
        ];
        if parts.iter().all(Option::is_none) {
            return Ok(None);
        }
        let about = list(parts.iter().flatten());

        if group.ami_type == CUSTOM {
            // A new template version may be just what brings the wanted version, but that cannot be
            // known beforehand, and a roll is too much to do on a guess.
            return match version.or(release) {
                Some(_) => Err(own_image()),
                None => Ok(Some(Self { about, version: None, release: None, template })),
            };
        }
        if let Some(older) = version.filter(|version| minor(version) < minor(&group.version))
            && !want.allow_downgrade
        {
            let cause =
                format!("it runs {}, and going back to {older} needs `allow_downgrade: true`", group.version);
            return Err(Error::refused(cause));
        }
        let known = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Ok(Some(Self {
            about,
            version: known(version.unwrap_or(&group.version)),
            release: want
                .release
                .clone()
                .or_else(|| known(&group.release_version).filter(|_| version.is_none())),
            template,
        }))
    }
}

fn new_template(want: &Want, have: &Observed, group: &Group) -> Option<Template> {
    let (wanted, old) = (want.template.as_ref()?, group.launch_template.as_ref()?);
    let number = have.ec2.template.as_ref().map(|found| &found.number).or(wanted.version.as_ref())?;
    (old.version.as_ref() != Some(number)).then(|| old.at(Some(number.clone())))
}

pub fn own_image() -> Error {
    Error::refused(
        "its launch template brings its own AMI, so `version`, `release_version` and `ami_type` cannot be chosen; \
         leave them out, and set `launch_template.version` to change the AMI",
    )
}

/// The Kubernetes version that the arguments name, directly or through the release.
pub fn kubernetes_version(want: &Want, ami_type: &str) -> Result<Option<String>> {
    // Bottlerocket's releases look alike, but count its own versions.
    let release = want.release.as_deref().filter(|_| !ami_type.starts_with("BOTTLEROCKET"));
    let implied = release.and_then(|release| {
        let number: u32 = release.strip_prefix("1.")?.split(['.', '-']).next()?.parse().ok()?;
        Some(format!("1.{number}"))
    });
    match (&want.version, implied) {
        (Some(version), Some(implied)) if *version != implied => Err(Error::refused(format!(
            "`release_version` is a release of Kubernetes {implied}, and `version` is {version}"
        ))),
        (version, implied) => Ok(version.clone().or(implied)),
    }
}

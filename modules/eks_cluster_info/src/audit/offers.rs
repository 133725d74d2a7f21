//! What AWS offers in a region, against which its clusters are judged. Each thing is looked up once,
//! however many clusters need it.

use std::collections::{BTreeMap, BTreeSet};

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use converge_common::{Kind, Result, Run, aws};
use converge_eks::{Eks, Resource};
use eks_addon::catalogue::Catalogue;
use eks_nodegroup::releases;
use serde::Deserialize;

use crate::contents::Contents;

const DAY: i64 = 86_400;

/// A value is `None` where the lookup was denied, or the region has no such thing.
#[derive(Default)]
pub struct Offers {
    has_read_versions: bool,
    pub(super) versions: Option<Vec<Support>>,
    /// By the add-on's name.
    pub(super) catalogues: BTreeMap<String, Option<Catalogue>>,
    /// The newest AMI releases, by the name of their SSM parameter.
    pub(super) releases: BTreeMap<String, Option<String>>,
}

/// How long a Kubernetes version is supported.
#[derive(Deserialize)]
pub(super) struct Support {
    pub cluster_version: String,
    version_status: Option<String>,
    /// The older name of `version_status`.
    status: Option<String>,
    end_of_standard_support_date: Option<String>,
    end_of_extended_support_date: Option<String>,
}

impl Support {
    pub fn is_standard(&self) -> bool {
        let status = self.version_status.as_ref().or(self.status.as_ref());
        status.is_some_and(|status| status.to_lowercase().starts_with("standard"))
    }

    /// The day on which its present kind of support ends, and how many days are left.
    pub fn end(&self) -> Option<(&str, i64)> {
        let end = match self.is_standard() {
            true => self.end_of_standard_support_date.as_deref()?,
            false => self.end_of_extended_support_date.as_deref()?,
        };
        let seconds = DateTime::from_str(end, Format::DateTimeWithOffset).ok()?.secs();
        Some((end.split('T').next()?, (seconds - DateTime::from(aws::now()).secs()) / DAY))
    }
}

/// The SSM parameter that holds the newest release of a group's AMI, unless the group brings its own.
pub(super) fn parameter(group: &eks_nodegroup::Settings) -> Option<String> {
    releases::parameter(group.ami_type(), group.version.as_deref()?).ok()
}

impl Offers {
    /// Looks up what these contents need and no earlier cluster did.
    pub(super) async fn complete(&mut self, eks: &Eks, contents: &Contents, run: &Run<'_>) -> Result<()> {
        if !std::mem::replace(&mut self.has_read_versions, true) {
            let send = |token| eks.sdk.describe_cluster_versions().set_next_token(token).send();
            let versions = eks.list("DescribeClusterVersions", "cluster_versions", send).await;
            self.versions = if_available(versions, "the end of support", run)?;
        }
        for (resource, _) in &contents.addons {
            if let Resource::Addon(name) = resource
                && !self.catalogues.contains_key(name)
            {
                let catalogue = if_available(Catalogue::read(eks, name).await, "add-ons' versions", run)?;
                self.catalogues.insert(name.clone(), catalogue);
            }
        }
        let mut parameters: BTreeSet<_> =
            contents.nodegroups.iter().filter_map(|(_, group)| parameter(&group.settings)).collect();
        parameters.retain(|parameter| !self.releases.contains_key(parameter));
        for parameter in parameters {
            let release = if_available(releases::read(&eks.aws, &parameter).await, "AMI releases", run)?;
            self.releases.insert(parameter, release);
        }
        Ok(())
    }
}

/// The audit goes on without a lookup that is denied or has no answer, and says which `check` it lacks.
fn if_available<T>(lookup: Result<T>, check: &str, run: &Run<'_>) -> Result<Option<T>> {
    match lookup {
        Err(error)
            if matches!(error.kind, Kind::AccessDenied | Kind::NotFound) || error.is_unimplemented() =>
        {
            run.warn(format!("the audit's check of {check} is incomplete: {error}"));
            Ok(None)
        }
        lookup => lookup.map(Some),
    }
}

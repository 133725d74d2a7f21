//! The Kubernetes versions that EKS offers.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::{Cx, invalid};
use crate::network::DEFAULT_VERSION;
use crate::wire::{Result, require};

pub(crate) const SUPPORTED: RangeInclusive<u32> = 29..=35;
const OLDEST_STANDARD: u32 = 32;
const OLDEST_LISTED: u32 = 27;
const DAY: i64 = 86_400;

/// The minor of `1.N`.
pub(crate) fn minor(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.parse().ok().filter(|minor| format!("1.{minor}") == version)
}

pub(super) fn supported_minor(version: &str) -> Result<u32> {
    let minor = minor(version).filter(|minor| SUPPORTED.contains(minor));
    minor.ok_or_else(|| invalid(format!("unsupported Kubernetes version {version}")))
}

pub(super) fn in_standard_support(version: &str) -> bool {
    minor(version).is_some_and(|minor| minor >= OLDEST_STANDARD)
}

pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    let request = cx.request;
    let named = request.params("clusterVersions");
    let on = |name| request.param(name) == Some("true");
    require!(
        named.is_empty() || !(on("defaultOnly") || on("includeAll")),
        invalid,
        "Only one of the defaultOnly, clusterVersions, includeAll or status request parameters is accepted at a time."
    );
    let today = cx.state.epoch() as i64 / DAY * DAY;
    let mut items = vec![];
    for minor in OLDEST_LISTED..=*SUPPORTED.end() {
        let version = format!("1.{minor}");
        let status = match minor {
            OLDEST_STANDARD.. => "STANDARD_SUPPORT",
            _ if SUPPORTED.contains(&minor) => "EXTENDED_SUPPORT",
            _ => "UNSUPPORTED",
        };
        let old_status = status.to_lowercase().replace('_', "-");
        let listed = match request.param("versionStatus").or(request.param("status")) {
            Some(wanted) => wanted == status || wanted == old_status,
            None if on("defaultOnly") => version == DEFAULT_VERSION,
            None if !named.is_empty() => named.contains(&version.as_str()),
            None => on("includeAll") || status != "UNSUPPORTED",
        };
        // A minor comes every four months, with 14 months of standard support and 12 of extended (user guide,
        // "Kubernetes version lifecycle"). The dates count from today, so that they agree with the statuses.
        let released = today - (30 + i64::from(SUPPORTED.end() - minor) * 120) * DAY;
        let item = json!({
            "clusterVersion": version,
            "clusterType": "eks",
            "defaultPlatformVersion": "eks.1",
            "defaultVersion": version == DEFAULT_VERSION,
            "releaseDate": released,
            "endOfStandardSupportDate": released + 425 * DAY,
            "endOfExtendedSupportDate": released + 790 * DAY,
            // The model spells this one `standard-support`, but recordings (cloud-custodian) do not.
            "status": status,
            "versionStatus": status,
            "kubernetesPatchVersion": format!("{version}.2"),
        });
        // Newest first.
        items.extend(listed.then(|| (format!("{:03}", 999 - minor), item)));
    }
    cx.page("clusterVersions", items)
}

//! The newest release of each AMI type, which AWS publishes as SSM parameters.

use converge_common::aws::{Aws, JsonCall, Service};
use converge_common::text::quote;
use converge_common::{Error, Kind, Result};
use serde_json::{Value, json};

/// The name of the parameter that holds the newest release of an AMI type for a Kubernetes version.
pub fn parameter(ami_type: &str, version: &str) -> Result<String> {
    let lower = ami_type.to_lowercase();
    let architecture = if lower.contains("_arm_64") { "arm64" } else { "x86_64" };
    let lower = lower.replace("_arm_64", "").replace("_x86_64", "");
    let amazon_linux =
        |image: &str| format!("/aws/service/eks/optimized-ami/{version}/{image}/recommended/release_version");
    let windows = |year: &str, edition: &str| {
        format!(
            "/aws/service/ami-windows-latest/Windows_Server-{year}-English-{edition}-EKS_Optimized-{version}"
        )
    };
    Ok(match lower.split('_').collect::<Vec<_>>()[..] {
        ["al2"] if architecture == "arm64" => amazon_linux("amazon-linux-2-arm64"),
        ["al2"] => amazon_linux("amazon-linux-2"),
        ["al2", "gpu"] => amazon_linux("amazon-linux-2-gpu"),
        ["al2023", variant] => amazon_linux(&format!("amazon-linux-2023/{architecture}/{variant}")),
        ["bottlerocket", ref flavours @ ..] if flavours.iter().all(|it| ["nvidia", "fips"].contains(it)) => {
            let variant = [&[version], flavours].concat().join("-");
            format!("/aws/service/bottlerocket/aws-k8s-{variant}/{architecture}/latest/image_version")
        }
        ["windows", "core", year] => windows(year, "Core"),
        ["windows", "full", year] => windows(year, "Full"),
        _ => {
            return Err(Error::refused(format!(
                "this release does not know where AWS publishes the newest AMI of type {}, so give \
                 `release_version` itself instead of `latest`",
                quote(ami_type)
            )));
        }
    })
}

/// The release that `parameter` holds.
pub async fn read(aws: &Aws, parameter: &str) -> Result<String> {
    let call = JsonCall { service: Service::SSM, action: "GetParameter", input: json!({"Name": parameter}) };
    let reply = match aws.read(&call).await {
        Err(error) if error.is("ParameterNotFound") => {
            let cause = format!("AWS publishes no newest AMI for it as {parameter} in this region");
            return Err(error.within(&cause).with_kind(Kind::NotFound));
        }
        reply => reply?,
    };
    let value = reply["Parameter"]["Value"].as_str().unwrap_or_default();
    // Windows has no parameter for the release alone, but one with a JSON description of the AMI.
    let description: Value = serde_json::from_str(value).unwrap_or_default();
    let release = description["release_version"].as_str().unwrap_or(value);
    if !is_release(release) {
        let cause =
            format!("the SSM parameter {parameter} holds {}, which names no AMI release", quote(value));
        return Err(Error::new(Kind::Aws, cause).with_operation("GetParameter"));
    }
    Ok(release.to_owned())
}

/// Refuses a `release_version` that cannot be one, such as an AMI's id or `$Latest`.
pub fn check_form(release: &str) -> Result<()> {
    if is_release(release) {
        return Ok(());
    }
    Err(Error::refused(format!(
        "`release_version` {} is no AMI release; give `latest`, or one such as 1.33.5-20251103",
        quote(release)
    )))
}

/// Every family of AMIs names a release by a dotted version, a hyphen and a build.
pub fn is_release(text: &str) -> bool {
    let Some((version, build)) = text.split_once('-') else { return false };
    version.contains('.') && numbers(version).is_some() && !build.is_empty()
}

/// Whether `release` is known to be older than `other`. Bottlerocket counts its own versions and
/// ends in a commit. The other families end in a date.
pub fn is_older(ami_type: &str, release: &str, other: &str) -> bool {
    let place = |release: &str| {
        let (version, build) = release.split_once('-')?;
        numbers(if ami_type.starts_with("BOTTLEROCKET") { version } else { build })
    };
    place(release).zip(place(other)).is_some_and(|(release, other)| release < other)
}

fn numbers(dotted: &str) -> Option<Vec<u32>> {
    dotted.split('.').map(|part| part.parse().ok()).collect()
}

//! The checks of a template's new version. EC2 accepts almost any data, and EKS reports a mistake only when
//! nodes have failed to launch or to join, many minutes later.

use std::collections::BTreeSet;

use converge_common::text::{quote, show};
use converge_common::{Error, Result};
use serde_json::{Value, json};

use super::facts::Image;
use super::family::Family;
use super::members::items;
use super::settings::{Launch, LaunchSettings};
use super::{images, security_groups};
use crate::checks::{check_machines, unless_missing};
use crate::facts::Need::KeyPair;
use crate::group::{Cx, Plan, Planned};
use crate::settings::Settings;

/// Returns the AMI of the user's own, if there is one and it could be read.
pub fn check<'a>(
    cx: &Cx<'a>,
    (launch, data): (&Launch, &Value),
    old: &LaunchSettings,
    capacity_type: Option<&String>,
    plan: &mut Plan,
) -> Planned<Option<&'a Image>> {
    let (new, family) = (&launch.settings, Family::of(&launch.ami_type)?);
    let region = cx.cluster()?.and_then(|cluster| cluster.arn.split(':').nth(3));
    check_disks(items(&data["block_device_mappings"]), family, region)?;
    check_capacity(data, capacity_type.map_or("ON_DEMAND", String::as_str))?;
    security_groups::check(cx, new, plan)?;

    let image = images::find(cx, new, plan)?;
    if let Some(image) = image {
        images::check(image, &launch.ami_type, family)?;
    }
    for disk in items(&data["block_device_mappings"]) {
        let device = show(&disk["device_name"]);
        let least = match image {
            Some(image) => image.disks.get(&device).copied(),
            None if new.ami_id.is_some() || family == Family::Bottlerocket => None,
            None => (device == family.containers_device()).then(|| family.default_size().into()),
        };
        if let Some((size, least)) = disk["ebs"]["volume_size"].as_i64().zip(least).filter(|(a, b)| a < b) {
            return Err(
                Error::refused(format!("{device} would have {size} GiB, and its AMI needs {least}")).into()
            );
        }
    }

    if let Some(instance_type) = new.instance_type() {
        let (ami_type, instance_types) =
            (Some(launch.ami_type.clone()), Some(vec![instance_type.to_owned()]));
        check_machines(cx, &Settings { ami_type, instance_types, ..Settings::default() }, None, plan)?;
    }
    if let Some(key) = new.key_name() {
        let (fact, need) = (&cx.have.facts.key_pair, KeyPair(key.to_owned()));
        if let Some(answer) = cx.fact_for_check(fact, need, ("ec2", "the SSH key"), plan)? {
            unless_missing(answer, plan);
        }
    }
    let script = new.user_data.as_deref().unwrap_or_default();
    if family == Family::Al2023 && script.contains("/etc/eks/bootstrap") {
        plan.warn(
            "`launch_settings.user_data` names /etc/eks/bootstrap.sh, which does nothing on AL2023; put its \
             settings into `launch_settings.kubelet` or a NodeConfig",
        );
    }
    warn_of_changes(new, old, plan);
    Ok(image)
}

/// Says what cannot be checked, and what the change lets in.
fn warn_of_changes(new: &LaunchSettings, old: &LaunchSettings, plan: &mut Plan) {
    let key = |it: &LaunchSettings| it.volume.as_ref().and_then(|volume| volume.kms_key_id.clone());
    if key(new).is_some_and(|key| !key.contains("alias/aws/")) && key(new) != key(old) {
        plan.warn(
            "no node launches unless the policy of `launch_settings.volume.kms_key_id` lets \
             AWSServiceRoleForAutoScaling use the key and create grants",
        );
    }
    if new.key_name().is_some()
        && old.key_name().is_none()
        && new.security_groups.iter().flatten().count() == 0
    {
        plan.warn(
            "an SSH key in a launch template opens no port; add a group to `launch_settings.security_groups`",
        );
    }
    let [new_template, old_template] = [new, old].map(|it| json!(it.template));
    let allows_v1 = |it: &Value| it["metadata_options"]["http_tokens"] == "optional";
    if allows_v1(&new_template) && !allows_v1(&old_template) {
        plan.diff.cost("turns IMDSv1 on");
    }
    for disk in items(&new_template["block_device_mappings"]) {
        if disk["ebs"]["encrypted"] == false && !items(&old_template["block_device_mappings"]).contains(disk)
        {
            plan.diff.cost(format!("leaves {} unencrypted", show(&disk["device_name"])));
        }
    }
    if new.imds_hop_limit > Some(1) && old.imds_hop_limit <= Some(1) {
        plan.diff.cost("lets every pod use the node's role");
    }
}

/// The limits are those of the EC2 API reference, LaunchTemplateEbsBlockDeviceRequest.
pub(super) fn check_disks(disks: &[Value], family: Family, region: Option<&str>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for disk in disks {
        let (device, ebs) = (disk["device_name"].as_str().unwrap_or_default(), &disk["ebs"]);
        let [size, iops, throughput] = ["volume_size", "iops", "throughput"].map(|name| ebs[name].as_i64());
        let kind = ebs["volume_type"].as_str().unwrap_or_default();
        // The least and the most IOPS, and the most for each GiB.
        let limits = match kind {
            "gp3" => Some((3000, 80_000, 500)),
            "io1" => Some((100, 64_000, 50)),
            "io2" => Some((100, 256_000, 1000)),
            _ => None,
        };
        let allowed =
            limits.map(|(least, most, each)| least..=size.map_or(most, |it| (it * each).clamp(least, most)));
        let largest = match kind {
            "standard" => 1024,
            "gp3" | "io2" => 65_536,
            _ => 16_384,
        };
        let most_throughput = (iops.unwrap_or(3000) / 4).min(2000);
        let key_region = ebs["kms_key_id"]
            .as_str()
            .filter(|key| key.starts_with("arn:"))
            .and_then(|key| key.split(':').nth(3));
        let is_the_amis = family.devices().contains(&device);

        let fault = if device.is_empty() || !seen.insert(device.trim_start_matches("/dev/")) {
            "needs a `device_name` of its own".to_owned()
        } else if is_the_amis && !(disk["no_device"].is_null() && disk["virtual_name"].is_null()) {
            "belongs to the AMI, and must stay an EBS volume".to_owned()
        } else if ebs.is_object() && !is_the_amis && size.is_none() && ebs["snapshot_id"].is_null() {
            "needs a `volume_size` or a `snapshot_id`".to_owned()
        } else if size.is_some_and(|size| size > largest) {
            format!("can have {largest} GiB as {kind}")
        } else if kind.starts_with("io") && iops.is_none() {
            format!("is {kind}, which needs `iops`")
        } else if iops.is_some() && allowed.is_none() {
            format!("is {kind}, which takes no `iops`")
        } else if let Some(allowed) = allowed.filter(|allowed| iops.is_some_and(|it| !allowed.contains(&it)))
        {
            format!("can have {} to {} `iops` as {kind} of its size", allowed.start(), allowed.end())
        } else if throughput.is_some() && kind != "gp3" {
            format!("is {kind}, which takes no `throughput`")
        } else if throughput.is_some_and(|it| !(125..=most_throughput).contains(&it)) {
            format!("can have a `throughput` of 125 to {most_throughput} with its `iops`")
        } else if ebs["encrypted"] == false && !ebs["kms_key_id"].is_null() {
            "has a KMS key, and so must be encrypted".to_owned()
        } else if key_region.zip(region).is_some_and(|(key, cluster)| key != cluster) {
            "has a KMS key of another region".to_owned()
        } else {
            continue;
        };
        return Err(Error::refused(format!("in `launch_settings`, the disk {} {fault}", quote(device))));
    }
    Ok(())
}

/// A launch fails if its template tags a kind of resource that it does not make.
fn check_capacity(data: &Value, capacity_type: &str) -> Result<()> {
    let tags_requests =
        items(&data["tag_specifications"]).iter().any(|it| it["resource_type"] == "spot-instances-request");
    let is_block = data["instance_market_options"]["market_type"] == "capacity-block";
    let cause = if tags_requests && capacity_type != "SPOT" {
        "tags for `spot-instances-request` need `capacity_type: SPOT`"
    } else if is_block != (capacity_type == "CAPACITY_BLOCK") {
        "`capacity_type: CAPACITY_BLOCK` and the `market_type` capacity-block in \
         `launch_settings.template` need each other"
    } else {
        return Ok(());
    };
    Err(Error::refused(cause))
}

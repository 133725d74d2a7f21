//! Writes settings as the data of a template's version, and reads them back from it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use converge_common::tags::Tags;
use converge_common::text::show;
use converge_common::{Error, Result, fields};
use converge_eks::Cluster;
use serde_json::{Value, json};

use super::facts::Image;
use super::family::Family;
use super::members::{items, normalized};
use super::settings::{Launch, LaunchSettings, Volume};
use super::user_data;

const TAGGED: [&str; 3] = ["instance", "volume", "network-interface"];
/// The members of a disk that `volume` sets.
const OF_VOLUME: [&str; 5] = ["volume_size", "volume_type", "iops", "throughput", "kms_key_id"];

/// What every template has unless `template` says otherwise. An account can show tags in the metadata by default,
/// and no instance with EKS's tags can launch that way.
fn imds_defaults() -> Value {
    json!({"http_endpoint": "enabled", "http_tokens": "required", "instance_metadata_tags": "disabled"})
}

fn disk_defaults(ebs: &Value, key: Option<&String>) -> Value {
    let key = key.filter(|_| ebs["encrypted"] != false);
    json!({"encrypted": true, "volume_type": "gp3", "delete_on_termination": true, "kms_key_id": key})
}

fn fill(object: &mut Value, defaults: Value) {
    for (name, default) in fields::of(defaults) {
        if object[&name].is_null() {
            object[&name] = default;
        }
    }
}

fn strip(object: &mut Value, defaults: &Value) {
    if let Value::Object(members) = object {
        members.retain(|name, value| defaults[name] != *value);
    }
}

fn cluster_group(cluster: Option<&Cluster>) -> Option<&String> {
    cluster?.resources_vpc_config.cluster_security_group_id.as_ref()
}

/// The data of `launch`. What comes from the cluster is left out while there is none.
pub fn render(launch: &Launch, cluster: Option<&Cluster>) -> Result<Value> {
    let (settings, family) = (&launch.settings, Family::of(&launch.ami_type)?);
    let mut data = json!(settings.template.clone().unwrap_or_default());
    fill(&mut data["metadata_options"], imds_defaults());
    data["metadata_options"]["http_put_response_hop_limit"] = json!(settings.imds_hop_limit);
    data["block_device_mappings"] = disks(settings, family, items(&data["block_device_mappings"]))?.into();
    data["image_id"] = json!(settings.ami_id);
    data["user_data"] = json!(user_data::write(settings, family, cluster)?.map(|text| STANDARD.encode(text)));

    // EKS adds the cluster's group only to a template that names none, and EC2 takes groups either on the
    // instance or on its interfaces.
    let mut groups = settings.security_groups.clone().unwrap_or_default();
    let names_any = !groups.is_empty();
    groups.extend(cluster_group(cluster).filter(|own| !groups.contains(own)).cloned());
    match data["network_interfaces"].as_array_mut() {
        Some(interfaces) => interfaces.iter_mut().for_each(|it| it["groups"] = json!(groups)),
        None if names_any => data["security_group_ids"] = json!(groups),
        None => {}
    }

    let tags =
        settings.instance_tags.iter().flatten().map(|(key, value)| json!({"key": key, "value": value}));
    let (tags, mut tagged) = (Vec::from_iter(tags), items(&data["tag_specifications"]).to_vec());
    if !tags.is_empty() {
        tagged.extend(TAGGED.map(|kind| json!({"resource_type": kind, "tags": tags})));
    }
    data["tag_specifications"] = tagged.into();
    normalized(&data)
}

fn disks(settings: &LaunchSettings, family: Family, given: &[Value]) -> Result<Vec<Value>> {
    let (mut disks, volume) = (given.to_vec(), settings.volume.clone().unwrap_or_default());
    for device in family.devices() {
        if !disks.iter().any(|disk| disk["device_name"] == *device) {
            disks.push(json!({"device_name": device}));
        }
    }
    for disk in &mut disks {
        let device = show(&disk["device_name"]);
        if device == family.containers_device() {
            if let Some(member) = OF_VOLUME.iter().find(|member| !disk["ebs"][**member].is_null()) {
                return Err(Error::refused(format!(
                    "`launch_settings.template` sets `{member}` of {device}; use \
                     `launch_settings.volume` for that disk"
                )));
            }
            let sizes = json!({
                "volume_size": volume.size, "volume_type": volume.r#type, "iops": volume.iops,
                "throughput": volume.throughput, "kms_key_id": volume.kms_key_id,
            });
            fill(&mut disk["ebs"], sizes);
        }
        if disk["ebs"].is_object() || family.devices().contains(&device.as_str()) {
            let defaults = disk_defaults(&disk["ebs"], volume.kms_key_id.as_ref());
            fill(&mut disk["ebs"], defaults);
        }
    }
    Ok(disks)
}

/// `data`, with a mapping that encrypts each further volume of the AMI. Like every disk that has only the defaults,
/// these do not show in the settings.
pub fn with_disks_of(image: Option<&Image>, settings: &LaunchSettings, mut data: Value) -> Result<Value> {
    let key = settings.volume.as_ref().and_then(|volume| volume.kms_key_id.as_ref());
    let mut disks = items(&data["block_device_mappings"]).to_vec();
    // An instance store has no size.
    for (device, _) in image.iter().flat_map(|image| &image.disks).filter(|(_, size)| **size > 0) {
        if !disks.iter().any(|disk| disk["device_name"] == *device) {
            disks.push(json!({"device_name": device, "ebs": disk_defaults(&Value::Null, key)}));
        }
    }
    data["block_device_mappings"] = disks.into();
    normalized(&data)
}

/// The settings that give `data`. What a person has added to a version by hand shows in `template`.
pub fn read(data: &Value, ami_type: &str, cluster: Option<&Cluster>) -> Result<Launch> {
    let (family, mut rest) = (Family::of(ami_type)?, data.clone());
    let text = |value: Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let number = |value: Value| value.as_i64().and_then(|number| i32::try_from(number).ok());

    let imds_hop_limit = number(rest["metadata_options"]["http_put_response_hop_limit"].take());
    strip(&mut rest["metadata_options"], &imds_defaults());

    let (mut disks, mut volume) = (items(&data["block_device_mappings"]).to_vec(), Volume::default());
    if let Some(disk) = disks.iter_mut().find(|disk| disk["device_name"] == family.containers_device()) {
        let [size, kind, iops, throughput, key] = OF_VOLUME.map(|member| disk["ebs"][member].take());
        volume = Volume {
            size: number(size),
            r#type: text(kind),
            iops: number(iops),
            throughput: number(throughput),
            kms_key_id: text(key),
        };
    }
    for disk in &mut disks {
        let defaults = disk_defaults(&disk["ebs"], volume.kms_key_id.as_ref());
        strip(&mut disk["ebs"], &defaults);
    }
    let disks = normalized(&json!({"block_device_mappings": disks}))?;
    let says_more = |disk: &&Value| disk.as_object().is_some_and(|members| members.len() > 1);
    rest["block_device_mappings"] =
        items(&disks["block_device_mappings"]).iter().filter(says_more).cloned().collect();

    let mut lists = vec![rest["security_group_ids"].take()];
    lists.extend(
        rest["network_interfaces"].as_array_mut().into_iter().flatten().map(|it| it["groups"].take()),
    );
    let mut groups: Vec<String> = lists.iter().flat_map(items).map(show).collect();
    groups.retain(|id| Some(id) != cluster_group(cluster));
    groups.sort();
    groups.dedup();

    let tagged = items(&data["tag_specifications"]);
    let of_instance = tagged.iter().filter(|it| it["resource_type"] == "instance");
    let pair = |tag: &Value| (show(&tag["key"]), tag["value"].as_str().unwrap_or_default().to_owned());
    let instance_tags: Tags = of_instance.flat_map(|it| items(&it["tags"])).map(pair).collect();
    rest["tag_specifications"] =
        tagged.iter().filter(|it| it["resource_type"] == "spot-instances-request").cloned().collect();

    let decoded = text(rest["user_data"].take()).map(|encoded| {
        let plain = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        plain.ok_or_else(|| {
            Error::refused("the user data of its launch template was changed, and is not text")
        })
    });
    let (user_data, kubelet) =
        decoded.transpose()?.map(|it| user_data::read(&it, family)).unwrap_or_default();
    let settings = LaunchSettings {
        imds_hop_limit,
        volume: Some(volume),
        security_groups: Some(groups),
        kubelet: Some(kubelet),
        user_data,
        ami_id: text(rest["image_id"].take()),
        instance_tags: Some(instance_tags),
        template: Some(fields::of(normalized(&rest)?)),
    };
    Ok(Launch { ami_type: ami_type.to_owned(), settings })
}

/// Whether `have` holds all of `wanted`, the user data aside. Settings do not show what every template gets,
/// such as encryption, so this finds a version from which a person has taken it.
pub fn includes(have: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(all) => all.iter().all(|(name, it)| name == "user_data" || includes(&have[name], it)),
        Value::Array(all) => all.iter().all(|it| items(have).iter().any(|item| includes(item, it))),
        scalar => have == scalar,
    }
}

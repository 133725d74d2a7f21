//! The argument `launch_settings`: its members, and how they apply over earlier ones.

use std::collections::BTreeSet;

use converge_common::secrets::{self, MASK};
use converge_common::tags::Tags;
use converge_common::{Error, Fields, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::family::Family;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct LaunchSettings {
    /// How many network hops an answer of the instance metadata service travels. A new template has 1, which
    /// keeps pods from the node's role unless they use the host's network. With 2 every pod can use that role.
    #[schemars(range(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imds_hop_limit: Option<i32>,
    /// The disk that holds containers: Bottlerocket's data volume, or else the root volume. An omitted
    /// member stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<Volume>,
    /// Ids or names of security groups in the cluster's VPC: the exact set, beside the cluster's own group,
    /// which the nodes always have.
    #[schemars(length(max = 15), inner(length(max = 255)))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_groups: Option<Vec<String>>,
    /// Settings of the kubelet, named as in a KubeletConfiguration, such as `maxPods` or `kubeReserved`: the
    /// exact set. They are written in the AMI family's own form. On Windows they need `ami_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<Fields>,
    /// For AL2023 a script, a cloud-config, a NodeConfig, or a MIME multipart document of several; for
    /// Bottlerocket, TOML; for Windows, PowerShell. Give plain text, not base64. `""` removes it. Results mask
    /// it, and the mask means "leave as is".
    #[schemars(length(max = 16384), extend("x-secret" = true, "x-keep-empty" = true))]
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "masked")]
    pub user_data: Option<String>,
    /// An AMI of your own, built from the one that `ami_type` names. The user data then gets what a node needs
    /// to join. Another id rolls the nodes. Adding one, or removing it with `""`, needs `replace`.
    #[schemars(extend(
        "pattern" = "^(ami-[0-9a-f]{8,17})?$", "x-expects" = "an AMI's id", "x-keep-empty" = true
    ))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami_id: Option<String>,
    /// The tags of the instances, their volumes and their network interfaces: the exact set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_tags: Option<Tags>,
    /// Any other members of EC2's LaunchTemplateData, in snake_case, such as `placement` or further
    /// `block_device_mappings`: the exact set, except that `key_name` stays until it is given as `""`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<Fields>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Volume {
    /// The size in GiB. A new template has 20, or 50 for Windows, or the size of an AMI of your own.
    #[schemars(range(min = 1, max = 65536))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<i32>,
    /// A new template has `gp3`. With another type, the old `iops` and `throughput` do not carry over.
    #[schemars(extend("enum" = ["gp3", "gp2", "io1", "io2", "standard"]))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    /// Operations per second, for `gp3`, `io1` and `io2`.
    #[schemars(range(min = 100, max = 256_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iops: Option<i32>,
    /// MiB per second, for `gp3`.
    #[schemars(range(min = 125, max = 2000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput: Option<i32>,
    /// The KMS key of all the node's volumes; `""` goes back to the account's default. The key's policy must
    /// let `AWSServiceRoleForAutoScaling` use it and create grants.
    #[schemars(length(max = 2048), extend(
        "pattern" = "^((arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:)?((key/)?[0-9a-f-]{36}|(key/)?mrk-[0-9a-f]{32}|alias/[A-Za-z0-9/_-]+))?$",
        "x-expects" = "a KMS key's id or ARN, or an alias such as alias/nodes",
        "x-keep-empty" = true
    ))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kms_key_id: Option<String>,
}

/// All that one version of our template stands for. In its settings, `None` is a member that is not set.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// With an AMI of the user's own, the type that it was built from.
    pub ami_type: String,
    pub settings: LaunchSettings,
}

fn masked<S: Serializer>(text: &Option<String>, out: S) -> Result<S::Ok, S::Error> {
    text.as_ref().map(|text| if text.is_empty() { "" } else { MASK }).serialize(out)
}

impl LaunchSettings {
    /// These members, and `old`'s where they are omitted. A mask stands for the value in `masked`.
    pub fn over(&self, old: &Self, masked: &Self, family: Family) -> Result<Self> {
        let text = |given: &Option<String>, old: &Option<String>| {
            given.clone().or_else(|| old.clone()).filter(|text| !text.is_empty())
        };
        let user_data = match self.user_data.as_deref() {
            Some(MASK) if masked.user_data.is_none() => {
                return Err(secrets::no_value_to_leave("launch_settings.user_data"));
            }
            Some(MASK) => masked.user_data.clone(),
            _ => text(&self.user_data, &old.user_data),
        };
        let ami_id = text(&self.ami_id, &old.ami_id);

        let (given, had) = (self.volume.clone().unwrap_or_default(), old.volume.clone().unwrap_or_default());
        let keeps_type = given.r#type.is_none() || given.r#type == had.r#type;
        let volume = Volume {
            size: given.size.or(had.size).or(ami_id.is_none().then(|| family.default_size())),
            r#type: given.r#type.or(had.r#type).or_else(|| Some("gp3".to_owned())),
            iops: given.iops.or(had.iops.filter(|_| keeps_type)),
            throughput: given.throughput.or(had.throughput.filter(|_| keeps_type)),
            kms_key_id: text(&given.kms_key_id, &had.kms_key_id),
        };

        let mut template = member("template", &self.template, &old.template, &masked.template)?;
        if let Some(key) = old.key_name() {
            template.entry("key_name").or_insert(key.into());
        }
        template.retain(|name, value| name != "key_name" || *value != "");
        let groups = self.security_groups.iter().chain(&old.security_groups).next();
        Ok(Self {
            imds_hop_limit: self.imds_hop_limit.or(old.imds_hop_limit).or(Some(1)),
            volume: Some(volume),
            security_groups: Some(Vec::from_iter(BTreeSet::from_iter(groups.cloned().unwrap_or_default()))),
            kubelet: Some(member("kubelet", &self.kubelet, &old.kubelet, &masked.kubelet)?),
            user_data,
            ami_id,
            instance_tags: Some(member(
                "instance_tags",
                &self.instance_tags,
                &old.instance_tags,
                &masked.instance_tags,
            )?),
            template: Some(template),
        })
    }

    /// With the group's `disk_size`, which EKS takes only inside a template.
    pub fn with_size(mut self, disk_size: Option<i32>) -> Self {
        if disk_size.is_some() {
            self.volume.get_or_insert_default().size = disk_size;
        }
        self
    }

    pub fn key_name(&self) -> Option<&str> {
        self.template.as_ref()?.get("key_name")?.as_str()
    }

    pub fn instance_type(&self) -> Option<&str> {
        self.template.as_ref()?.get("instance_type")?.as_str()
    }
}

/// A member that is given whole. Results mask the passwords of URLs in it, and it may come back that way.
fn member<T: Clone + Default + Serialize + DeserializeOwned>(
    name: &str,
    given: &Option<T>,
    old: &Option<T>,
    masked: &Option<T>,
) -> Result<T> {
    let Some(given) = given else { return Ok(old.clone().unwrap_or_default()) };
    let mut given = json!(given);
    unmask(&format!("launch_settings.{name}"), &mut given, &json!(masked))?;
    serde_json::from_value(given).map_err(|why| Error::internal(why.to_string()))
}

/// Gives each masked text in `given` the value that is `there` in its place.
fn unmask(argument: &str, given: &mut Value, there: &Value) -> Result<()> {
    match given {
        Value::String(text) => *text = secrets::unmask(argument, text, there.as_str())?.to_owned(),
        Value::Array(all) => {
            all.iter_mut().enumerate().try_for_each(|(n, it)| unmask(argument, it, &there[n]))?
        }
        Value::Object(all) => all.iter_mut().try_for_each(|(key, it)| unmask(argument, it, &there[key]))?,
        _ => {}
    }
    Ok(())
}

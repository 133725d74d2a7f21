//! The checks of `launch_settings` that need neither AWS nor the AMI's family.

use converge_common::{Error, Fields, Result, fields, tags};
use serde_json::{Value, json};

use super::settings::LaunchSettings;
use super::{kubelet_settings, members};

/// The most bytes of `kubelet`, and of `template`, as JSON.
const LARGEST: usize = 32 * 1024;

/// An instance can have 50 tags, and EKS gives it five.
const MOST_TAGS: usize = 45;

/// The members of `template` that EKS refuses, or that have an argument of their own, each with the way forward.
const NOT_IN_TEMPLATE: [(&str, &str); 14] = [
    ("iam_instance_profile", "EKS makes the profile from `node_role`"),
    ("network_interfaces.subnet_id", "EKS takes them from `subnets`"),
    ("network_interfaces.network_interface_id", "each node needs an interface of its own"),
    ("network_interfaces.private_ip_address", "each node needs an address of its own"),
    ("network_interfaces.private_ip_addresses", "each node needs addresses of its own"),
    ("hibernation_options", "EKS forbids it"),
    ("instance_initiated_shutdown_behavior", "EKS forbids it"),
    ("instance_market_options.spot_options", "EKS forbids it; use `capacity_type: SPOT`"),
    ("user_data", "use `launch_settings.user_data`"),
    ("image_id", "use `launch_settings.ami_id`"),
    ("security_group_ids", "use `launch_settings.security_groups`"),
    ("security_groups", "use `launch_settings.security_groups`"),
    ("network_interfaces.groups", "`launch_settings.security_groups` go on every interface"),
    ("metadata_options.http_put_response_hop_limit", "use `launch_settings.imds_hop_limit`"),
];

impl LaunchSettings {
    /// The same settings in one spelling, if they pass.
    pub fn checked(mut self) -> Result<Self> {
        for (name, member) in [("kubelet", &self.kubelet), ("template", &self.template)] {
            if json!(member).to_string().len() > LARGEST {
                return Err(Error::invalid(format!("`launch_settings.{name}` is over {LARGEST} bytes")));
            }
        }
        self.instance_tags =
            tags::Wanted::new("launch_settings.instance_tags", self.instance_tags.as_ref(), false)?.tags;
        if self.instance_tags.as_ref().is_some_and(|tags| tags.len() > MOST_TAGS) {
            return Err(Error::invalid(format!(
                "`launch_settings.instance_tags` has room for {MOST_TAGS} tags, since EKS adds its own"
            )));
        }
        let is_unfit = |text: &str| text.contains(char::is_control);
        if self.instance_tags.iter().flatten().any(|(key, value)| is_unfit(key) || is_unfit(value)) {
            return Err(Error::invalid(
                "`launch_settings.instance_tags` holds a line break or a control character",
            ));
        }
        self.kubelet = self.kubelet.map(checked_kubelet).transpose()?;
        self.template = self.template.map(checked_template).transpose()?;
        Ok(self)
    }
}

/// Sorted, so that the user data has the same bytes however the task orders its keys.
fn checked_kubelet(given: Fields) -> Result<Fields> {
    fn is_plain(value: &Value) -> bool {
        // YAML takes some of these for line breaks, and refuses the rest.
        let is_text =
            |text: &str| !text.chars().any(|it| it.is_control() || (it.is_whitespace() && it != ' '));
        match value {
            Value::String(text) => is_text(text),
            Value::Array(items) => items.iter().all(is_plain),
            Value::Object(members) => members.iter().all(|(key, value)| is_text(key) && is_plain(value)),
            other => !other.is_null(),
        }
    }
    let mut kubelet = Value::Object(given);
    kubelet.sort_all_objects();
    if !is_plain(&kubelet) {
        return Err(Error::invalid(
            "`launch_settings.kubelet` holds a null, a line break or a control character",
        ));
    }
    let mut kubelet = fields::of(kubelet);
    kubelet.iter_mut().try_for_each(|(setting, value)| kubelet_settings::convert(setting, value))?;
    if kubelet.get("maxPods").and_then(Value::as_i64).is_some_and(|pods| pods < 1) {
        return Err(Error::invalid("`launch_settings.kubelet.maxPods` must be at least 1"));
    }
    match kubelet.keys().find(|key| key.is_empty() || key.starts_with('-') || key.contains('_')) {
        Some(key) => Err(Error::invalid(format!(
            "`launch_settings.kubelet.{key:.120}` is no setting; name it as a \
             KubeletConfiguration does, such as maxPods"
        ))),
        None => Ok(kubelet),
    }
}

fn checked_template(given: Fields) -> Result<Fields> {
    fn holds(value: &Value, path: &str) -> bool {
        match (value, path.split_once('.')) {
            (Value::Array(items), _) => items.iter().any(|item| holds(item, path)),
            (_, Some((name, rest))) => holds(&value[name], rest),
            (_, None) => !value[path].is_null(),
        }
    }
    let refuse = |path: &str, why: &str| {
        Err(Error::invalid(format!("`launch_settings.template.{path}` cannot be given: {why}")))
    };
    let given = Value::Object(given);
    if let Some((path, why)) = NOT_IN_TEMPLATE.iter().find(|(path, _)| holds(&given, path)) {
        return refuse(path, why);
    }
    let template = members::normalized(&given)?;
    if template["instance_market_options"]["market_type"] == "spot" {
        return refuse("instance_market_options", "EKS forbids Spot here; use `capacity_type: SPOT`");
    }
    if template["metadata_options"]["http_endpoint"] == "disabled" {
        return refuse("metadata_options.http_endpoint", "a node cannot join without the metadata service");
    }
    if template["metadata_options"]["instance_metadata_tags"] == "enabled" {
        return refuse(
            "metadata_options.instance_metadata_tags",
            "the metadata service takes no tag with a / in its key, and EKS gives every node such tags",
        );
    }
    if members::items(&template["network_interfaces"]).iter().any(|it| it["device_index"].is_null()) {
        return refuse("network_interfaces", "each needs a `device_index`, and the first has 0");
    }
    if members::items(&template["tag_specifications"])
        .iter()
        .any(|it| it["resource_type"] != "spot-instances-request")
    {
        return refuse(
            "tag_specifications",
            "use `launch_settings.instance_tags` for all but `spot-instances-request`",
        );
    }
    Ok(fields::of(template))
}

//! The checks on the settings of a node group that can be given on creation and changed later.

use serde_json::Value;

use super::{Json, check_choice, invalid};
use crate::wire::{Result, require};

/// Checks a limit that is given as a count from 1 to `most`, or as a percentage, but not as both.
fn check_limit(config: &Value, count: &str, most: i64, percentage: &str) -> Result<()> {
    require!(
        config[count].is_null() || config[percentage].is_null(),
        invalid,
        "Only one of {count} and {percentage} can be specified"
    );
    for (member, most) in [(count, most), (percentage, 100)] {
        require!(
            config[member].is_null() || config[member].as_i64().is_some_and(|n| (1..=most).contains(&n)),
            invalid,
            "{member} must be between 1 and {most}"
        );
    }
    Ok(())
}

/// API reference, NodeRepairConfig.
pub(super) fn check_node_repair(config: &Value) -> Result<()> {
    for limit in ["maxUnhealthyNodeThreshold", "maxParallelNodesRepaired"] {
        check_limit(config, &format!("{limit}Count"), i32::MAX.into(), &format!("{limit}Percentage"))?;
    }
    for rule in config["nodeRepairConfigOverrides"].items() {
        require!(
            ["nodeMonitoringCondition", "nodeUnhealthyReason", "repairAction"]
                .iter()
                .all(|member| rule[member].is_string())
                && rule["minRepairWaitTimeMins"].as_i64() >= Some(1),
            invalid,
            "A node repair override must specify all of its values, and wait at least a minute"
        );
        check_choice("repairAction", &rule["repairAction"], &["Replace", "Reboot", "NoAction"])?;
    }
    Ok(())
}

/// API reference, WarmPoolConfig.
pub(super) fn check_warm_pool(config: &Value, ami_type: &str) -> Result<()> {
    check_choice("poolState", &config["poolState"], &["STOPPED", "RUNNING", "HIBERNATED"])?;
    require!(
        config["minSize"].or(0).as_i64() >= Some(0),
        invalid,
        "The warm pool's minSize must be at least 0"
    );
    require!(
        !ami_type.starts_with("BOTTLEROCKET")
            || (config["reuseOnScaleIn"] != true && config["poolState"] != "HIBERNATED"),
        invalid,
        "reuseOnScaleIn and the pool state HIBERNATED are not supported for Bottlerocket AMIs"
    );
    Ok(())
}

pub(super) fn check_update_config(config: &Value) -> Result<()> {
    check_limit(config, "maxUnavailable", 100, "maxUnavailablePercentage")?;
    check_choice("updateStrategy", &config["updateStrategy"], &["DEFAULT", "MINIMAL"])
}

fn check_pair(what: &str, key: &str, value: &str) -> Result<()> {
    require!(
        (1..=63).contains(&key.len()) && value.len() <= 63,
        invalid,
        "The key and the value of the {what} {key} must have at most 63 characters"
    );
    Ok(())
}

/// Kubernetes' syntax for a label's value and for the last part of its key. Unlike Kubernetes, EKS refuses
/// an empty value (aws-controllers-k8s/community #2208, which has the text).
fn check_label_part(text: &str) -> Result<()> {
    let plain = |c: char| c.is_ascii_alphanumeric();
    require!(
        text.starts_with(plain)
            && text.ends_with(plain)
            && text.chars().all(|c| plain(c) || "-_.".contains(c)),
        invalid,
        "Invalid value: {text} : field must consist of alphanumeric characters, '-', '_' or '.', and must start \
         and end with an alphanumeric character"
    );
    Ok(())
}

pub(super) fn check_labels(labels: &Value) -> Result<()> {
    const RESERVED: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];
    for (key, value) in labels.as_object().into_iter().flatten() {
        check_pair("label", key, value.text())?;
        // containers-roadmap #1451. Subdomains pass: in terraform-aws-eks #3346 EKS took one, and only the
        // kubelet then refused it.
        require!(
            !RESERVED.iter().any(|prefix| key.starts_with(prefix)),
            invalid,
            "Label cannot contain reserved prefixes [{}]",
            RESERVED.join(", ")
        );
        key.splitn(2, '/').chain([value.text()]).try_for_each(check_label_part)?;
    }
    Ok(())
}

/// Kubernetes tells taints apart by key and effect.
pub(super) fn same_taint(a: &Value, b: &Value) -> bool {
    a["key"] == b["key"] && a["effect"] == b["effect"]
}

pub(super) fn check_taints(taints: &[Value]) -> Result<()> {
    require!(taints.len() <= 50, invalid, "A node group can have at most 50 taints");
    for (index, taint) in taints.iter().enumerate() {
        check_pair("taint", taint["key"].text(), taint["value"].text())?;
        check_choice(
            "effect",
            &taint["effect"].or(""),
            &["NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"],
        )?;
        require!(
            !taints[..index].iter().any(|other| same_taint(taint, other)),
            invalid,
            "The taint {} is given more than once",
            taint["key"]
        );
    }
    Ok(())
}

//! The Node objects of managed node groups and of Fargate.
//!
//! The labels are those of the EKS user guide's "Simplify node lifecycle with managed node groups" and
//! Kubernetes' "Well-Known Labels, Annotations and Taints".

use serde_json::{Value, json};

use super::{items, members, text};
use crate::ami;
use crate::instance_types::ARM;
use crate::network::ALL_SUBNETS;
use crate::sts::arn_part;

pub(super) const GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";
const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

/// An instance's private DNS name, which is its node's name.
pub(super) fn name(serial: usize) -> String {
    format!("ip-10-0-{}-{}.ec2.internal", 1 + serial / 200, 10 + serial % 200)
}

/// Roughly what an instance type leaves for pods.
fn room(instance_type: &str) -> Value {
    let (family, size) = instance_type.split_once('.').unwrap_or_default();
    let (cpus, gibibytes, pods) = match size {
        "nano" | "micro" => (2, 1, 4),
        "small" => (2, 2, 11),
        "medium" => (2, 4, 17),
        "large" => (2, 8, 29),
        _ => {
            let times: u32 = size.trim_end_matches("xlarge").parse().unwrap_or(1);
            (4 * times, 16 * times, if times <= 2 { 58 } else { 110 })
        }
    };
    let mebibytes = match family.chars().next() {
        Some('c') => gibibytes * 512,
        Some('r') => gibibytes * 2048,
        _ => gibibytes * 1024,
    };
    let (cpu, memory) = (format!("{}m", cpus * 1000 - 70), format!("{}Mi", mebibytes * 85 / 100));
    json!({"cpu": cpu, "memory": memory, "pods": pods.to_string(), "ephemeral-storage": "18Gi"})
}

/// A Ready node in the zone of one of the owner's subnets. It has no address, so nothing can dial it.
fn ready(name: &str, owner_arn: &str, subnets: &Value, index: usize, version: &str, room: &Value) -> Value {
    let is_used = |id: &str| items(subnets).iter().any(|subnet| subnet == id);
    let zones: Vec<char> = ALL_SUBNETS.iter().filter(|it| is_used(it.id)).map(|it| it.zone).collect();
    let region = arn_part(owner_arn, 3);
    let zone = format!("{region}{}", zones.get(index % zones.len().max(1)).unwrap_or(&'a'));
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {
            "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
            "topology.kubernetes.io/region": region, "topology.kubernetes.io/zone": zone,
        }},
        "spec": {},
        "status": {
            "capacity": room, "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "nodeInfo": {
                "kubeletVersion": format!("v{version}.2-eks-0000000"),
                "operatingSystem": "linux", "architecture": "amd64",
            },
        },
    })
}

/// One of a group's nodes, from the group's description.
pub(super) fn of_group(name: &str, group: &Value, index: usize, version: &str) -> Value {
    let instance_type = group["instanceTypes"][0].as_str().unwrap_or("t3.medium");
    let mut node =
        ready(name, text(&group["nodegroupArn"]), &group["subnets"], index, version, &room(instance_type));
    let ami_type = text(&group["amiType"]);
    let is_arm =
        crate::instance_types::architecture(instance_type).unwrap_or(ami::architecture(ami_type)) == ARM;
    let (os, arch) = (
        if ami_type.starts_with("WINDOWS") { "windows" } else { "linux" },
        if is_arm { "arm64" } else { "amd64" },
    );
    node["status"]["nodeInfo"]["operatingSystem"] = os.into();
    node["status"]["nodeInfo"]["architecture"] = arch.into();
    let labels = &mut node["metadata"]["labels"];
    for (key, value) in [
        ("kubernetes.io/os", os),
        ("kubernetes.io/arch", arch),
        ("node.kubernetes.io/instance-type", instance_type),
        (GROUP_LABEL, text(&group["nodegroupName"])),
        ("eks.amazonaws.com/capacityType", text(&group["capacityType"])),
    ] {
        labels[key] = value.into();
    }
    members(&group["labels"]).for_each(|(key, value)| labels[key] = value.clone());
    let taints: Vec<_> = items(&group["taints"]).iter().map(taint).collect();
    if !taints.is_empty() {
        node["spec"]["taints"] = taints.into();
    }
    node
}

fn taint(of_eks: &Value) -> Value {
    let effect = match text(&of_eks["effect"]) {
        "NO_EXECUTE" => "NoExecute",
        "PREFER_NO_SCHEDULE" => "PreferNoSchedule",
        _ => "NoSchedule",
    };
    let mut taint = json!({"key": of_eks["key"], "effect": effect});
    if !text(&of_eks["value"]).is_empty() {
        taint["value"] = of_eks["value"].clone();
    }
    taint
}

/// The node that Fargate makes for one pod, at the cluster's version of that moment (user guide, "AWS Fargate").
pub(super) fn of_fargate(serial: usize, profile: &Value, version: &str) -> Value {
    let (name, room) =
        (format!("fargate-{}", name(serial)), json!({"cpu": "2", "memory": "4Gi", "pods": "1"}));
    let mut node =
        ready(&name, text(&profile["fargateProfileArn"]), &profile["subnets"], serial, version, &room);
    node["metadata"]["labels"][COMPUTE_TYPE] = "fargate".into();
    node["spec"]["taints"] = json!([{"key": COMPUTE_TYPE, "value": "fargate", "effect": "NoSchedule"}]);
    node
}

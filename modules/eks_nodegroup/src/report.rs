//! The fields that a run returns.

use converge_common::{Fields, fields};
use converge_eks::child::{ChildSpec, Creation, Observed};
use serde_json::json;

use crate::group::Nodegroup;
use crate::launch;
use crate::settings::{CUSTOM, Settings};

pub fn observed(have: &Observed<Nodegroup>) -> Fields {
    let Some(group) = &have.resource else { return Fields::new() };
    let mut fields = group.report();
    fields.entry("labels").or_insert(json!({}));
    fields.entry("taints").or_insert(json!([]));
    if let Some(launch) = launch::observed(have) {
        launch.add_to_result(&mut fields);
    }
    fields
}

/// The fields of a group that is still to be created, as far as its settings determine them.
pub fn planned(
    spec: &ChildSpec<Nodegroup>,
    creation: &Creation<Settings>,
    have: &Observed<Nodegroup>,
) -> Fields {
    let new = &creation.settings;
    let running = have.cluster.known().and_then(Option::as_ref).map(|cluster| &cluster.version);
    let remote_access = new
        .remote_access
        .as_ref()
        .map(|access| json!({"ec2_ssh_key": access.ec2_ssh_key, "source_security_groups": access.source_sg}));
    let has_own_ami = new.ami_type.is_some() && new.ami_type_to_send().is_none();
    let ami_type = new.ami_type.as_ref().or(spec.settings.ami_type.as_ref());
    let mut fields = fields::of(json!({
        "nodegroup_name": spec.name,
        "cluster_name": spec.cluster,
        "version": new.version.as_ref().or(running),
        "release_version": new.release_version,
        "node_role": new.node_role,
        "subnets": new.subnets,
        "scaling_config": new.scaling_config,
        "update_config": new.update_config,
        "node_repair_config": new.node_repair_config,
        "warm_pool_config": new.warm_pool_config,
        "labels": new.labels.clone().unwrap_or_default(),
        "taints": new.taints.clone().unwrap_or_default(),
        "launch_template": new.launch_template,
        "instance_types": new.instance_types,
        "ami_type": if has_own_ami { json!(CUSTOM) } else { json!(ami_type) },
        "capacity_type": new.capacity_type,
        "disk_size": new.disk_size,
        "remote_access": remote_access,
        "tags": creation.tags,
        "nodegroup_arn": null,
        "status": null,
    }));
    fields.extend(new.launch_settings.iter().map(|it| ("launch_settings".to_owned(), json!(it))));
    fields
}

/// The fields that EKS fills in if `creation` leaves them out.
pub fn left_to_aws(creation: &Creation<Settings>) -> Vec<&'static str> {
    let mut names = vec![
        "version",
        "release_version",
        "ami_type",
        "instance_types",
        "capacity_type",
        "update_config",
        "nodegroup_arn",
        "status",
    ];
    if creation.settings.launch_template.is_none() {
        names.push("disk_size");
    }
    names
}

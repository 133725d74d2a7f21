//! Creating and deleting managed node groups, and the checks that their updates share.

use serde_json::{Value, json};

use super::nodegroup_settings::{
    check_labels, check_node_repair, check_taints, check_update_config, check_warm_pool,
};
use super::nodegroup_template::{self, Chosen};
use super::{
    Cx, Json, Kind, Quota, access, check_choice, check_name, children, in_use, invalid, settings, unhealthy,
    versions,
};
use crate::timing::Op;
use crate::wire::{Result, require};
use crate::{ami, instance_types};

/// The release of an AMI for a Kubernetes version: the one asked for, or the newest.
pub(super) fn release(cx: &Cx, ami_type: &str, version: &str) -> Result<String> {
    // The text is from scylladb/scylla-cluster-tests #12524.
    require!(
        versions::minor(version).is_some_and(|minor| ami::exists_for(ami_type, minor)),
        invalid,
        "AMI Type {ami_type} is only supported for kubernetes versions 1.32 or earlier"
    );
    let releases = &cx.state.releases;
    let Some(asked) = cx.body["releaseVersion"].as_str() else {
        return Ok(releases.newest(ami_type, version));
    };
    // The texts are from awslabs/amazon-eks-ami #435 and eksctl #4423.
    match releases.can_launch(ami_type, version, asked) {
        true => Ok(asked.into()),
        false if ami_type.starts_with("AL2") => Err(invalid(format!(
            "Requested Nodegroup release version {asked} is invalid. Allowed release version is {}",
            releases.newest(ami_type, version)
        ))),
        false => Err(invalid(format!(
            "Requested release version {asked} is not valid for kubernetes version {version}."
        ))),
    }
}

pub(super) fn refuse_with_custom_ami(body: &Value) -> Result<()> {
    for member in ["amiType", "version", "releaseVersion"] {
        require!(
            body[member].is_null() || body[member] == "CUSTOM",
            invalid,
            "You cannot specify the field {member} when using custom AMIs."
        );
    }
    Ok(())
}

/// The sizes that a request leads to. What it leaves out keeps its value and still counts.
pub(super) fn scaling(cx: &Cx, current: Option<&Value>) -> Result<Value> {
    let size = |name: &str| {
        cx.body["scalingConfig"][name].as_i64().or(current.and_then(|old| old[name].as_i64())).unwrap_or(2)
    };
    let (min, desired, max) = (size("minSize"), size("desiredSize"), size("maxSize"));
    require!(min >= 0 && max >= 1, invalid, "minSize must be at least 0, and maxSize at least 1");
    match current {
        None => {
            require!(min <= desired, invalid, "minSize can't be greater than desiredSize");
        }
        Some(_) => {
            require!(
                min <= desired,
                invalid,
                "Minimum capacity {min} can't be greater than desired size {desired}"
            );
        }
    }
    require!(desired <= max, invalid, "desired capacity {desired} can't be greater than max size {max}");
    cx.within(Quota::Nodes, max as usize)?;
    Ok(json!({"minSize": min, "maxSize": max, "desiredSize": desired}))
}

fn check_instance_types(types: &[&str], ami_type: &str) -> Result<()> {
    // API reference, CreateNodegroup.
    require!(types.len() <= 20, invalid, "A node group can have at most 20 instance types");
    // terraform-aws-eks #1494 and eksctl #7754. The simulator's table is not all of EC2's, so a type that
    // it lacks passes.
    let mut unfit = types.to_vec();
    unfit.retain(|name| {
        instance_types::architecture(name).is_some_and(|found| found != ami::architecture(ami_type))
    });
    require!(
        unfit.is_empty() || ami_type == "CUSTOM",
        invalid,
        "[{}] is not a valid instance type for requested amiType {ami_type}",
        unfit.join(", ")
    );
    Ok(())
}

/// The members that say what the nodes run on.
fn machines(cx: &Cx, version: &str, template: Option<&Chosen>) -> Result<Value> {
    let body = cx.body;
    let image = template.and_then(Chosen::image);
    let ami_type =
        if image.is_some() { "CUSTOM" } else { body["amiType"].as_str().unwrap_or("AL2023_x86_64_STANDARD") };
    let mut doc =
        json!({"amiType": ami_type, "instanceTypes": body["instanceTypes"].or(json!(["t3.medium"]))});
    doc["releaseVersion"] = match image {
        Some(image) => refuse_with_custom_ami(body).map(|()| image.into())?,
        None => {
            // AWS adds types to these families from time to time, so any of theirs passes.
            require!(
                ["AL2_", "AL2023_", "BOTTLEROCKET_", "WINDOWS_"]
                    .iter()
                    .any(|family| ami_type.starts_with(family)),
                invalid,
                "The AMI type {ami_type} is not valid, or needs a launch template with an image"
            );
            release(cx, ami_type, version)?.into()
        }
    };
    if template.is_none_or(|it| it.data["InstanceType"].is_null()) {
        check_instance_types(&doc["instanceTypes"].texts(), ami_type)?;
    }
    match template {
        Some(Chosen { shown, data }) => {
            if let Some(instance_type) = data["InstanceType"].as_str() {
                require!(
                    body["instanceTypes"].is_null(),
                    invalid,
                    "Cannot specify instance types in launch template and API request."
                );
                check_instance_types(&[instance_type], ami_type)?;
                doc["instanceTypes"] = Value::Null;
            }
            for member in ["diskSize", "remoteAccess"] {
                require!(
                    body[member].is_null(),
                    invalid,
                    "{member} must be specified within the launch template."
                );
            }
            doc["launchTemplate"] = shown.clone();
        }
        None => doc["diskSize"] = body["diskSize"].or(if ami_type.starts_with("WINDOWS") { 50 } else { 20 }),
    }
    Ok(doc)
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let (name, role) = (body["nodegroupName"].text(), body["nodeRole"].text());
    cx.active_cluster()?;
    let template = nodegroup_template::chosen(cx)?;
    let cluster = cx.active_cluster()?;
    let (version, vpc) = (cluster.doc["version"].text(), cluster.doc["resourcesVpcConfig"]["vpcId"].text());
    check_name("nodegroupName", name, 63)?;
    require!(
        cluster.find(Kind::Nodegroup, name).is_none(),
        in_use,
        "NodeGroup already exists with name {name} and cluster name {}",
        cx.path[0]
    );
    settings::subnets_in(&body["subnets"], Some(vpc))?;
    settings::check_groups(&body["remoteAccess"]["sourceSecurityGroups"], vpc)?;
    require!(
        body["remoteAccess"].is_null() || !body["remoteAccess"]["ec2SshKey"].text().is_empty(),
        invalid,
        "ec2SshKey in remote-access can't be empty"
    );
    require!(
        body["version"].or(version) == version,
        invalid,
        "Nodegroup Kubernetes version should be equal to Cluster kubernetes version {version} or NULL"
    );
    check_choice("capacityType", &body["capacityType"], &["ON_DEMAND", "SPOT", "CAPACITY_BLOCK"])?;
    check_labels(&body["labels"])?;
    check_taints(body["taints"].items())?;
    check_update_config(&body["updateConfig"])?;
    cx.within(Quota::Nodegroups, cluster.all(Kind::Nodegroup).count() + 1)?;

    let mut doc = machines(cx, version, template.as_ref())?;
    let failure = template.map(|it| nodegroup_template::late_failure(cx, &it, doc["amiType"].text()));
    let failure = failure.transpose()?.flatten();
    check_node_repair(&body["nodeRepairConfig"])?;
    check_warm_pool(&body["warmPoolConfig"], doc["amiType"].text())?;
    doc["nodegroupName"] = name.into();
    doc["version"] = version.into();
    doc["nodeRole"] = role.into();
    doc["subnets"] = body["subnets"].reordered();
    doc["capacityType"] = body["capacityType"].or("ON_DEMAND");
    doc["scalingConfig"] = scaling(cx, None)?;
    doc["labels"] = body["labels"].or(json!({}));
    doc["updateConfig"] = body["updateConfig"].or(json!({"maxUnavailable": 1}));
    if !body["taints"].items().is_empty() {
        doc["taints"] = body["taints"].reordered();
    }
    for member in ["remoteAccess", "nodeRepairConfig", "warmPoolConfig"]
        .into_iter()
        .filter(|member| !body[member].is_null())
    {
        doc[member] = body[member].clone();
    }
    doc["nodegroupArn"] = cx.child_arn("nodegroup", name).into();
    doc["resources"] = json!({"autoScalingGroups": [{"name": format!("eks-{name}-{}", cx.state.uuid())}]});
    require!(cx.role_is_visible("nodeRole", role)?, invalid, "The role with name {role} does not exist");
    // The text is from eksctl's issue 3290.
    require!(
        cx.role_trusts(role, "ec2.amazonaws.com"),
        invalid,
        "Following required service principals [ec2.amazonaws.com] were not found in the trust relationships of \
         nodeRole {role}"
    );
    let windows = doc["amiType"].text().starts_with("WINDOWS");
    access::add_automatic(cx, role, if windows { "EC2_WINDOWS" } else { "EC2_LINUX" })?;
    let reply = children::create(cx, Kind::Nodegroup, Op::NodegroupCreate, name, doc)?;
    if let Some(failure) = failure {
        // In the place of the creation that was just started, one that ends badly.
        cx.state.jobs.pop();
        let key = name.to_owned();
        cx.later(Op::NodegroupCreate, name, move |cluster, _| {
            if let Some(doc) = cluster.find_mut(Kind::Nodegroup, &key) {
                doc["status"] = "CREATE_FAILED".into();
                doc["health"] = unhealthy(&failure, &key);
            }
        });
    }
    Ok(reply)
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    children::delete(cx, Kind::Nodegroup, Op::NodegroupCreate, Op::NodegroupDelete)
}

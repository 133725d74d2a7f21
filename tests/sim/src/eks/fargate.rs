//! Fargate profiles: immutable, and created or deleted one at a time in a cluster.

use serde_json::{Value, json};

use super::{Cx, Json, Kind, Quota, access, check_name, children, in_use, invalid, settings};
use crate::network::SUBNET_PUBLIC;
use crate::timing::Op;
use crate::wire::{Result, require};

fn require_turn(cx: &Cx, verb: &str, name: &str) -> Result<()> {
    let mut profiles = cx.cluster()?.all(Kind::Profile);
    match profiles.find(|(_, doc)| matches!(doc["status"].text(), "CREATING" | "DELETING")) {
        None => Ok(()),
        Some((other, doc)) => Err(in_use(format!(
            "Cannot {verb} Fargate Profile {name} because cluster {} currently has Fargate profile {other} in status {}",
            cx.path[0],
            doc["status"].text()
        ))),
    }
}

fn check_selectors(cx: &Cx, selectors: &[Value]) -> Result<()> {
    require!(!selectors.is_empty(), invalid, "Fargate Profile requires at least one selector.");
    cx.within(Quota::Selectors, selectors.len())?;
    let most = cx.state.eks.quota(Quota::SelectorLabels);
    for selector in selectors {
        require!(
            !selector["namespace"].text().is_empty(),
            invalid,
            "Fargate Profile must have at least one selector with at least one namespace value."
        );
        let labels = selector["labels"].as_object().map_or(0, |labels| labels.len());
        require!(labels <= most, invalid, "Request contains Selector with more than {most} Label pairs");
    }
    Ok(())
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let (name, role) = (body["fargateProfileName"].text(), body["podExecutionRoleArn"].text());
    let cluster = cx.active_cluster()?;
    check_name("fargateProfileName", name, 100)?;
    require!(
        !name.starts_with("eks-"),
        invalid,
        "The fargate profile name starts with the reserved prefix: 'eks-'."
    );
    check_selectors(cx, body["selectors"].items())?;
    let network = &cluster.doc["resourcesVpcConfig"];
    let subnets = match body["subnets"].items() {
        [] => network["subnetIds"].clone(),
        _ => body["subnets"].reordered(),
    };
    settings::subnets_in(&subnets, network["vpcId"].as_str())?;
    require!(
        !subnets.texts().contains(&SUBNET_PUBLIC),
        invalid,
        "Subnet {SUBNET_PUBLIC} provided in Fargate Profile is not a private subnet"
    );
    require!(
        cluster.find(Kind::Profile, name).is_none(),
        in_use,
        "A Fargate Profile already exists with this name in this cluster."
    );
    require_turn(cx, "create", name)?;
    cx.within(Quota::FargateProfiles, cluster.all(Kind::Profile).count() + 1)?;
    require!(
        cx.role_is_visible("podExecutionRoleArn", role)?
            && cx.role_trusts(role, "eks-fargate-pods.amazonaws.com"),
        invalid,
        "Misconfigured PodExecutionRole Trust Policy; Please add the eks-fargate-pods.amazonaws.com Service Principal"
    );
    access::add_automatic(cx, role, "FARGATE_LINUX")?;
    let doc = json!({
        "fargateProfileName": name,
        "fargateProfileArn": cx.child_arn("fargateprofile", name),
        "podExecutionRoleArn": role,
        "subnets": subnets,
        "selectors": body["selectors"],
    });
    children::create(cx, Kind::Profile, Op::FargateCreate, name, doc)
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    children::named(cx, Kind::Profile)?;
    let [cluster, name, _] = cx.path;
    require_turn(cx, "Delete", name)?;
    require!(
        cx.cluster()?.running_update(None).is_none(),
        in_use,
        "Cannot Delete Fargate Profile {name} because cluster {cluster} currently has an update in progress"
    );
    children::delete(cx, Kind::Profile, Op::FargateCreate, Op::FargateDelete)
}

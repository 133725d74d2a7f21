//! Capabilities, as far as they stand in the way of a cluster's delete.

use serde_json::{Value, json};

use super::{Cx, Json, Kind, check_choice, check_name, children, in_use, invalid};
use crate::timing::Op;
use crate::wire::{Result, require};

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let (name, role) = (body["capabilityName"].text(), body["roleArn"].text());
    check_name("capabilityName", name, 100)?;
    check_choice("type", &body["type"].or(""), &["ACK", "ARGOCD", "KRO"])?;
    check_choice("deletePropagationPolicy", &body["deletePropagationPolicy"].or(""), &["RETAIN"])?;
    require!(
        cx.active_cluster()?.find(Kind::Capability, name).is_none(),
        in_use,
        "Capability {name} already exists."
    );
    require!(cx.role_is_visible("roleArn", role)?, invalid, "The role {role} does not exist");
    let doc = json!({
        "capabilityName": name,
        "arn": cx.child_arn("capability", name),
        "type": body["type"],
        "roleArn": role,
        "version": "1.0.0",
        "configuration": body["configuration"],
        "deletePropagationPolicy": "RETAIN",
    });
    children::create(cx, Kind::Capability, Op::CapabilityCreate, name, doc)
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    let members = ["capabilityName", "arn", "type", "status", "version", "createdAt", "modifiedAt"];
    let summary = |doc: &Value| members.iter().map(|member| (*member, doc[member].clone())).collect();
    cx.page(
        "capabilities",
        cx.cluster()?.all(Kind::Capability).map(|(name, doc)| (name.clone(), summary(doc))).collect(),
    )
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    children::delete(cx, Kind::Capability, Op::CapabilityCreate, Op::CapabilityDelete)
}

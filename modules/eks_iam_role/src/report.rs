//! The result's fields.

use std::collections::BTreeSet;

use converge_common::{Fields, Report, State, fields};
use serde_json::{Value, json};

use crate::IamRole;
use crate::observed::{Observed, Role};
use crate::plan::Plan;
use crate::purpose::Purpose;
use crate::spec::Spec;
use crate::write::Change;

/// The role, or the one that `plan` would create.
pub fn report(spec: &Spec, have: &Observed, plan: &Plan) -> Report {
    match &have.role {
        Some(role) => existing(role, have).into(),
        None if spec.state == State::Absent => Report::default(),
        None => {
            Report::predicted::<IamRole>(planned(spec, have, plan), &["arn", "assume_role_policy_document"])
        }
    }
}

fn existing(role: &Role, have: &Observed) -> Fields {
    fields::of(json!({
        "name": role.name,
        "arn": role.arn,
        "role_id": role.id,
        "path": role.path,
        "description": role.settings.description,
        "permissions_boundary": role.boundary,
        "max_session_duration": role.settings.max_session_duration,
        "assume_role_policy_document": role.trust.json,
        "managed_policies": have.attached,
        "inline_policies": have.inline,
        "tags": role.tags,
        "create_date": role.create_date,
    }))
}

/// A role that check mode would create. Later tasks need its ARN.
fn planned(spec: &Spec, have: &Observed, plan: &Plan) -> Fields {
    let path = spec.path.as_deref().unwrap_or("/");
    let arn = |account| format!("arn:{}:iam::{account}:role{path}{}", have.partition(), spec.name);
    let mut fields = json!({
        "name": spec.name,
        "arn": have.account.known().map(arn),
        "path": path,
        "description": spec.description,
        "permissions_boundary": spec.boundary,
        "inline_policies": spec.inline,
        "tags": spec.tags.tags.clone().unwrap_or_default(),
    });
    let is_serving =
        have.cluster.known().and_then(Option::as_ref).is_some_and(|it| it.lifecycle.is_serving());
    let mut attached = BTreeSet::new();
    for write in plan.writes() {
        match &write.change {
            Change::Create { trust, settings, tags, .. } => {
                fields["tags"] = json!(tags);
                fields["max_session_duration"] = settings.max_session_duration.into();
                if spec.purpose != Purpose::Irsa || is_serving {
                    fields["assume_role_policy_document"] =
                        serde_json::from_str(trust).unwrap_or(Value::Null);
                }
            }
            Change::Attach(arn) => drop(attached.insert(arn)),
            Change::PutInline { name, document } => {
                fields["inline_policies"][name] = serde_json::from_str(document).unwrap_or(Value::Null);
            }
            _ => {}
        }
    }
    fields["managed_policies"] = json!(attached);
    fields::of(fields)
}

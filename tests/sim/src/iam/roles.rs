//! Roles. The constraints are those of IAM's API model.

use serde_json::{Value, json};

use super::call::{
    Answer, Cx, Keys, already_exists, check_name, constrain, invalid_input, no_such_entity, within,
};
use super::store::Role;
use super::{documents, policies, use_by_eks};
use crate::network::partition;
use crate::query::{self, tag_members};
use crate::sts::arn_part;
use crate::timing::Op;
use crate::wire::{Refusal, Request, Result, element, encode, require, timestamp};

/// A role as lists show it, without its tags and boundary.
pub(super) fn summary(role: &Role) -> String {
    [
        element("Path", &role.path),
        element("RoleName", &role.name),
        element("RoleId", &role.id),
        element("Arn", &role.arn),
        element("CreateDate", timestamp(role.created_at)),
        element("AssumeRolePolicyDocument", encode(&role.trust.to_string())),
        role.description.as_ref().map(|text| element("Description", text)).unwrap_or_default(),
        element("MaxSessionDuration", role.max_session_duration),
    ]
    .concat()
}

fn describe(role: &Role) -> Answer {
    let mut xml = summary(role);
    if let Some(arn) = &role.boundary {
        let members = element("PermissionsBoundaryType", "Policy") + &element("PermissionsBoundaryArn", arn);
        xml += &format!("<PermissionsBoundary>{members}</PermissionsBoundary>");
    }
    if !role.tags.is_empty() {
        xml += &query::list("Tags", tag_members(&role.tags));
    }
    Ok(Some(format!("<Role>{xml}</Role>")))
}

fn trust(cx: &mut Cx, parameter: &str) -> Result<Value> {
    let (text, request) = (cx.required(parameter)?, cx.request);
    let exists = |arn: &str| use_by_eks::role_is_visible(cx.state, arn, request.direct);
    let trust = documents::trust(text, partition(&request.region), exists)?;
    within("ACLSizePerRole", 2048, documents::size(text))?;
    Ok(trust)
}

fn apply_settings(request: &Request, role: &mut Role) -> Result<()> {
    if let Some(text) = request.param("Description") {
        let printable = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='~' | '\u{a1}'..='\u{ff}');
        let fits = text.chars().count() <= 1000 && text.chars().all(printable);
        constrain("description", fits, "be at most 1000 printable Latin-1 characters")?;
        role.description = Some(text.into());
    }
    if let Some(text) = request.param("MaxSessionDuration") {
        role.max_session_duration = text.parse().unwrap_or(0);
        let fits = (3600..=43200).contains(&role.max_session_duration);
        constrain("maxSessionDuration", fits, "have value from 3600 to 43200")?;
    }
    Ok(())
}

pub(super) fn create(cx: &mut Cx) -> Answer {
    let (name, path) = (cx.required("RoleName")?, cx.request.param("Path").unwrap_or("/"));
    check_name("roleName", name, 64)?;
    let is_path = path.starts_with('/') && path.ends_with('/') && path.bytes().all(|b| b.is_ascii_graphic());
    constrain("path", is_path && path.len() <= 512, "begin and end with / and have at most 512 characters")?;
    let boundary = cx.request.param("PermissionsBoundary");
    boundary.map(|arn| policies::check_attachable(cx, arn)).transpose()?;
    // IAM's dates are in whole seconds. In AWS, deleting a role and making it again takes longer than that.
    if cx.state.iam.deleted_at.keys().any(|arn| arn.ends_with(&format!("/{name}"))) {
        cx.state.last_creation = cx.state.creation_time().floor() + 1.0;
    }
    let mut role = Role {
        name: name.into(),
        path: path.into(),
        arn: cx.arn_of(&format!("role{path}{name}")),
        id: format!("AROA{}", cx.state.hex(17).to_uppercase()),
        created_at: cx.state.creation_time(),
        trust: trust(cx, "AssumeRolePolicyDocument")?,
        max_session_duration: 3600,
        boundary: boundary.map(String::from),
        ..Role::default()
    };
    apply_settings(cx.request, &mut role)?;
    Keys::IgnoreCase.tag(cx.request, &mut role.tags)?;
    let taken = cx.state.iam.role_named(&cx.caller.account, name).is_some();
    require!(!taken, already_exists, "Role with name {name} already exists.");
    for op in [Op::RoleLag, Op::RoleUnseen, Op::RoleArnLag] {
        cx.open_spell(op, &role.arn);
    }
    role.earlier_trust = role.trust.clone();
    cx.state.iam.deleted_roles.remove(&role.arn);
    cx.state.iam.roles.insert(role.arn.clone(), role.clone());
    describe(&role)
}

pub(super) fn get(cx: &mut Cx) -> Answer {
    let mut role = match use_by_eks::presumed(cx, "role", cx.required("RoleName")?) {
        Some(role) => role,
        None => cx.role()?.clone(),
    };
    // Terraform's provider reads a new role again for this reason (internal/service/iam/role.go).
    if cx.lags(Op::RoleArnLag, &role.arn) {
        role.arn = role.id.clone();
    }
    describe(&role)
}

/// Users are not stored: only those exist that an access entry names, or that have a key.
pub(super) fn get_user(cx: &mut Cx) -> Answer {
    let name = cx.required("UserName")?;
    let user = use_by_eks::presumed(cx, "user", name);
    let user = user.ok_or_else(|| no_such_entity(format!("The user with name {name} cannot be found.")))?;
    Ok(Some(format!("<User>{}</User>", summary_of_user(&user))))
}

fn summary_of_user(user: &Role) -> String {
    element("Path", &user.path)
        + &element("UserName", &user.name)
        + &element("UserId", &user.id)
        + &element("Arn", &user.arn)
        + &element("CreateDate", timestamp(user.created_at))
}

pub(super) fn list(cx: &mut Cx) -> Answer {
    let prefix = cx.request.param("PathPrefix").unwrap_or("/");
    let listed = |role: &&Role| arn_part(&role.arn, 4) == cx.caller.account && role.path.starts_with(prefix);
    let roles = cx.state.iam.roles.values().filter(listed);
    cx.page("Roles", roles.map(|role| (role.name.clone(), summary(role))).collect())
}

pub(super) fn update(cx: &mut Cx) -> Answer {
    apply_settings(cx.request, cx.role()?)?;
    Ok(Some(String::new()))
}

pub(super) fn update_description(cx: &mut Cx) -> Answer {
    cx.required("Description")?;
    update(cx)?;
    describe(cx.role()?)
}

pub(super) fn update_trust(cx: &mut Cx) -> Answer {
    let (trust, role) = (trust(cx, "PolicyDocument")?, cx.role()?);
    role.earlier_trust = std::mem::replace(&mut role.trust, trust);
    let key = use_by_eks::trust_key(&role.arn);
    cx.open_spell(Op::RoleLag, &key);
    Ok(None)
}

pub(super) fn put_boundary(cx: &mut Cx) -> Answer {
    let arn = cx.required("PermissionsBoundary")?;
    policies::check_attachable(cx, arn)?;
    cx.role()?.boundary = Some(arn.into());
    Ok(None)
}

pub(super) fn delete_boundary(cx: &mut Cx) -> Answer {
    cx.role()?.boundary = None;
    Ok(None)
}

pub(super) fn tag(cx: &mut Cx) -> Answer {
    Keys::IgnoreCase.tag(cx.request, &mut cx.role()?.tags)?;
    Ok(None)
}

pub(super) fn untag(cx: &mut Cx) -> Answer {
    Keys::IgnoreCase.untag(cx.request, &mut cx.role()?.tags);
    Ok(None)
}

pub(super) fn list_tags(cx: &mut Cx) -> Answer {
    let tags = cx.role()?.tags.clone();
    cx.page_of_tags(&tags)
}

pub(super) const SPOT_ROLE: &str = "AWSServiceRoleForEC2Spot";

/// The refusal of a second one is in Karpenter's guide, "Getting Started with Karpenter".
pub(super) fn create_service_linked(cx: &mut Cx) -> Answer {
    let service = cx.required("AWSServiceName")?;
    require!(
        service == "spot.amazonaws.com",
        |message| invalid_input(message).unknown(),
        "The simulator does not know the service-linked role of {service}"
    );
    require!(
        cx.state.iam.role_named(&cx.caller.account, SPOT_ROLE).is_none(),
        invalid_input,
        "Service role name {SPOT_ROLE} has been taken in this account, please try a different suffix."
    );
    let path = format!("/aws-service-role/{service}/");
    let allow = json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"});
    let role = Role {
        name: SPOT_ROLE.into(),
        arn: cx.arn_of(&format!("role{path}{SPOT_ROLE}")),
        path,
        id: format!("AROA{}", cx.state.hex(17).to_uppercase()),
        created_at: cx.state.creation_time(),
        trust: json!({"Version": "2012-10-17", "Statement": [allow]}),
        max_session_duration: 3600,
        ..Role::default()
    };
    cx.open_spell(Op::RoleUnseen, &role.arn);
    cx.state.iam.roles.insert(role.arn.clone(), role.clone());
    describe(&role)
}

/// The texts are from eksctl's issue 4318 and awslabs/eksdemo's issue 148.
pub(super) fn delete(cx: &mut Cx) -> Answer {
    let role = cx.role()?.clone();
    let conflict =
        |what| Refusal::new(409, "DeleteConflict", format!("Cannot delete entity, must {what} first."));
    let in_profile = !use_by_eks::instance_profiles(cx.state, &role.arn).is_empty();
    require!(!in_profile, conflict, "remove roles from instance profile");
    require!(
        role.attached.is_empty() && !cx.lags(Op::RoleDetachLag, &role.arn),
        conflict,
        "detach all policies"
    );
    require!(role.inline.is_empty(), conflict, "delete policies");
    let now = cx.state.creation_time();
    let iam = &mut cx.state.iam;
    iam.deleted_at.insert(role.arn.clone(), now);
    iam.roles.remove(&role.arn);
    // A deleted principal shows as its unique id (IAM user guide, "AWS JSON policy elements: Principal").
    let statements =
        iam.roles.values_mut().filter_map(|other| other.trust["Statement"].as_array_mut()).flatten();
    for principal in
        statements.flat_map(documents::aws_principals).filter(|principal| **principal == role.arn)
    {
        *principal = role.id.clone().into();
    }
    iam.deleted_roles.insert(role.arn);
    Ok(None)
}

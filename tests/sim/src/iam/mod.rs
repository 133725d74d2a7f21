//! IAM: routing and permissions.

mod call;
mod documents;
mod policies;
mod profiles;
mod providers;
mod roles;
mod store;
mod use_by_eks;

use call::{Answer, Cx, arn_of};
pub(crate) use store::Iam;
pub(crate) use use_by_eks::{
    cluster_deleted, entry_is_dead, instance_profiles, role_is_visible, role_trusts,
};

use crate::iam_policy::Permission;
use crate::network::partition;
use crate::query;
use crate::state::State;
use crate::sts::Caller;
use crate::wire::{Refusal, Reply, Request, Result, require};

pub(crate) const VERSION: &str = "2010-05-08";
pub(crate) const NAMESPACE: &str = "https://iam.amazonaws.com/doc/2010-05-08/";

/// An action, its parameters and its handler.
type Route = (&'static str, &'static str, fn(&mut Cx) -> Answer);

#[rustfmt::skip]
const ROUTES: &[Route] = &[
    ("CreateRole", "RoleName Path AssumeRolePolicyDocument Description MaxSessionDuration PermissionsBoundary Tags",
        roles::create),
    ("GetRole", "RoleName", roles::get),
    ("GetUser", "UserName", roles::get_user),
    ("ListRoles", "PathPrefix Marker MaxItems", roles::list),
    ("UpdateRole", "RoleName Description MaxSessionDuration", roles::update),
    ("UpdateRoleDescription", "RoleName Description", roles::update_description),
    ("UpdateAssumeRolePolicy", "RoleName PolicyDocument", roles::update_trust),
    ("PutRolePermissionsBoundary", "RoleName PermissionsBoundary", roles::put_boundary),
    ("DeleteRolePermissionsBoundary", "RoleName", roles::delete_boundary),
    ("TagRole", "RoleName Tags", roles::tag),
    ("UntagRole", "RoleName TagKeys", roles::untag),
    ("ListRoleTags", "RoleName Marker MaxItems", roles::list_tags),
    ("ListInstanceProfilesForRole", "RoleName Marker MaxItems", profiles::list_for_role),
    ("RemoveRoleFromInstanceProfile", "InstanceProfileName RoleName", profiles::remove_role),
    ("CreateInstanceProfile", "InstanceProfileName Path Tags", profiles::create),
    ("AddRoleToInstanceProfile", "InstanceProfileName RoleName", profiles::add_role),
    ("GetInstanceProfile", "InstanceProfileName", profiles::get),
    ("ListInstanceProfiles", "PathPrefix Marker MaxItems", profiles::list),
    ("DeleteInstanceProfile", "InstanceProfileName", profiles::delete),
    ("CreateServiceLinkedRole", "AWSServiceName", roles::create_service_linked),
    ("DeleteRole", "RoleName", roles::delete),
    ("GetPolicy", "PolicyArn", policies::get),
    ("GetPolicyVersion", "PolicyArn VersionId", policies::get_version),
    ("GetAccountSummary", "", policies::account_summary),
    ("ListPolicies", "Scope PathPrefix Marker MaxItems", policies::list),
    ("AttachRolePolicy", "RoleName PolicyArn", policies::attach),
    ("DetachRolePolicy", "RoleName PolicyArn", policies::detach),
    ("ListAttachedRolePolicies", "RoleName Marker MaxItems", policies::list_attached),
    ("PutRolePolicy", "RoleName PolicyName PolicyDocument", policies::put_inline),
    ("GetRolePolicy", "RoleName PolicyName", policies::get_inline),
    ("DeleteRolePolicy", "RoleName PolicyName", policies::delete_inline),
    ("ListRolePolicies", "RoleName Marker MaxItems", policies::list_inline),
    ("CreateOpenIDConnectProvider", "Url ClientIDList ThumbprintList Tags", providers::create),
    ("GetOpenIDConnectProvider", "OpenIDConnectProviderArn", providers::get),
    ("ListOpenIDConnectProviders", "", providers::list),
    ("DeleteOpenIDConnectProvider", "OpenIDConnectProviderArn", providers::delete),
    ("AddClientIDToOpenIDConnectProvider", "OpenIDConnectProviderArn ClientID", providers::add_client),
    ("RemoveClientIDFromOpenIDConnectProvider", "OpenIDConnectProviderArn ClientID", providers::remove_client),
    ("TagOpenIDConnectProvider", "OpenIDConnectProviderArn Tags", providers::tag),
    ("UntagOpenIDConnectProvider", "OpenIDConnectProviderArn TagKeys", providers::untag),
    ("ListOpenIDConnectProviderTags", "OpenIDConnectProviderArn Marker MaxItems", providers::list_tags),
];

/// IAM has one endpoint in each partition, and takes signatures for that one's region (botocore's endpoint rules).
fn check_region(request: &Request) -> Result<()> {
    let home = match partition(&request.region) {
        "aws" => "us-east-1",
        "aws-cn" => "cn-north-1",
        "aws-us-gov" => "us-gov-west-1",
        _ => &request.region,
    };
    require!(
        request.direct || request.region == home,
        |message| Refusal::new(403, "SignatureDoesNotMatch", message),
        "Credential should be scoped to a valid region."
    );
    Ok(())
}

pub(crate) fn handle(state: &mut State, request: &Request, caller: &Caller, stale: bool) -> Result<Reply> {
    check_region(request)?;
    let action = query::action(request);
    let route = ROUTES.iter().find(|route| route.0 == action && request.param("Version") == Some(VERSION));
    let (_, parameters, handler) = route.ok_or_else(|| query::unknown_action(request))?;
    query::check_parameters(request, parameters)?;
    let run = |state: &mut State| handler(&mut Cx { state, request, caller });
    let result = if query::is_read(action) {
        let past = if stale { state.iam_history.clone() } else { vec![] };
        query::earlier_answer(state, |state| &mut state.iam, past, run)?
    } else {
        let before = state.iam.clone();
        let result = run(state).inspect_err(|_| state.iam = before.clone())?;
        query::remember(&mut state.iam_history, before);
        result
    };
    Ok(query::reply(state, request, NAMESPACE, result))
}

/// The role's or the instance profile's name, or the provider's ARN or URL.
pub(crate) fn target(request: &Request) -> &str {
    ["RoleName", "InstanceProfileName", "OpenIDConnectProviderArn", "Url"]
        .iter()
        .find_map(|name| request.param(name))
        .unwrap_or("")
}

/// Resources are as in the service authorization reference. Tags on a create need the tagging action too.
pub(crate) fn permissions(iam: &Iam, request: &Request, caller: &Caller) -> Vec<Permission> {
    let action = query::action(request);
    let resource = if let Some(name) = request.param("InstanceProfileName") {
        let path = iam.profiles.get(name).map(|profile| profile.path.as_str()).or(request.param("Path"));
        arn_of(request, caller, &format!("instance-profile{}{name}", path.unwrap_or("/")))
    } else if let Some(service) = request.param("AWSServiceName") {
        arn_of(request, caller, &format!("role/aws-service-role/{service}/{}", roles::SPOT_ROLE))
    } else if let Some(name) = request.param("UserName") {
        arn_of(request, caller, &format!("user/{name}"))
    } else if let Some(name) = request.param("RoleName") {
        let existing = iam.role_named(&caller.account, name).filter(|_| action != "CreateRole");
        let path = request.param("Path").unwrap_or("/");
        existing
            .map_or_else(|| arn_of(request, caller, &format!("role{path}{name}")), |role| role.arn.clone())
    } else if let Some(url) = request.param("Url") {
        arn_of(request, caller, &format!("oidc-provider/{}", url.trim_start_matches("https://")))
    } else {
        request.param("OpenIDConnectProviderArn").or(request.param("PolicyArn")).unwrap_or("*").into()
    };
    let mut needed = vec![Permission::new(format!("iam:{action}"), &resource)];
    if let Some(kind) = action.strip_prefix("Create").filter(|_| request.param("Tags.member.1.Key").is_some())
    {
        needed.push(Permission::new(format!("iam:Tag{kind}"), resource));
    }
    needed
}

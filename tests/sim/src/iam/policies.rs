//! A role's managed and inline policies.

use serde_json::json;

use super::call::{Answer, Cx, check_name, invalid_input, no_such_entity, within};
use super::documents;
use crate::network::partition;
use crate::sts::arn_part;
use crate::timing::Op;
use crate::wire::{Result, element, encode, require};

/// AWS's own policies, with their paths: those that the EKS user guide names, and a few common ones.
const AWS_POLICIES: &str = "AdministratorAccess AmazonEC2ContainerRegistryPullOnly \
    AmazonEC2ContainerRegistryReadOnly AmazonEKSBlockStoragePolicy AmazonEKSBlockStoragePolicyV2 \
    AmazonEKSClusterPolicy AmazonEKSComputePolicy \
    AmazonEKSFargatePodExecutionRolePolicy AmazonEKSLoadBalancingPolicy AmazonEKSNetworkingPolicy \
    AmazonEKSServicePolicy AmazonEKSVPCResourceController AmazonEKSWorkerNodeMinimalPolicy \
    AmazonEKSWorkerNodePolicy AmazonEKS_CNI_Policy AmazonS3FullAccess AmazonS3ReadOnlyAccess \
    AmazonSQSFullAccess AmazonSQSReadOnlyAccess AmazonSSMManagedInstanceCore AWSXrayWriteOnlyAccess \
    CloudWatchAgentServerPolicy PowerUserAccess ReadOnlyAccess SecurityAudit job-function/ViewOnlyAccess \
    service-role/AmazonEBSCSIDriverPolicy service-role/AmazonEFSCSIDriverPolicy";

fn all(cx: &Cx) -> Vec<String> {
    let partition = partition(&cx.request.region);
    let of_aws = AWS_POLICIES.split(' ').map(|name| format!("arn:{partition}:iam::aws:policy/{name}"));
    let added =
        cx.state.iam.policies.iter().filter(|arn| ["aws", &cx.caller.account].contains(&arn_part(arn, 4)));
    of_aws.chain(added.cloned()).collect()
}

/// A policy's path and name.
fn split(arn: &str) -> (&str, &str) {
    let resource = arn_part(arn, 5).trim_start_matches("policy");
    resource.split_at(resource.rfind('/').map_or(0, |slash| slash + 1))
}

/// An ARN with the wrong path names no policy (aws/aws-cdk issue 30363).
pub(super) fn check_attachable(cx: &Cx, arn: &str) -> Result<()> {
    require!(arn_part(arn, 5).starts_with("policy/"), invalid_input, "ARN {arn} is not valid.");
    let exists = all(cx).iter().any(|known| known == arn);
    require!(exists, no_such_entity, "Policy {arn} does not exist or is not attachable.");
    Ok(())
}

fn describe(arn: &str) -> String {
    let (path, name) = split(arn);
    element("PolicyName", name)
        + &element("Arn", arn)
        + &element("Path", path)
        + &element("DefaultVersionId", "v1")
        + &element("IsAttachable", true)
}

pub(super) fn get(cx: &mut Cx) -> Answer {
    let arn = cx.required("PolicyArn")?;
    require!(all(cx).iter().any(|known| known == arn), no_such_entity, "Policy {arn} was not found.");
    Ok(Some(format!("<Policy>{}</Policy>", describe(arn))))
}

pub(super) fn get_version(cx: &mut Cx) -> Answer {
    get(cx)?;
    let (arn, version) = (cx.required("PolicyArn")?, cx.required("VersionId")?);
    require!(version == "v1", no_such_entity, "Policy {arn} version {version} does not exist.");
    let allowing = json!({"Statement": {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}});
    let document = encode(&cx.state.iam.policy_documents.get(arn).unwrap_or(&allowing).to_string());
    Ok(Some(format!(
        "<PolicyVersion>{}{}</PolicyVersion>",
        element("Document", document),
        element("VersionId", version)
    )))
}

/// The quotas of a role that can be raised, at their defaults (IAM API reference, GetAccountSummary).
pub(super) fn account_summary(_: &mut Cx) -> Answer {
    let entries = [("AttachedPoliciesPerRoleQuota", 10), ("AssumeRolePolicySizeQuota", 2048)]
        .map(|(key, value)| format!("<entry>{}{}</entry>", element("key", key), element("value", value)));
    Ok(Some(format!("<SummaryMap>{}</SummaryMap>", entries.concat())))
}

pub(super) fn list(cx: &mut Cx) -> Answer {
    let (scope, prefix) = (cx.request.param("Scope"), cx.request.param("PathPrefix").unwrap_or("/"));
    let listed = all(cx).into_iter().filter(|arn| {
        let other_scope = if arn_part(arn, 4) == "aws" { "Local" } else { "AWS" };
        scope != Some(other_scope) && split(arn).0.starts_with(prefix)
    });
    cx.page("Policies", listed.map(|arn| (arn.clone(), describe(&arn))).collect())
}

pub(super) fn attach(cx: &mut Cx) -> Answer {
    let arn = cx.required("PolicyArn")?;
    let attachable = check_attachable(cx, arn);
    let role = cx.role()?;
    attachable?;
    role.attached.insert(arn.into());
    within("PoliciesPerRole", 10, role.attached.len())?;
    Ok(None)
}

pub(super) fn detach(cx: &mut Cx) -> Answer {
    let (arn, role) = (cx.required("PolicyArn")?, cx.role()?);
    require!(role.attached.remove(arn), no_such_entity, "Policy {arn} was not found.");
    let role = role.arn.clone();
    cx.open_spell(Op::RoleDetachLag, &role);
    Ok(None)
}

pub(super) fn list_attached(cx: &mut Cx) -> Answer {
    let member =
        |arn: &String| (arn.clone(), element("PolicyArn", arn) + &element("PolicyName", split(arn).1));
    let members = cx.role()?.attached.iter().map(member).collect();
    cx.page("AttachedPolicies", members)
}

pub(super) fn put_inline(cx: &mut Cx) -> Answer {
    let (name, text) = (cx.required("PolicyName")?, cx.required("PolicyDocument")?);
    check_name("policyName", name, 128)?;
    documents::check_inline(text)?;
    let role = cx.role()?;
    role.inline.insert(name.into(), text.into());
    within("InlinePolicySizePerRole", 10_240, role.inline.values().map(|text| documents::size(text)).sum())?;
    Ok(None)
}

fn no_inline(name: &str) -> crate::Refusal {
    no_such_entity(format!("The role policy with name {name} cannot be found."))
}

pub(super) fn get_inline(cx: &mut Cx) -> Answer {
    let (name, role) = (cx.required("PolicyName")?, cx.role()?);
    let document = element("PolicyDocument", encode(role.inline.get(name).ok_or_else(|| no_inline(name))?));
    Ok(Some(element("RoleName", &role.name) + &element("PolicyName", name) + &document))
}

pub(super) fn delete_inline(cx: &mut Cx) -> Answer {
    let name = cx.required("PolicyName")?;
    cx.role()?.inline.remove(name).ok_or_else(|| no_inline(name))?;
    Ok(None)
}

pub(super) fn list_inline(cx: &mut Cx) -> Answer {
    // The characters that a name may have need no escaping.
    let members = cx.role()?.inline.keys().map(|name| (name.clone(), name.clone())).collect();
    cx.page("PolicyNames", members)
}

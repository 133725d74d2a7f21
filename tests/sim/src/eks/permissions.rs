//! The IAM permissions that each EKS call needs (Service Authorization Reference, "Amazon Elastic Kubernetes
//! Service").

use serde_json::Value;

use super::{Eks, Json, Kind, access, identity_provider, routes};
use crate::iam_policy::Permission;
use crate::network::partition;
use crate::sts::Caller;
use crate::wire::Request;

const EKS: &[&str] = &["eks.amazonaws.com"];
const PODS: &[&str] = &["pods.eks.amazonaws.com"];
/// Which of these EKS names for a pod execution role is not documented, so a condition may have either.
const FARGATE: &[&str] = &["eks.amazonaws.com", "eks-fargate-pods.amazonaws.com"];

/// The kind of child that a path is about: `/clusters/NAME/node-groups/...`.
fn kind_in(path: &str) -> Option<Kind> {
    let segment = path.split('/').nth(3)?;
    Kind::ALL.into_iter().find(|kind| kind.path() == segment)
}

/// The call's own action comes first.
pub(crate) fn permissions(eks: &Eks, request: &Request, caller: &Caller) -> Vec<Permission> {
    let Some((route, [cluster_name, child_name, _])) = routes::find(request) else { return vec![] };
    if !route.exists_in(&request.region) {
        return vec![];
    }
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let cluster_name = if route.name == "CreateCluster" { body["name"].text() } else { &cluster_name };
    let prefix = format!("arn:{}:eks:{}:{}", partition(&request.region), request.region, caller.account);
    let cluster_arn = format!("{prefix}:cluster/{cluster_name}");
    let cluster = eks.clusters.get(&cluster_arn);
    let child = |kind, name: &str| cluster.and_then(|cluster| cluster.find(kind, name));
    // What does not exist has no id yet, so `*` stands in its place.
    let child_arn = |kind: Kind, name: &str| match (child(kind, name), kind) {
        (Some(doc), _) => doc[kind.arn_member()].text().to_owned(),
        (None, Kind::Association) => format!("{prefix}:podidentityassociation/{cluster_name}/*"),
        (None, Kind::IdentityProvider) => {
            format!("{prefix}:identityproviderconfig/{cluster_name}/oidc/{name}/*")
        }
        (None, Kind::Entry) => {
            format!("{prefix}:access-entry/{cluster_name}/{}/*", access::arn_segments(name))
        }
        (None, _) => format!("{prefix}:{}/{cluster_name}/{name}/*", kind.member().to_lowercase()),
    };
    let provider = identity_provider::name_in(&body).filter(|_| route.created_name(&body).is_none());
    let child_name = provider.map_or(child_name, str::to_owned);
    let kind = kind_in(&request.path);
    let updated = [
        (Kind::Nodegroup, "nodegroupName"),
        (Kind::Addon, "addonName"),
        (Kind::Capability, "capabilityName"),
    ]
    .into_iter()
    .find_map(|(kind, parameter)| Some((kind, request.param(parameter)?)));
    let resource = match (kind, updated) {
        _ if request.path.starts_with("/tags/") => cluster_name.into(),
        _ if !request.path.starts_with("/clusters/") => "*".into(),
        (Some(kind), _) if !child_name.is_empty() => child_arn(kind, &child_name),
        (None, Some((kind, name))) => child_arn(kind, name),
        _ => cluster_arn.clone(),
    };
    let mut needed = vec![Permission::new(format!("eks:{}", route.name), resource)];

    // Tags on a create need TagResource (user guide, "Organize Amazon EKS resources with tags"). Whether on the
    // cluster or on the new child is not documented, so both are asked for.
    if let Some(name) = route.created_name(&body)
        && body["tags"].as_object().is_some_and(|tags| !tags.is_empty())
    {
        needed.push(Permission::new("eks:TagResource", &cluster_arn));
        needed.extend(kind.map(|kind| Permission::new("eks:TagResource", child_arn(kind, name))));
    }

    // aws-controllers-k8s/community #2164 and aws-cdk #7614.
    if matches!(route.name, "CreateCluster" | "CreateNodegroup" | "CreateFargateProfile") {
        needed.push(Permission::new("ec2:DescribeSubnets", "*"));
    }
    // An add-on's writes also list its associations as a resource.
    if kind == Some(Kind::Addon) && !body["podIdentityAssociations"].items().is_empty() {
        needed.push(Permission::new(format!("eks:{}", route.name), child_arn(Kind::Association, "")));
    }

    // Every role handed to EKS needs PassRole (IAM user guide, "Grant a user permissions to pass a role").
    let mut roles = vec![
        (&body["roleArn"], if kind == Some(Kind::Association) { PODS } else { EKS }),
        (&body["computeConfig"]["nodeRoleArn"], EKS),
        (&body["nodeRole"], EKS),
        (&body["podExecutionRoleArn"], FARGATE),
        (&body["serviceAccountRoleArn"], EKS),
    ];
    roles.extend(body["podIdentityAssociations"].items().iter().map(|asked| (&asked["roleArn"], PODS)));
    match (route.name, kind.and_then(|kind| child(kind, &child_name))) {
        // User guide, "Create access entries".
        ("CreateAccessEntry", _) if matches!(body["type"].text(), "EC2_LINUX" | "EC2_WINDOWS") => {
            roles.push((&body["principalArn"], EKS));
        }
        // These two are in the permissions of CloudFormation's resource schemas.
        ("UpdateNodegroupVersion", Some(group)) => roles.push((&group["nodeRole"], EKS)),
        ("DeleteAddon", Some(addon)) => needed.extend(
            addon["podIdentityAssociations"]
                .texts()
                .into_iter()
                .map(|arn| Permission::new("eks:DeletePodIdentityAssociation", arn)),
        ),
        _ => {}
    }
    roles.retain(|(role, _)| !role.text().is_empty());
    needed.extend(roles.into_iter().map(|(role, service)| Permission::pass_role(role.text(), service)));
    needed
}

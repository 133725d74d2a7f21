//! What earlier runs have set up, as the roles record it. It decides which parts a run has.

use converge_common::tags::Tags;
use converge_common::{Error, Kind, Result, policy};
use converge_eks::names::account;
use converge_eks::{Cluster, Eks};
use converge_iam::{Iam, call, tags};
use futures_util::future::{try_join, try_join4};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::controller_policy;
use crate::names::{NAMESPACE_TAG, Names, SERVICE_ACCOUNT_TAG, Site};
use crate::params::Identity;

pub struct Survey {
    pub site: Site,
    pub cluster: Option<Cluster>,
    /// The roles that have our names for a controller, the newer last. A change of `identity` leaves two for a time.
    pub controllers: Vec<Controller>,
    /// The role that has our name for the nodes.
    pub node_role: Option<Role>,
}

pub struct Controller {
    pub identity: Identity,
    pub role: Role,
    /// The ARN of the role that its policy lets it give to nodes.
    pub node_role: Option<String>,
}

pub struct Role {
    pub arn: String,
    pub tags: Tags,
    pub trust: Value,
    pub boundary: Option<String>,
    created: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceAccount {
    pub namespace: String,
    pub name: String,
}

impl Survey {
    pub async fn read(eks: &Eks, cluster: &str) -> Result<Self> {
        let (iam, region) = (Iam(&eks.aws), eks.aws.region());
        let names = Names::new(region, cluster);
        let (found, with_pod_identity, with_irsa, node_role) = try_join4(
            Box::pin(eks.find_parent(cluster)),
            Box::pin(Controller::find(iam, &names, Identity::PodIdentity)),
            Box::pin(Controller::find(iam, &names, Identity::Irsa)),
            Box::pin(Role::find(iam, &names.node_role())),
        )
        .await?;
        let account = match found.as_ref().and_then(|found| account(&found.arn)) {
            Some(account) => account.to_owned(),
            None => eks.aws.caller().await?.account,
        };
        let mut controllers: Vec<Controller> = with_pod_identity.into_iter().chain(with_irsa).collect();
        controllers.sort_by(|one, other| one.role.created.cmp(&other.role.created));
        Ok(Self { site: Site::new(region, &account, cluster), cluster: found, controllers, node_role })
    }

    /// Whether the cluster exists and is not being deleted.
    pub fn is_live(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| !cluster.lifecycle.is_deleting())
    }

    /// The controllers that are ours, the newer first.
    pub fn own_controllers(&self) -> impl Iterator<Item = &Controller> {
        self.controllers.iter().rev().filter(|it| self.site.owns(&it.role.tags))
    }

    /// The ARN of the nodes' role, unless that is the one that the module makes.
    pub fn given_node_role(&self) -> Option<&str> {
        self.node_role_in_use().filter(|arn| *arn != self.site.role_arn(&self.site.names.node_role()))
    }

    pub fn node_role_in_use(&self) -> Option<&str> {
        self.own_controllers().find_map(|it| it.node_role.as_deref())
    }
}

impl Controller {
    async fn find(iam: Iam<'_>, names: &Names, identity: Identity) -> Result<Option<Self>> {
        let name = names.controller_role(identity);
        let get_policy =
            call("GetRolePolicy").param("RoleName", &name).param("PolicyName", controller_policy::NAME);
        let (role, policy) = try_join(Role::find(iam, &name), iam.find(&get_policy)).await?;
        let node_role =
            policy.and_then(|it| controller_policy::node_role(&document(it.text("PolicyDocument")?)));
        Ok(role.map(|role| Self { identity, role, node_role }))
    }

    pub fn service_account(&self) -> Option<ServiceAccount> {
        let tag = |key| self.role.tags.get(key).cloned();
        Some(ServiceAccount { namespace: tag(NAMESPACE_TAG)?, name: tag(SERVICE_ACCOUNT_TAG)? })
    }
}

impl Role {
    pub async fn find(iam: Iam<'_>, name: &str) -> Result<Option<Self>> {
        let Some(reply) = iam.find(&call("GetRole").param("RoleName", name)).await? else { return Ok(None) };
        let role =
            reply.get("Role").ok_or_else(|| Error::new(Kind::Aws, "the reply to GetRole has no `Role`"))?;
        Ok(Some(Self {
            arn: role.required("Arn")?.to_owned(),
            tags: tags::read(role)?,
            trust: document(role.text("AssumeRolePolicyDocument").unwrap_or_default()),
            boundary: role.text("PermissionsBoundary/PermissionsBoundaryArn").map(str::to_owned),
            created: role.text("CreateDate").unwrap_or_default().to_owned(),
        }))
    }

    pub fn trusts_any(&self, services: &[&str]) -> bool {
        let allows = policy::items(&self.trust["Statement"]).iter().filter(|it| it["Effect"] == "Allow");
        allows.flat_map(|it| policy::principals(it, "Service")).any(|it| services.contains(&it.as_str()))
    }
}

/// IAM sends a policy percent-encoded.
fn document(text: &str) -> Value {
    serde_json::from_str(&percent_decode_str(text).decode_utf8_lossy()).unwrap_or_default()
}

//! The requests that read a role, its policies and what uses it.

use std::collections::BTreeMap;

use converge_common::aws::{Query, Xml};
use converge_common::policy::Document;
use converge_common::{Error, Fact, Kind, Result, Retry, State};
use converge_eks::{Eks, FAN_OUT, Lifecycle, Resource};
use converge_iam::{Iam, call, tags};
use futures_util::future::{OptionFuture, try_join, try_join3, try_join5};
use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::observed::{ONE_HOUR, Observed, Role, Settings, Trust, Uses, candidate_arns};
use crate::purpose::Purpose;
use crate::spec::Spec;

pub struct Reader<'a> {
    pub eks: &'a Eks,
    pub spec: &'a Spec,
}

/// A cluster, a node group or a Fargate profile, with the roles that it runs as.
#[derive(Deserialize)]
struct User {
    #[serde(flatten)]
    lifecycle: Lifecycle,
    #[serde(alias = "node_role", alias = "pod_execution_role_arn")]
    role_arn: Option<String>,
    #[serde(default)]
    compute_config: converge_eks::cluster::ComputeConfig,
}

impl Reader<'_> {
    fn iam(&self) -> Iam<'_> {
        Iam(&self.eks.aws)
    }

    fn about_role(&self, action: &str) -> Query {
        call(action).param("RoleName", &self.spec.name)
    }

    /// All that the arguments name is asked for at once. Only an inline policy that they do not name
    /// takes a second round trip.
    pub async fn observe(&self) -> Result<Observed> {
        let (spec, is_present) = (self.spec, self.spec.state == State::Present);
        let cluster = async {
            if spec.purpose != Purpose::Irsa || !is_present {
                return Ok(Fact::NotRead);
            }
            self.eks.find_cluster(spec.cluster_name()).await.map(Fact::Known)
        };
        let (role, attached, names, mut inline, cluster) = try_join5(
            self.role(),
            self.iam().list(&self.about_role("ListAttachedRolePolicies"), "AttachedPolicies", "PolicyArn"),
            self.iam().list(&self.about_role("ListRolePolicies"), "PolicyNames", ""),
            self.inline_policies(spec.inline.keys()),
            cluster,
        )
        .await?;
        // A delete goes on with a role that it has seen, so that it knows which one it is aimed at.
        let disagree = role.is_some() != attached.is_some() || role.is_some() != names.is_some();
        if disagree && (is_present || role.is_none()) {
            return Err(lagging("some of IAM's reads find the role, and others do not"));
        }
        let names = names.unwrap_or_default();
        inline.retain(|name, _| names.contains(name));
        let others = self.inline_policies(names.iter().filter(|name| !inline.contains_key(*name))).await?;
        inline.extend(others);
        Ok(Observed {
            region: self.eks.aws.region().to_owned(),
            role,
            attached: attached.into_iter().flatten().collect(),
            inline,
            cluster,
            ..Observed::default()
        })
    }

    pub async fn role(&self) -> Result<Option<Role>> {
        let Some(reply) = self.iam().find(&self.about_role("GetRole")).await? else { return Ok(None) };
        let required = |member: &str| reply.required(&format!("Role/{member}")).map(str::to_owned);
        let optional = |member: &str| required(member).ok();
        let arn = required("Arn")?;
        // For a moment after a role's creation, IAM can give its id in place of its ARN.
        if !arn.starts_with("arn:") {
            return Err(lagging("IAM does not show the role's ARN yet"));
        }
        let text = decoded(&required("AssumeRolePolicyDocument")?)?;
        let seconds = optional("MaxSessionDuration").and_then(|seconds| seconds.parse().ok());
        Ok(Some(Role {
            name: required("RoleName")?,
            arn,
            id: required("RoleId")?,
            path: required("Path")?,
            create_date: required("CreateDate")?,
            trust: Trust { document: Document::parse(&text)?, json: parsed(&text)? },
            settings: Settings {
                description: optional("Description"),
                max_session_duration: seconds.unwrap_or(ONE_HOUR),
            },
            boundary: optional("PermissionsBoundary/PermissionsBoundaryArn"),
            tags: tags::read(reply.get("Role").unwrap_or(&reply))?,
        }))
    }

    /// The documents of those of these inline policies that exist.
    async fn inline_policies(&self, names: impl Iterator<Item = &String>) -> Result<BTreeMap<String, Value>> {
        let lookups = names.map(|name| (name, self.about_role("GetRolePolicy").param("PolicyName", name)));
        let document = |reply: &Xml| parsed(&decoded(reply.required("PolicyDocument")?)?);
        self.find_each(lookups, document).await
    }

    /// The ARNs of those of these managed policies that exist, as IAM spells them.
    pub async fn policy_arns(&self, partition: &str, given: &[String]) -> Result<BTreeMap<String, String>> {
        let lookups = given.iter().flat_map(|given| {
            let arns = candidate_arns(partition, given).into_iter();
            arns.map(move |arn| (given, call("GetPolicy").param("PolicyArn", arn)))
        });
        self.find_each(lookups, |reply| reply.required("Policy/Arn").map(str::to_owned)).await
    }

    /// Sends lookups side by side, and keeps by name what `read` makes of each that finds something.
    async fn find_each<T>(
        &self,
        lookups: impl Iterator<Item = (&String, Query)>,
        read: impl Fn(&Xml) -> Result<T>,
    ) -> Result<BTreeMap<String, T>> {
        let lookups = stream::iter(lookups).map(async |(name, query)| {
            Ok::<_, Error>(self.iam().find(&query).await?.map(|reply| (name.clone(), reply)))
        });
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        found.into_iter().flatten().map(|(name, reply)| Ok((name, read(&reply)?))).collect()
    }

    pub async fn instance_profiles(&self) -> Result<Vec<String>> {
        let query = self.about_role("ListInstanceProfilesForRole");
        let names = self.iam().list(&query, "InstanceProfiles", "InstanceProfileName").await?;
        let mut names = names.unwrap_or_default();
        names.sort();
        Ok(names)
    }

    pub async fn uses(&self, role: &Role) -> Result<Uses> {
        let users = OptionFuture::from(self.spec.cluster.as_ref().map(|cluster| self.users(cluster)));
        let (instance_profiles, users) =
            try_join(self.instance_profiles(), async { users.await.transpose() }).await?;
        let uses_role = |user: &User| {
            let roles = [&user.role_arn, &user.compute_config.node_role_arn];
            roles.into_iter().flatten().any(|arn| is_same_role(arn, &role.arn))
        };
        let users = users.into_iter().flatten().filter(|(_, user)| uses_role(user));
        let in_cluster = users.map(|(resource, user)| (resource, user.lifecycle)).collect();
        Ok(Uses { instance_profiles, in_cluster })
    }

    /// The cluster's node groups and Fargate profiles, and then the cluster: the order in which they go.
    async fn users(&self, cluster: &str) -> Result<Vec<(Resource, User)>> {
        let none_if_gone = |listed: Result<Vec<(Resource, User)>>| match listed {
            Err(error) if error.kind == Kind::NotFound => Ok(Vec::new()),
            listed => listed,
        };
        let (groups, profiles, itself) = try_join3(
            async { none_if_gone(self.eks.nodegroups(cluster).await) },
            async { none_if_gone(self.eks.fargate_profiles(cluster).await) },
            self.eks.describe_all(cluster, [Resource::Cluster]),
        )
        .await?;
        Ok(groups.into_iter().chain(profiles).chain(itself).collect())
    }
}

/// EKS keeps an ARN as it was given, perhaps without the role's path or in another letter case.
fn is_same_role(a: &str, b: &str) -> bool {
    let account_and_name = |arn: &str| {
        let parts = arn.split_once('/').zip(arn.rsplit_once('/'));
        parts.map(|((account, _), (_, name))| (account.to_owned(), name.to_lowercase()))
    };
    account_and_name(a) == account_and_name(b)
}

fn lagging(cause: &str) -> Error {
    Error::new(Kind::Aws, cause).with_retry(Retry::Lag)
}

/// IAM returns documents percent-encoded. Some emulators do not.
fn decoded(document: &str) -> Result<String> {
    if document.trim_start().starts_with('{') {
        return Ok(document.to_owned());
    }
    percent_decode_str(document).decode_utf8().map(Into::into).map_err(unreadable)
}

fn parsed(document: &str) -> Result<Value> {
    serde_json::from_str(document).map_err(unreadable)
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(Kind::Aws, format!("one of its policies cannot be read, so it is left alone: {why}"))
}

//! The requests that read a role, its policies and what uses it.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::{Query, Xml, partition};
use converge_common::policy::{self, Document};
use converge_common::{Error, Fact, Kind, Result, Retry, State};
use converge_eks::karpenter::KARPENTER_TAG;
use converge_eks::uses::{Use, Via};
use converge_eks::{Eks, FAN_OUT};
use converge_iam::{Iam, call, tags};
use futures_util::future::try_join5;
use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::observed::{ONE_HOUR, Observed, Removal, Role, Settings, Trust, candidate_arns};
use crate::purpose::Purpose;
use crate::quotas::Quotas;
use crate::spec::Spec;

pub struct Reader<'a> {
    pub eks: &'a Eks,
    pub spec: &'a Spec,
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
        let region = self.eks.aws.region();
        let presets =
            spec.presets.iter().flatten().filter_map(|it| it.inline_name(region, spec.cluster_name()));
        let presets: Vec<String> = presets.collect();
        let (role, attached, names, mut inline, cluster) = try_join5(
            self.role(),
            self.iam().list(&self.about_role("ListAttachedRolePolicies"), "AttachedPolicies", "PolicyArn"),
            self.iam().list(&self.about_role("ListRolePolicies"), "PolicyNames", ""),
            self.inline_policies(spec.inline.keys().chain(&presets)),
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
            region: region.to_owned(),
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

    pub async fn uses(&self, role: &Role, removal: Removal) -> Result<Vec<Use>> {
        let purpose = self.spec.purpose;
        match removal {
            Removal::Role => {
                let mut uses = self.eks.uses_of(&role.arn, Via::ROLE).await?;
                // Such a role goes with its maker, though nobody has named it. A Karpenter that has yet to
                // launch a node has no instance profile that would show its use.
                if self.spec.owner.is_some() && purpose == Purpose::Node {
                    uses.extend(
                        Box::pin(self.eks.borrowers_of(&role.arn, role.tags.get(KARPENTER_TAG))).await?,
                    );
                }
                Ok(uses)
            }
            Removal::Trust if purpose.is_per_cluster() => {
                let uses = self.eks.uses_in(self.spec.cluster_name(), purpose.ways()).await?;
                Ok(uses.into_iter().filter(|it| it.is_of(&role.arn)).collect())
            }
            Removal::Trust => self.eks.uses_of(&role.arn, purpose.ways()).await,
        }
    }

    pub async fn quotas(&self) -> Result<Quotas> {
        Ok(Quotas::read(&self.eks.aws.read(&call("GetAccountSummary")).await?))
    }

    /// Those of these managed policies that have a Deny.
    pub async fn denying(&self, arns: &[String]) -> Result<BTreeSet<String>> {
        let about = |action, arn: &String| call(action).param("PolicyArn", arn);
        let version = |reply: &Xml| reply.required("Policy/DefaultVersionId").map(str::to_owned);
        let versions = self.find_each(arns.iter().map(|arn| (arn, about("GetPolicy", arn))), version).await?;
        let lookups =
            versions.iter().map(|(arn, id)| (arn, about("GetPolicyVersion", arn).param("VersionId", id)));
        let only_allows = |reply: &Xml| {
            let document = parsed(&decoded(reply.required("PolicyVersion/Document")?)?)?;
            Ok(policy::denials(&document).count() == 0)
        };
        let harmless = self.find_each(lookups, only_allows).await?;
        Ok(arns.iter().filter(|arn| harmless.get(*arn) != Some(&true)).cloned().collect())
    }

    /// IAM knows no path for a role that does not exist, so a caller who is limited to a path is denied
    /// where others hear "not found". That cannot be told from a role that the caller may not see.
    pub async fn explain_denial(&self, error: Error) -> Error {
        let reads_role = error.operation.as_deref().is_some_and(|operation| operation.contains("Role"));
        if error.kind != Kind::AccessDenied || !reads_role {
            return error;
        }
        let account = self.eks.aws.caller().await.map_or("ACCOUNT".to_owned(), |caller| caller.account);
        error.with_hint(&format!(
            "a role that does not exist has no path or tags, so the reads must also be allowed on \
             arn:{}:iam::{account}:role/{}",
            partition(self.eks.aws.region()),
            self.spec.name
        ))
    }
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

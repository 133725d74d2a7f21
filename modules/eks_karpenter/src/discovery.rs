//! The tags by which an EC2NodeClass finds its subnets and security groups.
//!
//! Our own tag is set beside Karpenter's, in the same call. So one that somebody else set is never removed.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use converge_common::aws::Xml;
use converge_common::tags::{Tags, editable};
use converge_common::text::{list, quote};
use converge_common::{Action, Effect, Error, Kind, Outcome, Request, Result, Retry};
use converge_eks::{Cluster, Described, Eks, ec2};
use futures_util::future::try_join;

use crate::names::{OWNER_TAG, Site};
use crate::simple::{Plan, Simple, request};

pub const DISCOVERY_TAG: &str = "karpenter.sh/discovery";
/// Stands for the security group that EKS makes for a cluster.
const CLUSTERS_GROUP: &str = "cluster";
const MOST_TAGS: usize = 50;

/// How EC2 lists one type of resource.
#[derive(Clone, Copy)]
pub struct Type {
    pub argument: &'static str,
    action: &'static str,
    set: &'static str,
    id: &'static str,
    id_filter: &'static str,
    id_prefix: &'static str,
}

pub const SUBNETS: Type = Type {
    argument: "subnets",
    action: "DescribeSubnets",
    set: "subnetSet",
    id: "subnetId",
    id_filter: "subnet-id",
    id_prefix: "subnet-",
};
pub const GROUPS: Type = Type {
    argument: "security_groups",
    action: "DescribeSecurityGroups",
    set: "securityGroupInfo",
    id: "groupId",
    id_filter: "group-id",
    id_prefix: "sg-",
};

pub struct Discovery<'a> {
    pub site: &'a Site,
    pub of: Type,
    /// Ids or names. Empty takes all our tags away.
    pub wanted: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// It is read only if something is wanted.
    pub cluster: Option<Described<Cluster>>,
    /// What is wanted, and what has our tag, by id.
    pub found: BTreeMap<String, Tagged>,
}

#[derive(Clone, Debug, Default)]
pub struct Tagged {
    pub name: Option<String>,
    pub vpc: String,
    pub tags: Tags,
}

fn ec2_tags(item: &Xml) -> Tags {
    let text = |tag: &Xml, member| tag.text(member).unwrap_or_default().to_owned();
    item.items("tagSet").map(|tag| (text(tag, "key"), text(tag, "value"))).collect()
}

impl Observed {
    fn vpc(&self) -> Option<&str> {
        self.cluster.as_ref()?.resources_vpc_config.vpc_id.as_deref()
    }

    fn clusters_group(&self) -> Option<&str> {
        self.cluster.as_ref()?.fields.get("resources_vpc_config")?["cluster_security_group_id"].as_str()
    }

    /// What an item of the argument names, in the cluster's VPC.
    fn resolve(&self, given: &str) -> Option<(&String, &Tagged)> {
        let given = if given == CLUSTERS_GROUP { self.clusters_group()? } else { given };
        self.found.iter().find(|(id, it)| match self.vpc() {
            Some(vpc) => it.vpc == vpc && (*id == given || it.name.as_deref() == Some(given)),
            None => *id == given,
        })
    }
}

impl Discovery<'_> {
    async fn list(&self, eks: &Eks, filter: &str, values: Vec<&str>) -> Result<Vec<(String, Tagged)>> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let read = |item: &Xml| {
            let (name, vpc) =
                (item.text("groupName").map(str::to_owned), item.text("vpcId").unwrap_or_default());
            Ok((
                item.required(self.of.id)?.to_owned(),
                Tagged { name, vpc: vpc.to_owned(), tags: ec2_tags(item) },
            ))
        };
        let query = ec2::call(self.of.action).param("MaxResults", 100).filter(filter, values);
        eks.aws.list(&query, |page| page.items(self.of.set).map(read).collect()).await
    }

    /// Whether the resource still needs the tags.
    fn lacks_tag(&self, id: &str, tags: &Tags) -> Result<bool> {
        let argument = self.of.argument;
        let others = editable(tags).into_keys().filter(|key| key != OWNER_TAG).count();
        match tags.get(DISCOVERY_TAG) {
            Some(cluster) if *cluster == self.site.cluster => Ok(false),
            Some(other) => Err(Error::refused(format!(
                "{id} is tagged {DISCOVERY_TAG} for {}, whose nodes would be replaced if that changed; leave it out \
                 of `{argument}`, and select it by its id in the EC2NodeClass",
                quote(other)
            ))),
            None if others + 2 > MOST_TAGS => {
                Err(Error::refused(format!("{id} has no room for two more tags")))
            }
            None => Ok(true),
        }
    }

    fn missing(&self, given: &str, have: &Observed) -> Option<Error> {
        let not_found = |cause: String| Error::new(Kind::NotFound, cause);
        let is_id = given.starts_with(self.of.id_prefix);
        match (&have.cluster, have.vpc()) {
            // Only a cluster that has been created tells what a name stands for.
            (None, _) if !is_id => None,
            (Some(cluster), _)
                if !is_id && cluster.lifecycle.is_busy() && have.clusters_group().is_none() =>
            {
                None
            }
            (_, Some(vpc)) => Some(not_found(format!("the cluster's VPC {vpc} has no {}", quote(given)))),
            (_, None) => Some(not_found(format!("{} does not exist", quote(given)))),
        }
    }
}

impl Simple for Discovery<'_> {
    type Observed = Observed;
    /// The ids.
    type Body = BTreeSet<String>;

    fn path(&self) -> String {
        format!("discovery_tags/{}", self.of.argument)
    }

    /// What is wanted is read last, so that CreateTags follows straight on the sight of its tags.
    async fn observe(&self, eks: &Eks) -> Result<Observed> {
        let cluster = async {
            if self.wanted.is_empty() { Ok(None) } else { eks.find_cluster(&self.site.cluster).await }
        };
        let (cluster, marked) =
            try_join(Box::pin(cluster), self.list(eks, "tag-key", vec![OWNER_TAG])).await?;
        let found = marked.into_iter().filter(|(_, it)| self.site.owns(&it.tags)).collect();
        let mut have = Observed { cluster, found };
        let given = self.wanted.iter().filter_map(|it| match it.as_str() {
            CLUSTERS_GROUP => have.clusters_group(),
            other => Some(other),
        });
        let (ids, names) = given.partition(|it| it.starts_with(self.of.id_prefix));
        let (by_id, by_name) =
            try_join(self.list(eks, self.of.id_filter, ids), self.list(eks, "group-name", names)).await?;
        have.found.extend(by_id.into_iter().chain(by_name));
        Ok(have)
    }

    fn plan(&self, have: &Observed) -> Result<Plan<Self::Body>> {
        let (mut plan, mut listed, mut new) = (Plan::default(), BTreeSet::new(), BTreeSet::new());
        for given in &self.wanted {
            match have.resolve(given) {
                Some((id, found)) => {
                    listed.insert(id);
                    new.extend(self.lacks_tag(id, &found.tags)?.then(|| id.clone()));
                }
                None => {
                    let pending = || {
                        Error::new(Kind::NotFound, format!("cluster {} does not exist", self.site.cluster))
                    };
                    let missing = self.missing(given, have);
                    let missing =
                        missing.or_else(|| have.cluster.is_none().then(|| pending().lacking("cluster")));
                    plan.missing = plan.missing.filter(|first| first.lacks.is_none()).or(missing);
                    new.insert(given.clone());
                }
            }
        }
        let ours = have.found.iter().filter(|(_, it)| self.site.owns(&it.tags)).map(|(id, _)| id);
        let old: BTreeSet<String> = ours.filter(|id| !listed.contains(id)).cloned().collect();
        plan.diff.add(self.of.argument, (!old.is_empty()).then_some(&old), (!new.is_empty()).then_some(&new));
        if !new.is_empty() {
            let action =
                Action::new(Effect::Create, "CreateTags", format!("tag {} for discovery", list(&new)));
            plan.write(request(action, list(&new), new));
        }
        if !old.is_empty() {
            plan.diff.cost(format!("makes Karpenter replace any nodes that use {}", list(&old)));
            let summary = format!("take the discovery tag from {}", list(&old));
            plan.write(request(Action::new(Effect::Delete, "DeleteTags", summary), list(&old), old));
        }
        Ok(plan)
    }

    /// DeleteTags passes over a tag whose value is not the one given, such as another cluster's.
    async fn apply(&self, eks: &Eks, write: &Request<Self::Body>) -> Result<Outcome<Infallible>> {
        let tags = [(DISCOVERY_TAG, self.site.cluster.clone()), (OWNER_TAG, self.site.cluster_arn())];
        let query = ec2::call(write.action.operation).list("ResourceId", &write.body).tags("Tag", tags);
        match eks.aws.write(&query).await {
            Err(error) if error.code.as_ref().is_some_and(|code| code.ends_with(".NotFound")) => {
                Err(error.with_kind(Kind::NotFound).with_retry(Retry::Lag))
            }
            sent => sent.map(|_| Outcome::Done),
        }
    }
}

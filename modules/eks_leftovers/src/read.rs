//! The lookups in EC2 and both versions of load balancing.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::{Aws, Query, Service, Xml};
use converge_common::tags::Tags;
use converge_common::{Error, Result, Retry};
use converge_eks::FAN_OUT;
use futures_util::future::try_join3;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::inventory::{
    Balancer, Group, GroupUse, Holder, Instance, Interface, Inventory, Kind, Rule, Target, TargetGroup,
};
use crate::ownership;

/// The most resources that DescribeTags takes.
const TAGS_AT_ONCE: usize = 20;
/// The most values that EC2 takes in a filter.
const VALUES_AT_ONCE: usize = 200;
const GONE: [&str; 3] = ["LoadBalancerNotFound", "TargetGroupNotFound", "InvalidInstanceID.NotFound"];

/// Reads one VPC. Its inventory holds nothing from another VPC, whether or not a filter was honoured.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub aws: &'a Aws,
    pub vpc: &'a str,
}

/// One more of EC2's filters, as its name and value.
type Filter<'a> = Option<(&'a str, &'a str)>;

impl Reader<'_> {
    /// Everything but the tags of load balancers and target groups, in one round of requests.
    pub async fn inventory(self, with_target_groups: bool) -> Result<Inventory> {
        let target_groups =
            async { if with_target_groups { self.target_groups().await } else { Ok(Vec::new()) } };
        let ((instances, interfaces, groups), (mut balancers, v2, target_groups), vpc_owner) = try_join3(
            try_join3(self.instances(None), self.interfaces(None), self.groups()),
            try_join3(self.classic_balancers(None), self.v2_balancers(), target_groups),
            self.vpc_owner(),
        )
        .await?;
        balancers.extend(v2);
        Ok(Inventory { vpc_owner, instances, balancers, target_groups, interfaces, groups })
    }

    async fn pages(self, query: &Query) -> Result<Vec<Xml>> {
        self.aws.list(query, |page| Ok(vec![page])).await
    }

    async fn vpc_owner(self) -> Result<Option<String>> {
        let pages = self.pages(&self.ec2("DescribeVpcs", None)).await?;
        let mut found = pages.iter().flat_map(|page| page.items("vpcSet"));
        Ok(found.find(|vpc| vpc.text("vpcId") == Some(self.vpc)).map(|vpc| text(vpc, "ownerId")))
    }

    fn ec2(self, action: &str, filter: Filter<'_>) -> Query {
        let query = in_region(action).filter("vpc-id", [self.vpc]);
        match filter {
            Some((name, value)) => query.filter(name, [value]),
            None => query,
        }
    }

    /// An account can hide the instances and interfaces that AWS's services manage. They still use groups.
    async fn pages_with_managed(self, query: Query) -> Result<Vec<Xml>> {
        match self.pages(&query.clone().param("IncludeManagedResources", true)).await {
            // An endpoint that does not know the parameter hides nothing.
            Err(error) if error.is("UnknownParameter") => self.pages(&query).await,
            pages => pages,
        }
    }

    /// Parses the items that are in the VPC, in the order of their ids. `members` name their id and their VPC.
    fn parse<'a, T>(
        self,
        items: impl Iterator<Item = &'a Xml>,
        (kind, [id, vpc]): (Kind, [&str; 2]),
        parse: impl Fn(&Xml, Target) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut sorted = BTreeMap::new();
        for item in items.filter(|item| item.text(vpc) == Some(self.vpc)) {
            let id = item.required(id)?;
            sorted.insert(id, parse(item, Target::new(kind, id))?);
        }
        Ok(sorted.into_values().collect())
    }

    pub async fn instances(self, filter: Filter<'_>) -> Result<Vec<Instance>> {
        let pages = self.pages_with_managed(self.ec2("DescribeInstances", filter)).await?;
        let items = items(&pages, "reservationSet").flat_map(|reservation| reservation.items("instancesSet"));
        let items = items.filter(|item| item.text("instanceState/name") != Some("terminated"));
        self.parse(items, (Kind::Instance, ["instanceId", "vpcId"]), |item, target| {
            let is_shutting_down = item.required("instanceState/name")? == "shutting-down";
            Ok(Instance { target, tags: ec2_tags(item), is_shutting_down, is_managed: is_managed(item) })
        })
    }

    pub async fn interfaces(self, filter: Filter<'_>) -> Result<Vec<Interface>> {
        let pages = self.pages_with_managed(self.ec2("DescribeNetworkInterfaces", filter)).await?;
        let shape = (Kind::NetworkInterface, ["networkInterfaceId", "vpcId"]);
        self.parse(items(&pages, "networkInterfaceSet"), shape, |item, target| {
            Ok(Interface {
                target,
                tags: ec2_tags(item),
                description: text(item, "description"),
                account: text(item, "ownerId"),
                groups: item.items("groupSet").map(|group| text(group, "groupId")).collect(),
                holder: holder(item),
            })
        })
    }

    pub async fn groups(self) -> Result<Vec<Group>> {
        let pages = self.pages(&self.ec2("DescribeSecurityGroups", None)).await?;
        self.parse(
            items(&pages, "securityGroupInfo"),
            (Kind::SecurityGroup, ["groupId", "vpcId"]),
            |item, target| {
                Ok(Group {
                    target,
                    tags: ec2_tags(item),
                    name: text(item, "groupName"),
                    account: text(item, "ownerId"),
                    rules: rules(item)?,
                })
            },
        )
    }

    /// The interfaces that use any of these groups, in any VPC.
    pub async fn uses_of(self, groups: &[String]) -> Result<Vec<GroupUse>> {
        let mut uses = Vec::new();
        for batch in groups.chunks(VALUES_AT_ONCE) {
            let query = in_region("DescribeNetworkInterfaces").filter("group-id", batch);
            let pages = self.pages_with_managed(query).await?;
            for item in items(&pages, "networkInterfaceSet") {
                let used = item.items("groupSet").map(|group| text(group, "groupId"));
                uses.extend(used.filter(|group| batch.contains(group)).map(|group| GroupUse {
                    group,
                    interface: text(item, "networkInterfaceId"),
                    vpc: text(item, "vpcId"),
                }));
            }
        }
        Ok(uses)
    }

    /// The region's other VPCs that hold a security group of a cluster with this name.
    pub async fn other_vpcs_of(self, cluster: &str) -> Result<BTreeSet<String>> {
        let query = in_region("DescribeSecurityGroups").filter("tag-key", ownership::claiming_keys(cluster));
        let pages = self.pages(&query).await?;
        let groups = items(&pages, "securityGroupInfo")
            .filter(|group| ownership::by_tags(cluster, &ec2_tags(group)).is_cluster());
        Ok(groups.map(|group| text(group, "vpcId")).filter(|vpc| vpc != self.vpc).collect())
    }

    /// All of them, or the one of this name.
    pub async fn classic_balancers(self, name: Option<&str>) -> Result<Vec<Balancer>> {
        let query = Query::new(Service::ELB, "DescribeLoadBalancers").list("LoadBalancerNames", name);
        let pages = self.pages(&query).await.map_err(|error| {
            // This call alone has a code of its own for being throttled.
            if error.is("DependencyThrottle") { error.with_retry(Retry::Lag) } else { replan_if_gone(error) }
        })?;
        let shape = (Kind::LoadBalancer, ["LoadBalancerName", "VPCId"]);
        self.parse(items(&pages, "LoadBalancerDescriptions"), shape, |item, target| {
            let target = Target { created: Some(item.required("CreatedTime")?.to_owned()), ..target };
            Ok(Balancer {
                target,
                tags: Tags::new(),
                is_usual_type: true,
                groups: texts(item, "SecurityGroups"),
            })
        })
    }

    async fn v2_balancers(self) -> Result<Vec<Balancer>> {
        let pages = self.pages(&Query::new(Service::ELBV2, "DescribeLoadBalancers")).await?;
        self.parse(
            items(&pages, "LoadBalancers"),
            (Kind::LoadBalancer, ["LoadBalancerArn", "VpcId"]),
            |item, target| {
                let is_usual_type = matches!(item.text("Type"), Some("application" | "network"));
                Ok(Balancer {
                    target,
                    tags: Tags::new(),
                    is_usual_type,
                    groups: texts(item, "SecurityGroups"),
                })
            },
        )
    }

    async fn target_groups(self) -> Result<Vec<TargetGroup>> {
        let pages = self.pages(&Query::new(Service::ELBV2, "DescribeTargetGroups")).await?;
        self.parse(
            items(&pages, "TargetGroups"),
            (Kind::TargetGroup, ["TargetGroupArn", "VpcId"]),
            |item, target| {
                Ok(TargetGroup { target, tags: Tags::new(), balancers: texts(item, "LoadBalancerArns") })
            },
        )
    }

    /// Fills in the tags of the load balancers and target groups, which no list shows or filters by.
    pub async fn add_tags(self, all: &mut Inventory) -> Result<()> {
        let balancers = || all.balancers.iter().map(|balancer| &balancer.target);
        let (classic, v2): (Vec<_>, Vec<_>) = balancers().partition(|target| target.is_classic());
        let target_groups: Vec<_> = all.target_groups.iter().map(|group| &group.target).collect();
        // One call takes resources of one type.
        let batches = [&classic, &v2, &target_groups].into_iter().flat_map(|list| list.chunks(TAGS_AT_ONCE));
        let mut tags: BTreeMap<String, Tags> = stream::iter(batches)
            .map(|batch| self.tags(batch))
            .buffered(FAN_OUT)
            .try_concat()
            .await?
            .into_iter()
            .collect();
        for balancer in &mut all.balancers {
            balancer.tags = tags.remove(&balancer.target.id).unwrap_or_default();
        }
        for group in &mut all.target_groups {
            group.tags = tags.remove(&group.target.id).unwrap_or_default();
        }
        Ok(())
    }

    /// The ids and tags of load balancers or target groups, all of one type.
    async fn tags(self, batch: &[&Target]) -> Result<Vec<(String, Tags)>> {
        let (service, member) = if batch.iter().any(|target| target.is_classic()) {
            (Service::ELB, "LoadBalancerName")
        } else {
            (Service::ELBV2, "ResourceArn")
        };
        let ids = batch.iter().map(|target| &target.id);
        let query = Query::new(service, "DescribeTags").list(&format!("{member}s"), ids);
        let reply = self.aws.read(&query).await.map_err(replan_if_gone)?;
        let tags =
            |item: &Xml| item.items("Tags").map(|tag| (text(tag, "Key"), text(tag, "Value"))).collect();
        Ok(reply.items("TagDescriptions").map(|item| (text(item, member), tags(item))).collect())
    }

    pub async fn tags_of(self, target: &Target) -> Result<Tags> {
        let found = self.tags(&[target]).await?.into_iter().find(|(id, _)| *id == target.id);
        Ok(found.map(|(_, tags)| tags).unwrap_or_default())
    }

    /// Whether an instance, or a load balancer other than a classic one, is protected from deletion.
    pub async fn is_protected(self, target: &Target) -> Result<bool> {
        if target.kind == Kind::Instance {
            let query = Query::new(Service::EC2, "DescribeInstanceAttribute")
                .param("InstanceId", &target.id)
                .param("Attribute", "disableApiTermination");
            let reply = self.aws.read(&query).await.map_err(replan_if_gone)?;
            return Ok(reply.text("disableApiTermination/value") == Some("true"));
        }
        let query =
            Query::new(Service::ELBV2, "DescribeLoadBalancerAttributes").param("LoadBalancerArn", &target.id);
        let reply = self.aws.read(&query).await.map_err(replan_if_gone)?;
        let is_on = |item: &Xml| {
            item.text("Key") == Some("deletion_protection.enabled") && item.text("Value") == Some("true")
        };
        Ok(reply.items("Attributes").any(is_on))
    }

    pub async fn protected(self, targets: &[Target]) -> Result<Vec<Target>> {
        let answers = stream::iter(targets).map(|target| self.is_protected(target)).buffered(FAN_OUT);
        let answers: Vec<bool> = answers.try_collect().await?;
        Ok(targets.iter().zip(answers).filter(|(_, is)| *is).map(|(target, _)| target.clone()).collect())
    }
}

/// Something that was just listed has been deleted, which fails a whole batch. A fresh list will lack it.
fn replan_if_gone(error: Error) -> Error {
    if GONE.iter().any(|code| error.is(code)) { error.with_retry(Retry::Lag) } else { error }
}

fn in_region(action: &str) -> Query {
    Query::new(Service::EC2, action).param("MaxResults", 1000)
}

fn is_managed(item: &Xml) -> bool {
    item.text("operator/managed") == Some("true")
}

fn items<'a>(pages: &'a [Xml], list: &'a str) -> impl Iterator<Item = &'a Xml> {
    pages.iter().flat_map(move |page| page.items(list))
}

fn text(item: &Xml, path: &str) -> String {
    item.text(path).unwrap_or_default().to_owned()
}

fn texts(item: &Xml, list: &str) -> Vec<String> {
    item.items(list).map(|member| text(member, "")).collect()
}

fn ec2_tags(item: &Xml) -> Tags {
    item.items("tagSet").map(|tag| (text(tag, "key"), text(tag, "value"))).collect()
}

fn holder(interface: &Xml) -> Holder {
    let member = |path| interface.text(path).filter(|text| !text.is_empty());
    let is_detached = member("status") == Some("available");
    if member("requesterManaged") == Some("true") || (is_detached && is_managed(interface)) {
        let service = if is_detached { Holder::Service } else { Holder::Other };
        let label = member("description").and_then(|text| text.strip_prefix("ELB "));
        return label.map_or(service, |label| Holder::Balancer(label.to_owned()));
    }
    let is_same_account =
        member("attachment/instanceOwnerId").is_none_or(|owner| Some(owner) == member("ownerId"));
    match (member("status"), member("attachment/status"), member("attachment/instanceId")) {
        (Some("available"), ..) => Holder::Nothing,
        (Some("detaching"), ..) | (_, Some("detaching"), _) => Holder::Detaching,
        (_, _, Some(id)) if is_same_account => Holder::Instance {
            id: id.to_owned(),
            deletes_it: member("attachment/deleteOnTermination") == Some("true"),
        },
        _ => Holder::Other,
    }
}

fn rules(group: &Xml) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for (list, egress) in [("ipPermissions", false), ("ipPermissionsEgress", true)] {
        for permission in group.items(list) {
            let port = |name| permission.text(name).map(str::to_owned);
            for peer in permission.items("groups") {
                let protocol = permission.required("ipProtocol")?.to_owned();
                let (from_port, to_port) = (port("fromPort"), port("toPort"));
                rules.push(Rule { egress, protocol, from_port, to_port, peer: text(peer, "groupId") });
            }
        }
    }
    rules.sort();
    Ok(rules)
}

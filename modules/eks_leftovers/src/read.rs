//! The lookups in EC2 and both versions of load balancing.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::{Aws, Query, Service, Xml};
use converge_common::tags::Tags;
use converge_common::{Error, Result, Retry};
use converge_eks::FAN_OUT;
use futures_util::future::try_join3;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::inventory::{
    Association, Balancer, Group, GroupUse, Instance, Interface, Inventory, Kind, Target, TargetGroup,
};
use crate::ownership;
use crate::replies::{
    classic_balancer, ec2_tags, group, group_uses, instance, interface, target_group, text, v2_balancer,
};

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

    async fn vpc_owner(self) -> Result<Option<String>> {
        let owner = |vpc: &Xml| (vpc.text("vpcId") == Some(self.vpc)).then(|| text(vpc, "ownerId"));
        let pick = |page: Xml| Ok(page.items("vpcSet").filter_map(owner).collect());
        Ok(self.aws.list(&self.ec2("DescribeVpcs", None), pick).await?.pop())
    }

    fn ec2(self, action: &str, filter: Filter<'_>) -> Query {
        let query = in_region(action).filter("vpc-id", [self.vpc]);
        match filter {
            Some((name, value)) => query.filter(name, [value]),
            None => query,
        }
    }

    /// An account can hide the instances and interfaces that AWS's services manage. They still use groups.
    async fn list_with_managed<T>(
        self,
        query: Query,
        pick: impl Fn(Xml) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        match self.aws.list(&query.clone().param("IncludeManagedResources", true), &pick).await {
            // An endpoint that does not know the parameter hides nothing.
            Err(error) if error.is("UnknownParameter") => self.aws.list(&query, &pick).await,
            listed => listed,
        }
    }

    /// Parses the items of one page that are in the VPC. `id` and `vpc` are the members that name those.
    fn parse<'a, T>(
        self,
        items: impl Iterator<Item = &'a Xml>,
        (kind, [id, vpc]): (Kind, [&str; 2]),
        parse: impl Fn(&Xml, Target) -> Result<T>,
    ) -> Result<Vec<T>> {
        let here = items.filter(|item| item.text(vpc) == Some(self.vpc));
        here.map(|item| parse(item, Target::new(kind, item.required(id)?))).collect()
    }

    pub async fn instances(self, filter: Filter<'_>) -> Result<Vec<Instance>> {
        let pick = |page: Xml| {
            let items =
                page.items("reservationSet").flat_map(|reservation| reservation.items("instancesSet"));
            let items = items.filter(|item| item.text("instanceState/name") != Some("terminated"));
            self.parse(items, (Kind::Instance, ["instanceId", "vpcId"]), instance)
        };
        Ok(sorted(self.list_with_managed(self.ec2("DescribeInstances", filter), pick).await?, |one| {
            &one.target
        }))
    }

    pub async fn interfaces(self, filter: Filter<'_>) -> Result<Vec<Interface>> {
        let shape = (Kind::NetworkInterface, ["networkInterfaceId", "vpcId"]);
        let pick = |page: Xml| self.parse(page.items("networkInterfaceSet"), shape, interface);
        let query = self.ec2("DescribeNetworkInterfaces", filter);
        Ok(sorted(self.list_with_managed(query, pick).await?, |one| &one.target))
    }

    async fn groups(self) -> Result<Vec<Group>> {
        self.list_groups(&self.ec2("DescribeSecurityGroups", None)).await
    }

    pub async fn groups_with_ids(self, ids: &[String]) -> Result<Vec<Group>> {
        self.list_groups(&self.ec2("DescribeSecurityGroups", None).filter("group-id", ids)).await
    }

    /// The groups that have a rule of this direction that names `peer`, or just `holder` if it has.
    pub async fn groups_naming(self, peer: &str, egress: bool, holder: Option<&str>) -> Result<Vec<Group>> {
        let filter = if egress { "egress.ip-permission.group-id" } else { "ip-permission.group-id" };
        let query = self.ec2("DescribeSecurityGroups", holder.map(|id| ("group-id", id)));
        self.list_groups(&query.filter(filter, [peer])).await
    }

    async fn list_groups(self, query: &Query) -> Result<Vec<Group>> {
        let shape = (Kind::SecurityGroup, ["groupId", "vpcId"]);
        let pick = |page: Xml| self.parse(page.items("securityGroupInfo"), shape, group);
        Ok(sorted(self.aws.list(query, pick).await?, |one| &one.target))
    }

    /// The interfaces that use any of these groups, in any VPC.
    pub async fn uses_of(self, groups: &[String]) -> Result<Vec<GroupUse>> {
        let mut uses = Vec::new();
        for batch in groups.chunks(VALUES_AT_ONCE) {
            let query = in_region("DescribeNetworkInterfaces").filter("group-id", batch);
            let pick = |page: Xml| {
                let all = page.items("networkInterfaceSet").flat_map(group_uses);
                Ok(all.filter(|one| batch.contains(&one.group)).collect())
            };
            uses.extend(self.list_with_managed(query, pick).await?);
        }
        Ok(uses)
    }

    /// The other VPCs that any of these groups is associated with.
    pub async fn associations_of(self, groups: &[String]) -> Result<Vec<Association>> {
        let is_in_force = |item: &&Xml| {
            item.text("vpcId") != Some(self.vpc)
                && !matches!(item.text("state"), Some("disassociated" | "association-failed"))
        };
        let pick = |page: Xml| {
            let items = page.items("securityGroupVpcAssociationSet").filter(is_in_force);
            Ok(items
                .map(|item| Association { group: text(item, "groupId"), vpc: text(item, "vpcId") })
                .collect())
        };
        let mut associations = Vec::new();
        for batch in groups.chunks(VALUES_AT_ONCE) {
            let query = in_region("DescribeSecurityGroupVpcAssociations").filter("group-id", batch);
            match self.aws.list(&query, pick).await {
                // A region that lacks the call has no associations.
                Err(error) if error.is_unimplemented() || error.is("InvalidAction") => break,
                listed => associations.extend(listed?),
            }
        }
        Ok(associations)
    }

    /// The region's other VPCs that hold a security group of a cluster with this name.
    pub async fn other_vpcs_of(self, cluster: &str) -> Result<BTreeSet<String>> {
        let query = in_region("DescribeSecurityGroups").filter("tag-key", ownership::claiming_keys(cluster));
        let is_ours = |group: &&Xml| ownership::by_tags(cluster, &ec2_tags(group)).is_cluster();
        let pick = |page: Xml| {
            Ok(page.items("securityGroupInfo").filter(is_ours).map(|it| text(it, "vpcId")).collect())
        };
        Ok(self.aws.list(&query, pick).await?.into_iter().filter(|vpc| vpc != self.vpc).collect())
    }

    /// All of them, or the one of this name.
    pub async fn classic_balancers(self, name: Option<&str>) -> Result<Vec<Balancer>> {
        let query = Query::new(Service::ELB, "DescribeLoadBalancers").list("LoadBalancerNames", name);
        let shape = (Kind::LoadBalancer, ["LoadBalancerName", "VPCId"]);
        let pick = |page: Xml| self.parse(page.items("LoadBalancerDescriptions"), shape, classic_balancer);
        match self.aws.list(&query, pick).await {
            Ok(listed) => Ok(sorted(listed, |one| &one.target)),
            // This call alone has a code of its own for being throttled.
            Err(error) if error.is("DependencyThrottle") => Err(error.with_retry(Retry::Lag)),
            Err(error) => Err(replan_if_gone(error)),
        }
    }

    async fn v2_balancers(self) -> Result<Vec<Balancer>> {
        let query = Query::new(Service::ELBV2, "DescribeLoadBalancers");
        let shape = (Kind::LoadBalancer, ["LoadBalancerArn", "VpcId"]);
        let pick = |page: Xml| self.parse(page.items("LoadBalancers"), shape, v2_balancer);
        Ok(sorted(self.aws.list(&query, pick).await?, |one| &one.target))
    }

    async fn target_groups(self) -> Result<Vec<TargetGroup>> {
        let query = Query::new(Service::ELBV2, "DescribeTargetGroups");
        let shape = (Kind::TargetGroup, ["TargetGroupArn", "VpcId"]);
        let pick = |page: Xml| self.parse(page.items("TargetGroups"), shape, target_group);
        Ok(sorted(self.aws.list(&query, pick).await?, |one| &one.target))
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
    // A reply is limited in size, and a node's interface lists each of its pods' addresses.
    let page_size = match action {
        "DescribeInstances" => 50,
        "DescribeSecurityGroups" => 100,
        _ => 250,
    };
    Query::new(Service::EC2, action).param("MaxResults", page_size)
}

/// In the order of their ids, each once: a list that changes while it is paged can repeat an item.
fn sorted<T>(mut items: Vec<T>, target: impl Fn(&T) -> &Target) -> Vec<T> {
    items.sort_unstable_by(|a, b| target(a).id.cmp(&target(b).id));
    items.dedup_by(|a, b| target(a).id == target(b).id);
    items
}

//! The few EC2 lookups that EKS modules need, without EC2's very large SDK.

use converge_common::Result;
use converge_common::aws::{Aws, Query, Service};
use converge_common::text::list;
use futures_util::future::try_join;

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub vpc: String,
    pub zone: String,
}

/// The subnets with these ids. One that does not exist is left out.
pub async fn subnets<'a>(aws: &Aws, ids: impl IntoIterator<Item = &'a String>) -> Result<Vec<Subnet>> {
    let query = filters(&[("subnet-id", ids.into_iter().map(String::as_str).collect())]);
    let rows =
        describe(aws, "DescribeSubnets", &query, "subnetSet", ["subnetId", "vpcId", "availabilityZone"])
            .await?;
    Ok(rows.into_iter().map(|[id, vpc, zone]| Subnet { id, vpc, zone }).collect())
}

/// Says which of the subnets `ids` are not in `vpc`, if any. `found` is what [`subnets`] gave for them.
pub fn not_in_vpc<'a>(
    ids: impl IntoIterator<Item = &'a String>,
    found: &[Subnet],
    vpc: &str,
) -> Option<String> {
    let is_usable = |id: &String| found.iter().any(|subnet| subnet.id == *id && subnet.vpc == vpc);
    let missing: Vec<_> = ids.into_iter().filter(|id| !is_usable(id)).collect();
    (!missing.is_empty()).then(|| format!("the cluster's VPC {vpc} has no {}", list(missing)))
}

/// Those of these subnets of `vpc` that have a route to an internet gateway.
pub async fn public_subnets(aws: &Aws, vpc: &str, ids: &[String]) -> Result<Vec<String>> {
    let tables = async |name, value| {
        let query = filters(&[("vpc-id", vec![vpc]), (name, vec![value])]);
        describe(aws, "DescribeRouteTables", &query, "routeTableSet", ["routeTableId"]).await
    };
    let (open, main) =
        try_join(tables("route.gateway-id", "igw-*"), tables("association.main", "true")).await?;
    let mut public = Vec::new();
    for id in ids {
        // A subnet with no table of its own uses the VPC's main one.
        let own = tables("association.subnet-id", id).await?;
        if own.first().or(main.first()).is_some_and(|table| open.contains(table)) {
            public.push(id.clone());
        }
    }
    Ok(public)
}

/// The name and id of each security group in `vpc` that has one of these names.
pub async fn groups_named(aws: &Aws, vpc: &str, names: &[&str]) -> Result<Vec<(String, String)>> {
    // A filter takes `*` and `?` as wildcards, so it may find more, and only exact names are kept.
    let query = filters(&[("vpc-id", vec![vpc]), ("group-name", names.to_vec())]);
    let rows = describe(aws, "DescribeSecurityGroups", &query, "securityGroupInfo", ["groupName", "groupId"])
        .await?;
    Ok(rows
        .into_iter()
        .filter(|[name, _]| names.contains(&name.as_str()))
        .map(|[name, id]| (name, id))
        .collect())
}

fn filters(filters: &[(&str, Vec<&str>)]) -> Vec<(String, String)> {
    let mut query = Vec::new();
    for (number, (name, values)) in (1..).zip(filters) {
        query.push((format!("Filter.{number}.Name"), (*name).to_owned()));
        query.extend(
            (1..).zip(values).map(|(at, value)| (format!("Filter.{number}.Value.{at}"), (*value).to_owned())),
        );
    }
    query
}

/// Makes a Describe call through every page, and returns these `members` of each item in `set`.
/// A nested member is named as `outer/inner`.
pub async fn describe<const N: usize>(
    aws: &Aws,
    action: &str,
    query: &[(String, String)],
    set: &str,
    members: [&str; N],
) -> Result<Vec<[String; N]>> {
    let query =
        query.iter().fold(Query::new(Service::EC2, action), |query, (name, value)| query.param(name, value));
    let pages = aws.read_pages(&query).await?;
    let items = pages.iter().flat_map(|page| page.items(set));
    Ok(items.map(|item| members.map(|member| item.text(member).unwrap_or_default().to_owned())).collect())
}

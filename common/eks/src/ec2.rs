//! The few EC2 lookups that EKS modules need, without EC2's very large SDK.

use converge_common::Result;
use converge_common::aws::{Aws, Query, Service, Xml};
use converge_common::text::list;

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub vpc: String,
    pub zone: String,
}

/// The subnets with these ids. One that does not exist is left out.
pub async fn subnets<'a>(aws: &Aws, ids: impl IntoIterator<Item = &'a String>) -> Result<Vec<Subnet>> {
    let query = call("DescribeSubnets").filter("subnet-id", ids);
    let rows = describe(aws, &query, "subnetSet", ["subnetId", "vpcId", "availabilityZone"]).await?;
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

pub fn call(action: &str) -> Query {
    Query::new(Service::EC2, action)
}

/// Makes a Describe call through every page, and returns these `members` of each item in `set`.
/// A nested member is named as `outer/inner`.
pub async fn describe<const N: usize>(
    aws: &Aws,
    query: &Query,
    set: &str,
    members: [&str; N],
) -> Result<Vec<[String; N]>> {
    let row = |item: &Xml| members.map(|member| item.text(member).unwrap_or_default().to_owned());
    aws.list(query, |page| Ok(page.items(set).map(row).collect())).await
}

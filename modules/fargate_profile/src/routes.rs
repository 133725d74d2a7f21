//! Which subnets are public. Fargate takes only private ones.

use converge_common::Result;
use converge_common::aws::Aws;
use converge_eks::ec2::{call, describe};
use futures_util::future::try_join;

/// Those of these subnets of `vpc` that have a route to an internet gateway.
pub async fn public_subnets(aws: &Aws, vpc: &str, ids: &[String]) -> Result<Vec<String>> {
    let tables = async |name, value| {
        let query = call("DescribeRouteTables").filter("vpc-id", [vpc]).filter(name, [value]);
        describe(aws, &query, "routeTableSet", ["routeTableId"]).await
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

//! `regions`: the same reads in several regions, each of which may fail by itself.

use std::collections::BTreeSet;

use converge_common::aws::Aws;
use converge_common::text::list;
use converge_common::{Error, Kind, Result, Run};
use converge_eks::{Eks, ec2};
use futures_util::{StreamExt, stream};

/// How many regions are read at once. EKS limits the rate of requests in each region separately.
const AT_ONCE: usize = 6;

pub enum Regions {
    /// Every region that is enabled for the account.
    All,
    Listed(BTreeSet<String>),
}

impl Regions {
    pub fn new(names: BTreeSet<String>) -> Result<Self> {
        match (names.contains("all"), names.len()) {
            (false, _) => Ok(Self::Listed(names)),
            (true, 1) => Ok(Self::All),
            (true, _) => Err(Error::invalid("`regions` is either `all` or a list of names, and not both")),
        }
    }

    /// What `read` gives in each region, in the order of their names.
    pub async fn read<T>(
        &self,
        run: &Run<'_>,
        read: impl AsyncFn(&Eks) -> Result<T>,
    ) -> Result<Vec<(String, Result<T>)>> {
        let aws = match (run.connect().await, self) {
            // A list is enough, even where no `region` is set.
            (Err(error), Self::Listed(names)) if error.kind == Kind::InvalidInput => {
                Aws::connect(&run.settings().in_region(names.first().ok_or(error)?)).await?
            }
            (aws, _) => aws?,
        };
        let names = match self {
            Self::All => enabled(&aws).await?,
            Self::Listed(names) => names.clone(),
        };
        let read_one = async |region: &str| Box::pin(read(&Eks::new(aws.in_region(region)?)?)).await;
        let reads = stream::iter(names).map(async |region| {
            let found = read_one(&region).await;
            (region, found)
        });
        Ok(reads.buffered(AT_ONCE).collect().await)
    }
}

async fn enabled(aws: &Aws) -> Result<BTreeSet<String>> {
    let rows = ec2::describe(aws, &ec2::call("DescribeRegions"), "regionInfo", ["regionName"]).await?;
    Ok(rows.into_iter().flatten().collect())
}

/// One error that names all the regions that could not be read, and ends with the first one's cause.
pub fn unread(failures: Vec<(String, Error)>) -> Option<Error> {
    let names = list(failures.iter().map(|(region, _)| region));
    failures.into_iter().next().map(|(_, error)| error.within(&format!("{names} could not be read")))
}

//! The guard of `absent`: nothing goes while instances that Karpenter launched are there.

use converge_common::aws::Xml;
use converge_common::text::{count, list};
use converge_common::{Error, Kind, Progress, Result, Run, Timeout};
use converge_eks::{Eks, ec2};
use eks_leftovers::KARPENTER_TAGS;

use crate::discovery::ec2_tags;
use crate::simple;
use crate::survey::Survey;

const MOST_NAMED: usize = 10;

/// Refuses while any lives on, and waits for those that are shutting down.
pub async fn guard(eks: &Eks, survey: &Survey, run: &Run<'_>) -> Result<()> {
    let cluster = &survey.site.cluster;
    let look = async || {
        let (ending, living): (Vec<_>, Vec<_>) = find(eks, cluster).await?.into_iter().partition(|it| it.1);
        Ok(match (living.len(), ending.len()) {
            (0, 0) => Progress::Done,
            (0, ending) => Progress::Waiting(format!("{} shutting down", count(ending, "instance"))),
            (number, _) => Progress::Failed(refusal(number, living.into_iter().map(|(id, _)| id))),
        })
    };
    match run.wait_until(Timeout::Operation, "Karpenter's instances to end", look).await {
        // A deleted cluster's instances are eks_leftovers' to end, which in check mode has done nothing.
        Err(error) if error.kind == Kind::Refused && run.is_check() && !survey.is_live() => {
            simple::record_missing(run, error.lacking("leftovers"));
            Ok(())
        }
        waited => waited.map(drop),
    }
}

fn refusal(number: usize, ids: impl Iterator<Item = String>) -> Error {
    let rest = (number > MOST_NAMED).then(|| count(number - MOST_NAMED, "other"));
    Error::refused(format!(
        "Karpenter still has {} ({}); delete its NodePools first, or once the cluster is gone run eks_leftovers \
         with `instances` in `kinds`, or set `force: true`",
        count(number, "instance"),
        list(ids.take(MOST_NAMED).chain(rest))
    ))
}

/// Each instance's id, and whether it is shutting down. Auto Mode's are not Karpenter's to end.
async fn find(eks: &Eks, cluster: &str) -> Result<Vec<(String, bool)>> {
    let key = format!("kubernetes.io/cluster/{cluster}");
    let query = ec2::call("DescribeInstances").param("MaxResults", 50).filter("tag-key", [&key]);
    let is_karpenters = |item: &&Xml| {
        let tags = ec2_tags(item);
        tags.contains_key(&key)
            && KARPENTER_TAGS.iter().any(|tag| tags.contains_key(*tag))
            && item.text("operator/managed") != Some("true")
            && item.text("instanceState/name") != Some("terminated")
    };
    let read = |item: &Xml| {
        Ok((
            item.required("instanceId")?.to_owned(),
            item.text("instanceState/name") == Some("shutting-down"),
        ))
    };
    let pick = |page: Xml| {
        let instances =
            page.items("reservationSet").flat_map(|reservation| reservation.items("instancesSet"));
        instances.filter(is_karpenters).map(read).collect()
    };
    eks.aws.list(&query, pick).await
}

//! The guard of `absent`: nothing goes while instances that Karpenter launched are there.

use converge_common::text::{count, list};
use converge_common::{Error, Kind, Progress, Result, Run, Timeout};
use converge_eks::Eks;

use crate::simple;
use crate::survey::Survey;

const MOST_NAMED: usize = 10;

/// Refuses while any lives on, and waits for those that are shutting down.
pub async fn guard(eks: &Eks, survey: &Survey, run: &Run<'_>) -> Result<()> {
    let cluster = &survey.site.cluster;
    let look = async || {
        let found = eks.karpenter_instances(cluster).await?;
        let (ending, living): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.is_shutting_down);
        Ok(match (living.len(), ending.len()) {
            (0, 0) => Progress::Done,
            (0, ending) => Progress::Waiting(format!("{} shutting down", count(ending, "instance"))),
            (number, _) => Progress::Failed(refusal(number, living.into_iter().map(|it| it.id))),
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

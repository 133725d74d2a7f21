//! The scheduler. It knows only jobs, by their numbers, and which jobs each one needs.

use std::collections::BTreeSet;

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;

/// For each job, the jobs that need it.
pub(super) fn dependents(needs: &[BTreeSet<usize>]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); needs.len()];
    for (job, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|need| dependents[*need].push(job));
    }
    dependents
}

/// Starts each job once all that it needs has succeeded, lower numbers first and `most` at a time.
/// A job says whether it succeeded. Returns the jobs that were never started.
pub(super) async fn run<'a>(
    needs: &[BTreeSet<usize>],
    most: usize,
    start: &dyn Fn(usize) -> LocalBoxFuture<'a, bool>,
) -> Vec<usize> {
    let dependents = dependents(needs);
    let mut unmet: Vec<usize> = needs.iter().map(BTreeSet::len).collect();
    let mut ready: BTreeSet<usize> = (0..needs.len()).filter(|job| unmet[*job] == 0).collect();
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < most
            && let Some(job) = ready.pop_first()
        {
            let work = start(job);
            running.push(async move { (job, work.await) });
        }
        let Some((job, has_succeeded)) = running.next().await else {
            return (0..needs.len()).filter(|job| unmet[*job] > 0).collect();
        };
        for &dependent in dependents[job].iter().filter(|_| has_succeeded) {
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                ready.insert(dependent);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::time::Duration;

    use futures_util::FutureExt;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_job_starts_when_its_needs_are_met_and_a_failure_stops_only_its_dependents() {
        let jobs: [(&[usize], u64, bool); 6] = [
            (&[], 10, true),
            (&[], 1, true),
            (&[1], 1, false),
            (&[0, 1], 5, true),
            (&[2], 1, true),
            (&[3, 4], 1, true),
        ];
        let needs: Vec<_> = jobs.iter().map(|job| job.0.iter().copied().collect()).collect();
        let (began, starts) = (Instant::now(), RefCell::new(Vec::new()));
        let start = |job: usize| {
            starts.borrow_mut().push((job, began.elapsed().as_secs()));
            let (_, seconds, succeeds) = jobs[job];
            sleep(Duration::from_secs(seconds)).map(move |()| succeeds).boxed_local()
        };
        assert_eq!(run(&needs, 8, &start).await, [4, 5]);
        assert_eq!(starts.take(), [(0, 0), (1, 0), (2, 1), (3, 10)]);
    }
}

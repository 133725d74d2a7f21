//! The plan to delete a bucket, and the guards that stand before it.

use converge_common::text::quote;
use converge_common::{Error, Kind, Memory, Retry, Stop};

use crate::contents::Verdict;
use crate::observed::{Contents, Incarnation, Need, Observed};
use crate::params::Spec;
use crate::write::{Plan, Request, Write};

pub fn delete(
    spec: &Spec,
    have: &Observed,
    contents: &Contents,
    memory: &Memory<Write, Observed>,
) -> Result<Plan, Stop<Need>> {
    let mut plan = Plan::default();
    // This comes first, since what a successor holds is no reason to fail.
    if let Some(target) = have.target {
        let is_deleted = || memory.sent().any(|record| matches!(record.write.request, Request::Delete(_)));
        match *contents.incarnation.require(Need::Incarnation)? {
            now if now == target => {}
            Incarnation::Unlisted if is_deleted() => return Ok(plan),
            Incarnation::Unlisted => return Err(unlisted().into()),
            Incarnation::Created(_) | Incarnation::Undated => {
                plan.warn(
                    "the bucket's creation date changed during the run, so it may have been deleted and made \
                     again, and it is left alone; run again to delete the one that exists now",
                );
                plan.unconverged = true;
                return Ok(plan);
            }
        }
    }
    if let Some(key) = contents.first_key.as_ref().filter(|_| !spec.force) {
        return Err(Error::refused(format!(
            "it still holds objects, old versions or delete markers, such as {}; \
             set `force: true` to delete them with it",
            quote(key)
        ))
        .into());
    }
    let incarnation = *contents.incarnation.require(Need::Incarnation)?;
    // An account lists its own bucket, if not at once.
    if incarnation == Incarnation::Unlisted && have.owner.is_some() && contents.first_key.is_some() {
        return Err(unlisted().into());
    }
    if !matches!(incarnation, Incarnation::Created(_)) {
        plan.warn(
            "ListBuckets gives this account no creation date for the bucket, so it cannot be told from a \
             later one of the same name",
        );
    }
    if contents.first_key.is_some() {
        let mut clearance = None;
        if !spec.discard_state {
            match contents.verdict.require(Need::Verdict)? {
                Verdict::Clear(cleared) => clearance = Some(cleared.clone()),
                Verdict::Blocked(blockers) => return Err(blockers.refusal().into()),
            }
        }
        plan.diff.cost(format!("deletes {}", contents.size.require(Need::Size)?.words()));
        if spec.discard_state {
            plan.diff.cost("leaves the resources of any state in it unmanaged");
        }
        let summary = "delete every object version and delete marker";
        plan.write(Write::new(Request::Empty(incarnation, clearance), summary));
    }
    plan.write(Write::new(Request::Delete(incarnation), "delete the bucket"));
    plan.diff.delete();
    Ok(plan)
}

fn unlisted() -> Error {
    let cause = "ListBuckets does not show it, and yet its contents can be listed";
    Error::new(Kind::Aws, cause).with_retry(Retry::Lag)
}

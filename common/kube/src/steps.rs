//! The writes and the waits that plans inside a cluster are made of.

use converge_common::text::count;
use converge_common::{Action, Error, Outcome, Plan, Progress, Recurrence, Result, Write};
use serde_json::Value;

use crate::asked::FORBIDDEN;
use crate::drain::Evictions;
use crate::fargate::Rollouts;
use crate::{Kube, Object};

/// How many obstacles a message names.
const MOST_NAMED: usize = 5;

pub type PodPlan = Plan<Change, Awaited>;

/// A write to one node or workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub(crate) action: Action,
    pub(crate) object: Object,
    pub(crate) edit: Edit,
    /// The time of the view that it was planned from.
    pub(crate) planned_at: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    /// A merge patch. It names the revision that was read, so it needs no read before it.
    Patch(Value),
    /// Pods, each with its uid. It is skipped if the caller may not delete them.
    Delete(Vec<(Object, String)>),
}

impl Write for Change {
    type Key = (Object, String);

    fn key(&self) -> Self::Key {
        (self.object.clone(), self.action.summary.clone())
    }

    fn action(&self) -> Action {
        self.action.clone()
    }

    /// Reads of Kubernetes never lag, so what is planned again is needed again.
    fn recurrence(&self) -> Recurrence {
        Recurrence::Expected
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Awaited {
    Drain(Evictions),
    Rollouts(Rollouts),
}

impl Kube {
    pub async fn apply<P>(&self, change: &Change) -> Result<Outcome<P>> {
        match &change.edit {
            Edit::Patch(patch) => {
                self.patch(&change.object, patch).await?;
            }
            Edit::Delete(pods) => {
                for (pod, uid) in pods {
                    match self.delete(pod, uid).await {
                        Err(error) if error.is(FORBIDDEN) => return Ok(Outcome::Skipped(Some(error))),
                        sent => sent?,
                    };
                }
            }
        }
        Ok(Outcome::Done)
    }

    /// Nothing but this run carries a drain forward, so each poll of one also sends the evictions that are due.
    pub async fn poll(&self, awaited: &Awaited) -> Result<Progress> {
        match awaited {
            Awaited::Drain(evictions) => Box::pin(evictions.advance(self)).await,
            Awaited::Rollouts(rollouts) => Box::pin(rollouts.poll(self)).await,
        }
    }
}

/// The first few of `reasons` on one line.
pub(crate) fn first_few(reasons: &[String]) -> String {
    let named = reasons[..reasons.len().min(MOST_NAMED)].join("; ");
    match reasons.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named}; and {}", count(more, "other")),
    }
}

/// Refuses a move that would leave pods behind for these `reasons`. With `force` it only warns.
pub(crate) fn refuse_unless(force: bool, reasons: &[String], remedy: &str, plan: &mut PodPlan) -> Result<()> {
    match reasons {
        [] => {}
        _ if force => plan.warn(format!("`force` lets pods end that cannot move: {}", first_few(reasons))),
        _ => {
            return Err(Error::refused(format!(
                "its pods cannot all move: {} ({remedy})",
                first_few(reasons)
            )));
        }
    }
    Ok(())
}

//! What the insights say of an upgrade.

use std::collections::BTreeSet;

use converge_common::text::{list, quote};
use converge_eks::Described;
use converge_eks::names::MOST_MINORS_BEHIND;

use super::{Affected, Insight, KUBE_PROXY_SKEW, are_outdated};

/// The upgrade to be judged.
pub struct Upgrade<'a> {
    /// The control plane's minor before and after.
    pub from: u32,
    pub to: u32,
    pub moves: Moves<'a>,
    /// Whether the task ignores the insight of this name.
    pub ignores: &'a dyn Fn(&str) -> bool,
    /// How a task gets past an insight, in words that follow "or".
    pub way_past: &'a str,
}

/// What a run moves besides the control plane.
#[derive(Default)]
pub struct Moves<'a> {
    /// The ARNs of its node groups and add-ons.
    pub arns: BTreeSet<&'a str>,
    /// The insights about a kind of thing that the run is about to move. EKS may name a node or a
    /// DaemonSet only by its Kubernetes URI, so only a refresh after the move tells whether that was it.
    pub kinds: Vec<&'static str>,
}

#[derive(Debug, Default)]
pub struct Readiness {
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
    /// They are from before the control plane's last hop.
    pub is_outdated: bool,
    /// None has a verdict on the next hop.
    pub is_silent: bool,
    /// One is at `ERROR` only for what this run moves.
    pub is_excused: bool,
    /// One is at `ERROR` and the task ignores it, or may be.
    pub is_overridden: bool,
}

impl Moves<'_> {
    fn covers_kind_of(&self, insight: &Insight) -> bool {
        self.kinds.iter().any(|name| insight.is(name))
    }

    fn covers(&self, insight: &Insight, resource: &Affected) -> bool {
        resource.arn.as_deref().map_or_else(|| self.covers_kind_of(insight), |arn| self.arns.contains(arn))
    }

    fn settle(&self, insight: &Insight) -> bool {
        if insight.affected().next().is_none() {
            return self.covers_kind_of(insight);
        }
        insight.is_about_versions() && insight.affected().all(|it| self.covers(insight, it))
    }

    /// The first few resources of an insight that stay behind. It can list every node of a cluster.
    fn name_the_rest(&self, insight: &Insight) -> String {
        const MOST: usize = 3;
        let rest = insight.affected().filter(|it| !self.covers(insight, it));
        let names: Vec<_> =
            rest.filter_map(|it| it.arn.as_deref().or(it.kubernetes_resource_uri.as_deref())).collect();
        match names.len() {
            0 => String::new(),
            1..=MOST => format!(" because of {}", list(names)),
            all => format!(" because of {} and {} more", names[..MOST].join(", "), all - MOST),
        }
    }
}

impl Readiness {
    pub fn of(insights: &[Described<Insight>], upgrade: &Upgrade<'_>) -> Self {
        let (from, next) = (upgrade.from, upgrade.from + 1);
        let has_verdict = |it: &Described<Insight>| it.judges(from) >= next && it.status() != "UNKNOWN";
        let mut readiness = Self {
            is_outdated: are_outdated(insights, from),
            is_silent: !insights.iter().any(has_verdict),
            ..Self::default()
        };
        if readiness.is_outdated || readiness.is_silent {
            let cause =
                if readiness.is_outdated { "are from before its last upgrade" } else { "give no verdict" };
            readiness
                .warnings
                .push(format!("its insights {cause}, so its readiness for 1.{next} is not known"));
        }
        for insight in insights.iter().filter(|it| (next..=upgrade.to).contains(&it.judges(from))) {
            readiness.judge(insight, upgrade);
        }
        readiness
    }

    fn judge(&mut self, insight: &Insight, Upgrade { from, to, moves, ignores, way_past }: &Upgrade<'_>) {
        let (name, status, about) = (quote(&insight.name), insight.status(), insight.judges(*from));
        let (is_next, is_ignored) = (about == from + 1, ignores(&insight.name));
        let reason = insight.insight_status.reason.trim_end_matches('.');
        let found =
            format!("insight {name} is at {status} for 1.{about} ({reason}){}", moves.name_the_rest(insight));
        // Even what is level with the control plane now is too far behind before the last of these hops.
        let outruns = to - from > MOST_MINORS_BEHIND && insight.is_about_skew();
        match status {
            "ERROR" if is_ignored => {
                self.is_overridden |= is_next;
                self.warnings.push(format!("{found}, and is ignored"));
            }
            _ if is_ignored => {}
            "PASSING" if outruns && insight.is(KUBE_PROXY_SKEW) && !moves.covers_kind_of(insight) => {
                self.warnings.push(format!(
                    "this task moves no kube-proxy; if the cluster has one, insight {name} will stop the upgrade at 1.{}",
                    from + MOST_MINORS_BEHIND
                ));
            }
            "PASSING" => {}
            "ERROR" | "WARNING" if moves.settle(insight) => self.is_excused |= status == "ERROR",
            "ERROR" if is_next => self.refusals.push(format!("{found}; mend its cause, or {way_past}")),
            "ERROR" => {
                self.warnings.push(format!("{found}, and will stop the upgrade there unless it clears"))
            }
            "WARNING" if outruns => self.refusals.push(format!(
                "{found}, and would stop the upgrade before 1.{to}; give a lower `version`, or {way_past}"
            )),
            "WARNING" if insight.is_about_skew() => self.warnings.push(format!(
                "{found}; this task does not move that, and no upgrade goes on once it is three minors behind"
            )),
            _ => self.warnings.push(found),
        }
    }

    /// Whether a refresh may change the verdict. An error whose cause has been mended stays on show.
    pub fn is_in_doubt(&self) -> bool {
        self.is_outdated || self.is_silent || !self.refusals.is_empty()
    }
}

//! Whom trust statements let in, in words for a plan or a warning. It decides nothing.

use std::collections::BTreeSet;

use converge_common::policy::Condition;
use converge_common::text::list;
use converge_common::{Diff, policy};
use converge_iam::issuer::AUDIENCE;
use serde_json::Value;

use super::statement::{is_allow, is_among, passing};

/// A principal that an Allow names, or a part of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Admitted {
    principal: String,
    words: String,
    /// The service accounts or Fargate profiles, or `*` for the whole principal.
    pattern: String,
    /// The further tests that it must pass.
    conditions: BTreeSet<Condition>,
}

impl Admitted {
    /// Whether it takes in all of `other`, if their conditions are left aside.
    fn spans(&self, other: &Self) -> bool {
        self.principal == other.principal
            && (self.pattern == other.pattern || is_among(&other.pattern, &[self.pattern.clone()].into()))
    }

    fn covers(&self, other: &Self) -> bool {
        self.spans(other) && self.conditions.is_subset(&other.conditions)
    }

    /// The pods of two clusters have the same words, so beside one of `others` the issuer is named.
    fn words_beside(&self, others: &BTreeSet<Self>) -> String {
        let has_namesake = others.iter().any(|it| it.words == self.words && it.principal != self.principal);
        match self.principal.rsplit_once("/id/").filter(|_| has_namesake) {
            Some((_, id)) => format!("{} (issuer {id})", self.words),
            None => self.words.clone(),
        }
    }
}

/// The words for the profiles or the pods that a pattern stands for.
fn part(pattern: &str) -> Option<String> {
    match pattern.split_once(":fargateprofile/") {
        Some((_, profiles)) => Some(format!("the Fargate profiles {profiles}")),
        None => {
            Some(format!("the pods of {}", pattern.strip_prefix("system:serviceaccount:")?.replace(':', "/")))
        }
    }
}

fn admitted(statements: &[Value]) -> BTreeSet<Admitted> {
    let mut all = BTreeSet::new();
    for statement in statements.iter().filter(|it| is_allow(it)) {
        let (mut parts, mut conditions) = (Vec::new(), BTreeSet::new());
        for test in policy::conditions(statement) {
            let (passes, parts_before) = (passing(&test).unwrap_or_default(), parts.len());
            if test.key.ends_with(":sub") || test.key == "aws:sourcearn" {
                parts.extend(passes.iter().filter_map(|pattern| Some((part(pattern)?, pattern.clone()))));
            }
            let every_pod_passes = test.key.ends_with(":aud") && passes.contains(AUDIENCE);
            if parts.len() == parts_before && !every_pod_passes {
                conditions.insert(test);
            }
        }
        for principal in
            ["Service", "AWS", "Federated"].into_iter().flat_map(|kind| policy::principals(statement, kind))
        {
            let parts =
                if parts.is_empty() { vec![(principal.clone(), "*".to_owned())] } else { parts.clone() };
            all.extend(parts.into_iter().map(|(words, pattern)| Admitted {
                principal: principal.clone(),
                words,
                pattern,
                conditions: conditions.clone(),
            }));
        }
    }
    all
}

pub fn naming(statements: &[Value]) -> String {
    list(admitted(statements).into_iter().map(|it| it.words).collect::<BTreeSet<_>>())
}

/// Says who gains and who loses the role.
pub fn costs(old: &[Value], new: &[Value], diff: &mut Diff) {
    let (old, new) = (admitted(old), admitted(new));
    let (mut losers, mut gainers) = (BTreeSet::new(), BTreeSet::new());
    for loser in old.iter().filter(|it| !new.iter().any(|now| now.covers(it))) {
        let left: BTreeSet<&String> =
            new.iter().filter(|it| loser.spans(it) && it.words != loser.words).map(|it| &it.words).collect();
        let exception = if left.is_empty() { String::new() } else { format!(" (but for {})", list(left)) };
        losers.insert(loser.words_beside(&new) + &exception);
    }
    for gainer in new.iter().filter(|it| !old.iter().any(|before| before.covers(it))) {
        let limits = old
            .iter()
            .filter(|it| it.spans(gainer))
            .flat_map(|it| it.conditions.difference(&gainer.conditions));
        let keys: BTreeSet<&String> = limits.map(|it| &it.key).collect();
        let freed =
            if keys.is_empty() { String::new() } else { format!(" with no condition on {}", list(keys)) };
        gainers.insert(gainer.words_beside(&old) + &freed);
    }
    for (verb, those) in [("shuts out", losers), ("lets in", gainers)] {
        if !those.is_empty() {
            diff.cost(format!("{verb} {}", list(those)));
        }
    }
}

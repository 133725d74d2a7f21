//! Whom trust statements let in, in words for a plan or a warning. It decides nothing.

use std::collections::BTreeSet;

use converge_common::text::list;
use converge_common::{Diff, policy};
use serde_json::Value;

use super::statement::{is_allow, passing};

/// Each principal that an Allow names, with the words for it or for a part of it.
fn admitted(statements: &[Value]) -> BTreeSet<(String, String)> {
    let mut all = BTreeSet::new();
    for statement in statements.iter().filter(|it| is_allow(it)) {
        let tests = policy::conditions(statement);
        let values: BTreeSet<String> = tests
            .iter()
            .filter(|it| it.key.ends_with(":sub") || it.key == "aws:sourcearn")
            .filter_map(passing)
            .flatten()
            .collect();
        let part = |value: &String| match value.split_once(":fargateprofile/") {
            Some((_, profiles)) => Some(format!("the Fargate profiles {profiles}")),
            None => Some(format!(
                "the pods of {}",
                value.strip_prefix("system:serviceaccount:")?.replace(':', "/")
            )),
        };
        let parts: Vec<String> = values.iter().filter_map(part).collect();
        for principal in
            ["Service", "AWS", "Federated"].into_iter().flat_map(|kind| policy::principals(statement, kind))
        {
            let words = if parts.is_empty() { vec![principal.clone()] } else { parts.clone() };
            all.extend(words.into_iter().map(|words| (principal.clone(), words)));
        }
    }
    all
}

pub fn naming(statements: &[Value]) -> String {
    list(admitted(statements).into_iter().map(|(_, words)| words))
}

/// Says who gains and who loses the role.
pub fn costs(old: &[Value], new: &[Value], diff: &mut Diff) {
    let (old, new) = (admitted(old), admitted(new));
    for (verb, those) in [("shuts out", old.difference(&new)), ("lets in", new.difference(&old))] {
        let those: Vec<&String> = those.map(|(_, words)| words).collect();
        if !those.is_empty() {
            diff.cost(format!("{verb} {}", list(those)));
        }
    }
}

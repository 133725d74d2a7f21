//! The one gap that AWS leaves. It has no conditional write for these resources, so a change that lands
//! between a read and the very next write cannot be noticed.

use std::collections::HashSet;

use converge_e2e::Call;

use crate::sweep::rival::Rival;

/// Whether a write takes its whole target away.
pub fn removes(operation: &str) -> bool {
    ["Delete", "Detach", "DisassociateIdentity"].iter().any(|verb| operation.starts_with(verb))
}

pub fn can_undo(rival: &Rival, operation: &str) -> bool {
    removes(operation) || rival.undone_by.contains(&operation)
}

/// Whether a call is about another profile, node group or add-on than the rival's, such as a stand-in.
fn is_of_another(rival: &Rival, call: &Call) -> bool {
    let is_of_a_child = call.target.contains('/') && !call.target.starts_with("arn:");
    is_of_a_child && rival.child.as_ref().is_some_and(|child| *child != call.target)
}

pub fn shows(rival: &Rival, call: &Call) -> bool {
    // A search for the rules that name a security group lists other groups, and not that one.
    let lists_others =
        call.params.values().filter_map(|it| it.as_str()).any(|it| it.contains("ip-permission"));
    rival.seen_by.contains(&call.operation.as_str()) && !is_of_another(rival, call) && !lists_others
}

/// Access entries and their policies are read side by side, so any of those reads may be the last to end.
/// Whether the rival acted during that round, after a read of it that would have shown the rival.
fn is_within_the_last_round(rival: &Rival, earlier: &[Call], rest: &[Call]) -> bool {
    let mut seen = HashSet::new();
    let mut is_of_round = |call: &Call| {
        matches!(call.operation.as_str(), "DescribeAccessEntry" | "ListAssociatedAccessPolicies")
            && seen.insert((call.operation.clone(), call.target.clone()))
    };
    rest.iter().all(&mut is_of_round)
        && earlier.iter().rev().take_while(|call| is_of_round(call)).any(|call| shows(rival, call))
}

/// Whether a loss is the gap's. `earlier` are the run's requests from before the rival acted.
///
/// Only one write may have done the harm: the first after the rival acted. Going back from it, a read that
/// would have shown the rival must come before any other write or any wait, and must be from too early.
pub fn explains(rival: &Rival, earlier: &[Call], later: &[Call]) -> bool {
    // Removing a role's permissions leaves its trust policy alone.
    let is_beside_the_trust = |call: &Call| {
        rival.undone_by.contains(&"UpdateAssumeRolePolicy")
            && call.operation.ends_with("RolePolicy")
            && !call.operation.starts_with("Update")
    };
    let harms = |call: &Call| {
        call.took_effect
            && can_undo(rival, &call.operation)
            && !is_of_another(rival, call)
            && !is_beside_the_trust(call)
    };
    let Some(write) = later.iter().position(|call| call.is_write) else { return false };
    // A group's or a profile's delete of a dead entry rests on the read of that entry, straight before it.
    if rival.child.is_some() && later[write].operation == "DeleteAccessEntry" {
        return write == 0 && earlier.last().is_some_and(|call| call.operation == "DescribeAccessEntry");
    }
    if later[write].operation == "DeleteAccessEntry"
        && is_within_the_last_round(rival, earlier, &later[..write])
    {
        return harms(&later[write]) && !later[write + 1..].iter().any(harms);
    }
    let Some(read) = earlier.iter().rposition(|call| shows(rival, call)) else { return false };
    let between: Vec<&Call> = earlier[read + 1..].iter().chain(&later[..write]).collect();
    let same =
        |a: &Call, b: &Call| (&a.operation, &a.target, &a.params) == (&b.operation, &b.target, &b.params);
    let repeats = |index: usize| between[..index].iter().any(|before| same(before, between[index]));
    let polled =
        (0..between.len()).any(|index| between[index].operation.starts_with("Describe") && repeats(index));
    harms(&later[write])
        && !later[write + 1..].iter().any(harms)
        && !polled
        && !between.iter().any(|call| call.is_write || shows(rival, call))
}

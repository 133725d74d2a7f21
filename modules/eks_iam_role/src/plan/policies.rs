//! The order in which a role's policies change.

use converge_common::Stop;

use super::presets::Presets;
use super::types::Plan;
use super::{inline, managed};
use crate::observed::{Need, Observed};
use crate::write::Change;

/// The changes to one kind of policy.
#[derive(Default)]
pub struct Changes {
    /// What must go first for the additions to fit IAM's quota. It never takes a Deny away.
    pub making_room: Vec<Change>,
    pub additions: Vec<Change>,
    pub removals: Vec<Change>,
}

/// Additions come before the removals, so that running pods never lack a permission that they keep,
/// even one that moves to the other kind of policy. Inline policies come first and go last, since they
/// often deny part of what a managed one allows.
pub fn changes(presets: &Presets, have: &Observed, plan: &mut Plan) -> Result<Vec<Change>, Stop<Need>> {
    let Presets { spec, dropped, .. } = presets;
    let managed = managed::changes(spec, dropped, have, plan)?;
    let inline = inline::changes(spec, dropped, have, plan)?;
    let additions = [inline.making_room, inline.additions, managed.making_room, managed.additions];
    Ok([additions.concat(), managed.removals, inline.removals].concat())
}

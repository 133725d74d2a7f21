//! Plans `wait_for_access`, as whoever the context logs in as once it is written.

use converge_common::{Stop, Wait};
use converge_eks::access::{Review, no_entry, same_identity};
use converge_eks::endpoint::Endpoint;

use crate::login::Login;
use crate::observed::{Need, Observed};
use crate::pending::ContextPending;
use crate::write::Edit;

/// The checks that end the run. With `may_refuse`, a login that could never pass them is refused.
pub fn final_checks(
    have: &Observed,
    edit: &Edit,
    may_refuse: bool,
) -> Result<Vec<Wait<ContextPending>>, Stop<Need>> {
    let cluster = have.lookup.require(Need::Cluster)?.serving();
    let Some((cluster, endpoint)) = cluster.zip(cluster.and_then(Endpoint::of)) else {
        return Ok(Vec::new());
    };
    let login = edit.applied_to(&have.files.config).login(edit.context());
    if may_refuse && cluster.authentication_mode() != "CONFIG_MAP" {
        check_can_enter(have, &login, cluster.authentication_mode())?;
    }
    Ok(vec![
        endpoint.until_ready().map(ContextPending::Endpoint),
        Review::until_allowed(cluster, endpoint).map(|review| ContextPending::Access(review, login.clone())),
    ])
}

fn check_can_enter(have: &Observed, login: &Login, mode: &str) -> Result<(), Stop<Need>> {
    // The wait reads these in any mode, so a denial should show before the file is written.
    let principals = have.principals.require(Need::Principals)?;
    let identity = match &login.role_arn {
        Some(role) => role,
        None => have.identity.require(Need::Identity { profile: login.profile.clone() })?,
    };
    if mode == "API" && !principals.iter().any(|principal| same_identity(principal, identity)) {
        return Err(no_entry(identity, "add one with eks_access_entry").into());
    }
    Ok(())
}

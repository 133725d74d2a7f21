//! The trust of a role that an AWS service assumes for any cluster.

use converge_common::text::list;
use converge_common::{Error, Result, policy};
use serde_json::{Value, json};

use super::statement::{Site, edited_too_far, one_or_many, title};
use crate::purpose::Purpose;

pub fn statement(site: Site<'_>, purpose: Purpose) -> Value {
    json!({
        "Sid": site.sid(purpose),
        "Effect": "Allow",
        "Principal": {"Service": purpose.services(site.partition)[0]},
        "Action": one_or_many(purpose.actions().iter().copied()),
    })
}

pub fn grant(
    site: Site<'_>,
    purpose: Purpose,
    have: &[Value],
    warnings: &mut Vec<String>,
) -> Result<Vec<Value>> {
    let mut kept = have.to_vec();
    let (open, limited): (Vec<&Value>, Vec<&Value>) = have
        .iter()
        .filter(|it| site.allows_service(purpose, it))
        .partition(|it| policy::conditions(it).is_empty());
    let allow =
        |statements: &[&Value], action: &str| statements.iter().any(|it| policy::covers_action(it, action));
    let lacking: Vec<&str> =
        purpose.actions().iter().copied().filter(|action| !allow(&open, action)).collect();
    if lacking.is_empty() {
        return Ok(kept);
    }

    // Ours has no condition, so it would cancel those that somebody has put on this service.
    let Some(limit) =
        limited.iter().find(|it| lacking.iter().any(|action| policy::covers_action(it, action)))
    else {
        if let Some(edited) = have.iter().find(|it| site.is_ours(purpose, it)) {
            return Err(edited_too_far(edited));
        }
        kept.push(statement(site, purpose));
        return Ok(kept);
    };
    let (limit, service) = (title(limit), purpose.services(site.partition)[0]);
    let denied: Vec<&str> = lacking.into_iter().filter(|action| !allow(&limited, action)).collect();
    if !denied.is_empty() {
        return Err(Error::refused(format!(
            "{limit} trusts {service} under conditions, which a further statement would cancel; add {} to it",
            list(denied)
        )));
    }
    warnings.push(format!("{limit} trusts {service} only under conditions; they stay, and were not checked"));
    Ok(kept)
}

/// Takes out every Allow for the purpose's service.
pub fn revoke(site: Site<'_>, purpose: Purpose, have: &[Value]) -> Result<Vec<Value>> {
    let (named, kept): (Vec<_>, Vec<_>) =
        have.iter().cloned().partition(|it| site.allows_service(purpose, it));
    match named.iter().find(|it| !site.names_only_service(purpose, it)) {
        Some(shared) => Err(Error::refused(format!(
            "{} names other principals beside {}; move them to a statement of their own, or set \
             `force: true` to delete the whole role",
            title(shared),
            purpose.services(site.partition)[0]
        ))),
        None => Ok(kept),
    }
}

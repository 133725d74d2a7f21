//! The trust of a role that an AWS service assumes for any cluster.

use converge_common::text::list;
use converge_common::{Error, Result, policy};
use serde_json::{Value, json};

use super::statement::{Site, one_or_many, rewritten, title};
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
    let ours = statement(site, purpose);
    let is_edited = |it: &Value| site.is_ours(purpose, it) && !policy::same_effect(it, &ours);
    let (edited, mut kept): (Vec<Value>, Vec<Value>) = have.iter().cloned().partition(is_edited);
    warnings.extend(edited.iter().map(rewritten));
    let (open, limited): (Vec<&Value>, Vec<&Value>) = kept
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
        kept.push(ours);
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

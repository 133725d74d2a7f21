//! The lifecycle configuration: one rule is ours, and the rest is sent back as it was read.

#![allow(deprecated, reason = "old buckets have rules with a top-level prefix, which must be carried over")]

use aws_sdk_s3::types::{
    ExpirationStatus, LifecycleRule, LifecycleRuleFilter, NoncurrentVersionExpiration,
    TransitionDefaultMinimumObjectSize,
};
use converge_common::{Error, Result};

/// Marks our rule in users' buckets, so it can never change.
pub const RULE_ID: &str = "converge-expire-old-versions";
const MOST_RULES: usize = 1000;

/// No rules means no configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifecycle {
    pub rules: Vec<LifecycleRule>,
    /// Governs other people's transitions, and a write without it may reset it.
    pub minimum_size: Option<TransitionDefaultMinimumObjectSize>,
}

/// When old versions go. As an argument, 0 `days` removes our rule, and no `kept` leaves that
/// number as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry {
    pub days: i32,
    pub kept: Option<i32>,
}

impl Lifecycle {
    /// The rule with our id, whatever it says.
    pub fn ours(&self) -> Option<&LifecycleRule> {
        self.rules.iter().find(|rule| is_ours(rule))
    }

    /// What our rule does, if it is in force.
    pub fn expiry(&self) -> Option<Expiry> {
        self.ours().filter(|rule| rule.status == ExpirationStatus::Enabled).and_then(expiry_of)
    }
}

/// The configuration with our rule as wanted, or `None` if it already is.
pub fn merge(have: &Lifecycle, want: Expiry) -> Result<Option<Lifecycle>> {
    let kept = want.kept.or_else(|| expiry_of(have.ours()?)?.kept).filter(|kept| *kept > 0);
    let want = (want.days > 0).then_some(Expiry { days: want.days, kept });
    let as_wanted = match have.ours() {
        Some(ours) => want.is_some() && have.expiry() == want && does_nothing_else(ours),
        None => want.is_none(),
    };
    if as_wanted {
        return Ok(None);
    }
    let others = have.rules.iter().filter(|rule| !is_ours(rule));
    let mut rules: Vec<LifecycleRule> = others.cloned().map(with_filter).collect();
    if let Some(want) = want {
        if rules.len() >= MOST_RULES {
            return Err(Error::refused(format!(
                "it has {MOST_RULES} lifecycle rules, the most that S3 allows; \
                 remove one, or leave `noncurrent_version_days` out"
            )));
        }
        rules.push(rule(want)?);
    }
    Ok(Some(Lifecycle { rules, minimum_size: have.minimum_size.clone() }))
}

fn rule(expiry: Expiry) -> Result<LifecycleRule> {
    let expiration = NoncurrentVersionExpiration::builder()
        .noncurrent_days(expiry.days)
        .set_newer_noncurrent_versions(expiry.kept);
    LifecycleRule::builder()
        .id(RULE_ID)
        .status(ExpirationStatus::Enabled)
        .filter(LifecycleRuleFilter::builder().prefix("").build())
        .noncurrent_version_expiration(expiration.build())
        .build()
        .map_err(|error| Error::internal(error.to_string()))
}

fn is_ours(rule: &LifecycleRule) -> bool {
    rule.id() == Some(RULE_ID)
}

fn expiry_of(rule: &LifecycleRule) -> Option<Expiry> {
    let expiration = rule.noncurrent_version_expiration()?;
    let kept = expiration.newer_noncurrent_versions.filter(|kept| *kept > 0);
    Some(Expiry { days: expiration.noncurrent_days?, kept })
}

/// The rule covers the whole bucket and has no other action. An expiration would delete live state.
fn does_nothing_else(rule: &LifecycleRule) -> bool {
    let expires = rule.expiration().is_some_and(|expiration| {
        expiration.days.is_some()
            || expiration.date.is_some()
            || expiration.expired_object_delete_marker == Some(true)
    });
    rule.prefix().is_none_or(str::is_empty)
        && rule.filter().is_none_or(selects_all)
        && !expires
        && rule.transitions().is_empty()
        && rule.noncurrent_version_transitions().is_empty()
        && rule.abort_incomplete_multipart_upload.is_none()
}

fn selects_all(filter: &LifecycleRuleFilter) -> bool {
    filter.prefix().is_none_or(str::is_empty)
        && filter.tag.is_none()
        && filter.and.is_none()
        && filter.object_size_greater_than.is_none()
        && filter.object_size_less_than.is_none()
}

/// S3 refuses a document that mixes top-level prefixes with filters. The prefix must move rather
/// than go: without it, the rule would apply to the whole bucket.
fn with_filter(mut rule: LifecycleRule) -> LifecycleRule {
    if rule.filter.is_none() || (rule.prefix.is_some() && rule.filter().is_some_and(selects_all)) {
        let prefix = rule.prefix.take().unwrap_or_default();
        rule.filter = Some(LifecycleRuleFilter::builder().prefix(prefix).build());
    }
    rule.prefix.take_if(|prefix| prefix.is_empty());
    rule
}

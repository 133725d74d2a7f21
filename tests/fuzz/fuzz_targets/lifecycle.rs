//! Any rules, as a bucket's lifecycle: the merge reaches its aim at once, and every other rule still
//! does the same to the same objects.

#![no_main]
#![allow(deprecated, reason = "old rules have a top-level prefix")]

use aws_sdk_s3::types::{
    ExpirationStatus, LifecycleExpiration, LifecycleRule, LifecycleRuleFilter, NoncurrentVersionExpiration,
};
use s3_state_bucket::lifecycle::{Expiry, Lifecycle, RULE_ID, merge};

libfuzzer_sys::fuzz_target!(|input: (u8, Option<u8>, Vec<[u8; 6]>)| {
    let (days, kept, rules) = input;
    let want = Expiry { days: i32::from(days % 3), kept: kept.map(|kept| i32::from(kept % 3)) };
    let mut before = Lifecycle { rules: rules.into_iter().take(20).map(rule).collect(), minimum_size: None };
    // S3 keeps ids unique.
    let mut ids = std::collections::BTreeSet::new();
    before.rules.retain(|rule| rule.id.is_none() || ids.insert(rule.id.clone()));

    let after = merge(&before, want).expect("there is room for a rule").unwrap_or_else(|| before.clone());
    assert_eq!(merge(&after, want).ok(), Some(None));
    assert_eq!(after.expiry().map_or(0, |expiry| expiry.days), want.days);
    assert_eq!(after.ours().is_some(), want.days > 0);
    assert!(after.ours().is_none_or(|ours| ours.expiration.is_none()), "our rule would delete live state");
    assert_eq!(foreign(&after), foreign(&before));
});

fn rule([id, status, scope, expires, days, kept]: [u8; 6]) -> LifecycleRule {
    let number = |byte: u8| (byte % 4 < 3).then_some(i32::from(byte % 4));
    let filter = LifecycleRuleFilter::builder;
    let rule = LifecycleRule::builder()
        .set_id([None, Some(RULE_ID), Some("logs"), Some("tmp")][usize::from(id % 4)].map(str::to_owned))
        .status(if status % 2 == 0 { ExpirationStatus::Enabled } else { ExpirationStatus::Disabled })
        .set_expiration(number(expires).map(|days| LifecycleExpiration::builder().days(days).build()))
        .set_noncurrent_version_expiration(number(days).map(|days| {
            let expiration = NoncurrentVersionExpiration::builder().noncurrent_days(days);
            expiration.set_newer_noncurrent_versions(number(kept)).build()
        }));
    let rule = match scope % 8 {
        0 => rule,
        1 => rule.prefix(""),
        2 => rule.prefix("logs/"),
        3 => rule.prefix("logs/").filter(filter().build()),
        4 => rule.prefix("").filter(filter().prefix("logs/").build()),
        5 => rule.filter(filter().prefix("logs/").build()),
        6 => rule.filter(filter().object_size_greater_than(1).build()),
        _ => rule.filter(filter().build()),
    };
    rule.build().expect("a rule has a status")
}

/// The rules that are not ours, each with its prefix, wherever that was written.
fn foreign(lifecycle: &Lifecycle) -> Vec<(String, LifecycleRule)> {
    let others = lifecycle.rules.iter().filter(|rule| rule.id() != Some(RULE_ID)).cloned();
    let split = |mut rule: LifecycleRule| {
        let filter = rule.filter.get_or_insert_with(|| LifecycleRuleFilter::builder().build());
        ([filter.prefix.take(), rule.prefix.take()].into_iter().flatten().collect(), rule)
    };
    others.map(split).collect()
}

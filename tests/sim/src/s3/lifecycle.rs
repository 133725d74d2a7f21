//! What S3 accepts as a lifecycle configuration.

use std::collections::HashSet;

use super::xml::{Node, document, malformed, schema};
use super::{Bucket, invalid_argument, invalid_request, payload};
use crate::wire::{Result, require};

const ACTIONS: [&str; 5] = [
    "Expiration",
    "Transition",
    "NoncurrentVersionExpiration",
    "NoncurrentVersionTransition",
    "AbortIncompleteMultipartUpload",
];

pub(super) fn check(_: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let mut rules = Node::body(body, "LifecycleConfiguration", &["Rule"])?.children;
    schema((1..=1000).contains(&rules.len()))?;
    let mut ids = HashSet::new();
    for rule in &mut rules {
        check_rule(rule)?;
        if rule.at("ID").is_none() {
            let text = hex::encode(payload::md5(rule.to_string().as_bytes()));
            rule.children.insert(0, Node { name: "ID".into(), text, children: vec![] });
        }
        let id = rule.text_at("ID").unwrap_or("");
        require!(
            id.chars().count() <= 255,
            invalid_argument,
            "ID length should not exceed allowed limit of 255"
        );
        require!(
            ids.insert(id.to_owned()),
            invalid_argument,
            "Rule ID must be unique. Found same ID for more than one rule"
        );
    }
    let legacy = rules.iter().filter(|rule| rule.at("Prefix").is_some()).count();
    require!(
        legacy == 0 || legacy == rules.len(),
        invalid_request,
        "Base level prefix cannot be used in Lifecycle V2, prefixes are only supported in the Filter."
    );
    Ok(Some(document("LifecycleConfiguration", rules.iter().map(Node::to_string).collect::<String>())))
}

fn check_rule(rule: &Node) -> Result<()> {
    rule.only(&[&ACTIONS[..], &["ID", "Status", "Filter", "Prefix"]].concat())?;
    schema(matches!(rule.text_at("Status"), Some("Enabled" | "Disabled")))?;
    let filter = rule.at("Filter");
    schema(filter.is_some() != rule.at("Prefix").is_some())?;
    // Several conditions need an And around them.
    schema(filter.is_none_or(|filter| filter.children.len() <= 1))?;
    let actions: Vec<_> = ACTIONS.iter().flat_map(|action| rule.all(action)).collect();
    require!(!actions.is_empty(), invalid_request, "At least one action needs to be specified in a rule");
    schema(actions.iter().all(|action| !action.children.is_empty()))?;
    // Days, Date and ExpiredObjectDeleteMarker exclude each other.
    schema(rule.at("Expiration").is_none_or(|expiration| expiration.children.len() == 1))?;
    schema(
        rule.at("NoncurrentVersionExpiration").is_none_or(|action| action.at("NoncurrentDays").is_some()),
    )?;
    for days in [
        "Expiration/Days",
        "NoncurrentVersionExpiration/NoncurrentDays",
        "AbortIncompleteMultipartUpload/DaysAfterInitiation",
    ] {
        require!(
            rule.number(days)?.is_none_or(|days| days >= 1),
            invalid_argument,
            "'{days}' must be a positive integer"
        );
    }
    if let Some(kept) = rule.number("NoncurrentVersionExpiration/NewerNoncurrentVersions")? {
        require!(
            (1..=100).contains(&kept),
            invalid_argument,
            "'NewerNoncurrentVersions' must be between 1 and 100"
        );
        require!(
            filter.is_some(),
            invalid_request,
            "NewerNoncurrentVersions element can only be used in Lifecycle V2."
        );
    }
    // Both refusals are in LocalStack's snapshots of AWS.
    for date in actions.iter().filter_map(|action| action.text_at("Date")) {
        let time = date.parse::<jiff::Timestamp>().map_err(|_| malformed())?;
        require!(time.as_millisecond() % 86_400_000 == 0, invalid_argument, "'Date' must be at midnight GMT");
    }
    let tags = rule.at("Filter/And").map(|all| all.all("Tag")).unwrap_or_default();
    let keys: HashSet<_> = tags.iter().map(|tag| tag.text_at("Key")).collect();
    require!(keys.len() == tags.len(), invalid_request, "Duplicate Tag Keys are not allowed.");
    let by_tag = rule.at("Filter/Tag").or(rule.at("Filter/And/Tag")).is_some();
    for action in ["AbortIncompleteMultipartUpload", "Expiration/ExpiredObjectDeleteMarker"] {
        require!(
            !by_tag || rule.at(action).is_none(),
            invalid_request,
            "{action} cannot be specified with Tags."
        );
    }
    Ok(())
}

//! Any rules, as a bucket's lifecycle: the merge reaches its aim at once, and every other rule still
//! does the same to the same objects.

#![no_main]

use s3_state_bucket::lifecycle::{Expiry, Lifecycle, RULE_ID, merge};
use s3_state_bucket::xml::{Editable, Xml};

libfuzzer_sys::fuzz_target!(|input: (u8, Option<u8>, Vec<[u8; 6]>)| {
    let (days, kept, rules) = input;
    let want = Expiry { days: i32::from(days % 3), kept: kept.map(|kept| i32::from(kept % 3)) };
    let mut before = Lifecycle::default();
    // S3 keeps ids unique.
    let mut ids = std::collections::BTreeSet::new();
    let is_new = |rule: &Xml| rule.value("ID").is_none_or(|id| ids.insert(id.to_owned()));
    before.document.children.extend(rules.into_iter().take(20).map(rule).filter(is_new));

    let after = merge(&before, want).expect("there is room for a rule").unwrap_or_else(|| before.clone());
    assert_eq!(merge(&after, want).ok(), Some(None));
    assert_eq!(after.expiry().map_or(0, |expiry| expiry.days), want.days);
    assert_eq!(after.ours().is_some(), want.days > 0);
    assert!(
        after.ours().is_none_or(|ours| ours.get("Expiration").is_none()),
        "our rule would delete live state"
    );
    assert_eq!(foreign(&after), foreign(&before));
    assert_eq!(Xml::parse(&after.document.render()), Some(after.document));
});

fn rule([id, status, scope, expires, days, kept]: [u8; 6]) -> Xml {
    let number = |byte: u8| (byte % 4 < 3).then_some(byte % 4);
    let scope = [
        "",
        "<Prefix/>",
        "<Prefix>logs/</Prefix>",
        "<Prefix>logs/</Prefix><Filter/>",
        "<Prefix/><Filter><Prefix>logs/</Prefix></Filter>",
        "<Filter><Prefix> &amp;&#13;</Prefix></Filter>",
        "<Filter><ObjectSizeGreaterThan>1</ObjectSizeGreaterThan></Filter>",
        "<Filter><Unknown a='>'>1</Unknown></Filter><Unknown/>",
        "<Filter/>",
    ][usize::from(scope % 9)];
    let mut rule = Xml::parse(&format!("<Rule>{scope}</Rule>")).expect("each scope is XML");
    if let Some(id) = [None, Some(RULE_ID), Some("logs"), Some("tmp")][usize::from(id % 4)] {
        rule.set("ID", id);
    }
    rule.set("Status", if status % 2 == 0 { "Enabled" } else { "Disabled" });
    for (path, byte) in [
        ("Expiration/Days", expires),
        ("NoncurrentVersionExpiration/NoncurrentDays", days),
        ("NoncurrentVersionExpiration/NewerNoncurrentVersions", kept),
    ] {
        if let Some(number) = number(byte) {
            rule.set(path, number);
        }
    }
    rule
}

/// The rules that are not ours: each one's prefix, wherever that was written, and all its other members.
fn foreign(lifecycle: &Lifecycle) -> Vec<(String, Vec<&Xml>)> {
    let others = lifecycle.rules().filter(|rule| rule.value("ID") != Some(RULE_ID));
    others
        .map(|rule| {
            let tests = rule.get("Filter").into_iter().flat_map(|filter| &filter.children);
            let members = rule.children.iter().filter(|member| !member.is("Filter")).chain(tests);
            let (prefixes, rest): (Vec<_>, Vec<_>) = members.partition(|member| member.is("Prefix"));
            (prefixes.into_iter().map(|prefix| prefix.text.as_str()).collect(), rest)
        })
        .collect()
}

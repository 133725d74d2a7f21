//! The lifecycle configuration: one rule is ours, and the rest is sent back as it was read.

use converge_common::text::quote;
use converge_common::{Error, Result};

use crate::xml::{self, Editable, Xml};

/// Marks our rule in users' buckets, so it can never change.
pub const RULE_ID: &str = "converge-expire-old-versions";
const MOST_RULES: usize = 1000;

const EXPIRATION: &str = "NoncurrentVersionExpiration";
const DAYS: &str = "NoncurrentDays";
const KEPT: &str = "NewerNoncurrentVersions";
/// The actions that our rule must not have. An `Expiration` would delete live state.
const OTHER_ACTIONS: [&str; 4] =
    ["Expiration", "Transition", "NoncurrentVersionTransition", "AbortIncompleteMultipartUpload"];

/// No rules means no configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Lifecycle {
    pub document: Xml,
    /// Governs other people's transitions, and a write without it may reset it.
    pub minimum_size: Option<String>,
}

impl Default for Lifecycle {
    fn default() -> Self {
        Self { document: xml::root("LifecycleConfiguration"), minimum_size: None }
    }
}

/// When old versions go. As an argument, 0 `days` removes our rule, and no `kept` leaves that
/// number as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry {
    pub days: i32,
    pub kept: Option<i32>,
}

impl Lifecycle {
    pub fn rules(&self) -> impl Iterator<Item = &Xml> {
        self.document.children.iter().filter(|child| child.is("Rule"))
    }

    /// The rule with our id, whatever it says.
    pub fn ours(&self) -> Option<&Xml> {
        self.rules().find(|rule| is_ours(rule))
    }

    /// What our rule does, if it is in force.
    pub fn expiry(&self) -> Option<Expiry> {
        self.ours().filter(|rule| rule.value("Status") == Some("Enabled")).and_then(expiry_of)
    }

    /// Refuses a rule under which any state that lay unchanged for long enough would be lost or unreadable.
    pub fn check_keeps_state(&self) -> Result<()> {
        let in_force = self.rules().filter(|rule| rule.value("Status") == Some("Enabled"));
        for rule in
            in_force.filter(|rule| prefix(rule).is_none() && rule.get("Filter").is_none_or(takes_every_state))
        {
            if let Some(harm) = rule.children.iter().find_map(harm_to_current) {
                return Err(Error::refused(format!(
                    "its lifecycle rule {} {harm} current objects of any key, live state included; \
                     limit that rule to a prefix that holds no state, or remove it",
                    quote(rule.text("ID").unwrap_or_default())
                )));
            }
        }
        Ok(())
    }
}

/// Whether a filter, or one of its tests, holds for a state of any key, at a size that states often have.
fn takes_every_state(test: &Xml) -> bool {
    // No state that lists a resource is this small.
    const TINY: u64 = 256;
    // By default S3 archives only what is larger than this, so a rule with no filter means the same.
    const ORDINARY: u64 = 128 * 1024;
    match test.name() {
        "Filter" | "And" => test.children.iter().all(takes_every_state),
        "Prefix" => test.text.is_empty(),
        "ObjectSizeGreaterThan" => test.text.trim().parse().is_ok_and(|bytes: u64| bytes <= ORDINARY),
        "ObjectSizeLessThan" => test.text.trim().parse().is_ok_and(|bytes: u64| bytes > TINY),
        _ => false,
    }
}

/// What an action does that keeps a client from reading a current object. Other classes are read as usual.
fn harm_to_current(action: &Xml) -> Option<&'static str> {
    let has_time = action.value("Days").is_some_and(|days| days != "0") || action.value("Date").is_some();
    match (action.name(), action.value("StorageClass")) {
        ("Expiration", _) if has_time => Some("expires"),
        ("Transition", Some("GLACIER" | "DEEP_ARCHIVE")) => Some("archives"),
        _ => None,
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
    let mut merged = have.clone();
    merged.document.children.retain(|child| !is_ours(child));
    merged.document.children.iter_mut().filter(|child| child.is("Rule")).for_each(move_prefix_into_filter);
    if let Some(want) = want {
        if merged.rules().count() >= MOST_RULES {
            return Err(Error::refused(format!(
                "it has {MOST_RULES} lifecycle rules, the most that S3 allows; \
                 remove one, or leave `noncurrent_version_days` out"
            )));
        }
        merged.document.children.push(our_rule(have.ours(), want));
    }
    Ok(Some(merged))
}

/// Our rule, with whatever members of the `old` one we do not know.
fn our_rule(old: Option<&Xml>, expiry: Expiry) -> Xml {
    let mut rule = old.cloned().unwrap_or_else(|| xml::element("Rule"));
    rule.set("ID", RULE_ID);
    OTHER_ACTIONS.iter().chain(&["Prefix"]).for_each(|name| rule.remove(name));
    rule.children.iter_mut().filter(|child| child.is("Filter")).for_each(|filter| filter.children.clear());
    rule.children.iter_mut().filter(|child| child.is(EXPIRATION)).for_each(|action| action.remove(KEPT));
    rule.set("Filter/Prefix", "");
    rule.set("Status", "Enabled");
    rule.set(&format!("{EXPIRATION}/{DAYS}"), expiry.days);
    if let Some(kept) = expiry.kept {
        rule.set(&format!("{EXPIRATION}/{KEPT}"), kept);
    }
    rule
}

fn is_ours(rule: &Xml) -> bool {
    rule.is("Rule") && rule.text("ID") == Some(RULE_ID)
}

fn expiry_of(rule: &Xml) -> Option<Expiry> {
    let number = |name| rule.get(EXPIRATION)?.value(name)?.parse::<i32>().ok();
    Some(Expiry { days: number(DAYS)?, kept: number(KEPT).filter(|kept| *kept > 0) })
}

/// The rule covers the whole bucket and has no other action. Some stores add empty actions.
fn does_nothing_else(rule: &Xml) -> bool {
    let acts =
        |action: &Xml| action.children.iter().any(|member| !matches!(member.text.as_str(), "" | "false"));
    prefix(rule).is_none()
        && rule.get("Filter").is_none_or(selects_all)
        && !rule.children.iter().any(|child| OTHER_ACTIONS.iter().any(|name| child.is(name)) && acts(child))
}

/// The top-level prefix of a rule in the old format, unless it is empty.
fn prefix(rule: &Xml) -> Option<&str> {
    rule.text("Prefix").filter(|prefix| !prefix.is_empty())
}

fn selects_all(filter: &Xml) -> bool {
    filter.children.iter().all(|test| test.is("Prefix") && test.text.is_empty())
}

/// S3 refuses a document that mixes top-level prefixes with filters. The prefix must move rather
/// than go: without it, the rule would apply to the whole bucket.
fn move_prefix_into_filter(rule: &mut Xml) {
    match (prefix(rule).map(str::to_owned), rule.get("Filter")) {
        (Some(_), Some(filter)) if !selects_all(filter) => return,
        (Some(prefix), _) => rule.set("Filter/Prefix", prefix),
        (None, None) => rule.set("Filter/Prefix", ""),
        (None, Some(_)) => {}
    }
    rule.remove("Prefix");
}

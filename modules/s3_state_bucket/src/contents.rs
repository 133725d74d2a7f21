//! A bucket's versions and delete markers: which the guard has cleared, and in what order they go.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use crate::state::Blockers;

/// A version or a delete marker.
pub struct Entry {
    pub key: String,
    pub version: String,
    pub place: Place,
    /// `None` for a delete marker.
    pub object: Option<Object>,
}

/// Where an entry stands among those of its key.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    History,
    /// The newest version of an object that was deleted. A lock that was deleted is released, and is history.
    BehindMarker,
    Latest,
}

#[derive(Hash)]
pub struct Object {
    pub size: Option<i64>,
    pub etag: Option<String>,
}

impl Entry {
    /// Identifies this very content. The ETag counts because, without versioning, every write of a
    /// key has the version id `null`.
    pub fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one((&self.key, &self.version, &self.object))
    }
}

/// How much a bucket holds.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub versions: usize,
    /// The count stopped before the end.
    pub has_more: bool,
}

impl Size {
    pub fn add(&mut self, page: &[Entry]) {
        self.versions += page.iter().filter(|entry| entry.object.is_some()).count();
    }

    /// As in "1,204 object versions".
    pub fn words(self) -> String {
        let mut digits = self.versions.to_string();
        (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, ','));
        let (bound, plural) =
            (if self.has_more { "at least " } else { "" }, if self.versions == 1 { "" } else { "s" });
        format!("{bound}{digits} object version{plural}")
    }
}

/// What the live-state guard found.
#[derive(Clone)]
pub enum Verdict {
    Clear(Rc<Clearance>),
    Blocked(Blockers),
}

/// The versions that the guard has read and found harmless. Any other current object is read before
/// it is deleted, so leaving one out costs a request and nothing else.
#[derive(Debug, Default, PartialEq)]
pub struct Clearance(HashSet<u64>);

impl Clearance {
    /// This many fit in about half a megabyte.
    const MOST: usize = 50_000;

    pub fn add(&mut self, entry: &Entry) {
        if self.0.len() < Self::MOST {
            self.0.insert(entry.fingerprint());
        }
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        self.0.contains(&entry.fingerprint())
    }
}

/// The entries at the start of a listing that can be deleted together. `has_more` says that the
/// listing goes on, so that the last key may have further versions.
///
/// A key's newest entries go only once its history is gone. Otherwise a run that is cut short
/// would bring an old state or a released lock back to life, and the guard would stop the next run.
pub fn deletable(entries: &[Entry], has_more: bool) -> Vec<&Entry> {
    let history = entries.iter().filter(|entry| entry.place == Place::History);
    let with_history: HashSet<&str> = history.map(|entry| entry.key.as_str()).collect();
    let unfinished = entries.iter().map(|entry| entry.key.as_str()).max().filter(|_| has_more);
    let must_wait = |key: &str| with_history.contains(key) || unfinished == Some(key);
    entries.iter().filter(|entry| entry.place == Place::History || !must_wait(&entry.key)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(key: &str, version: &str, is_latest: bool) -> Entry {
        let place = if is_latest { Place::Latest } else { Place::History };
        Entry { key: key.into(), version: version.into(), place, object: None }
    }

    #[test]
    fn a_latest_entry_waits_for_its_history() {
        let entries =
            [entry("a", "2", true), entry("a", "1", false), entry("b", "3", true), entry("c", "4", true)];
        for (has_more, expected) in [(true, &["1", "3"][..]), (false, &["1", "3", "4"])] {
            let versions: Vec<&str> =
                deletable(&entries, has_more).iter().map(|it| it.version.as_str()).collect();
            assert_eq!(versions, expected);
        }
    }

    #[test]
    fn thousands_are_set_apart() {
        let words = |versions| Size { versions, has_more: false }.words();
        assert_eq!(
            [1, 999, 1_234_567].map(words),
            ["1 object version", "999 object versions", "1,234,567 object versions"]
        );
    }

    #[test]
    fn a_clearance_stops_growing_and_then_covers_no_more() {
        let (mut clearance, nth) = (Clearance::default(), |n: usize| entry("a", &n.to_string(), true));
        (0..=Clearance::MOST).for_each(|n| clearance.add(&nth(n)));
        assert!(clearance.covers(&nth(0)) && !clearance.covers(&nth(Clearance::MOST)));
    }
}

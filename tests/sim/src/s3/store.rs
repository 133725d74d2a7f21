//! What S3 stores. Finding, listing and deleting cost O(log n) for each version.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound::{self, Included, Unbounded};

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::xml::Node;
use crate::network::partition;

#[derive(Default)]
pub(crate) struct S3 {
    /// By [`bucket_key`].
    pub buckets: BTreeMap<String, Bucket>,
    /// Recently deleted buckets, which a stale read still finds.
    pub deleted: HashMap<String, Bucket>,
    /// When the latest bucket of each name was made.
    pub last_created: HashMap<String, f64>,
    /// Behave as an S3-compatible store: no defaults, and tags in CreateBucket ignored.
    pub compatible: bool,
    /// Settings, by their query name, that answer NotImplemented.
    pub unsupported: HashSet<String>,
    pub deny_tags_on_create: bool,
}

/// Names are unique in a partition.
pub(crate) fn bucket_key(region: &str, name: &str) -> String {
    match partition(region) {
        "aws" => name.into(),
        other => format!("{other}:{name}"),
    }
}

impl S3 {
    pub fn forget_the_past(&mut self) {
        self.deleted.clear();
        for bucket in self.buckets.values_mut() {
            bucket.previous.clear();
            bucket.is_new = false;
        }
    }

    pub fn snapshot(&self) -> Map<String, Value> {
        let describe = |bucket: &Bucket| {
            let mut all = bucket.describe();
            all["versions"] = bucket.describe_versions().into();
            all
        };
        self.buckets.iter().map(|(key, bucket)| (key.clone(), describe(bucket))).collect()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Version {
    /// None for a delete marker.
    pub body: Option<Bytes>,
    pub etag: String,
    /// The headers that a read gives back.
    pub headers: Vec<(String, String)>,
    pub modified: f64,
    /// Written while versioning was off, so its id is `null`.
    pub is_null: bool,
    /// Under Object Lock's legal hold.
    pub locked: bool,
}

/// A key and a serial number, in the order of listing: by key, newest first.
pub(crate) type Place = (String, Reverse<u64>);

#[derive(Default)]
pub(crate) struct Bucket {
    pub name: String,
    pub owner: String,
    pub region: String,
    pub created: f64,
    /// Whether a stale read can still miss it.
    pub is_new: bool,
    /// Each configured setting by its query name, as a read returns it.
    pub settings: BTreeMap<String, String>,
    /// What each setting was before its latest write.
    pub previous: HashMap<String, Option<String>>,
    pub transition_minimum: Option<String>,
    pub has_other_grantees: bool,
    /// Its owner has granted other accounts every action.
    pub lets_others_in: bool,
    /// Keys whose deletion fails: the error code, and how many more times.
    pub failing_deletes: HashMap<String, (String, usize)>,
    pub versions: BTreeMap<Place, Version>,
    /// The keys whose latest version is an object.
    pub live: BTreeSet<String>,
    /// Where each key's `null` version is, or was: a listing may continue from a deleted one.
    nulls: HashMap<String, u64>,
    serial: u64,
}

/// An id holds the serial number, so it marks a place in the listing even after its version has gone.
pub(crate) fn version_id(place: &Place, version: &Version) -> String {
    if version.is_null { "null".into() } else { format!("3sL4kqtJ.lcpXro_{:016x}", place.1.0) }
}

impl Bucket {
    pub fn new(name: &str, owner: &str, region: &str, created: f64) -> Self {
        Bucket {
            name: name.into(),
            owner: owner.into(),
            region: region.into(),
            created,
            is_new: true,
            ..Bucket::default()
        }
    }

    /// A setting as a tree; empty if it is not configured.
    pub(super) fn xml(&self, setting: &str) -> Node {
        self.settings.get(setting).and_then(|text| Node::parse(text.as_bytes()).ok()).unwrap_or_default()
    }

    /// Replaces or removes a setting, and returns what it was.
    pub fn set(&mut self, setting: &str, value: Option<String>) -> Option<String> {
        match value {
            Some(value) => self.settings.insert(setting.into(), value),
            None => self.settings.remove(setting),
        }
    }

    pub fn tags(&self) -> BTreeMap<String, String> {
        super::rules::tag_pairs(self.xml("tagging").at("TagSet")).into_iter().collect()
    }

    /// `Enabled`, `Suspended`, or empty.
    pub fn versioning(&self) -> &'static str {
        let document = self.settings.get("versioning").map_or("", String::as_str);
        let is = |status: &&str| document.contains(&format!("<Status>{status}<"));
        ["Enabled", "Suspended"].into_iter().find(is).unwrap_or("")
    }

    pub fn from(&self, start: Bound<Place>) -> impl Iterator<Item = (&Place, &Version)> {
        self.versions.range((start, Unbounded))
    }

    pub fn latest(&self, key: &str) -> Option<(&Place, &Version)> {
        self.from(Included((key.into(), Reverse(u64::MAX)))).next().filter(|(place, _)| place.0 == key)
    }

    /// Where a version id points, or None if it is not an id.
    pub fn place(&self, key: &str, id: &str) -> Option<Place> {
        let serial = match id {
            "null" => self.nulls.get(key).copied().unwrap_or(0),
            _ => u64::from_str_radix(id.strip_prefix("3sL4kqtJ.lcpXro_")?, 16).ok()?,
        };
        Some((key.into(), Reverse(serial)))
    }

    /// Adds an object or a marker as the key's latest version, and returns its id.
    pub fn add(&mut self, key: &str, mut version: Version) -> String {
        self.serial += 1;
        version.is_null = self.versioning() != "Enabled";
        if version.is_null
            && let Some(old) = self.nulls.insert(key.into(), self.serial)
        {
            self.versions.remove(&(key.into(), Reverse(old)));
        }
        let place = (key.to_owned(), Reverse(self.serial));
        let id = version_id(&place, &version);
        self.set_live(key, version.body.is_some());
        self.versions.insert(place, version);
        id
    }

    /// Adds `count` small versions, `per_key` to a key. With `markers`, each key's last is a delete marker.
    pub fn seed(&mut self, count: usize, per_key: usize, markers: bool, modified: f64) {
        let object = super::objects::new_version(Bytes::from_static(b"seeded\n"), modified);
        let per_key = per_key.max(1);
        for index in 0..count {
            let is_marker = markers && index % per_key == per_key - 1;
            let version = if is_marker { Version { modified, ..Version::default() } } else { object.clone() };
            self.add(&format!("objects/{:08}", index / per_key), version);
        }
    }

    pub fn remove(&mut self, place: &Place) -> Option<Version> {
        let version = self.versions.remove(place)?;
        self.set_live(&place.0, self.latest(&place.0).is_some_and(|(_, latest)| latest.body.is_some()));
        Some(version)
    }

    fn set_live(&mut self, key: &str, live: bool) {
        if live {
            self.live.insert(key.into());
        } else {
            self.live.remove(key);
        }
    }

    pub fn describe(&self) -> Value {
        let mut all = json!({
            "name": self.name,
            "owner": self.owner,
            "region": self.region,
            "created": self.created,
            "tags": self.tags(),
            "transitionMinimum": self.transition_minimum,
            "hasOtherGrantees": self.has_other_grantees,
        });
        for (setting, text) in &self.settings {
            match setting.as_str() {
                "tagging" => {}
                "policy" => {
                    all[setting] = serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into())
                }
                _ => all[setting] = self.xml(setting).to_json(),
            }
        }
        all
    }

    pub fn describe_versions(&self) -> Vec<Value> {
        let describe = |(place, version): (&Place, &Version)| json!({"key": place.0, "id": version_id(place, version), "marker": version.body.is_none(), "etag": version.etag});
        self.versions.iter().map(describe).collect()
    }
}

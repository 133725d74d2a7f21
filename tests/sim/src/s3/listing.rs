//! ListObjectsV2 and ListObjectVersions.

use std::cmp::Reverse;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::store::version_id;
use super::xml::document;
use super::{Cx, Version, invalid_argument, not_implemented};
use crate::wire::{Reply, Result, element, encode, require, timestamp};

/// The options that both listings take.
struct Options<'a> {
    prefix: &'a str,
    asked: usize,
    size: usize,
    url_encoded: bool,
}

impl<'a> Options<'a> {
    fn read(cx: &Cx<'a>) -> Result<Self> {
        let request = cx.request;
        let asked = request.param("max-keys").map_or(Ok(1000), str::parse::<usize>);
        let asked = asked.map_err(|_| {
            invalid_argument("Provided max-keys not an integer or within integer range".into())
        })?;
        let encoding = request.param("encoding-type");
        require!(
            matches!(encoding, None | Some("url")),
            invalid_argument,
            "Invalid Encoding Method specified in Request"
        );
        let size = asked.min(1000).min(if request.direct { usize::MAX } else { cx.state.page_size });
        Ok(Options {
            prefix: request.param("prefix").unwrap_or(""),
            asked,
            size,
            url_encoded: encoding.is_some(),
        })
    }

    /// An element that holds a key. S3's URL encoding keeps slashes, and writes a space as `+`.
    fn key(&self, name: &str, key: &str) -> String {
        match self.url_encoded {
            true => element(name, encode(key).replace("%2F", "/").replace("%20", "+")),
            false => element(name, key),
        }
    }

    fn head(&self, bucket: &str, truncated: bool) -> String {
        let encoding = if self.url_encoded { element("EncodingType", "url") } else { String::new() };
        [element("Name", bucket), self.key("Prefix", self.prefix), element("MaxKeys", self.asked), encoding]
            .concat()
            + &element("IsTruncated", truncated)
    }
}

fn details(version: &Version) -> String {
    let modified = element("LastModified", timestamp(version.modified).strftime("%Y-%m-%dT%H:%M:%S.000Z"));
    let Some(body) = &version.body else { return modified };
    [
        modified,
        element("ETag", &version.etag),
        element("Size", body.len()),
        element("StorageClass", "STANDARD"),
    ]
    .concat()
}

pub(super) fn objects(cx: &mut Cx) -> Result<Reply> {
    let (options, request, bucket) = (Options::read(cx)?, cx.request, cx.bucket()?);
    let delimiter = request.param("delimiter").filter(|delimiter| !delimiter.is_empty());
    let mut after = match request.param("continuation-token") {
        None => request.param("start-after").unwrap_or("").to_owned(),
        Some(token) => (hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok()))
            .ok_or_else(|| invalid_argument("The continuation token provided is incorrect".into()))?,
    };
    let next = |after: &str| {
        let start = if after < options.prefix { Included(options.prefix) } else { Excluded(after) };
        bucket.live.range::<str, _>((start, Unbounded)).next().filter(|key| key.starts_with(options.prefix))
    };
    let (mut contents, mut folders, mut count) = (String::new(), String::new(), 0);
    while let Some(key) = next(&after).filter(|_| count < options.size) {
        count += 1;
        let skip = options.prefix.len();
        match delimiter.and_then(|delimiter| Some(skip + key[skip..].find(delimiter)? + delimiter.len())) {
            Some(end) => {
                folders +=
                    &format!("<CommonPrefixes>{}</CommonPrefixes>", options.key("Prefix", &key[..end]));
                after = format!("{}{}", &key[..end], char::MAX);
            }
            None => {
                let details = bucket.latest(key).map(|(_, version)| details(version)).unwrap_or_default();
                contents += &format!("<Contents>{}{details}</Contents>", options.key("Key", key));
                after.clone_from(key);
            }
        }
    }
    let truncated = count > 0 && next(&after).is_some();
    let mut head = options.head(&bucket.name, truncated) + &element("KeyCount", count);
    head.extend(delimiter.map(|delimiter| options.key("Delimiter", delimiter)));
    head.extend(truncated.then(|| element("NextContinuationToken", hex::encode(&after))));
    Ok(Reply::xml(document("ListBucketResult", head + &contents + &folders)))
}

pub(super) fn versions(cx: &mut Cx) -> Result<Reply> {
    let (options, bucket) = (Options::read(cx)?, cx.bucket()?);
    let given = |name| cx.request.param(name).filter(|value| !value.is_empty());
    if given("delimiter").is_some() {
        return Err(not_implemented());
    }
    let (key_marker, id_marker) = (given("key-marker"), given("version-id-marker"));
    require!(
        key_marker.is_some() || id_marker.is_none(),
        invalid_argument,
        "A version-id marker cannot be specified without a key marker."
    );
    let start = match (key_marker.filter(|key| *key >= options.prefix), id_marker) {
        (None, _) => Included((options.prefix.into(), Reverse(u64::MAX))),
        (Some(key), None) => Excluded((key.into(), Reverse(0))),
        (Some(key), Some(id)) => Excluded(
            bucket.place(key, id).ok_or_else(|| invalid_argument("Invalid version id specified".into()))?,
        ),
    };
    let mut all = bucket.from(start).take_while(|(place, _)| place.0.starts_with(options.prefix));
    let (mut entries, mut last) = (String::new(), None::<(&str, String)>);
    for (place, version) in all.by_ref().take(options.size) {
        let is_latest = match &last {
            Some((key, _)) => *key != place.0,
            None => bucket.latest(&place.0).is_some_and(|(latest, _)| latest == place),
        };
        let (kind, id) =
            (if version.body.is_some() { "Version" } else { "DeleteMarker" }, version_id(place, version));
        let named =
            options.key("Key", &place.0) + &element("VersionId", &id) + &element("IsLatest", is_latest);
        entries += &format!("<{kind}>{named}{}</{kind}>", details(version));
        last = Some((&place.0, id));
    }
    let next = last.filter(|_| all.next().is_some());
    let mut head = options.head(&bucket.name, next.is_some());
    head += &(options.key("KeyMarker", key_marker.unwrap_or(""))
        + &element("VersionIdMarker", id_marker.unwrap_or("")));
    head.extend(
        next.map(|(key, id)| options.key("NextKeyMarker", key) + &element("NextVersionIdMarker", id)),
    );
    Ok(Reply::xml(document("ListVersionsResult", head + &entries)))
}

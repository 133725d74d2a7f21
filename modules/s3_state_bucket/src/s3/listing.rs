//! Lists a bucket's versions and delete markers a page at a time, and finds it among the account's buckets.

use std::cell::Cell;

use aws_sdk_s3::types::EncodingType;
use converge_common::aws::{Pages, SdkResultExt};
use converge_common::text::quote;
use converge_common::{Error, Kind, Result, retry};
use percent_encoding::percent_decode_str;

use super::client::S3;
use crate::contents::{Entry, Object, Place, Size};
use crate::observed::Incarnation;
use crate::state;

/// Where a page starts: after this key and version.
#[derive(Debug, Default)]
struct Marker {
    key: Option<String>,
    version: Option<String>,
}

pub struct Versions<'a> {
    s3: &'a S3,
    size: i32,
    next: Option<Marker>,
    pages: Pages,
    /// The key of the last object that was listed, whose further versions are older ones.
    last_object: Option<String>,
}

impl S3 {
    /// Pages of at most 1,000 entries, which is also the most that one DeleteObjects takes.
    pub(super) fn versions(&self) -> Versions<'_> {
        Versions {
            s3: self,
            size: 1000,
            next: Some(Marker::default()),
            pages: Pages::new("ListObjectVersions"),
            last_object: None,
        }
    }

    /// The first key that has a version or a delete marker. `None` means that the bucket is empty.
    pub async fn first_key(&self) -> Result<Option<String>> {
        self.find_owner().await?;
        let first = Versions { size: 1, ..self.versions() }.next().await?;
        Ok(first.into_iter().next().map(|entry| entry.key))
    }

    /// Counts the versions, as far as a plan needs to give an idea.
    pub async fn size(&self) -> Result<Size> {
        const MOST_PAGES: usize = 10;
        let (mut pages, mut size) = (self.versions(), Size::default());
        for _ in 0..MOST_PAGES {
            size.add(&pages.next().await?);
        }
        Ok(Size { has_more: pages.has_more(), ..size })
    }

    pub async fn find_incarnation(&self) -> Result<Incarnation> {
        Ok(self.find_incarnation_noting_retries().await?.0)
    }

    /// Also says whether a request had to be tried again, which takes a pause.
    pub(super) async fn find_incarnation_noting_retries(&self) -> Result<(Incarnation, bool)> {
        let (mut pages, mut token, retried) = (Pages::new("ListBuckets"), None, Cell::new(false));
        loop {
            let request = self.client.list_buckets().prefix(&self.name).set_continuation_token(token);
            let send = || async {
                request.clone().send().await.during("ListBuckets").inspect_err(|_| retried.set(true))
            };
            let page = match retry::read(send).await {
                Err(error) if self.lacks(&error) => return Ok((Incarnation::Undated, false)),
                Err(error) if error.kind == Kind::AccessDenied => {
                    if self.is_another_accounts().await {
                        return Ok((Incarnation::Undated, false));
                    }
                    return Err(error.with_hint(
                        "s3:ListAllMyBuckets is needed to tell the bucket from a later one of the same name",
                    ));
                }
                page => page?,
            };
            let listed = page.buckets().iter().find(|bucket| bucket.name() == Some(&self.name));
            let created = listed.and_then(|bucket| bucket.creation_date()?.to_millis().ok());
            token = pages.next(page.continuation_token.clone())?;
            if listed.is_some() || token.is_none() {
                let incarnation = match created {
                    Some(created) => Incarnation::Created(created),
                    None if listed.is_some() || self.is_another_accounts().await => Incarnation::Undated,
                    None => Incarnation::Unlisted,
                };
                return Ok((incarnation, retried.get()));
            }
        }
    }
}

impl Versions<'_> {
    pub fn has_more(&self) -> bool {
        self.next.is_some()
    }

    /// The next entries. An empty list means the end.
    pub async fn next(&mut self) -> Result<Vec<Entry>> {
        while let Some(marker) = self.next.take() {
            let entries = self.fetch(&marker).await?;
            if self.next.as_ref().is_some_and(|next| next.key.is_none()) {
                return Err(Error::new(
                    Kind::Aws,
                    "ListObjectVersions has more pages, and does not say where",
                ));
            }
            self.pages.next(self.next.as_ref().map(|next| format!("{next:?}")))?;
            if !entries.is_empty() {
                return Ok(entries);
            }
        }
        Ok(Vec::new())
    }

    async fn fetch(&mut self, marker: &Marker) -> Result<Vec<Entry>> {
        // Keys can hold characters that XML cannot, so they are asked for URL-encoded.
        let request = request!(self.s3, list_object_versions)
            .encoding_type(EncodingType::Url)
            .max_keys(self.size)
            .set_key_marker(marker.key.clone())
            .set_version_id_marker(marker.version.clone());
        let page =
            retry::read(|| async { request.clone().send().await.during("ListObjectVersions") }).await?;

        let encoded = page.encoding_type == Some(EncodingType::Url);
        let key = |key: String| if encoded { decode(&key) } else { Ok(key) };
        if page.is_truncated == Some(true) {
            let version = page.next_version_id_marker.filter(|version| !version.is_empty());
            self.next = Some(Marker { key: page.next_key_marker.map(key).transpose()?, version });
        }
        let versions = page.versions.into_iter().flatten().map(|version| {
            let object = Object { size: version.size, etag: version.e_tag };
            (version.key, version.version_id, version.is_latest, Some(object))
        });
        let markers =
            page.delete_markers.into_iter().flatten().map(|m| (m.key, m.version_id, m.is_latest, None));
        let mut entries = Vec::new();
        for (name, version, is_latest, object) in versions.chain(markers) {
            let key = key(name.unwrap_or_default())?;
            // S3 lists a key's versions together, newest first.
            let is_newest_object =
                object.is_some() && self.last_object.replace(key.clone()).as_ref() != Some(&key);
            let place = match is_latest {
                Some(false) if is_newest_object && !state::is_lock(&key) => Place::BehindMarker,
                Some(false) => Place::History,
                // In doubt, the guard looks at it.
                _ => Place::Latest,
            };
            // Without a version, a delete would only add a marker.
            let version = version.filter(|id| !id.is_empty()).unwrap_or_else(|| "null".to_owned());
            entries.push(Entry { key, version, place, object });
        }
        Ok(entries)
    }
}

fn decode(key: &str) -> Result<String> {
    let spaced = key.replace('+', " ");
    let not_text = |_| Error::new(Kind::Aws, format!("the key {} is not UTF-8", quote(key)));
    percent_decode_str(&spaced).decode_utf8().map(String::from).map_err(not_text)
}

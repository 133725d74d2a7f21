//! Lists a bucket's versions and delete markers, a page at a time.

use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::EncodingType;
use converge_common::aws::SdkResultExt;
use converge_common::text::quote;
use converge_common::{Error, Kind, Result, retry};
use percent_encoding::percent_decode_str;

use super::S3;

/// A version or a delete marker.
pub struct Entry {
    pub key: String,
    pub version: String,
    pub is_latest: bool,
    /// `None` for a delete marker.
    pub object: Option<Object>,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub size: Option<i64>,
    pub modified: Option<DateTime>,
}

/// Where a page starts: after this key and version.
#[derive(Clone, Default, PartialEq)]
struct Marker {
    key: Option<String>,
    version: Option<String>,
}

pub struct Pages<'a> {
    s3: &'a S3,
    size: i32,
    next: Option<Marker>,
}

impl S3 {
    /// Pages of at most 1,000 entries, which is also the most that one DeleteObjects takes.
    pub(super) fn pages(&self) -> Pages<'_> {
        Pages { s3: self, size: 1000, next: Some(Marker::default()) }
    }

    /// The first key that has a version or a delete marker. `None` means that the bucket is empty.
    pub async fn first_key(&self) -> Result<Option<String>> {
        let first = Pages { size: 1, ..self.pages() }.next().await?;
        Ok(first.into_iter().next().map(|entry| entry.key))
    }
}

impl Pages<'_> {
    /// The next entries. None means the end.
    pub async fn next(&mut self) -> Result<Vec<Entry>> {
        while let Some(marker) = self.next.take() {
            let entries = self.fetch(&marker).await?;
            if self.next.as_ref().is_some_and(|next| next.key.is_none() || *next == marker) {
                return Err(Error::new(
                    Kind::Aws,
                    "ListObjectVersions has more pages, and does not say where",
                ));
            }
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
            let object = Object { size: version.size, modified: version.last_modified };
            (version.key, version.version_id, version.is_latest, Some(object))
        });
        let markers =
            page.delete_markers.into_iter().flatten().map(|m| (m.key, m.version_id, m.is_latest, None));
        let entry =
            |(name, version, is_latest, object): (Option<String>, Option<String>, Option<bool>, _)| {
                Ok(Entry {
                    key: key(name.unwrap_or_default())?,
                    // Without a version, a delete would only add a marker.
                    version: version.filter(|id| !id.is_empty()).unwrap_or_else(|| "null".to_owned()),
                    // In doubt, the guard looks at it.
                    is_latest: is_latest != Some(false),
                    object,
                })
            };
        versions.chain(markers).map(entry).collect()
    }
}

fn decode(key: &str) -> Result<String> {
    let spaced = key.replace('+', " ");
    let not_text = |_| Error::new(Kind::Aws, format!("the key {} is not UTF-8", quote(key)));
    percent_decode_str(&spaced).decode_utf8().map(String::from).map_err(not_text)
}

//! Writing, reading and deleting objects and their versions.

use bytes::Bytes;

use super::store::version_id;
use super::xml::{Node, document, malformed, schema};
use super::{Bucket, Cx, Version, invalid_argument, payload, refusal};
use crate::wire::{Refusal, Reply, Result, element, http_date, require};

const SSE: &str = "x-amz-server-side-encryption";
const SSE_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";

pub(super) fn new_version(body: Bytes, modified: f64) -> Version {
    let etag = format!("\"{}\"", hex::encode(payload::md5(&body)));
    Version { body: Some(body), etag, modified, ..Version::default() }
}

fn no_key(key: &str) -> Refusal {
    Refusal::new(404, "NoSuchKey", "The specified key does not exist.").detail("Key", key)
}

fn no_version() -> Refusal {
    Refusal::new(404, "NoSuchVersion", "The specified version does not exist.")
}

fn bad_version() -> Refusal {
    invalid_argument("Invalid version id specified".into())
}

fn precondition(holds: bool) -> Result<()> {
    require!(
        holds,
        refusal(412, "PreconditionFailed"),
        "At least one of the pre-conditions you specified did not hold"
    );
    Ok(())
}

fn with_version(reply: Reply, bucket: &Bucket, id: String) -> Reply {
    if bucket.versioning().is_empty() { reply } else { reply.with("x-amz-version-id", id) }
}

pub(super) fn put(cx: &mut Cx) -> Result<Reply> {
    let (request, key) = (cx.request, cx.key.clone());
    require!(key.len() <= 1024, refusal(400, "KeyTooLongError"), "Your key is too long");
    let mut version = new_version(payload::read(request)?.0, cx.state.epoch());
    let bucket = cx.bucket_mut()?;
    let current =
        bucket.latest(&key).filter(|(_, latest)| latest.body.is_some()).map(|(_, latest)| &latest.etag);
    precondition(request.header("if-none-match").is_none() || current.is_none())?;
    if let Some(etag) = request.header("if-match") {
        precondition(current.ok_or_else(|| no_key(&key))? == etag)?;
    }
    version.locked = request.header("x-amz-object-lock-legal-hold") == Some("ON");
    let kept = |name: &str| {
        name == "content-type" || name.starts_with("x-amz-meta-") || name == SSE || name == SSE_KEY
    };
    let headers = request.headers.iter().filter(|(name, _)| kept(name.as_str()));
    version.headers =
        headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap_or("").into())).collect();
    // An encryption header of the request's own overrides the bucket's default, key and all.
    if request.header(SSE).is_none() {
        let default = bucket.xml("encryption");
        for (header, member) in [(SSE, "SSEAlgorithm"), (SSE_KEY, "KMSMasterKeyID")] {
            let value = default.text_at(&format!("Rule/ApplyServerSideEncryptionByDefault/{member}"));
            version.headers.extend(value.map(|value| (header.into(), value.into())));
        }
    }
    let mut reply = Reply::empty(200).with("etag", &version.etag);
    reply.headers.extend(version.headers.iter().filter(|(name, _)| name.starts_with(SSE)).cloned());
    let id = bucket.add(&key, version);
    Ok(with_version(reply, bucket, id))
}

/// The first and last byte of a range, or None for a header that S3 ignores.
fn range(header: &str, length: usize) -> Option<(usize, usize)> {
    let end = length.saturating_sub(1);
    match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", suffix) => Some((length.saturating_sub(suffix.parse().ok()?), end)),
        (first, "") => Some((first.parse().ok()?, end)),
        (first, last) => {
            let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last).then_some((first, last.min(end)))
        }
    }
}

pub(super) fn get(cx: &mut Cx) -> Result<Reply> {
    let (request, bucket) = (cx.request, cx.bucket()?);
    let asked = request.param("versionId");
    // Only a caller who may list the bucket learns that a key is missing (API reference, GetObject).
    let missing = || cx.require_action("ListBucket", "").err().unwrap_or_else(|| no_key(&cx.key));
    let (place, version) = match asked {
        None => bucket.latest(&cx.key).ok_or_else(missing)?,
        Some(id) => {
            let found = bucket.versions.get_key_value(&bucket.place(&cx.key, id).ok_or_else(bad_version)?);
            found.ok_or_else(no_version)?
        }
    };
    let Some(body) = &version.body else {
        let mut refusal = match asked {
            None => missing(),
            Some(_) => Refusal::new(
                405,
                "MethodNotAllowed",
                "The specified method is not allowed against this resource.",
            ),
        };
        refusal.headers.push(("x-amz-delete-marker".into(), "true".into()));
        return Err(refusal);
    };
    precondition(request.header("if-match").is_none_or(|etag| etag == version.etag))?;
    let mut reply = Reply { body: body.clone(), headers: version.headers.clone(), ..Reply::empty(200) };
    if let Some((first, last)) = request.header("range").and_then(|header| range(header, body.len())) {
        require!(first < body.len(), refusal(416, "InvalidRange"), "The requested range is not satisfiable");
        reply = Reply { status: 206, body: body.slice(first..=last), ..reply };
        reply = reply.with("content-range", format!("bytes {first}-{last}/{}", body.len()));
    }
    let (length, modified) = (reply.body.len(), http_date(version.modified));
    let reply = reply
        .with("content-length", length)
        .with("etag", &version.etag)
        .with("accept-ranges", "bytes")
        .with("last-modified", modified);
    Ok(with_version(reply, bucket, version_id(place, version)))
}

/// Deletes one version, or hides the key behind a marker. Returns the id of a marker that came or went.
fn remove(bucket: &mut Bucket, key: &str, id: Option<&str>, now: f64) -> Result<Option<String>> {
    if let Some((code, times @ 1..)) = bucket.failing_deletes.get_mut(key) {
        *times -= 1;
        return Err(match code.as_str() {
            "InternalError" => Refusal::new(500, code, "We encountered an internal error. Please try again."),
            _ => Refusal::new(403, code, "Access Denied"),
        });
    }
    let Some(id) = id.or(bucket.versioning().is_empty().then_some("null")) else {
        return Ok(Some(bucket.add(key, Version { modified: now, ..Version::default() })));
    };
    let place = bucket.place(key, id).ok_or_else(bad_version)?;
    require!(
        !bucket.settings.get("versioning").is_some_and(|config| config.contains("<MfaDelete>Enabled")),
        refusal(403, "AccessDenied"),
        "Mfa Authentication must be used for this request"
    );
    require!(
        !bucket.versions.get(&place).is_some_and(|version| version.locked),
        refusal(403, "AccessDenied"),
        "Access Denied because object protected by object lock."
    );
    Ok(bucket.remove(&place).filter(|version| version.body.is_none()).map(|_| id.into()))
}

pub(super) fn delete(cx: &mut Cx) -> Result<Reply> {
    let (id, key, now) = (cx.request.param("versionId"), cx.key.clone(), cx.state.epoch());
    Ok(match (remove(cx.bucket_mut()?, &key, id, now)?, id) {
        (Some(marker), _) => {
            Reply::empty(204).with("x-amz-delete-marker", true).with("x-amz-version-id", marker)
        }
        (None, Some(id)) => Reply::empty(204).with("x-amz-version-id", id),
        (None, None) => Reply::empty(204),
    })
}

pub(super) fn delete_many(cx: &mut Cx) -> Result<Reply> {
    let request = Node::body(&payload::checksummed(cx.request)?, "Delete", &["Object", "Quiet"])?;
    let (objects, quiet, now) = (request.all("Object"), request.flag("Quiet")?, cx.state.epoch());
    schema((1..=1000).contains(&objects.len()))?;
    let keys = objects.iter().map(|object| object.text_at("Key").filter(|key| !key.is_empty()));
    let keys = keys.collect::<Option<Vec<_>>>().ok_or_else(malformed)?;
    let (mut results, mut inert) = (String::new(), true);
    for (object, key) in objects.iter().zip(keys) {
        let id = object.text_at("VersionId");
        let named = element("Key", key) + &id.map(|id| element("VersionId", id)).unwrap_or_default();
        let action = if id.is_some() { "DeleteObjectVersion" } else { "DeleteObject" };
        let outcome = cx
            .require_action(action, &format!("/{key}"))
            .and_then(|()| remove(cx.bucket_mut()?, key, id, now));
        // Where DeleteObject says InvalidArgument, this call says NoSuchVersion (LocalStack's snapshots of AWS).
        let outcome = outcome.map_err(|error| if error == bad_version() { no_version() } else { error });
        inert &= outcome.is_err();
        results += &match outcome {
            Ok(_) if quiet => continue,
            Ok(None) => format!("<Deleted>{named}</Deleted>"),
            Ok(Some(marker)) => {
                format!(
                    "<Deleted>{named}{}{}</Deleted>",
                    element("DeleteMarker", true),
                    element("DeleteMarkerVersionId", marker)
                )
            }
            Err(error) => format!(
                "<Error>{named}{}{}</Error>",
                element("Code", error.code),
                element("Message", error.message)
            ),
        };
    }
    Ok(Reply { inert, ..Reply::xml(document("DeleteResult", results)) })
}

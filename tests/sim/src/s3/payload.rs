//! Request bodies: the aws-chunked framing, and checksums.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use md5::{Digest, Md5};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use super::{invalid_request, refusal};
use crate::wire::{Refusal, Request, Result, require};

type Headers = Vec<(String, String)>;

pub(super) fn md5(bytes: &[u8]) -> Vec<u8> {
    Md5::digest(bytes).to_vec()
}

/// The data and the trailers of an aws-chunked body.
fn unchunk(mut rest: &[u8]) -> Option<(Bytes, Headers)> {
    let mut data = vec![];
    loop {
        let end = rest.windows(2).position(|pair| pair == b"\r\n")?;
        let size = std::str::from_utf8(&rest[..end]).ok()?.split(';').next()?;
        let size = usize::from_str_radix(size, 16).ok()?;
        rest = &rest[end + 2..];
        if size == 0 {
            break;
        }
        let (chunk, after) = rest.split_at_checked(size)?;
        data.extend(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
    let trailers = std::str::from_utf8(rest).ok()?.lines().filter_map(|line| line.split_once(':'));
    Some((data.into(), trailers.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect()))
}

/// The body, verified against its checksums. The second part says whether it had one.
pub(super) fn read(request: &Request) -> Result<(Bytes, bool)> {
    let chunked = request.header("x-amz-content-sha256").is_some_and(|value| value.starts_with("STREAMING-"));
    let (body, mut claims) = match chunked {
        true => unchunk(&request.body).ok_or(Refusal::new(
            400,
            "IncompleteBody",
            "The request body terminated unexpectedly",
        ))?,
        false => (request.body.clone(), vec![]),
    };
    claims.extend(
        request.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap_or("").into())),
    );
    let mut checked = false;
    for (name, claim) in claims {
        let sum = match name.as_str() {
            "content-md5" => Some(md5(&body)),
            "x-amz-checksum-crc32" => Some(crc32fast::hash(&body).to_be_bytes().into()),
            "x-amz-checksum-sha1" => Some(digest(&SHA1_FOR_LEGACY_USE_ONLY, &body).as_ref().into()),
            "x-amz-checksum-sha256" => Some(digest(&SHA256, &body).as_ref().into()),
            // These count as checksums, and are taken on trust.
            "x-amz-checksum-crc32c" | "x-amz-checksum-crc64nvme" => None,
            _ => continue,
        };
        require!(
            sum.is_none_or(|sum| BASE64_STANDARD.encode(sum) == claim),
            refusal(400, "BadDigest"),
            "The {name} you specified did not match the calculated checksum."
        );
        checked = true;
    }
    Ok((body, checked))
}

/// The body of a call that must come with a checksum.
pub(super) fn checksummed(request: &Request) -> Result<Bytes> {
    let (body, checked) = read(request)?;
    require!(
        checked || request.direct,
        invalid_request,
        "Missing required header for this request: Content-MD5 OR x-amz-checksum-*"
    );
    Ok(body)
}

//! The limits on a reply, which keep a run within 64 MiB whatever a server sends.

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_types::body::SdkBody;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, BodyStream, StreamBody};

/// Parsed, two bytes of JSON can take hundreds, so values are counted too. AWS's pages hold a few thousand.
const MOST_VALUES: usize = 50_000;
/// An element of XML takes about a quarter of what an object of JSON does, and has two tags.
const TAGS_PER_VALUE: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum TooLarge {
    #[error("the reply is larger than {} MiB", .0 >> 20)]
    Bytes(usize),
    #[error("the reply holds more than 50,000 values")]
    Values,
}

/// Makes the reading of a body fail once it passes `limit` bytes, or holds too many values.
pub(super) fn bounded(mut reply: HttpResponse, limit: usize) -> HttpResponse {
    let (mut bytes, mut values, mut tags, mut is_xml) = (0, 0, 0, None);
    let frames = BodyStream::new(reply.take_body()).and_then(move |frame| {
        let data = frame.data_ref().map_or(&[][..], |data| data);
        bytes += data.len();
        is_xml = is_xml.or(data.trim_ascii_start().first().map(|first| !matches!(first, b'{' | b'[')));
        match is_xml {
            Some(false) => values += data.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count(),
            _ => tags += data.iter().filter(|byte| **byte == b'<').count(),
        }
        std::future::ready(if bytes > limit {
            Err(TooLarge::Bytes(limit).into())
        } else if values + tags / TAGS_PER_VALUE > MOST_VALUES {
            Err(TooLarge::Values.into())
        } else {
            Ok(frame)
        })
    });
    *reply.body_mut() = SdkBody::from_body_1_x(StreamBody::new(frames).boxed());
    reply
}

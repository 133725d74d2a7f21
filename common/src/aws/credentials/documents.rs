//! The JSON documents that hold credentials: the AWS CLI's token caches, and helpers' output.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use regex_lite::Regex;
use serde_json::{Map, Value};

pub(super) type Document = Map<String, Value>;

pub(super) fn read(path: &Path) -> Result<Document, String> {
    let bytes = crate::input::file::read(path).map_err(|error| error.to_string())?;
    serde_json::from_slice(&bytes).map_err(|_| "it is not a JSON object".to_owned())
}

/// Replaces a cache file in one step, since other runs may be reading it. The run has its token
/// either way, so a failure is only logged.
pub(super) fn save(path: &Path, document: &Document) {
    let draft = path.with_extension(format!("{:x}.tmp", fastrand::u64(..)));
    let file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(&draft);
    let written = file.and_then(|mut file| file.write_all(&serde_json::to_vec(document)?));
    if let Err(error) = written.and_then(|()| std::fs::rename(&draft, path)) {
        log::warn!("the refreshed token could not be saved in {}: {error}", path.display());
        let _ = std::fs::remove_file(draft);
    }
}

pub(super) fn text<'a>(document: &'a Document, key: &str) -> Option<&'a str> {
    document.get(key)?.as_str()
}

/// A time with a zone, as tools write it: RFC 3339, or with a space for the `T`, no seconds, or a
/// zone such as `UTC`, `+0000` or `+02`.
pub(super) fn time(text: &str) -> Option<SystemTime> {
    let form = r"(?i)^([0-9-]{10})[T ](\d\d:\d\d)(:[\d.]+)? ?(?:Z|UTC|GMT|([+-]\d\d):?(\d\d)?)$";
    let parts = Regex::new(form).ok()?.captures(text)?;
    let [day, minute, second, zone_hours, zone_minutes] =
        [(1, ""), (2, ""), (3, ":00"), (4, "+00"), (5, "00")]
            .map(|(at, omitted)| parts.get(at).map_or(omitted, |part| part.as_str()));
    let text = format!("{day}T{minute}{second}{zone_hours}:{zone_minutes}");
    DateTime::from_str(&text, Format::DateTimeWithOffset).ok()?.try_into().ok()
}

/// A time in the one form that every AWS tool reads.
pub(super) fn timestamp(time: SystemTime) -> Value {
    DateTime::from_secs(DateTime::from(time).secs()).fmt(Format::DateTime).ok().into()
}

/// Rewrites a time that has an offset, such as `+00:00`, which the SDK's providers refuse. Returns
/// whether it did.
pub(super) fn make_plain(document: &mut Document, key: &str) -> bool {
    let Some(time) = text(document, key).filter(|text| !text.ends_with('Z')).and_then(time) else {
        return false;
    };
    document.insert(key.to_owned(), timestamp(time));
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_time() {
        for text in [
            "2030-01-01T12:00:00Z",
            "2030-01-01 12:00:00.123456+00:00",
            "2030-01-01T12:00:00UTC",
            "2030-01-01 12:00:00 UTC",
            "2030-01-01T14:00+02",
            "2030-01-01 06:30:00 -0530",
        ] {
            assert_eq!(time(text).map(timestamp), Some("2030-01-01T12:00:00Z".into()), "{text}");
        }
        assert_eq!(["2030-01-01T12:00:00", "2030-13-01T12:00:00Z", ""].map(time), [None; 3]);
    }
}

//! The live-state guard: looks at the newest version of every object before `force` deletes the first.

use std::io::{self, Cursor, Read};
use std::time::Duration;

use aws_sdk_s3::primitives::ByteStream;
use converge_common::aws::{self, SdkResultExt};
use converge_common::text::quote;
use converge_common::{Error, Kind, Result, Retry, retry};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::client::{NO_BUCKET, S3};
use super::interceptors::BlankKey;
use crate::contents::{Clearance, Entry, Place, Size, Verdict};
use crate::state::{self, Blockers, Reason};

/// How many objects are read at once.
const READERS: usize = 8;
/// An object up to this size is parsed in one piece, and a larger one as it arrives.
const SMALL: usize = 64 * 1024;
/// Nothing shorter can show that it is a state.
const SHORTEST_STATE: i64 = r#"{"lineage":0}"#.len() as i64;
/// A body gets the time of one request, and a second more for each time that this many bytes arrive.
const SLOWEST_BYTES_PER_SECOND: f64 = 32.0 * 1024.0;

/// What reading one object showed.
enum Finding {
    Blocks(Reason),
    Harmless,
    /// A harmless object has replaced the version that was listed, which therefore was not read.
    Replaced,
}

impl S3 {
    pub async fn guard(&self) -> Result<(Verdict, Size)> {
        let (mut clearance, mut blockers) = (Clearance::default(), Blockers::default());
        let (mut pages, mut size) = (self.versions(), Size::default());
        while pages.has_more() && !blockers.is_full() {
            let page = pages.next().await?;
            size.add(&page);
            self.inspect(&page.iter().collect::<Vec<_>>(), &mut clearance, &mut blockers).await?;
        }
        let is_clear = blockers.0.is_empty();
        Ok((if is_clear { Verdict::Clear(clearance.into()) } else { Verdict::Blocked(blockers) }, size))
    }

    /// Adds each entry that may be a state or a lock to `clearance` or to `blockers`, and returns
    /// how many there were.
    pub(super) async fn inspect(
        &self,
        entries: &[&Entry],
        clearance: &mut Clearance,
        blockers: &mut Blockers,
    ) -> Result<usize> {
        let suspects = entries.iter().filter(|entry| is_suspect(entry));
        let findings = suspects.clone().map(|entry| async move { (entry, self.examine(entry).await) });
        let mut findings = stream::iter(findings).buffered(READERS);
        while !blockers.is_full()
            && let Some((entry, finding)) = findings.next().await
        {
            match finding? {
                Finding::Blocks(reason) if entry.place == Place::BehindMarker => {
                    blockers.0.push((entry.key.clone(), Reason::Deleted(reason.into())));
                }
                Finding::Blocks(reason) => blockers.0.push((entry.key.clone(), reason)),
                Finding::Harmless => clearance.add(entry),
                Finding::Replaced => {}
            }
        }
        Ok(suspects.count())
    }

    /// Reads the object. Asking for a version takes a further permission, so only a deleted one is read so.
    async fn examine(&self, entry: &Entry) -> Result<Finding> {
        if state::is_lock(&entry.key) {
            return Ok(Finding::Blocks(Reason::Lock));
        }
        let read = || async {
            let (key, blank) = BlankKey::around(&entry.key);
            let version = (entry.place == Place::BehindMarker).then(|| entry.version.clone());
            let request =
                request!(self, get_object).key(key).set_version_id(version).customize().interceptor(blank);
            let reply = request.send().await.during("GetObject")?;
            let is_replaced = reply.version_id().is_some_and(|version| version != entry.version);
            let size = reply.content_length.or(entry.object.as_ref().and_then(|object| object.size));
            let deadline = Instant::now() + aws::request_timeout()?;
            let body = Body { stream: reply.body, left: size.unwrap_or(i64::MAX), deadline };
            Ok(match judge_body(&entry.key, body).await? {
                Some(reason) => Finding::Blocks(reason),
                None if is_replaced => Finding::Replaced,
                None => Finding::Harmless,
            })
        };
        match retry::read(read).await {
            // Either it was deleted just now, or versioning is new and reads of it lag.
            Err(error) if error.is("NoSuchKey") || error.is("NoSuchVersion") => Err(error
                .within(&format!("{} is listed, and cannot be read", quote(&entry.key)))
                .with_retry(Retry::Lag)),
            Err(error) if is_withheld(&error) => Ok(Finding::Blocks(Reason::Withheld(
                error.code.clone().unwrap_or_else(|| error.cause.clone()),
            ))),
            finding => finding,
        }
    }
}

/// A state may have been deleted by accident, and its newest version is then the only record of its resources.
fn is_suspect(entry: &Entry) -> bool {
    let Some(object) = entry.object.as_ref().filter(|_| entry.place != Place::History) else { return false };
    state::is_lock(&entry.key)
        || state::is_named_as_state(&entry.key)
        || object.size.is_none_or(|size| size >= SHORTEST_STATE)
}

/// S3 refuses this one object: no permission, a customer's key, a disabled KMS key, an archive.
fn is_withheld(error: &Error) -> bool {
    matches!(error.kind, Kind::AccessDenied | Kind::Aws)
        && error.retry == Retry::Never
        && !error.is(NO_BUCKET)
}

async fn judge_body(key: &str, mut body: Body) -> Result<Option<Reason>> {
    let mut start = Vec::new();
    while start.len() <= SMALL {
        match body.next_chunk().await? {
            Some(chunk) => start.extend(chunk),
            None => return Ok(state::judge(key, start.as_slice())),
        }
    }
    // The parser pulls its input, so it runs on a thread that is fed one chunk at a time.
    let (feed, chunks) = mpsc::channel(1);
    let (key, reader) = (key.to_owned(), Chunks { current: Cursor::new(start), chunks });
    let verdict = tokio::task::spawn_blocking(move || state::judge(&key, reader));
    while let Some(chunk) = body.next_chunk().await? {
        if feed.send(chunk).await.is_err() {
            break;
        }
    }
    drop(feed);
    verdict.await.map_err(|error| Error::internal(format!("an object could not be examined: {error}")))
}

/// An object's body, bounded in time and by the size that S3 gave for it.
struct Body {
    stream: ByteStream,
    left: i64,
    deadline: Instant,
}

impl Body {
    async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let broken = |cause: &str| {
            let error = Error::new(Kind::Unreachable, format!("GetObject got no whole reply: {cause}"));
            error.with_operation("GetObject").with_retry(Retry::Unsure)
        };
        let chunk = timeout_at(self.deadline, self.stream.try_next()).await;
        let chunk = chunk.map_err(|_| broken("it timed out, as the body arrives too slowly"))?;
        let Some(chunk) = chunk.map_err(|cause| broken(&cause.to_string()))? else { return Ok(None) };
        self.left -= chunk.len() as i64;
        if self.left < 0 {
            return Err(broken("the body is longer than the object"));
        }
        self.deadline += Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_BYTES_PER_SECOND);
        Ok(Some(chunk.into()))
    }
}

struct Chunks {
    current: Cursor<Vec<u8>>,
    chunks: mpsc::Receiver<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(chunk) = self.chunks.blocking_recv() else { return Ok(0) };
            self.current = Cursor::new(chunk);
        }
        self.current.read(buffer)
    }
}

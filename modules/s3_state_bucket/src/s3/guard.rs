//! The live-state guard: looks at every current object before `force` deletes the first.

use std::io::{self, Cursor, Read};

use aws_sdk_s3::primitives::ByteStream;
use converge_common::aws::SdkResultExt;
use converge_common::text::quote;
use converge_common::{Error, Kind, Result, Retry, retry};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::listing::{Entry, Object};
use super::{NO_BUCKET, S3};
use crate::bucket::Clearance;
use crate::state::{self, Blockers, Reason};

/// How many objects are read at once.
const READERS: usize = 8;
/// An object up to this size is parsed in one piece, and a larger one as it arrives.
const SMALL: usize = 64 * 1024;
/// Nothing shorter can show that it is a state.
const SHORTEST_STATE: i64 = r#"{"lineage":0}"#.len() as i64;

impl S3 {
    pub async fn guard(&self) -> Result<Result<Clearance, Blockers>> {
        let (mut clearance, mut blockers) = (Clearance::default(), Blockers::default());
        let mut pages = self.pages();
        while !blockers.is_full() {
            let page = pages.next().await?;
            if page.is_empty() {
                break;
            }
            let newest = current(&page).filter_map(|(_, object)| object.modified).max();
            clearance.newest = clearance.newest.max(newest);
            self.inspect(current(&page), &mut blockers).await?;
        }
        Ok(if blockers.0.is_empty() { Ok(clearance) } else { Err(blockers) })
    }

    /// Emptying takes time, in which somebody may start to use the bucket. So just before a page is
    /// deleted, its new objects and everything named as a state or a lock are looked at again.
    pub(super) async fn guard_again(&self, page: &[Entry], clearance: Clearance) -> Result<()> {
        let suspects = current(page).filter(|(key, object)| {
            object.modified > clearance.newest || state::is_lock(key) || state::is_named_as_state(key)
        });
        let mut blockers = Blockers::default();
        self.inspect(suspects, &mut blockers).await?;
        if blockers.0.is_empty() { Ok(()) } else { Err(blockers.refusal()) }
    }

    async fn inspect<'a>(
        &self,
        objects: impl Iterator<Item = (&'a str, Object)>,
        blockers: &mut Blockers,
    ) -> Result<()> {
        let verdicts = objects.map(|(key, object)| async move { (key, self.judge(key, object).await) });
        let mut verdicts = stream::iter(verdicts).buffered(READERS);
        while !blockers.is_full()
            && let Some((key, verdict)) = verdicts.next().await
        {
            blockers.0.extend(verdict?.map(|reason| (key.to_owned(), reason)));
        }
        Ok(())
    }

    async fn judge(&self, key: &str, object: Object) -> Result<Option<Reason>> {
        if state::is_lock(key) {
            return Ok(Some(Reason::Lock));
        }
        if !state::is_named_as_state(key) && object.size.is_some_and(|size| size < SHORTEST_STATE) {
            return Ok(None);
        }
        let read = || async {
            let reply = request!(self, get_object).key(key).send().await.during("GetObject")?;
            judge_body(key, reply.body).await
        };
        match retry::read(read).await {
            // Either it was deleted just now, or versioning is new and reads of it lag.
            Err(error) if error.is("NoSuchKey") => Err(error
                .within(&format!("{} is listed, and cannot be read", quote(key)))
                .with_retry(Retry::Lag)),
            Err(error) if is_withheld(&error) => {
                Ok(Some(Reason::Withheld(error.code.clone().unwrap_or_else(|| error.cause.clone()))))
            }
            verdict => verdict,
        }
    }
}

/// The objects that a client would get. An old version of a lock is a lock that was released.
fn current(page: &[Entry]) -> impl Iterator<Item = (&str, Object)> {
    page.iter().filter(|entry| entry.is_latest).filter_map(|entry| Some((entry.key.as_str(), entry.object?)))
}

/// S3 refuses this one object: no permission, a customer's key, a disabled KMS key, an archive.
fn is_withheld(error: &Error) -> bool {
    matches!(error.kind, Kind::AccessDenied | Kind::Aws)
        && error.retry == Retry::Never
        && !error.is(NO_BUCKET)
}

async fn judge_body(key: &str, mut body: ByteStream) -> Result<Option<Reason>> {
    let mut start = Vec::new();
    while start.len() <= SMALL {
        match next_chunk(&mut body).await? {
            Some(chunk) => start.extend(chunk),
            None => return Ok(state::judge(key, start.as_slice())),
        }
    }
    // The parser pulls its input, so it runs on a thread that is fed one chunk at a time.
    let (feed, chunks) = mpsc::channel(1);
    let (key, reader) = (key.to_owned(), Chunks { current: Cursor::new(start), chunks });
    let verdict = tokio::task::spawn_blocking(move || state::judge(&key, reader));
    while let Some(chunk) = next_chunk(&mut body).await? {
        if feed.send(chunk).await.is_err() {
            break;
        }
    }
    drop(feed);
    verdict.await.map_err(|error| Error::internal(format!("an object could not be examined: {error}")))
}

async fn next_chunk(body: &mut ByteStream) -> Result<Option<Vec<u8>>> {
    let chunk = body.try_next().await.map_err(|cause| {
        let mut error = Error::new(Kind::Unreachable, format!("GetObject got no whole reply: {cause}"));
        error.operation = Some("GetObject".to_owned());
        error.with_retry(Retry::Unsure)
    })?;
    Ok(chunk.map(Vec::from))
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

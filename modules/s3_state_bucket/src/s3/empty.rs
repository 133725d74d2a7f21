//! Deletes every version and delete marker, about a page at a time.
//!
//! Each batch is listed from the start of the bucket, straight before it is deleted. So no delete
//! rests on an old read, and an object that is written meanwhile is seen whatever its key.

use std::cell::Cell;
use std::time::{Duration, Instant};

use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use converge_common::aws::{self, SdkResultExt};
use converge_common::text::quote;
use converge_common::{Attempt, Error, Kind, Result, Retry, retry};

use super::client::{S3, built};
use super::interceptors::BlankKey;
use crate::contents::{Clearance, Entry, deletable};
use crate::observed::Incarnation;
use crate::state::Blockers;

/// The most that one DeleteObjects takes.
const BATCH: usize = 1000;
/// How old a listing may be when a delete that rests on it is sent.
const FRESH: Duration = Duration::from_secs(1);
/// How often a pass finds new entries where it has already been, before it leaves the matter to the engine.
const MOST_SETBACKS: u32 = 10;

impl S3 {
    /// One pass over the incarnation `target`. Without a `clearance`, live state is deleted too.
    pub(super) async fn empty(
        &self,
        target: Incarnation,
        clearance: Option<&Clearance>,
        attempt: &Attempt<'_>,
    ) -> Result<()> {
        let pass = Pass { s3: self, target, clearance, attempt, deleted: 0.into(), unanswered: None.into() };
        let outcome = pass.run().await;
        match outcome {
            Err(error) if pass.unanswered.get().is_some() && error.retry == Retry::Lag => {
                Err(error.with_retry(Retry::Unsure))
            }
            // It was a read that failed, so the engine need not wonder whether something was deleted.
            Err(error) if pass.unanswered.get().is_none() && error.retry == Retry::Unsure => {
                Err(error.with_retry(Retry::Unsent))
            }
            Ok(()) if pass.deleted.get() == 0 => Err(keeps_changing()),
            outcome => outcome,
        }
    }
}

fn keeps_changing() -> Error {
    Error::new(Kind::Aws, "another writer keeps changing it, so it could not be emptied")
        .with_retry(Retry::Lag)
}

struct Pass<'a> {
    s3: &'a S3,
    target: Incarnation,
    clearance: Option<&'a Clearance>,
    attempt: &'a Attempt<'a>,
    deleted: Cell<usize>,
    /// The fingerprint of one entry of a batch whose reply was lost, and the batch's size.
    unanswered: Cell<Option<(u64, usize)>>,
}

/// The start of the bucket's listing.
struct Window {
    entries: Vec<Entry>,
    has_more: bool,
    listed: Instant,
}

impl Pass<'_> {
    async fn run(&self) -> Result<()> {
        let (mut previous, mut setbacks) = (None::<(String, u64)>, 0);
        // A failed batch is retried here, since going back to the engine would start the guard over.
        while let Some(first) = retry::read(|| self.delete_next()).await? {
            setbacks += u32::from(previous.is_some_and(|before| first.0 < before.0 || first == before));
            if setbacks >= MOST_SETBACKS {
                break;
            }
            previous = Some(first);
        }
        Ok(())
    }

    /// Lists, guards and deletes one batch. Returns the bucket's first key and the fingerprint of the
    /// first entry deleted, or `None` if the bucket is empty.
    async fn delete_next(&self) -> Result<Option<(String, u64)>> {
        let window = self.cleared_window().await?;
        let batch = deletable(&window.entries, window.has_more);
        let (plain, odd): (Vec<&Entry>, Vec<&Entry>) = batch.iter().partition(|entry| fits_xml(&entry.key));
        let Some(first) = plain.first().or(odd.first()) else { return Ok(None) };
        for (index, entries) in plain.chunks(BATCH).chain(odd.chunks(1)).enumerate() {
            if index > 0 && window.listed.elapsed() > FRESH {
                break;
            }
            let sent = match entries {
                [entry] if !fits_xml(&entry.key) => self.delete_one(entry).await,
                _ => self.delete_many(entries).await,
            };
            if sent.as_ref().is_err_and(|error| error.retry == Retry::Unsure) {
                self.unanswered.set(entries.first().map(|entry| (entry.fingerprint(), entries.len())));
            }
            sent?;
        }
        let first_key = window.entries.iter().map(|entry| &entry.key).min().unwrap_or(&first.key);
        Ok(Some((first_key.clone(), first.fingerprint())))
    }

    /// A fresh window of the right bucket, in which the guard has read every current object.
    async fn cleared_window(&self) -> Result<Window> {
        let mut read_here = Clearance::default();
        for _ in 0..MOST_SETBACKS {
            let window = self.list().await?;
            if let Some((sent, count)) = self.unanswered.take()
                && !window.entries.iter().any(|entry| entry.fingerprint() == sent)
            {
                self.advance(count);
            }
            if window.entries.is_empty() {
                return Ok(window);
            }
            // Asked after the listing, so that a match shows whose entries these are.
            let (incarnation, retried) = self.s3.find_incarnation_noting_retries().await?;
            if incarnation != self.target {
                return Err(keeps_changing());
            }
            let (mut blockers, mut paused) = (Blockers::default(), retried);
            if let Some(clearance) = self.clearance {
                let is_new = |entry: &&Entry| !clearance.covers(entry) && !read_here.covers(entry);
                let new: Vec<&Entry> = window.entries.iter().filter(is_new).collect();
                paused |= self.s3.inspect(&new, &mut read_here, &mut blockers).await? > 0;
            }
            if !blockers.0.is_empty() {
                return Err(blockers.refusal());
            }
            // Where the requests are merely slow, listing again would give nothing younger.
            if !paused || window.listed.elapsed() <= FRESH {
                return Ok(window);
            }
        }
        Err(keeps_changing())
    }

    /// The first page, and further ones until something in them can be deleted.
    async fn list(&self) -> Result<Window> {
        let (mut pages, mut entries) = (self.s3.versions(), Vec::new());
        loop {
            entries.extend(pages.next().await?);
            if !pages.has_more() || !deletable(&entries, true).is_empty() {
                return Ok(Window { entries, has_more: pages.has_more(), listed: Instant::now() });
            }
        }
    }

    async fn delete_one(&self, entry: &Entry) -> Result<()> {
        let (key, blank) = BlankKey::around(&entry.key);
        let request = request!(self.s3, delete_object).key(key).version_id(&entry.version);
        let sent = request.customize().interceptor(blank).send().await.during("DeleteObject");
        sent.map_err(|error| naming(error, &entry.key, &entry.version))?;
        self.advance(1);
        Ok(())
    }

    async fn delete_many(&self, batch: &[&Entry]) -> Result<()> {
        let identifier = |entry: &&Entry| {
            built(ObjectIdentifier::builder().key(&entry.key).version_id(&entry.version).build())
        };
        let objects = batch.iter().map(identifier).collect::<Result<_>>()?;
        let delete = built(Delete::builder().set_objects(Some(objects)).quiet(true).build())?;
        let reply = request!(self.s3, delete_objects).delete(delete).send().await.during("DeleteObjects")?;

        // The status is 200 even when no key could be deleted.
        let failures =
            reply.errors().iter().filter(|e| !matches!(e.code(), Some("NoSuchKey" | "NoSuchVersion")));
        let failures: Vec<Error> = failures
            .map(|failure| {
                let mut error = aws::refusal("DeleteObjects", 400, failure.code(), failure.message());
                error.status = None;
                naming(error, failure.key().unwrap_or_default(), failure.version_id().unwrap_or("null"))
            })
            .collect();
        self.advance(batch.len().saturating_sub(failures.len()));
        failures.into_iter().min_by_key(|error| error.retry.is_transient()).map_or(Ok(()), Err)
    }

    fn advance(&self, deleted: usize) {
        if deleted > 0 {
            self.deleted.set(self.deleted.get() + deleted);
            self.attempt.advanced(&format!("{} deleted", self.deleted.get()));
        }
    }
}

fn naming(error: Error, key: &str, version: &str) -> Error {
    error.within(&format!("version {version} of {} cannot be deleted", quote(key)))
}

/// Whether the key arrives unchanged in an XML body. Some stores trim the text of an element, and
/// would then delete another key or none.
fn fits_xml(key: &str) -> bool {
    key.trim() == key && !key.contains(|c: char| c < ' ' || matches!(c, '\u{fffe}' | '\u{ffff}'))
}

//! Deletes every version and delete marker, holding two pages at most.

use std::cell::Cell;
use std::collections::HashSet;

use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use converge_common::aws::{self, SdkResultExt};
use converge_common::text::quote;
use converge_common::{Attempt, Error, Result, retry};

use super::listing::Entry;
use super::{S3, built};
use crate::bucket::Clearance;

const BATCH: usize = 1000;

impl S3 {
    /// One pass over the bucket. Returns how many entries it deleted.
    ///
    /// A key's latest entry goes only after its older ones. Otherwise a run that is cut short would
    /// bring an old state or a released lock back to life, and the guard would stop the next run.
    pub(super) async fn empty(&self, clearance: Option<Clearance>, attempt: &Attempt<'_>) -> Result<usize> {
        let deleter = Deleter { s3: self, attempt, count: Cell::new(0) };
        let mut pages = self.pages();
        let mut page = pages.next().await?;
        let mut latest = Vec::new();
        while !page.is_empty() {
            // Listed first, because some stores lose their place once its marker is deleted.
            let next = pages.next().await?;
            if let Some(clearance) = clearance {
                self.guard_again(&page, clearance).await?;
            }
            let (current, old): (Vec<Entry>, Vec<Entry>) =
                page.into_iter().partition(|entry| entry.is_latest);
            deleter.delete(&old).await?;

            latest.extend(current);
            let continued: HashSet<&str> = next.iter().map(|entry| entry.key.as_str()).collect();
            let finished: Vec<Entry>;
            (latest, finished) = latest.into_iter().partition(|entry| continued.contains(entry.key.as_str()));
            deleter.delete(&finished).await?;
            page = next;
        }
        Ok(deleter.count.get())
    }
}

/// Deleting a version twice does no harm, so each request is retried where it stands. Going back to
/// the engine would start the guard over for every throttled batch.
struct Deleter<'a> {
    s3: &'a S3,
    attempt: &'a Attempt<'a>,
    count: Cell<usize>,
}

impl Deleter<'_> {
    async fn delete(&self, entries: &[Entry]) -> Result<()> {
        let (plain, odd): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|entry| fits_xml(&entry.key));
        for batch in plain.chunks(BATCH) {
            retry::read(|| self.delete_batch(batch)).await?;
        }
        for entry in odd {
            let request = request!(self.s3, delete_object).key(&entry.key).version_id(&entry.version);
            let sent = retry::read(|| async { request.clone().send().await.during("DeleteObject") }).await;
            sent.map_err(|error| naming(error, &entry.key, &entry.version))?;
            self.advance(1);
        }
        Ok(())
    }

    async fn delete_batch(&self, batch: &[&Entry]) -> Result<()> {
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
            self.count.set(self.count.get() + deleted);
            self.attempt.advanced(&format!("{} deleted", self.count.get()));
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

//! Everything that talks to S3.

/// Starts a request about the bucket. Every one names the expected owner, since anyone can claim
/// a free name.
macro_rules! request {
    ($s3:expr, $operation:ident) => {
        $s3.client.$operation().bucket(&$s3.name).set_expected_bucket_owner($s3.owner.account())
    };
}

mod client;
mod empty;
mod guard;
mod interceptors;
mod listing;
mod owner;
mod read;
mod send;

pub use client::{NO_BUCKET, S3, explain_write};

//! Our statements in a trust policy, which other clusters and other people share.
//!
//! The statements and their `Sid`s are a stored format, described in `docs/reference/stored-formats.md`: a later release
//! must still know them. Each function here takes all the statements and returns those that should stand.

pub mod admitted;
pub mod fargate;
pub mod irsa;
pub mod service;
mod statement;

pub use statement::{Site, is_allow, is_of_kind, purge, warn_of_other_principals, warn_of_unlabelled};

//! Our statements in a trust policy, which other clusters and other people share.
//!
//! The statements and their `Sid`s are a stored format, described in `docs/roles.md`: a later release
//! must still know them. Each function here takes all the statements and returns those that should stand.

pub mod fargate;
pub mod irsa;
pub mod service;
mod statement;

pub use statement::{Site, is_of_kind, warn_of_other_users, warn_of_unlabelled};

//! What the IAM modules share: the client, tags, and a cluster's OIDC issuer.

mod client;
pub mod issuer;
pub mod tags;

pub use client::{Iam, call};
pub use issuer::Issuer;

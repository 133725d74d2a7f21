//! A small Kubernetes client on the one HTTP client. It knows nothing of EKS, which supplies the
//! endpoint, its CA and the tokens.

mod asked;
mod client;
mod object;
mod transport;

pub use asked::{Asked, cannot_be_asked};
pub use client::{Eviction, Filter, Kube};
pub use object::{Meta, Named, Object, Owner, Type};

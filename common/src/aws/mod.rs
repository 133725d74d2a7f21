//! The connection to AWS: region, credentials, endpoints and HTTP, with the SDK's surprises removed.

mod clock;
mod connection;
mod credentials;
mod endpoints;
mod env;
mod failure;
pub mod http;
mod json;
mod pages;
mod partitions;
mod profiles;
mod proxy;
mod query;
mod roots;
mod service;
mod settings;
mod signed;
mod sts;
mod tls;
mod verifier;
mod xml;

pub use clock::now;
pub use connection::Aws;
pub use env::request_timeout;
pub use failure::{SdkResultExt, refusal, sdk_error};
pub use pages::Pages;
pub use partitions::partition;
pub use query::Query;
pub use service::Service;
pub(crate) use settings::Params;
pub use settings::Settings;
pub use sts::Caller;
pub use xml::Xml;

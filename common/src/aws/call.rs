//! What a protocol supplies, so that calls to every service are signed, retried and paged one way.

use super::http::Reply;
use super::service::Service;
use crate::Result;

/// One call to a service that has no SDK here: a [`super::Query`] or a [`super::JsonCall`].
pub trait Call: Clone {
    type Output;

    /// The service, and AWS's name for the call.
    fn target(&self) -> (Service, &str);

    /// The request's headers and its body.
    fn encode(&self) -> Result<(Vec<(&'static str, String)>, String)>;

    /// The call's result, or its error.
    fn decode(&self, reply: &Reply) -> Result<Self::Output>;

    /// The paging token that `page` ends with, if it is not the last.
    fn next_token(&self, page: &Self::Output) -> Option<String>;

    /// The same call, for the page that `token` names.
    fn with_token(self, token: String) -> Self;
}

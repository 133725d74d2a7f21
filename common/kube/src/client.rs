//! The calls: get, list, patch, delete and evict. Reads are retried here, and writes by the engine.

use std::rc::Rc;

use converge_common::aws::Pages;
use converge_common::aws::http::Client;
use converge_common::{Error, Kind, Result, retry};
use futures_util::FutureExt;
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::asked::UNREACHABLE;
use crate::token::Token;
use crate::transport::{Reply, Transport, coded};
use crate::{Object, Type};

/// Objects in a page. It is halved for as long as a page is too large.
const PAGE: u32 = 250;
/// How often a list starts again because Kubernetes has dropped the snapshot that its pages came from.
const MOST_RESTARTS: u32 = 3;

/// A connection to one cluster. Clones share its connections and its token.
#[derive(Clone)]
pub struct Kube(Rc<Transport>);

/// Narrows a list. What is empty narrows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    pub namespace: &'a str,
    /// A label selector, such as `app=web`.
    pub labels: &'a str,
    /// A field selector, such as `status.phase=Pending`.
    pub fields: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Eviction {
    Accepted,
    /// The pod has gone already, or is about to go with its namespace.
    Gone,
    /// A disruption budget does not allow it now.
    Blocked,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMeta,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(rename = "continue")]
    token: Option<String>,
}

impl Kube {
    /// A client for the API server at `url`, which makes no request yet. `http` must trust that
    /// cluster's CA alone. It follows no redirect, so the tokens from `sign` reach no other server.
    pub fn new<F>(http: Client, url: String, sign: impl Fn() -> F + 'static) -> Self
    where
        F: Future<Output = Result<String>> + 'static,
    {
        Self(Rc::new(Transport::new(http, url, Token::new(sign))))
    }

    /// The error for a cluster that has no usable endpoint. It counts as [`crate::cannot_be_asked`].
    pub fn unreachable(error: Error) -> Error {
        coded(error, UNREACHABLE)
    }

    /// Reads one object as `T`. `None` is Kubernetes saying that it does not exist.
    pub async fn get<T: DeserializeOwned>(&self, object: &Object) -> Result<Option<T>> {
        let reply = self.read(&object.path()).await?;
        if is_missing(&reply, object.of) { Ok(None) } else { reply.parse().map(Some) }
    }

    /// What `pick` keeps of each object of a type. Only one page is in memory at a time, and only the
    /// members that `T` has. A custom type that the cluster lacks has no objects.
    pub async fn list<T: DeserializeOwned, U>(
        &self,
        of: Type,
        filter: Filter<'_>,
        mut pick: impl FnMut(T) -> Option<U>,
    ) -> Result<Vec<U>> {
        let path = of.path(filter.namespace);
        let (mut kept, mut pages, mut token) = (Vec::new(), Pages::new(&path), None::<String>);
        let (mut limit, mut restarts) = (PAGE, 0);
        loop {
            let query = query(filter, limit, token.as_deref().unwrap_or_default());
            let reply = self.read(&format!("{path}?{query}")).await?;
            if reply.status == 404 && of.is_custom {
                return Ok(Vec::new());
            } else if reply.status == 410 && restarts < MOST_RESTARTS {
                (kept, pages, token, restarts) = (Vec::new(), Pages::new(&path), None, restarts + 1);
            } else if reply.is_too_large() && limit > 1 {
                limit /= 2;
            } else {
                let page: Page<T> = reply.parse()?;
                kept.extend(page.items.into_iter().flatten().filter_map(&mut pick));
                token = pages.next(page.metadata.token)?;
                if token.is_none() {
                    return Ok(kept);
                }
            }
        }
    }

    /// Sends a JSON merge patch, once, and says whether the object exists. If the patch has a
    /// `metadata.resourceVersion` that is stale, the error makes the engine observe again.
    pub async fn patch(&self, object: &Object, patch: &Value) -> Result<bool> {
        let reply = self.0.send(Method::PATCH, &object.path(), Some(patch)).await?;
        match reply.status {
            200..300 => Ok(true),
            _ if is_missing(&reply, object.of) => Ok(false),
            _ => Err(reply.error()),
        }
    }

    /// Sends a delete, once, and says whether the object with this `uid` was still there.
    pub async fn delete(&self, object: &Object, uid: &str) -> Result<bool> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
        let reply = self.0.send(Method::DELETE, &object.path(), Some(&options)).await?;
        match reply.status {
            200..300 => Ok(true),
            409 => Ok(false),
            _ if is_missing(&reply, object.of) => Ok(false),
            _ => Err(reply.error()),
        }
    }

    /// Asks, once, for the eviction of the pod with this `uid`.
    pub async fn evict(&self, pod: &Object, uid: &str) -> Result<Eviction> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let reply = self.0.send(Method::POST, &format!("{}/eviction", pod.path()), Some(&eviction)).await?;
        let refusal = reply.refusal();
        let is_caused_by = |reason| refusal.details.causes.iter().any(|cause| cause.reason == reason);
        match reply.status {
            200..300 => Ok(Eviction::Accepted),
            // A 409 is also what a budget that kept changing gives, and then the pod is still there.
            409 if refusal.message.contains("UID") => Ok(Eviction::Gone),
            403 if is_caused_by("NamespaceTerminating") => Ok(Eviction::Gone),
            429 if is_caused_by("DisruptionBudget") => Ok(Eviction::Blocked),
            500 if refusal.message.contains("more than one PodDisruptionBudget") => {
                Err(Error::new(Kind::Refused, format!("{pod} cannot be evicted"))
                    .with_message(refusal.message))
            }
            _ if is_missing(&reply, pod.of) => Ok(Eviction::Gone),
            _ => Err(reply.error()),
        }
    }

    async fn read(&self, target: &str) -> Result<Reply> {
        self.ask(Method::GET, target, None).await
    }

    /// A request that changes nothing, repeated while the server is overloaded or does not answer.
    pub(crate) async fn ask(&self, method: Method, target: &str, body: Option<&Value>) -> Result<Reply> {
        let send = || async {
            let reply = self.0.send(method.clone(), target, body).await?;
            if matches!(reply.status, 408 | 429 | 500..) { Err(reply.error()) } else { Ok(reply) }
        };
        retry::read(send).boxed_local().await
    }
}

/// Whether Kubernetes itself says that an object does not exist. For a type that it lacks, it says so
/// in plain text.
fn is_missing(reply: &Reply, of: Type) -> bool {
    reply.status == 404 && (of.is_custom || reply.refusal().reason == "NotFound")
}

fn query(filter: Filter<'_>, limit: u32, token: &str) -> String {
    let limit = limit.to_string();
    let pairs = [
        ("limit", limit.as_str()),
        ("labelSelector", filter.labels),
        ("fieldSelector", filter.fields),
        ("continue", token),
    ];
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty())).finish()
}

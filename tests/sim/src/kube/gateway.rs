//! A call's way through a ready endpoint: the log, faults, who is calling, what they may do, and the answer.

use std::sync::Arc;

use serde_json::{Value, json};

use super::access::{self, ACCESS_REVIEW, Identity, SELF_REVIEW};
use super::api::{self, Api, failure};
use super::endpoint::Site;
use super::mirror::Mirror;
use super::real::{Client, Link};
use super::route::Route;
use super::store::{Store, is_dry_run};
use super::{aws_auth, text};
use crate::body::Flow;
use crate::fault::{Armed, Fault};
use crate::state::{Shared, State};
use crate::wire::{Reply, Request};

/// What is behind one cluster's endpoint.
#[derive(Default)]
pub(super) struct Inside {
    store: Store,
    mirror: Mirror,
    pub real: Option<Link>,
}

pub(super) enum Backend<'a> {
    Store(&'a mut Store),
    Real(Arc<Client>),
}

/// What answers for a cluster. The store is brought up to date first.
pub(super) fn backend<'a>(state: &'a mut State, arn: &str) -> Backend<'a> {
    let Inside { store, mirror, real } = state.endpoints.inside.entry(arn.into()).or_default();
    if let Some(link) = real {
        return Backend::Real(link.client.clone());
    }
    if let Some(cluster) = state.eks.clusters.get(arn) {
        mirror.sync(cluster, store);
    }
    Backend::Store(store)
}

/// Sends a call on, as an admin. With `as_user`, a real API server's RBAC decides what that user may do.
async fn forward(shared: &Shared, arn: &str, request: &Request, as_user: Option<&Identity>) -> Reply {
    let client = match backend(&mut shared.lock(), arn) {
        Backend::Store(store) => return store.send(request),
        Backend::Real(client) => client,
    };
    client.forward(request, as_user).await
}

/// An access entry counts before a row of `aws-auth` (user guide, "Grant IAM users and roles access to Kubernetes
/// APIs").
async fn identify(shared: &Shared, site: &Site, request: &Request) -> Option<Identity> {
    let caller = {
        let mut state = shared.lock();
        let caller = access::token_owner(&state, &site.name, request)?;
        if let Some(entry) = access::entry_of(&mut state, &site.arn, &caller) {
            return Some(Identity::of_entry(entry, &caller));
        }
        if state.eks.clusters.get(&site.arn)?.doc["accessConfig"]["authenticationMode"] == "API" {
            return None;
        }
        caller
    };
    let map = forward(shared, &site.arn, &api::request("GET", aws_auth::PATH, &Value::Null), None).await;
    let map: Value = serde_json::from_slice(&map.body).ok()?;
    let (username, groups) = aws_auth::identify(&map["data"], &caller)?;
    Some(Identity::new(&username, groups, &caller))
}

fn forbidden(user: &str, route: &Route) -> Reply {
    let scope = match route.namespace.as_str() {
        "" => "at the cluster scope".into(),
        namespace => format!("in the namespace \"{namespace}\""),
    };
    let (Route { verb, resource, .. }, full, group) = (route, route.full_resource(), route.group());
    let message = format!(
        "{resource} is forbidden: User \"{user}\" cannot {verb} resource \"{full}\" in API group \"{group}\" {scope}"
    );
    failure(403, "Forbidden", &message)
}

async fn handle(shared: &Shared, site: &Site, request: &Request) -> Reply {
    let identity = identify(shared, site, request).await;
    if is_review(request) {
        return review(shared, site, identity.as_ref(), request).await;
    }
    let Some(identity) = identity else { return failure(401, "Unauthorized", "Unauthorized") };
    let (is_allowed, is_real) = {
        let mut state = shared.lock();
        let is_real = matches!(backend(&mut state, &site.arn), Backend::Real(_));
        match Route::of(request) {
            Some(route) if route.verb == "watch" => {
                state.unknown_calls.push(format!("Kubernetes {}: a watch", request.path));
                return failure(405, "MethodNotAllowed", "The simulator's endpoint does not stream.");
            }
            Some(route) => {
                let (resource, group) = (route.full_resource(), route.group());
                let is_allowed = identity.may(&mut state, [route.verb, group, &resource, &route.namespace]);
                if !is_allowed && !is_real {
                    return forbidden(&identity.username, &route);
                }
                (is_allowed, is_real)
            }
            None if request.path == "/version" => {
                let cluster = state.eks.clusters.get(&site.arn);
                let version = cluster.map_or("", |cluster| text(&cluster.doc["version"]));
                let (minor, full) = (version.trim_start_matches("1."), format!("v{version}.2-eks-0000000"));
                return Reply::json(&json!({"major": "1", "minor": minor, "gitVersion": full}));
            }
            None => (true, is_real),
        }
    };
    forward(shared, &site.arn, request, (is_real && !is_allowed).then_some(&identity)).await
}

/// What no access policy allows, a real API server's RBAC still may, as for the call itself.
async fn review(shared: &Shared, site: &Site, identity: Option<&Identity>, request: &Request) -> Reply {
    let (reply, asks_rbac) = {
        let mut state = shared.lock();
        let is_scripted = state.endpoints.reviews.get(&site.name).is_some_and(|script| !script.is_empty());
        let is_real = state.endpoints.inside.get(&site.arn).is_some_and(|inside| inside.real.is_some());
        (access::review(&mut state, &site.name, identity, request), is_real && !is_scripted)
    };
    let is_denied =
        serde_json::from_slice(&reply.body).is_ok_and(|it: Value| it["status"]["allowed"] == false);
    if asks_rbac && is_denied { forward(shared, &site.arn, request, identity).await } else { reply }
}

fn is_review(request: &Request) -> bool {
    request.method == "POST" && [ACCESS_REVIEW, SELF_REVIEW].contains(&request.path.as_str())
}

/// Logs a call and answers it. Nothing means a dropped connection.
pub(super) async fn answer(shared: &Shared, site: &Site, connection: u64, request: Request) -> Option<Reply> {
    let route = Route::of(&request).filter(|_| !is_review(&request));
    let (serial, armed) = {
        let mut state = shared.lock();
        let mut call = site.call(&state, connection, request.clone());
        let mut armed = None;
        if let Some(route) = &route {
            call.operation = route.operation();
            call.is_write = !route.is_read() && !is_dry_run(&request);
            for part in [&route.namespace, &route.name].into_iter().filter(|part| !part.is_empty()) {
                call.target = format!("{}/{part}", call.target);
            }
            // Every rule counts the call, though only the first that wants it strikes.
            let wanting: Vec<_> = state.faults.iter().filter(|armed| armed.wants(&call)).cloned().collect();
            armed = wanting.into_iter().next();
            call.fault = armed.as_ref().map(|armed| format!("{:?}", armed.fault()));
        }
        (state.log(call), armed)
    };
    let act = async {
        let reply = handle(shared, site, &request).await;
        if let Some(call) = shared.lock().logged(serial) {
            call.took_effect = call.is_write && reply.status / 100 == 2;
        }
        reply
    };
    let reply = match (&armed, &route) {
        (Some(armed), Some(route)) => under_fault(armed, route, act).await,
        _ => Some(act.await),
    };
    let mut state = shared.lock();
    let (now, print) = (state.now, state.config.log);
    if let Some(call) = state.logged(serial) {
        call.ended = Some(now);
        call.status = reply.as_ref().map(|reply| reply.status);
        call.reply_bytes = reply.as_ref().map_or(0, |reply| reply.body.len());
        if print {
            eprintln!("{call}");
        }
    }
    reply
}

async fn under_fault(armed: &Armed, route: &Route, act: impl Future<Output = Reply>) -> Option<Reply> {
    let server_error = || failure(500, "InternalError", "Internal error occurred");
    let refusal = match armed.fault() {
        Fault::Throttle => Some(
            failure(429, "TooManyRequests", "Too many requests, please try again later.")
                .with("retry-after", 1),
        ),
        Fault::ServerError => Some(server_error()),
        Fault::Deny => Some(forbidden("simulator", route)),
        Fault::Error { status, code, message } => Some(failure(*status, code, message)),
        Fault::Body(json) => Some(Reply::new(200, "application/json", json.clone())),
        Fault::ProxyHtml(status) => {
            Some(Reply::new(*status, "text/html", "<html><body>Proxy error</body></html>"))
        }
        Fault::Drop => None,
        Fault::Hang => {
            armed.count_hit();
            return if armed.hang().await { Some(act.await) } else { None };
        }
        after => {
            let reply = act.await;
            armed.count_hit();
            return match after {
                Fault::ServerErrorAfter => Some(server_error()),
                Fault::DropReply => None,
                Fault::HangAfter => armed.hang().await.then_some(reply),
                Fault::EndlessBody => Some(Reply { flow: Flow::Endless, ..reply }),
                Fault::TrickleBody => Some(Reply { flow: Flow::Trickle, ..reply }),
                _ => Some(reply),
            };
        }
    };
    armed.count_hit();
    refusal
}

//! An API server with no controllers behind it: objects stay as they are written.
//!
//! It follows "Kubernetes API Concepts" for paging, resource versions, dry runs and finalizers.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde_json::{Value, json};

use super::api::{Api, failure, reply, status};
use super::route::{self, Route};
use super::{items, now, patch, select, text};
use crate::wire::{Reply, Request};

const DEFINITIONS: (&str, &str) = ("apiextensions.k8s.io/v1", "customresourcedefinitions");

/// The API version, the resource, the namespace and the name.
type Key = [String; 4];

#[derive(Default)]
pub(super) struct Store {
    objects: BTreeMap<Key, Value>,
    revision: u64,
}

fn key(route: &Route, name: &str) -> Key {
    [&route.api_version, &route.resource, &route.namespace, name].map(String::from)
}

impl Api for Store {
    fn send(&mut self, request: &Request) -> Reply {
        if let Some(document) = route::discovery(&request.path) {
            return Reply::json(&document);
        }
        let Some((kind, route)) = Route::of(request).and_then(|route| Some((self.kind_of(&route)?, route)))
        else {
            return Reply::new(404, "text/plain", "404 page not found\n");
        };
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        if route.verb == "list" {
            return self.page(&route, &kind, request);
        }
        let creates = route.verb == "create" && route.name.is_empty();
        let key = key(&route, if creates { text(&body["metadata"]["name"]) } else { &route.name });
        let subject = format!("{} \"{}\"", route.resource, key[3]);
        let outcome = match (self.objects.get(&key).cloned(), route.verb, route.subresource.as_str()) {
            (Some(_), ..) if creates => {
                Err(failure(409, "AlreadyExists", &format!("{subject} already exists")))
            }
            (None, ..) if creates => self.new_object(&route, &kind, &body).map(Some),
            (None, ..) => Err(failure(404, "NotFound", &format!("{subject} not found"))),
            (Some(found), "get", _) => return Reply::json(&found),
            (Some(found), "patch" | "update", _) => changed(found, request, &body),
            (Some(found), "delete", "") => deleted(found, &body),
            (Some(pod), "create", "eviction") => {
                self.check_budgets(&pod).and_then(|()| deleted(pod, &body["deleteOptions"]))
            }
            _ => Err(failure(405, "MethodNotAllowed", "the server does not allow this method")),
        };
        let code = if route.verb == "create" { 201 } else { 200 };
        let dry_run = is_dry_run(request);
        match outcome {
            Err(refusal) => refusal,
            Ok(Some(object)) if dry_run => reply(code, &object),
            Ok(Some(mut object)) => {
                self.revision += 1;
                object["metadata"]["resourceVersion"] = self.revision.to_string().into();
                let answer = reply(code, &object);
                self.objects.insert(key, object);
                answer
            }
            Ok(None) => {
                if !dry_run {
                    self.objects.remove(&key);
                }
                reply(
                    code,
                    &json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}),
                )
            }
        }
    }
}

pub(super) fn is_dry_run(request: &Request) -> bool {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    request.param("dryRun").is_some()
        || [&body["dryRun"], &body["deleteOptions"]["dryRun"]].iter().any(|stages| !items(stages).is_empty())
}

impl Store {
    /// The objects of one resource, in the order of their namespaces and names, after this key.
    fn after(&self, start: Key) -> impl Iterator<Item = (&Key, &Value)> {
        let found = self.objects.range((Bound::Excluded(start.clone()), Bound::Unbounded));
        let is_in_scope = move |key: &Key| key[..2] == start[..2];
        found.take_while(move |(key, _)| is_in_scope(key))
    }

    fn all(&self, (api_version, resource): (&str, &str)) -> impl Iterator<Item = &Value> {
        self.after([api_version, resource, "", ""].map(String::from)).map(|(_, object)| object)
    }

    fn kind_of(&self, route: &Route) -> Option<String> {
        let is_it = |kind: &route::Kind| {
            kind.api_version == route.api_version && route::resource(kind.name) == route.resource
        };
        if let Some(kind) = route::built_in().find(is_it) {
            return Some(kind.name.into());
        }
        let spec = self.all(DEFINITIONS).map(|definition| &definition["spec"]).find(|spec| {
            let serves = |version: &Value| {
                route.api_version == format!("{}/{}", text(&spec["group"]), text(&version["name"]))
            };
            spec["names"]["plural"] == route.resource && items(&spec["versions"]).iter().any(serves)
        })?;
        Some(text(&spec["names"]["kind"]).into())
    }

    fn page(&self, route: &Route, kind: &str, request: &Request) -> Reply {
        let mut start = key(route, "");
        if let Some(token) = request.param("continue").filter(|token| !token.is_empty()) {
            let last = hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let Some((namespace, name)) = last.as_deref().and_then(|last| last.split_once('/')) else {
                return failure(400, "BadRequest", "continue key is not valid");
            };
            (start[2], start[3]) = (namespace.into(), name.into());
        }
        let limit = request.param("limit").and_then(|limit| limit.parse::<usize>().ok());
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let [labels, fields] =
            ["labelSelector", "fieldSelector"].map(|name| request.param(name).unwrap_or(""));
        let mut chosen = self.after(start).filter(|(key, object)| {
            (route.namespace.is_empty() || key[2] == route.namespace)
                && select::labels_match(labels, &object["metadata"]["labels"])
                && select::fields_match(fields, object)
        });
        let page: Vec<_> = chosen.by_ref().take(limit).collect();
        let mut metadata = json!({"resourceVersion": self.revision.to_string()});
        if let (Some((last, _)), Some(_)) = (page.last(), chosen.next()) {
            metadata["continue"] = hex::encode(format!("{}/{}", last[2], last[3])).into();
        }
        let objects: Vec<_> = page.into_iter().map(|(_, object)| object).collect();
        let (kind, version) = (format!("{kind}List"), &route.api_version);
        Reply::json(&json!({"kind": kind, "apiVersion": version, "metadata": metadata, "items": objects}))
    }

    fn new_object(&self, route: &Route, kind: &str, body: &Value) -> Result<Value, Reply> {
        if text(&body["metadata"]["name"]).is_empty() {
            return Err(failure(422, "Invalid", "metadata.name: Required value"));
        }
        let uid = format!("00000000-0000-4000-8000-{:012x}", self.revision + 1);
        let mut object = json!({
            "apiVersion": route.api_version, "kind": kind,
            "metadata": {"uid": uid, "generation": 1, "creationTimestamp": now()},
        });
        patch::merge(&mut object, body);
        if !route.namespace.is_empty() {
            object["metadata"]["namespace"] = route.namespace.as_str().into();
        }
        Ok(object)
    }

    /// "API-initiated Eviction" in Kubernetes' documentation. A budget's status is as the test wrote it.
    fn check_budgets(&self, pod: &Value) -> Result<(), Reply> {
        let selects = |budget: &&Value| {
            budget["metadata"]["namespace"] == pod["metadata"]["namespace"]
                && select::selects(&budget["spec"]["selector"], &pod["metadata"]["labels"])
        };
        let budgets: Vec<_> = self.all(("policy/v1", "poddisruptionbudgets")).filter(selects).collect();
        match budgets[..] {
            _ if pod["status"]["phase"] != "Running" => Ok(()),
            [_, _, ..] => {
                let message = "This pod has more than one PodDisruptionBudget, which the eviction subresource does \
                               not support.";
                Err(failure(500, "", message))
            }
            [budget] if budget["status"]["disruptionsAllowed"].as_u64().unwrap_or(0) == 0 => {
                let message = "Cannot evict pod as it would violate the pod's disruption budget.";
                let cause =
                    format!("The disruption budget {} allows none", text(&budget["metadata"]["name"]));
                let mut refusal = status(429, "TooManyRequests", message);
                refusal["details"] = json!({"causes": [{"reason": "DisruptionBudget", "message": cause}]});
                Err(reply(429, &refusal))
            }
            _ => Ok(()),
        }
    }
}

/// Refuses a write that names another uid or resource version than the object has.
fn check_preconditions(object: &Value, wanted: &Value) -> Result<(), Reply> {
    let differs = |name: &str| !wanted[name].is_null() && wanted[name] != object["metadata"][name];
    if differs("uid") || differs("resourceVersion") {
        let message =
            "the object has been modified; please apply your changes to the latest version and try again";
        return Err(failure(409, "Conflict", message));
    }
    Ok(())
}

/// An object that is being deleted goes with its last finalizer.
fn unless_finalized(object: Value) -> Option<Value> {
    let metadata = &object["metadata"];
    (metadata["deletionTimestamp"].is_null() || !items(&metadata["finalizers"]).is_empty()).then_some(object)
}

fn deleted(mut object: Value, options: &Value) -> Result<Option<Value>, Reply> {
    check_preconditions(&object, &options["preconditions"])?;
    if object["metadata"]["deletionTimestamp"].is_null() {
        object["metadata"]["deletionTimestamp"] = now().into();
    }
    Ok(unless_finalized(object))
}

fn changed(old: Value, request: &Request, body: &Value) -> Result<Option<Value>, Reply> {
    let mut new = match (request.method.as_str(), request.header("content-type").unwrap_or("")) {
        ("PUT", _) => body.clone(),
        (_, "application/json-patch+json") => patch::apply(old.clone(), body).unwrap_or_default(),
        // The two differ only in lists, of which a strategic patch merges some.
        (_, "application/merge-patch+json" | "application/strategic-merge-patch+json") => {
            let mut new = old.clone();
            patch::merge(&mut new, body);
            new
        }
        _ => {
            return Err(failure(
                415,
                "UnsupportedMediaType",
                "the body of the request was in an unknown format",
            ));
        }
    };
    if !new["metadata"].is_object() {
        return Err(failure(
            422,
            "Invalid",
            "the server rejected our request due to an error in our request",
        ));
    }
    check_preconditions(&old, &new["metadata"])?;
    let generation =
        old["metadata"]["generation"].as_u64().unwrap_or(1) + u64::from(new["spec"] != old["spec"]);
    new["metadata"]["generation"] = generation.into();
    new["metadata"]["uid"] = old["metadata"]["uid"].clone();
    // A node that is not cordoned has no such member.
    if new["spec"]["unschedulable"] == false {
        patch::merge(&mut new, &json!({"spec": {"unschedulable": null}}));
    }
    Ok(unless_finalized(new))
}

//! One way to call the store and the real API server, and the shapes of their replies.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::items;
use crate::wire::{Reply, Request};

/// Something that answers Kubernetes' calls, with no check of who is calling.
pub(super) trait Api {
    fn send(&mut self, request: &Request) -> Reply;

    /// The status, and the body as JSON or else as a string.
    fn call(&mut self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let reply = self.send(&request(method, path, body));
        (reply.status, serde_json::from_slice(&reply.body).unwrap_or_else(|_| reply.text().into()))
    }

    fn find(&mut self, path: &str) -> Option<Value> {
        let (status, body) = self.call("GET", path, &Value::Null);
        (status == 200).then_some(body)
    }

    fn list(&mut self, path: &str) -> Vec<Value> {
        self.find(path).map(|list| items(&list["items"]).to_vec()).unwrap_or_default()
    }

    /// Removes a pod with no grace and whatever its budget says, as the end of its machine does.
    fn kill(&mut self, pod: &Value) {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
        self.call("DELETE", &pod_path(pod), &options);
    }
}

pub(super) fn pod_path(pod: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|member| super::text(&pod["metadata"][member]));
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

/// A PATCH is a merge patch, or a JSON patch if it is a list. A null body is none.
pub(super) fn request(method: &str, path: &str, body: &Value) -> Request {
    let content_type = match method {
        "PATCH" if body.is_array() => "application/json-patch+json",
        "PATCH" => "application/merge-patch+json",
        _ => "application/json",
    };
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static(content_type));
    let body = if body.is_null() { Bytes::new() } else { body.to_string().into() };
    Request { body, ..Request::parse(method, path, headers, Bytes::new()) }
}

pub(super) fn reply(status: u16, body: &Value) -> Reply {
    Reply { status, ..Reply::json(body) }
}

/// A `Status` object that says why a call failed (Kubernetes API conventions, "Response Status Kind").
pub(super) fn status(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    })
}

pub(super) fn failure(code: u16, reason: &str, message: &str) -> Reply {
    reply(code, &status(code, reason, message))
}

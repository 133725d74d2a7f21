//! The JSON 1.1 protocol, which SSM speaks.

use serde_json::Value;

use super::failure;
use super::http::Reply;
use crate::Result;

pub(super) const CONTENT_TYPE: &str = "application/x-amz-json-1.1";

/// The call's result, or its error.
pub(super) fn result(action: &str, reply: &Reply) -> Result<Value> {
    let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    if reply.status == 200 && body.is_object() {
        return Ok(body);
    }
    // A code may come with a namespace and a link, as in `com.amazon.ssm#ParameterNotFound:http://...`.
    let code = body["__type"].as_str().or(body["code"].as_str()).or(reply.origin.error_type.as_deref());
    let code = code.and_then(|code| code.split(':').next()?.rsplit('#').next());
    let message = body["message"].as_str().or(body["Message"].as_str());
    Err(failure::of_reply(action, reply.status, &reply.origin, code, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_errors_are_read() {
        let read = |status, body: &str| {
            result("Get", &Reply { status, body: body.into(), origin: Default::default() })
        };
        assert_eq!(read(200, r#"{"A": 1}"#).unwrap()["A"], 1);
        let error =
            read(400, r#"{"__type": "com.amazon.ssm#ParameterNotFound", "Message": "no"}"#).unwrap_err();
        assert!(error.is("ParameterNotFound") && error.says("no"));
        assert!(read(200, "{").unwrap_err().retry.is_transient());
    }
}

//! The JSON 1.1 protocol, which SSM speaks.

use serde_json::Value;

use super::call::Call;
use super::failure;
use super::http::Reply;
use super::service::{Protocol, Service};
use crate::{Error, Result};

#[derive(Clone)]
pub struct JsonCall {
    pub service: Service,
    pub action: &'static str,
    pub input: Value,
}

impl Call for JsonCall {
    type Output = Value;

    fn target(&self) -> (Service, &str) {
        (self.service, self.action)
    }

    fn encode(&self) -> Result<(Vec<(&'static str, String)>, String)> {
        let Protocol::Json { target } = self.service.protocol else {
            return Err(Error::internal(format!("{} does not speak JSON", self.service.id)));
        };
        let target = ("x-amz-target", format!("{target}.{}", self.action));
        Ok((vec![("content-type", "application/x-amz-json-1.1".into()), target], self.input.to_string()))
    }

    fn decode(&self, reply: &Reply) -> Result<Value> {
        let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        if reply.status == 200 && body.is_object() {
            return Ok(body);
        }
        // A code may come with a namespace and a link, as in `com.amazon.ssm#ParameterNotFound:http://...`.
        let code = body["__type"].as_str().or(body["code"].as_str()).or(reply.origin.error_type.as_deref());
        let code = code.and_then(|code| code.split(':').next()?.rsplit('#').next());
        let message = body["message"].as_str().or(body["Message"].as_str());
        Err(failure::of_reply(self.action, reply.status, &reply.origin, code, message))
    }

    fn next_token(&self, page: &Value) -> Option<String> {
        page["NextToken"].as_str().map(str::to_owned)
    }

    fn with_token(mut self, token: String) -> Self {
        self.input["NextToken"] = token.into();
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_errors_are_read() {
        let call = JsonCall { service: Service::SSM, action: "Get", input: Value::Null };
        let read = |status, body: &str| {
            call.decode(&Reply { status, body: body.into(), origin: Default::default() })
        };
        assert_eq!(read(200, r#"{"A": 1}"#).unwrap()["A"], 1);
        let error =
            read(400, r#"{"__type": "com.amazon.ssm#ParameterNotFound", "Message": "no"}"#).unwrap_err();
        assert!(error.is("ParameterNotFound") && error.says("no"));
        let token = call.next_token(&read(200, r#"{"NextToken": "t"}"#).unwrap()).unwrap();
        assert_eq!(call.clone().with_token(token).encode().unwrap().1, r#"{"NextToken":"t"}"#);
        assert!(read(200, "{").unwrap_err().retry.is_transient());
    }
}

//! The JSON protocols: 1.0, which SQS speaks, and 1.1, which SSM, EventBridge and CloudWatch Logs speak.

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

impl JsonCall {
    pub fn new(service: Service, action: &'static str, input: Value) -> Self {
        Self { service, action, input }
    }

    fn token_member(&self) -> &'static str {
        if let Protocol::Json { token, .. } = self.service.protocol { token } else { "NextToken" }
    }
}

impl Call for JsonCall {
    type Output = Value;

    fn target(&self) -> (Service, &str) {
        (self.service, self.action)
    }

    fn encode(&self) -> Result<(Vec<(&'static str, String)>, String)> {
        let Protocol::Json { version, target, .. } = self.service.protocol else {
            return Err(Error::internal(format!("{} does not speak JSON", self.service.id)));
        };
        let target = ("x-amz-target", format!("{target}.{}", self.action));
        Ok((
            vec![("content-type", format!("application/x-amz-json-{version}")), target],
            self.input.to_string(),
        ))
    }

    fn decode(&self, reply: &Reply) -> Result<Value> {
        // A call that has no result may be answered with no body.
        if reply.status == 200 && reply.body.is_empty() && !is_read(self.action) {
            return Ok(Value::Object(serde_json::Map::new()));
        }
        let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        if reply.status == 200 && body.is_object() {
            return Ok(body);
        }
        // A code may come with a namespace and a link, as in `com.amazon.ssm#ParameterNotFound:http://...`.
        let code = body["__type"].as_str().or(body["code"].as_str()).or(reply.origin.error_type.as_deref());
        let code = code.and_then(|code| code.split(':').next()?.rsplit('#').next());
        // SQS keeps its older codes in a header, as in `QueueAlreadyExists;Sender`. AWS's SDKs report those.
        let code = reply.origin.query_error.as_deref().and_then(|header| header.split(';').next()).or(code);
        let message = body["message"].as_str().or(body["Message"].as_str());
        Err(failure::of_reply(self.action, reply.status, &reply.origin, code, message))
    }

    fn next_token(&self, page: &Value) -> Option<String> {
        page[self.token_member()].as_str().map(str::to_owned)
    }

    fn with_token(mut self, token: String) -> Self {
        let member = self.token_member();
        self.input[member] = token.into();
        self
    }
}

fn is_read(action: &str) -> bool {
    ["Describe", "Get", "List"].iter().any(|verb| action.starts_with(verb))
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
        assert!(read(200, "").unwrap_err().retry.is_transient());
    }

    #[test]
    fn each_service_has_its_own_dialect() {
        let delete = JsonCall::new(Service::SQS, "DeleteQueue", Value::Null);
        assert_eq!(delete.encode().unwrap().0[0].1, "application/x-amz-json-1.0");
        assert!(
            delete.decode(&Reply { status: 200, body: String::new(), origin: Default::default() }).is_ok()
        );
        let origin = failure::Origin { query_error: Some("Older.Code;Sender".into()), ..Default::default() };
        let body = r#"{"__type": "com.amazonaws.sqs#NewerCode"}"#.into();
        assert!(delete.decode(&Reply { status: 400, body, origin }).unwrap_err().is("Older.Code"));
        let list = JsonCall::new(Service::LOGS, "DescribeLogGroups", Value::Null).with_token("t".into());
        assert_eq!(list.encode().unwrap().1, r#"{"nextToken":"t"}"#);
    }
}

//! Seeding and inspecting the JSON services in process: the same strict handlers, with no log, faults or lag.

use http::HeaderMap;
use serde_json::Value;

use super::Sim;
use crate::json;
use crate::wire::{Refusal, Service};

impl Sim {
    /// Makes a call to SQS, EventBridge or CloudWatch Logs. A reply with no body is null.
    pub fn try_json(&self, service: Service, action: &str, input: Value) -> Result<Value, Refusal> {
        let mut headers = HeaderMap::new();
        let target = json::target_header(service, action);
        headers.insert("x-amz-target", target.parse().expect("an action is a plain word"));
        let request = self.request(service, "POST", "/", headers, input.to_string().into());
        let reply = self.state().handle(&request, false)?;
        Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
    }

    /// Gives the account a policy that keeps every log group's events for this long.
    pub fn set_account_log_retention(&self, days: u64) {
        self.state().json.account_retention = Some(days);
    }

    /// [`Sim::try_json`] for a call that must succeed.
    #[track_caller]
    pub fn json(&self, service: Service, action: &str, input: Value) -> Value {
        match self.try_json(service, action, input) {
            Ok(answer) => answer,
            Err(refusal) => panic!("{action} was refused: {refusal}"),
        }
    }
}

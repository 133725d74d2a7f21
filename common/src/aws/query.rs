//! The query protocol of EC2, STS, IAM and load balancing: a form goes in, and XML comes out.

use std::fmt::Display;

use super::call::Call;
use super::failure;
use super::http::Reply;
use super::service::{Protocol, Service};
use super::xml::Xml;
use crate::{Error, Result};

/// One call, with its parameters.
#[derive(Clone, PartialEq)]
pub struct Query {
    service: Service,
    action: String,
    params: Vec<(String, String)>,
}

impl Query {
    pub fn new(service: Service, action: &str) -> Self {
        Self { service, action: action.to_owned(), params: Vec::new() }
    }

    pub fn param(mut self, name: &str, value: impl Display) -> Self {
        self.params.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn optional(self, name: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.param(name, value),
            None => self,
        }
    }

    /// A list of values: `NAME.member.1` and so on, or `NAME.1` for EC2.
    pub fn list(mut self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        for (number, value) in (1..).zip(values) {
            self.params.push((self.item(name, number), value.to_string()));
        }
        self
    }

    /// A list of tags: `NAME.member.1.Key`, `NAME.member.1.Value` and so on.
    pub fn tags(mut self, name: &str, tags: impl IntoIterator<Item = (impl Display, impl Display)>) -> Self {
        for (number, (key, value)) in (1..).zip(tags) {
            let item = self.item(name, number);
            self = self.param(&format!("{item}.Key"), key).param(&format!("{item}.Value"), value);
        }
        self
    }

    /// One more of EC2's filters. In its values, `*` and `?` are wildcards.
    pub fn filter(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        let is_filter = |key: &str| key.starts_with("Filter.") && key.ends_with(".Name");
        let number = 1 + self.params.iter().filter(|(key, _)| is_filter(key)).count();
        self.param(&format!("Filter.{number}.Name"), name).list(&format!("Filter.{number}.Value"), values)
    }

    fn item(&self, list: &str, number: usize) -> String {
        match self.service.protocol {
            Protocol::Ec2 { .. } => format!("{list}.{number}"),
            _ => format!("{list}.member.{number}"),
        }
    }
}

impl Call for Query {
    type Output = Xml;

    fn target(&self) -> (Service, &str) {
        (self.service, &self.action)
    }

    fn encode(&self) -> Result<(Vec<(&'static str, String)>, String)> {
        let (Protocol::Query { version, .. } | Protocol::Ec2 { version }) = self.service.protocol else {
            return Err(Error::internal(format!("{} does not speak the query protocol", self.service.id)));
        };
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("Action", &self.action).append_pair("Version", version).extend_pairs(&self.params);
        Ok((vec![("content-type", "application/x-www-form-urlencoded; charset=utf-8".into())], form.finish()))
    }

    fn next_token(&self, page: &Xml) -> Option<String> {
        let member = if let Protocol::Query { next_page, .. } = self.service.protocol {
            next_page
        } else {
            "nextToken"
        };
        page.text(member).filter(|_| page.text("IsTruncated") != Some("false")).map(str::to_owned)
    }

    fn with_token(self, token: String) -> Self {
        let is_ec2 = matches!(self.service.protocol, Protocol::Ec2 { .. });
        self.param(if is_ec2 { "NextToken" } else { "Marker" }, token)
    }

    /// The result comes without the wrappers around it.
    fn decode(&self, reply: &Reply) -> Result<Xml> {
        let action = &self.action;
        let root = Xml::parse(&reply.body).unwrap_or_default();
        if reply.status == 200 && root.name() == format!("{action}Response") {
            return Ok(root.into_child_or_self(&format!("{action}Result")));
        }
        let details = root.get("Error").or_else(|| root.get("Errors/Error")).unwrap_or(&root);
        let mut error = failure::of_reply(
            action,
            reply.status,
            &reply.origin,
            details.text("Code"),
            details.text("Message"),
        );
        if let Some(id) = root.text("RequestID").or_else(|| root.text("RequestId")) {
            error.request_id = Some(id.to_owned());
        }
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    fn reply(status: u16, body: &str) -> Reply {
        Reply { status, body: body.to_owned(), origin: Default::default() }
    }

    #[test]
    fn each_dialect_numbers_its_lists_and_text_stays_text() {
        let iam = Query::new(Service::IAM, "TagRole").tags("Tags", [("a&b", "c=d")]).list("Keys", ["x"]);
        assert_eq!(
            iam.encode().unwrap().1,
            "Action=TagRole&Version=2010-05-08&Tags.member.1.Key=a%26b&Tags.member.1.Value=c%3Dd&Keys.member.1=x"
        );
        let ec2 = Query::new(Service::EC2, "A").filter("a", ["1", "2"]).filter("b", ["3"]);
        assert_eq!(
            ec2.encode().unwrap().1,
            "Action=A&Version=2016-11-15&Filter.1.Name=a&Filter.1.Value.1=1&Filter.1.Value.2=2\
             &Filter.2.Name=b&Filter.2.Value.1=3"
        );
    }

    #[test]
    fn results_and_errors_are_read_in_both_dialects() {
        let query = Query::new(Service::IAM, "Get");
        let result = query.decode(&reply(200, "<GetResponse><GetResult><A>1</A></GetResult></GetResponse>"));
        assert_eq!(result.unwrap().text("A"), Some("1"));
        for body in [
            "<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error><RequestId>7</RequestId></ErrorResponse>",
            "<Response><Errors><Error><Code>UnauthorizedOperation</Code><Message>no</Message></Error></Errors><RequestID>7</RequestID></Response>",
        ] {
            let error = query.decode(&reply(403, body)).unwrap_err();
            assert_eq!((error.kind, error.request_id.as_deref()), (Kind::AccessDenied, Some("7")));
        }
        assert!(query.decode(&reply(200, "<OtherResponse/>")).unwrap_err().retry.is_transient());
    }
}

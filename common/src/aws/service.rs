//! The services that are called without their SDKs, which are too large to link for a few calls.

/// How to address and speak to one service. A new service is one more constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Service {
    /// AWS's service id, which names its endpoint in variables and in a `services` section.
    pub(super) id: &'static str,
    /// The first label of its host, and its name in a signature.
    pub(super) name: &'static str,
    pub(super) protocol: Protocol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    /// A form in, XML out. `next_page` is the member of a reply that holds the next `Marker`.
    Query { version: &'static str, next_page: &'static str },
    /// EC2's dialect of it, with other names for lists and paging tokens.
    Ec2 { version: &'static str },
    /// JSON 1.0 or 1.1. `target` comes before the action in the `X-Amz-Target` header, and `token` is the
    /// member that holds the paging token.
    Json { version: &'static str, target: &'static str, token: &'static str },
}

impl Service {
    pub const EC2: Self = Self { id: "EC2", name: "ec2", protocol: Protocol::Ec2 { version: "2016-11-15" } };
    pub const STS: Self = Self::query("STS", "sts", "2011-06-15", "Marker");
    pub const IAM: Self = Self::query("IAM", "iam", "2010-05-08", "Marker");
    pub const ELB: Self =
        Self::query("Elastic Load Balancing", "elasticloadbalancing", "2012-06-01", "NextMarker");
    pub const ELBV2: Self =
        Self::query("Elastic Load Balancing v2", "elasticloadbalancing", "2015-12-01", "NextMarker");
    pub const SSM: Self = Self::json("SSM", "ssm", "1.1", "AmazonSSM", "NextToken");
    pub const SQS: Self = Self::json("SQS", "sqs", "1.0", "AmazonSQS", "NextToken");
    pub const EVENTS: Self = Self::json("EventBridge", "events", "1.1", "AWSEvents", "NextToken");
    pub const LOGS: Self = Self::json("CloudWatch Logs", "logs", "1.1", "Logs_20140328", "nextToken");

    const fn json(
        id: &'static str,
        name: &'static str,
        version: &'static str,
        target: &'static str,
        token: &'static str,
    ) -> Self {
        Self { id, name, protocol: Protocol::Json { version, target, token } }
    }

    const fn query(
        id: &'static str,
        name: &'static str,
        version: &'static str,
        next_page: &'static str,
    ) -> Self {
        Self { id, name, protocol: Protocol::Query { version, next_page } }
    }
}

//! Where a resource is in its life: its status, its health, and which incarnation of its name it is.

use std::fmt;

use converge_common::{Error, Kind, text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Pending,
    Creating,
    Active,
    Updating,
    Degraded,
    Deleting,
    Failed,
    CreateFailed,
    UpdateFailed,
    DeleteFailed,
    /// One that EKS has added since this release.
    #[serde(untagged)]
    Unknown(String),
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&text::show(self))
    }
}

/// Tells a resource from an earlier or a later one of the same name. It is the time of creation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Deserialize)]
pub struct Incarnation(pub(crate) String);

/// The members that every resource with a status has. Flatten it into a resource's own type.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Lifecycle {
    pub status: Status,
    #[serde(default)]
    pub health: Health,
    #[serde(rename = "created_at")]
    pub incarnation: Incarnation,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Health {
    #[serde(default)]
    pub issues: Vec<Issue>,
}

/// A health issue, or one of a failed update's errors.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Issue {
    #[serde(alias = "error_code")]
    pub code: String,
    #[serde(alias = "error_message")]
    pub message: String,
    pub resource_ids: Vec<String>,
}

impl fmt::Display for Issue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.resource_ids.as_slice() {
            [] => write!(out, "{}: {}", self.code, self.message),
            ids => write!(out, "{} ({}): {}", self.code, ids.join(", "), self.message),
        }
    }
}

impl Issue {
    /// AWS's reasons on one line.
    pub fn join(issues: &[Issue]) -> String {
        issues.iter().map(Issue::to_string).collect::<Vec<_>>().join("; ")
    }

    /// A `resource_failed` error that ends with AWS's reasons.
    pub fn failure(cause: impl Into<String>, issues: &[Issue]) -> Error {
        let mut error = Error::new(Kind::ResourceFailed, cause).with_message(Self::join(issues));
        error.code = issues.first().map(|issue| issue.code.clone());
        error
    }
}

impl Lifecycle {
    pub fn is_active(&self) -> bool {
        self.status == Status::Active
    }

    pub fn is_creating(&self) -> bool {
        matches!(self.status, Status::Creating | Status::Pending)
    }

    pub fn is_updating(&self) -> bool {
        self.status == Status::Updating
    }

    /// It does its job, though an update may be under way.
    pub fn is_serving(&self) -> bool {
        self.is_active() || self.is_updating()
    }

    pub fn is_deleting(&self) -> bool {
        self.status == Status::Deleting
    }

    pub fn is_degraded(&self) -> bool {
        self.status == Status::Degraded
    }

    /// An add-on says that the cluster has no nodes at all for its pods.
    pub fn lacks_nodes(&self) -> bool {
        let says_so = |issue: &Issue| {
            issue.code == "InsufficientNumberOfReplicas" && issue.message.contains("no nodes available")
        };
        self.health.issues.iter().any(says_so)
    }

    pub fn has_failed(&self) -> bool {
        match &self.status {
            Status::Failed | Status::CreateFailed | Status::UpdateFailed | Status::DeleteFailed => true,
            Status::Unknown(status) => status.ends_with("FAILED"),
            _ => false,
        }
    }

    /// EKS is at work on it. A status that we do not know counts as work, never as success.
    pub fn is_busy(&self) -> bool {
        !self.is_active() && !self.has_failed() && !self.is_degraded()
    }

    /// The status with its health issues, for progress and timeouts.
    pub fn describe(&self) -> String {
        match self.health.issues.as_slice() {
            [] => self.status.to_string(),
            issues if issues.iter().any(|issue| issue.code == "InsufficientNumberOfReplicas") => {
                let cure = "its pods need nodes to run on, and it recovers once they have some";
                format!("{}, {} ({cure})", self.status, Issue::join(issues))
            }
            issues => format!("{}, {}", self.status, Issue::join(issues)),
        }
    }

    /// The error for finding `who` in this status. `remedy` may be empty.
    pub fn failure(&self, who: impl fmt::Display, remedy: &str) -> Error {
        let error = Issue::failure(format!("{who} is in status {}", self.status), &self.health.issues);
        if remedy.is_empty() { error } else { error.with_hint(remedy) }
    }
}

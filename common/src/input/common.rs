//! The arguments that every module has, apart from the AWS connection.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tags::{self, Tags};
use crate::{Result, Timeout};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Present,
    Absent,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Params {
    /// Whether the resource should exist.
    #[serde(default)]
    state: State,
    /// The resource's tags. Omitted, tags are left alone. Keys are never rewritten, and `aws:` tags
    /// are never touched.
    #[schemars(extend("x-aliases" = ["resource_tags"]))]
    tags: Option<Tags>,
    /// Remove the tags that `tags` does not list, but for Converge's own, which start with `converge:`. It
    /// has no effect while `tags` is omitted.
    #[serde(default)]
    purge_tags: bool,
    /// Wait for the last operation too. Earlier steps, and a turn in line, are always waited for.
    #[serde(default)]
    wait: bool,
    /// Seconds for each single operation: by default 1800, 2700 for creating a node group, and 3600
    /// for updates, with 300 more for each node of a roll. In line, the clock restarts whenever the line moves.
    wait_timeout: Option<u32>,
    /// Seconds for the whole run. There is no limit by default.
    #[schemars(range(min = 1))]
    total_timeout: Option<u32>,
}

/// The shared arguments, checked.
#[derive(Clone, Debug, Default)]
pub struct Common {
    pub state: State,
    pub tags: tags::Wanted,
    pub wait: bool,
    pub wait_timeout: Option<Duration>,
    pub total_timeout: Option<Duration>,
}

impl Common {
    pub(super) fn new(params: Params, warnings: &mut Vec<String>) -> Result<Self> {
        if params.tags.iter().flatten().any(|(key, _)| tags::is_reserved(key)) {
            warnings.push("keys in `tags` that start with aws: are ignored, since AWS owns them".to_owned());
        }
        if params.tags.iter().flatten().any(|(key, _)| tags::is_converges(key)) {
            warnings.push(
                "keys in `tags` that start with converge: are ignored, since Converge owns them".to_owned(),
            );
        }
        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        Ok(Self {
            state: params.state,
            tags: tags::Wanted::new("tags", params.tags.as_ref(), params.purge_tags)?,
            wait: params.wait,
            wait_timeout: params.wait_timeout.map(seconds),
            total_timeout: params.total_timeout.map(seconds),
        })
    }

    pub(crate) fn limit(&self, timeout: Timeout) -> Duration {
        self.wait_timeout.unwrap_or(timeout.default_limit())
    }
}

//! The three calls that change a launch template.

use converge_common::tags::Tags;
use converge_common::{Action, Effect, Outcome, Recurrence, Result, Retry, Write};
use converge_eks::uses::Via;
use converge_eks::{Eks, Pending, ec2};
use serde_json::Value;

use super::members;
use super::templates::{self, DESCRIPTION};

#[derive(Clone, Debug, PartialEq)]
pub enum TemplateWrite {
    Create {
        name: String,
        tags: Tags,
        ami_type: String,
        data: Value,
    },
    /// Its `effect` is that on the group: an update, unless the group is new.
    AddVersion {
        name: String,
        id: String,
        number: u64,
        effect: Effect,
        ami_type: String,
        data: Value,
    },
    Delete {
        name: String,
        id: String,
    },
}

impl Write for TemplateWrite {
    type Key = (&'static str, String);

    fn key(&self) -> Self::Key {
        let (Self::Create { name: target, .. }
        | Self::AddVersion { id: target, .. }
        | Self::Delete { id: target, .. }) = self;
        (self.action().operation, target.clone())
    }

    fn action(&self) -> Action {
        match self {
            Self::Create { name, .. } => {
                Action::new(Effect::Create, "CreateLaunchTemplate", format!("create launch template {name}"))
            }
            Self::AddVersion { name, number, effect, .. } => Action::new(
                *effect,
                "CreateLaunchTemplateVersion",
                format!("create version {number} of launch template {name}"),
            ),
            Self::Delete { name, .. } => {
                Action::new(Effect::Delete, "DeleteLaunchTemplate", format!("delete launch template {name}"))
            }
        }
    }

    fn recurrence(&self) -> Recurrence {
        if matches!(self, Self::Delete { .. }) { Recurrence::Lag } else { Recurrence::LagOrRival }
    }
}

impl TemplateWrite {
    /// A delete rests on no group using the template. A version that nothing uses yet harms nobody.
    pub async fn confirm(&self, eks: &Eks) -> Result<bool> {
        let Self::Delete { id, .. } = self else { return Ok(true) };
        Ok(Box::pin(eks.uses_of(id, &[Via::LaunchTemplate])).await?.is_empty())
    }

    pub async fn send(&self, eks: &Eks, token: &str) -> Result<Outcome<Pending>> {
        let query = ec2::call(self.action().operation);
        let query = match self {
            Self::Create { name, tags, ami_type, data } => members::to_request(query, data)
                .param("LaunchTemplateName", name)
                .param("VersionDescription", format!("{DESCRIPTION}{ami_type}"))
                .param("TagSpecification.1.ResourceType", "launch-template")
                .tags("TagSpecification.1.Tag", tags)
                .param("ClientToken", token),
            // EC2 makes another version even of the same data. With a token that comes from the content, it
            // makes none for a second run that does not see the first one's version yet.
            Self::AddVersion { id, number, ami_type, data, .. } => members::to_request(query, data)
                .param("LaunchTemplateId", id)
                .param("VersionDescription", format!("{DESCRIPTION}{ami_type}"))
                .param("ClientToken", templates::digest(&format!("{id} {number} {ami_type} {data}"))),
            Self::Delete { id, .. } => query.param("LaunchTemplateId", id),
        };
        match eks.aws.write(&query).await {
            Ok(_) => Ok(Outcome::ReadBack),
            Err(error)
                if templates::is_missing(&error)
                    || error.is("InvalidLaunchTemplateName.AlreadyExistsException") =>
            {
                Err(error.with_retry(Retry::Lag))
            }
            Err(error) => Err(error),
        }
    }
}

//! The writes to a role.

use converge_common::aws::Query;
use converge_common::tags::Tags;
use converge_common::{Action, Effect, Recurrence, Write};
use converge_iam::call;
use converge_iam::tags::Retag;

use crate::observed::Settings;
use crate::quotas::in_latin1;

#[derive(Clone, Debug, PartialEq)]
pub struct RoleWrite {
    pub role: String,
    /// The id of the role that it was planned for, unless that is still to be created.
    pub id: Option<String>,
    pub change: Change,
}

/// Documents are JSON text.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Create {
        path: String,
        trust: String,
        settings: Settings,
        boundary: Option<String>,
        tags: Tags,
    },
    /// The whole trust policy, with the statements of others.
    Trust(String),
    /// Both settings, since IAM's reference says that an omitted duration goes back to an hour.
    Update(Settings),
    Boundary(String),
    Attach(String),
    Detach(String),
    PutInline {
        name: String,
        document: String,
    },
    DeleteInline(String),
    Retag(Retag),
    /// The tags by which presets claim managed policies.
    Claims(Retag),
    LeaveInstanceProfile(String),
    Delete,
}

impl RoleWrite {
    pub fn query(&self) -> Query {
        let query = call(self.action().operation).param("RoleName", &self.role);
        let with_settings = |query: Query, settings: &Settings| {
            let query = query.optional("Description", settings.description.as_ref());
            query.param("MaxSessionDuration", settings.max_session_duration)
        };
        match &self.change {
            Change::Create { path, trust, settings, boundary, tags } => with_settings(query, settings)
                .param("Path", path)
                .param("AssumeRolePolicyDocument", in_latin1(trust))
                .optional("PermissionsBoundary", boundary.as_ref())
                .tags("Tags", tags),
            Change::Trust(document) => query.param("PolicyDocument", in_latin1(document)),
            Change::Update(settings) => with_settings(query, settings),
            Change::Boundary(arn) => query.param("PermissionsBoundary", arn),
            Change::Attach(arn) | Change::Detach(arn) => query.param("PolicyArn", arn),
            Change::PutInline { name, document } => {
                query.param("PolicyName", name).param("PolicyDocument", in_latin1(document))
            }
            Change::DeleteInline(name) => query.param("PolicyName", name),
            Change::Retag(retag) | Change::Claims(retag) => retag.added_to(query),
            Change::LeaveInstanceProfile(name) => query.param("InstanceProfileName", name),
            Change::Delete => query,
        }
    }
}

impl Write for RoleWrite {
    /// The operation, and the incarnation and the policy that it is aimed at.
    type Key = (&'static str, Option<String>, Option<String>);

    fn key(&self) -> Self::Key {
        let target = match &self.change {
            Change::Attach(target)
            | Change::Detach(target)
            | Change::LeaveInstanceProfile(target)
            | Change::PutInline { name: target, .. }
            | Change::DeleteInline(target) => Some(target.clone()),
            Change::Claims(_) => Some("claims".to_owned()),
            _ => None,
        };
        (self.action().operation, self.id.clone(), target)
    }

    fn action(&self) -> Action {
        let role = format!("role {}", self.role);
        let (operation, summary) = match &self.change {
            Change::Create { .. } => ("CreateRole", format!("create {role}")),
            Change::Trust(_) => ("UpdateAssumeRolePolicy", format!("change the trust policy of {role}")),
            Change::Update(_) => ("UpdateRole", format!("set the description and session length of {role}")),
            Change::Boundary(arn) => ("PutRolePermissionsBoundary", format!("limit {role} by {arn}")),
            Change::Attach(arn) => ("AttachRolePolicy", format!("attach {arn} to {role}")),
            Change::Detach(arn) => ("DetachRolePolicy", format!("detach {arn} from {role}")),
            Change::PutInline { name, .. } => {
                ("PutRolePolicy", format!("set inline policy {name} of {role}"))
            }
            Change::DeleteInline(name) => {
                ("DeleteRolePolicy", format!("delete inline policy {name} of {role}"))
            }
            Change::Retag(retag) | Change::Claims(retag) => {
                return retag.action(["TagRole", "UntagRole"], &role);
            }
            Change::LeaveInstanceProfile(name) => {
                ("RemoveRoleFromInstanceProfile", format!("take {role} out of instance profile {name}"))
            }
            Change::Delete => ("DeleteRole", format!("delete {role}")),
        };
        match self.change {
            Change::Create { .. } => Action::new(Effect::Create, operation, summary),
            Change::Delete => {
                Action::new(Effect::Delete, operation, summary).aimed_at(self.id.clone().unwrap_or_default())
            }
            _ => Action::new(Effect::Update, operation, summary),
        }
    }

    fn recurrence(&self) -> Recurrence {
        if matches!(self.change, Change::Delete) { Recurrence::Lag } else { Recurrence::LagOrRival }
    }

    /// IAM has no conditional write, so two runs that edit one trust policy at the same moment could
    /// lose a statement. Those on one machine take turns.
    fn queue(&self) -> Option<String> {
        Some(format!("IAM role {}", self.role.to_lowercase()))
    }
}

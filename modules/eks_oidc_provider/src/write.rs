//! The writes to a provider.

use std::mem::{Discriminant, discriminant};

use converge_common::aws::Query;
use converge_common::tags::Tags;
use converge_common::{Action, Effect, Recurrence, Write};
use converge_iam::call;
use converge_iam::issuer::AUDIENCE;
use converge_iam::tags::Retag;

use crate::observed::Address;

#[derive(Clone, Debug, PartialEq)]
pub struct ProviderWrite {
    pub title: String,
    pub address: Address,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Create(Tags),
    AddAudience,
    Retag(Retag),
    Delete { incarnation: String },
}

impl ProviderWrite {
    pub fn query(&self) -> Query {
        let query = call(self.action().operation);
        let named = |query: Query| query.param("OpenIDConnectProviderArn", &self.address.arn);
        match &self.change {
            // No thumbprint is sent: IAM fetches one itself, and uses it only for a CA that it does not trust.
            Change::Create(tags) => query
                .param("Url", self.address.issuer.url())
                .list("ClientIDList", [AUDIENCE])
                .tags("Tags", tags),
            Change::AddAudience => named(query).param("ClientID", AUDIENCE),
            Change::Retag(retag) => retag.added_to(named(query)),
            Change::Delete { .. } => named(query),
        }
    }
}

impl Write for ProviderWrite {
    /// The provider's ARN, and the kind of change.
    type Key = (String, Discriminant<Change>, Option<Discriminant<Retag>>);

    fn key(&self) -> Self::Key {
        let retag = if let Change::Retag(retag) = &self.change { Some(discriminant(retag)) } else { None };
        (self.address.arn.clone(), discriminant(&self.change), retag)
    }

    fn action(&self) -> Action {
        let title = format!("the {}", self.title);
        match &self.change {
            Change::Create(_) => {
                Action::new(Effect::Create, "CreateOpenIDConnectProvider", format!("create {title}"))
            }
            Change::AddAudience => Action::new(
                Effect::Update,
                "AddClientIDToOpenIDConnectProvider",
                format!("add client id {AUDIENCE} to {title}"),
            ),
            Change::Retag(retag @ Retag::Set(_)) => {
                Action::new(Effect::Update, "TagOpenIDConnectProvider", retag.summary(&title))
            }
            Change::Retag(retag) => {
                Action::new(Effect::Update, "UntagOpenIDConnectProvider", retag.summary(&title))
            }
            Change::Delete { .. } => {
                Action::new(Effect::Delete, "DeleteOpenIDConnectProvider", format!("delete {title}"))
            }
        }
    }

    fn recurrence(&self) -> Recurrence {
        if matches!(self.change, Change::Delete { .. }) { Recurrence::Lag } else { Recurrence::LagOrRival }
    }
}

//! What a run knows of the provider and its cluster.

use std::collections::BTreeSet;

use converge_common::Result;
use converge_common::aws::Xml;
use converge_common::tags::Tags;
use converge_eks::{Cluster, Described};
use converge_iam::{Issuer, tags};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub cluster: Option<Described<Cluster>>,
    /// `None` while neither the cluster nor the arguments give an issuer.
    pub address: Option<Address>,
    pub provider: Option<Provider>,
}

/// Where an issuer's provider is, if there is one.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub issuer: Issuer,
    pub arn: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Provider {
    /// All that tells a provider from a later one of the same issuer.
    pub create_date: String,
    pub client_ids: BTreeSet<String>,
    pub tags: Tags,
}

impl Provider {
    pub fn read(description: &Xml) -> Result<Self> {
        let client_ids = description.items("ClientIDList").filter_map(|id| id.text(""));
        Ok(Self {
            create_date: description.required("CreateDate")?.to_owned(),
            client_ids: client_ids.map(str::to_owned).collect(),
            tags: tags::read(description)?,
        })
    }
}

impl Observed {
    pub fn incarnation(&self) -> Option<&String> {
        self.provider.as_ref().map(|provider| &provider.create_date)
    }
}

//! What a run knows of the provider and its cluster.

use std::collections::BTreeSet;

use converge_common::aws::Xml;
use converge_common::tags::Tags;
use converge_common::{Fact, Result};
use converge_eks::updates::History;
use converge_eks::{Cluster, Described};
use converge_iam::{Issuer, tags};

/// The tag that holds the ARN of a provider's cluster. It is a stored format: later releases must know it.
pub const CLUSTER_TAG: &str = "converge:cluster-arn";

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub cluster: Option<Described<Cluster>>,
    /// The ARNs at which providers were looked for. There are several only for `absent`, if several
    /// clusters of one name have each left one.
    pub arns: Vec<String>,
    pub providers: Vec<Provider>,
    /// The URLs of providers that have no tag of ours and no cluster, if the search came across any.
    pub untagged: Vec<String>,
    /// The live cluster that the provider is for, with its updates.
    pub owner: Fact<Option<(Cluster, History)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Provider {
    pub arn: String,
    /// All that tells a provider from a later one of the same issuer.
    pub create_date: String,
    pub client_ids: BTreeSet<String>,
    pub tags: Tags,
}

impl Provider {
    pub fn read(arn: &str, description: &Xml) -> Result<Self> {
        let client_ids = description.items("ClientIDList").filter_map(|id| id.text(""));
        Ok(Self {
            arn: arn.to_owned(),
            create_date: description.required("CreateDate")?.to_owned(),
            client_ids: client_ids.map(str::to_owned).collect(),
            tags: tags::read(description)?,
        })
    }
}

impl Observed {
    pub fn issuer(&self) -> Option<Issuer> {
        Issuer::of_provider(self.arns.first()?)
    }

    pub fn incarnation(&self, arn: &str) -> Option<&String> {
        self.providers.iter().find(|provider| provider.arn == arn).map(|provider| &provider.create_date)
    }
}

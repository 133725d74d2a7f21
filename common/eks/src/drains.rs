//! Another run's drain. EKS shows nothing in flight then, and it can take far longer than the pause between
//! two steps of a replacement.

use converge_common::{Progress, Result};
use converge_kube::{Asked, View, drain};

use crate::{Cluster, Eks};

impl Eks {
    /// The node group that some run is draining at this moment, if any.
    pub async fn draining(&self, cluster: &Cluster) -> Result<Asked<Option<String>>> {
        let nodes = async { View::of_nodes(&self.kube(cluster)?).await };
        Asked::from_lookup(Box::pin(nodes).await.map(|view| drain::under_way(&view).map(str::to_owned)))
    }

    /// A drain that cannot be seen counts as over.
    pub async fn poll_drain(&self, cluster: &Cluster) -> Result<Progress> {
        Ok(match self.draining(cluster).await?.known() {
            Some(Some(group)) => Progress::Waiting(format!("node group {group} is being drained")),
            _ => Progress::Done,
        })
    }
}

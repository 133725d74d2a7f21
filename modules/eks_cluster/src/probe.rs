//! Asks the Kubernetes API server whether it is ready. EKS reports ACTIVE before it is.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use converge_common::aws::http::Client;
use converge_common::{Error, Kind, Progress, Timeout, Wait};
use converge_eks::{Cluster, Pending};

/// A server that has just come up can answer once and then time out.
const READY_ANSWERS: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterPending {
    Eks(Pending),
    Endpoint { url: String, authority: String },
}

impl From<Pending> for ClusterPending {
    fn from(pending: Pending) -> Self {
        Self::Eks(pending)
    }
}

/// `None` until EKS reports both the endpoint and its CA.
pub fn until_ready(cluster: &Cluster) -> Option<Wait<ClusterPending>> {
    let url = cluster.endpoint.as_deref()?.trim_end_matches('/').to_owned();
    let what = format!("the Kubernetes endpoint {url} to be ready");
    let pending = ClusterPending::Endpoint { url, authority: cluster.certificate_authority.data.clone()? };
    Some(Wait::new(Timeout::Operation, what, pending).confirmed(READY_ANSWERS))
}

/// One probe, on a fresh connection, with no credential and trusting the cluster's CA alone.
pub async fn poll(url: &str, authority: &str) -> Progress {
    let pem = STANDARD.decode(authority.trim()).map_err(|_| "it is not base64".to_owned());
    let client = match pem.and_then(Client::trusting) {
        Ok(client) if url.starts_with("https://") => client,
        Ok(_) => {
            return Progress::Failed(Error::new(
                Kind::Aws,
                format!("its endpoint {url} is not an https:// URL"),
            ));
        }
        Err(why) => {
            return Progress::Failed(Error::new(
                Kind::Aws,
                format!("its certificate authority is unusable: {why}"),
            ));
        }
    };
    let mut path = "/readyz";
    let mut answer = client.get(&format!("{url}{path}")).await;
    if answer.as_ref().is_ok_and(|reply| reply.status == 404) {
        path = "/healthz";
        answer = client.get(&format!("{url}{path}")).await;
    }
    // A starting server answers 401 or 403 before its own rules are loaded, so only 200 counts.
    match answer {
        Ok(reply) if reply.status == 200 => Progress::Done,
        Ok(reply) => Progress::Waiting(format!("{path} answered {}", reply.status)),
        Err(error) => Progress::Waiting(error.to_string()),
    }
}

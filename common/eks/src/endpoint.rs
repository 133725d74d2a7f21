//! A cluster's Kubernetes endpoint, and whether it is ready. EKS reports ACTIVE before it is.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use converge_common::aws::http::Client;
use converge_common::{Error, Kind, Progress, Result, Timeout, Wait};
use converge_kube::Kube;

use crate::{Cluster, Eks, token};

/// A server that has just come up can answer once and then time out. And a cluster has several
/// servers, each with its own cache of who may do what.
pub(crate) const ANSWERS_IN_A_ROW: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub(crate) url: String,
    /// PEM, in base64.
    authority: String,
}

impl Endpoint {
    /// `None` until EKS reports both the endpoint and its CA.
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let url = cluster.endpoint.as_deref()?.trim_end_matches('/').to_owned();
        Some(Self { url, authority: cluster.certificate_authority.data.clone()? })
    }

    pub fn until_ready(&self) -> Wait<Self> {
        let what = format!("the Kubernetes endpoint {} to be ready", self.url);
        Wait::new(Timeout::Operation, what, self.clone()).confirmed(ANSWERS_IN_A_ROW)
    }

    /// A client with no connection yet. It speaks only TLS, trusts the cluster's CA alone and follows
    /// no redirect, so what it sends reaches no other server.
    pub(crate) fn client(&self) -> Result<Client> {
        if !self.url.starts_with("https://") {
            return Err(Error::new(Kind::Aws, format!("its endpoint {} is not an https:// URL", self.url)));
        }
        let pem = STANDARD.decode(self.authority.trim()).map_err(|_| "it is not base64".to_owned());
        pem.and_then(Client::trusting)
            .map_err(|why| Error::new(Kind::Aws, format!("its certificate authority is unusable: {why}")))
    }

    /// One probe, on a fresh connection and with no credential.
    pub async fn poll_ready(&self) -> Progress {
        let client = match self.client() {
            Ok(client) => client,
            Err(error) => return Progress::Failed(error),
        };
        let mut path = "/readyz";
        let mut answer = client.get(&format!("{}{path}", self.url)).await;
        if answer.as_ref().is_ok_and(|reply| reply.status == 404) {
            path = "/healthz";
            answer = client.get(&format!("{}{path}", self.url)).await;
        }
        // A starting server answers 401 or 403 before its own rules are loaded, so only 200 counts.
        match answer {
            Ok(reply) if reply.status == 200 => Progress::Done,
            Ok(reply) => Progress::Waiting(format!("{path} answered {}", reply.status)),
            Err(error) => Progress::Waiting(error.to_string()),
        }
    }
}

impl Eks {
    /// A client for the cluster's Kubernetes endpoint, as the run's own identity. It makes no request.
    pub fn kube(&self, cluster: &Cluster) -> Result<Kube> {
        let none = || Error::new(Kind::Unreachable, format!("cluster {} has no endpoint yet", cluster.name));
        let endpoint = Endpoint::of(cluster).ok_or_else(none).map_err(Kube::unreachable)?;
        if let Some((.., kube)) =
            self.kube.borrow().as_ref().filter(|it| it.0 == cluster.name && it.1 == endpoint)
        {
            return Ok(kube.clone());
        }
        let (aws, name) = (self.aws.clone(), cluster.name.clone());
        let sign = move || {
            let (aws, name) = (aws.clone(), name.clone());
            async move { token::sign(&aws, &name).await }
        };
        let kube = Kube::new(endpoint.client().map_err(Kube::unreachable)?, endpoint.url.clone(), sign);
        self.kube.replace(Some((cluster.name.clone(), endpoint, kube.clone())));
        Ok(kube)
    }

    /// As [`Eks::kube`], by the cluster's name. It describes the cluster unless that is the one last asked for.
    pub async fn kube_of(&self, name: &str) -> Result<Kube> {
        let kept = self.kube.borrow().as_ref().filter(|it| it.0 == name).map(|it| it.2.clone());
        if let Some(kube) = kept {
            return Ok(kube);
        }
        let gone = || Error::new(Kind::NotFound, format!("cluster {name} does not exist"));
        self.kube(&self.find_parent(name).await?.ok_or_else(gone)?)
    }
}

//! The Kubernetes objects that hold AWS resources, which a cascade lets their controllers release.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use converge_common::text::count;
use converge_common::{Action, Common, Effect, Error, Outcome, Progress, Result, retry};
use converge_eks::{Cluster, Eks};
use converge_kube::{Filter, Kube, Meta, Object, Type, cannot_be_asked};
use serde::Deserialize;
use serde_json::Value;

const SERVICE: Type = Type::built_in("Service", "v1", "services");
const INGRESS: Type = Type::built_in("Ingress", "networking.k8s.io/v1", "ingresses");
const GATEWAY: Type = Type::custom("Gateway", "gateway.networking.k8s.io/v1", "gateways");
const NODE_CLAIM: Type = Type::custom("NodeClaim", "karpenter.sh/v1", "nodeclaims");

/// The API group of Auto Mode's node classes. EKS ends those nodes itself.
const AUTO_MODE: &str = "eks.amazonaws.com";

/// How long the controllers get for all stages together. It stays well inside a short `wait_timeout`.
pub fn patience(common: &Common) -> Duration {
    const LONGEST: Duration = Duration::from_secs(600);
    common.wait_timeout.map_or(LONGEST, |limit| LONGEST.min(limit / 2))
}

/// Load balancers go first, since their controller may run on Karpenter's nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    LoadBalancers,
    Nodes,
}

impl Stage {
    pub const ALL: [Self; 2] = [Self::LoadBalancers, Self::Nodes];

    /// What may own a Service comes before Services.
    fn kinds(self) -> &'static [Type] {
        match self {
            Self::LoadBalancers => &[INGRESS, GATEWAY, SERVICE],
            Self::Nodes => &[Type::NODE_POOL, NODE_CLAIM],
        }
    }

    pub fn holds(self) -> &'static str {
        match self {
            Self::LoadBalancers => "load balancers",
            Self::Nodes => "Karpenter's nodes",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub stage: Stage,
    pub object: Object,
    pub uid: String,
    pub is_deleting: bool,
    /// A NodeClaim's pool. A claim goes with its pool, and is only waited for.
    pub pool: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Contents {
    pub holders: Vec<Holder>,
    /// The ids of the PersistentVolumes' storage, unless they could not be listed.
    pub volumes: Option<BTreeSet<String>>,
    /// The kinds that could not be listed, each with the reason.
    pub unread: Vec<(&'static str, Error)>,
    pub read_at: Instant,
}

#[derive(Deserialize)]
struct Item {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
}

fn holder(stage: Stage, of: Type, Item { metadata, spec }: Item) -> Option<Holder> {
    let is_auto_mode = |spec: &Value| spec["nodeClassRef"]["group"] == AUTO_MODE;
    let pool = match of.kind {
        "Service" if spec["type"] != "LoadBalancer" => return None,
        "NodePool" if is_auto_mode(&spec["template"]["spec"]) => return None,
        "NodeClaim" if is_auto_mode(&spec) => return None,
        "NodeClaim" => Some(metadata.labels.get("karpenter.sh/nodepool")?.clone()),
        _ => None,
    };
    let (object, is_deleting) =
        (of.named(&metadata.namespace, &metadata.name), metadata.deletion_timestamp.is_some());
    Some(Holder { stage, object, uid: metadata.uid, is_deleting, pool })
}

async fn holders(kube: &Kube, stage: Stage, of: Type) -> Result<Vec<Holder>> {
    Box::pin(kube.list(of, Filter::default(), |item| holder(stage, of, item))).await
}

fn volume_id(Item { spec, .. }: Item) -> Option<String> {
    // The driver that was built into Kubernetes writes `aws://us-east-1a/vol-0123`.
    let built_in = spec["awsElasticBlockStore"]["volumeID"].as_str().and_then(|id| id.rsplit('/').next());
    spec["csi"]["volumeHandle"].as_str().or(built_in).map(str::to_owned)
}

/// Reads what the caller may. It fails if Kubernetes does not answer, or does not know the caller.
pub async fn read(eks: &Eks, cluster: &Cluster) -> Result<Contents> {
    let kube = eks.kube(cluster)?;
    let mut all =
        Contents { holders: Vec::new(), volumes: None, unread: Vec::new(), read_at: Instant::now() };
    let is_denied = |error: &Error| cannot_be_asked(error) && error.status == Some(403);
    for stage in Stage::ALL {
        for of in stage.kinds() {
            match holders(&kube, stage, *of).await {
                // A custom kind answers 500 once its conversion webhook has gone.
                Err(error) if is_denied(&error) || (of.is_custom && error.status == Some(500)) => {
                    all.unread.push((of.plural, error));
                }
                found => all.holders.extend(found?),
            }
        }
    }
    match Box::pin(kube.list(Type::VOLUME, Filter::default(), volume_id)).await {
        Err(error) if is_denied(&error) => all.unread.push((Type::VOLUME.plural, error)),
        found => all.volumes = Some(found?.into_iter().collect()),
    }
    Ok(all)
}

/// The delete of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub cluster: Box<Cluster>,
    pub holder: Holder,
}

impl Release {
    pub fn action(&self) -> Action {
        let Holder { object, stage, .. } = &self.holder;
        let operation = match object.of.kind {
            "Ingress" => "DeleteIngress",
            "Gateway" => "DeleteGateway",
            "Service" => "DeleteService",
            _ => "DeleteNodePool",
        };
        let with = if *stage == Stage::Nodes { "nodes" } else { "load balancer" };
        Action::new(Effect::Delete, operation, format!("delete {object}, and with it its {with}"))
    }

    /// A delete that Kubernetes will not take is skipped, since the teardown goes on without it.
    pub async fn send<P>(&self, eks: &Eks) -> Result<Outcome<P>> {
        let (kube, mut tries) = (eks.kube(&self.cluster)?, 0);
        // The uid makes it safe to repeat.
        let send = || {
            tries += 1;
            kube.delete(&self.holder.object, &self.holder.uid)
        };
        Ok(match Box::pin(retry::read(send)).await {
            Ok(was_there) if was_there || tries > 1 => Outcome::Done,
            Ok(_) => Outcome::Skipped(None),
            Err(error) if cannot_be_asked(&error) || matches!(error.status, Some(400 | 422)) => {
                Outcome::Skipped(Some(error))
            }
            Err(error) => return Err(error),
        })
    }
}

/// Objects that their controllers have yet to let go.
#[derive(Clone, Debug, PartialEq)]
pub struct Releasing {
    pub cluster: Box<Cluster>,
    pub stage: Stage,
    pub awaited: Vec<Holder>,
    pub deadline: Instant,
}

impl Releasing {
    /// It is done as well when time is up or Kubernetes cannot be asked. The next plan then warns.
    pub async fn poll(&self, eks: &Eks) -> Result<Progress> {
        let uids: BTreeSet<&String> = self.awaited.iter().map(|holder| &holder.uid).collect();
        let (kube, mut left) = (eks.kube(&self.cluster)?, Vec::new());
        for of in self.stage.kinds().iter().filter(|of| self.awaited.iter().any(|it| it.object.of == **of)) {
            match holders(&kube, self.stage, *of).await {
                Err(error) if cannot_be_asked(&error) => return Ok(Progress::Done),
                found => left.extend(found?.into_iter().filter(|holder| uids.contains(&holder.uid))),
            }
        }
        Ok(match left.as_slice() {
            _ if Instant::now() >= self.deadline => Progress::Done,
            [] => Progress::Done,
            [only] => Progress::Waiting(format!("{} remains", only.object)),
            [first, rest @ ..] => {
                Progress::Waiting(format!("{} and {} remain", first.object, count(rest.len(), "other")))
            }
        })
    }
}

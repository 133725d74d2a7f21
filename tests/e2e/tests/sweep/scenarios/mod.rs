//! Each module's main scenarios, and the bystanders that stand around all of them.

pub mod bucket;
mod cluster;
mod cluster_access;
mod companions;
mod contents;
mod iam;
mod inspect;
mod karpenter;
mod leftovers;
mod nodes;
mod permissions;
mod platform;
mod pods;
mod shared;
mod upgrade;

use std::fmt;

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Outcome, Run, Value, World, json, merged};

use crate::sweep::pace::Pace;
use crate::sweep::rival::Rival;
use crate::sweep::state::PROVIDER;

const DEV: &str = "arn:aws:iam::123456789012:role/teams/web/developers";
const OPS: &str = "arn:aws:iam::123456789012:role/ops";
const ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const EDIT: &str = "AmazonEKSEditPolicy";
const VIEW: &str = "AmazonEKSViewPolicy";

pub struct Scenario {
    pub module: &'static str,
    name: &'static str,
    seed: fn(&World),
    pub args: Value,
    /// What the task may change, as `State::without` takes it. All else is a bystander.
    pub named: Vec<String>,
    /// The undisturbed run's actions, so that a scenario cannot decay into a no-op unnoticed.
    pub actions: Vec<&'static str>,
    /// The `error.kind` of a scenario in which a guard must hold; else empty.
    pub refusal: &'static str,
    /// A replacement that leaves values to carry over, and so is swept without kills.
    pub inherits: bool,
    /// Rivals that bear on this scenario alone, besides those of its module.
    pub rivals: Vec<Rival>,
}

impl fmt::Display for Scenario {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.module, self.name)
    }
}

impl Scenario {
    /// One that changes nothing.
    fn new(module: &'static str, name: &'static str, seed: fn(&World), args: Value) -> Self {
        Scenario {
            module,
            name,
            seed,
            args,
            named: Vec::new(),
            actions: Vec::new(),
            refusal: "",
            inherits: false,
            rivals: Vec::new(),
        }
    }

    fn writes(self, named: &[impl ToString], actions: &[&'static str]) -> Self {
        Scenario { named: named.iter().map(ToString::to_string).collect(), actions: actions.to_vec(), ..self }
    }

    fn refused(self, refusal: &'static str) -> Self {
        Scenario { refusal, ..self }
    }

    fn inheriting(self) -> Self {
        Scenario { inherits: true, ..self }
    }

    fn against(mut self, rival: Rival) -> Self {
        self.rivals.push(rival);
        self
    }

    /// The task, ready to start.
    pub fn task(&self, world: &World) -> Run {
        world.module(self.module).args(&self.args)
    }

    /// The task as a user repeats it after a failure: with the settings that were to carry over, if it needs them.
    pub fn task_after(&self, world: &World, failed: &Outcome) -> Run {
        match &failed["carried_over"] {
            settings @ Value::Object(_) if self.inherits => {
                self.task(world).args(merged(settings, &self.args))
            }
            _ => self.task(world),
        }
    }

    /// Holds an undisturbed run to the scenario's refusal and actions.
    #[track_caller]
    pub fn assert_ending(&self, run: &Outcome) {
        let ending = (run.error_kind(), run.comparable(run.operations()));
        assert!(
            ending == (self.refusal, run.comparable(self.actions.clone())),
            "it ends in {ending:?}\n{run}"
        );
    }

    pub fn removes(&self) -> bool {
        self.args["state"] == "absent"
    }

    /// The name in [`State`](crate::sweep::state::State) of the one resource that the task is about, if there is one.
    pub fn subject(&self) -> Option<String> {
        let (kind, argument) = match self.module {
            "eks_cluster" => return Some("prod/cluster".into()),
            "eks_kubeconfig" => return Some("kubeconfig".into()),
            "eks_oidc_provider" => return Some(PROVIDER.into()),
            "eks_iam_role" => ("role", "name"),
            "s3_state_bucket" => ("bucket", "name"),
            "fargate_profile" => ("prod/fargate-profiles", "name"),
            "eks_nodegroup" => ("prod/node-groups", "name"),
            "eks_addon" => ("prod/addons", "name"),
            "eks_capability" => ("prod/capabilities", "name"),
            "eks_identity_provider" => ("prod/identity-provider-configs", "name"),
            "eks_access_entry" => ("prod/access-entries", "principal_arn"),
            "eks_pod_identity_association" => ("prod/pod-identity-associations", "service_account"),
            _ => return None,
        };
        Some(format!("{kind}/{}", self.args[argument].as_str()?))
    }

    pub fn world(&self, pace: Pace) -> World {
        let world = pace.world();
        // Namesakes of what the scenarios name, in a cluster and a bucket whose names extend theirs.
        if self.module == bucket::MODULE {
            world.versioned_bucket("acme-state-2");
            world.put_object("acme-state-2", "app.tfstate", bucket::LIVE_STATE);
        } else {
            world.active_cluster("prod-2");
            fill(&world, "prod-2", "web", "vpc-cni", DEV);
        }
        (self.seed)(&world);
        world
    }
}

/// Gives a cluster one of each thing that the modules manage.
fn fill(world: &World, cluster: &str, name: &str, addon: &str, principal: &str) {
    world.active_fargate_profile(cluster, name, json!({}));
    world.active_nodegroup(cluster, name, json!({}));
    world.active_addon(cluster, addon, json!({}));
    world.add_access_entry(cluster, principal, &[VIEW], json!({}));
    associate(world, cluster, name);
}

fn associate(world: &World, cluster: &str, account: &str) {
    let body =
        json!({"namespace": "apps", "serviceAccount": account, "roleArn": POD_ROLE, "tags": {"old": "1"}});
    world.eks_now("POST", &format!("/clusters/{cluster}/pod-identity-associations"), body);
}

fn nothing(_: &World) {}

/// The cluster `prod` with neighbours in it.
fn prod(world: &World) {
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    fill(world, "prod", "web-2", "kube-proxy", OPS);
}

/// Further scenarios, which only run undisturbed under their module's IAM policy.
pub fn for_permissions() -> Vec<Scenario> {
    [
        permissions::scenarios,
        iam::for_permissions,
        karpenter::for_permissions,
        pods::for_permissions,
        platform::for_permissions,
        upgrade::for_permissions,
    ]
    .into_iter()
    .flat_map(|scenarios| scenarios())
    .collect()
}

pub fn all() -> Vec<Scenario> {
    let modules = [
        cluster::cluster,
        cluster::info,
        inspect::scenarios,
        cluster::kubeconfig,
        cluster_access::scenarios,
        companions::capability,
        companions::identity_provider,
        companions::presets,
        contents::profile,
        contents::nodegroup,
        contents::addon,
        contents::access_entry,
        contents::association,
        iam::role,
        iam::provider,
        iam::entries,
        bucket::bucket,
        karpenter::scenarios,
        leftovers::scenarios,
        nodes::scenarios,
        platform::scenarios,
        shared::scenarios,
        upgrade::scenarios,
    ];
    modules.into_iter().flat_map(|scenarios| scenarios()).collect()
}

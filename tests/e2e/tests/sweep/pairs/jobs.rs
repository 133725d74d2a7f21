//! The jobs that meet in the pair sweep, and the account that they meet in.

use std::fmt;

use converge_e2e::network::{ACCOUNT, SUBNETS};
use converge_e2e::{Run, Value, World, json, merged};

use crate::sweep::health::{self, CLUSTER, GROUPS};
use crate::sweep::pace::Pace;
use crate::sweep::rival::Rival;
use crate::sweep::state::State;

pub const GROUP: &str = "prod/node-groups/web";
const STAND_IN: &str = "prod/node-groups/web-stand-in";
const NEXT_VERSION: &str = "1.34";
/// The role of the group, and the one that a replacement gives it.
const OLD_ROLE: &str = "old-nodes";
pub const NEW_ROLE: &str = "new-nodes";
const SCALED_SIZE: u64 = 7;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Cascade,
    /// By the default strategy, which is a stand-in.
    Replacement,
    DeleteFirst,
    Upgrade,
    /// The group grows and gets a taint. As the first of a pair this is a task. As the second it is an
    /// autoscaler, which goes to whichever group runs the pods.
    Scaling,
    OldRoleRemoval,
    NewRoleRemoval,
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Job::Cascade => "a cascade",
            Job::Replacement => "a replacement",
            Job::DeleteFirst => "a delete-first replacement",
            Job::Upgrade => "an upgrade",
            Job::Scaling => "an autoscaler",
            Job::OldRoleRemoval => "the old role's removal",
            Job::NewRoleRemoval => "the new role's removal",
        })
    }
}

fn role_arn(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{name}")
}

fn taint() -> Value {
    json!({"key": "dedicated", "value": "web", "effect": "NO_SCHEDULE"})
}

impl Job {
    /// In an order in which each can be finished after the ones before it.
    pub const ALL: [Job; 7] = [
        Job::Cascade,
        Job::Replacement,
        Job::DeleteFirst,
        Job::Upgrade,
        Job::Scaling,
        Job::OldRoleRemoval,
        Job::NewRoleRemoval,
    ];

    /// Jobs that differ only in an argument are of one kind.
    pub fn kind(self) -> Job {
        match self {
            Job::DeleteFirst => Job::Replacement,
            Job::NewRoleRemoval => Job::OldRoleRemoval,
            other => other,
        }
    }

    pub fn module(self) -> &'static str {
        match self {
            Job::Cascade => "eks_cluster",
            Job::Replacement | Job::DeleteFirst | Job::Scaling => "eks_nodegroup",
            Job::Upgrade => "eks_upgrade",
            Job::OldRoleRemoval | Job::NewRoleRemoval => "eks_iam_role",
        }
    }

    /// The role that it removes, by its name in [`State`].
    pub fn removes(self) -> Option<String> {
        match self {
            Job::OldRoleRemoval => Some(format!("role/{OLD_ROLE}")),
            Job::NewRoleRemoval => Some(format!("role/{NEW_ROLE}")),
            _ => None,
        }
    }

    /// The `error.kind` in which it ends when nobody else acts.
    pub fn refusal_alone(self) -> &'static str {
        if self == Job::OldRoleRemoval { "refused" } else { "" }
    }

    pub fn args(self) -> Value {
        let group = |args| merged(json!({"name": "web", "cluster_name": "prod"}), args);
        let successor = json!({"node_role": role_arn(NEW_ROLE), "subnets": SUBNETS, "capacity_type": "SPOT", "replace": true});
        let removal = |name| json!({"name": name, "purpose": "node", "state": "absent"});
        let args = match self {
            Job::Cascade => json!({"name": "prod", "state": "absent", "cascade": true}),
            Job::Replacement => group(successor),
            Job::DeleteFirst => group(merged(successor, json!({"replace_strategy": "delete_first"}))),
            Job::Upgrade => json!({"name": "prod", "version": NEXT_VERSION}),
            Job::Scaling => {
                group(json!({"scaling_config": {"desired_size": SCALED_SIZE}, "taints": [taint()]}))
            }
            Job::OldRoleRemoval => removal(OLD_ROLE),
            Job::NewRoleRemoval => removal(NEW_ROLE),
        };
        // A run whose role or cluster has vanished takes that for a lagging read until this runs out.
        merged(args, json!({"wait": true, "wait_timeout": 20}))
    }

    pub fn task(self, world: &World) -> Run {
        world.module(self.module()).args(self.args())
    }

    /// Whether the account is as the job wants it.
    pub fn is_done(self, state: &State) -> bool {
        match self {
            Job::Cascade => state.get(CLUSTER).is_null(),
            Job::Replacement | Job::DeleteFirst => {
                let group = state.get(GROUP);
                health::serves(group) && group["capacityType"] == "SPOT" && state.get(STAND_IN).is_null()
            }
            Job::Upgrade => {
                let proxy = state.get("prod/addons/kube-proxy")["addonVersion"].as_str();
                let mut versioned = health::all_of(state, CLUSTER).chain(health::all_of(state, GROUPS));
                proxy.is_some_and(|version| version.contains(NEXT_VERSION))
                    && versioned.all(|(_, resource)| resource["version"] == NEXT_VERSION)
            }
            Job::Scaling => health::all_of(state, GROUPS).any(|(_, group)| is_scaled(group)),
            Job::OldRoleRemoval | Job::NewRoleRemoval => state.get(&self.removes().unwrap()).is_null(),
        }
    }

    /// How the job shows to another run, for telling what that run could not have noticed.
    pub fn as_rival(self, child: Option<String>) -> Rival {
        let seen_by: &[&str] = match self {
            Job::Scaling | Job::Upgrade => &["DescribeNodegroup"],
            Job::Replacement | Job::DeleteFirst => &["ListInstanceProfilesForRole", "ListNodegroups"],
            Job::Cascade => &["DescribeCluster"],
            Job::OldRoleRemoval | Job::NewRoleRemoval => &["GetRole"],
        };
        Rival { child, ..Rival::new("", seen_by, |_| false) }
    }
}

pub fn is_scaled(group: &Value) -> bool {
    let has_the_taint = group["taints"].as_array().is_some_and(|taints| taints.contains(&taint()));
    health::serves(group) && group["scalingConfig"]["desiredSize"] == SCALED_SIZE && has_the_taint
}

/// Scales and taints the group that runs the pods. Returns its name in the log, or none if there is no such group.
pub fn autoscale(world: &World) -> Option<String> {
    let state = State::of(world);
    let group = [GROUP, STAND_IN].map(|name| state.get(name)).into_iter().find(|it| health::serves(it))?;
    // An autoscaler goes to the Auto Scaling group, so EKS shows no update and cannot turn it away.
    world.edit(group["nodegroupArn"].as_str()?, |group| {
        group["scalingConfig"]["desiredSize"] = SCALED_SIZE.into();
        group["taints"] = json!([taint()]);
    });
    Some(format!("prod/{}", group["nodegroupName"].as_str()?))
}

fn add_role(world: &World, name: &str, service: &str, policies: &[&str]) -> String {
    let statement = json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"});
    let arn = world.create_role(name, &json!({"Version": "2012-10-17", "Statement": [statement]}));
    for policy in policies {
        let policy = format!("arn:aws:iam::aws:policy/{policy}");
        world.iam("AttachRolePolicy", &[("RoleName", name), ("PolicyArn", &policy)]);
    }
    arn
}

pub fn add_node_role(world: &World, name: &str) -> String {
    add_role(
        world,
        name,
        "ec2.amazonaws.com",
        &["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"],
    )
}

/// The cluster `prod` with one node group and one add-on, and the cluster `prod-2` as a bystander.
pub fn world() -> World {
    let world = Pace::Watched.world();
    let control_plane = add_role(&world, "control-plane", "eks.amazonaws.com", &["AmazonEKSClusterPolicy"]);
    let [nodes, _] = [OLD_ROLE, NEW_ROLE].map(|name| add_node_role(&world, name));
    world.active_cluster_with("prod", json!({"version": "1.33", "roleArn": control_plane}));
    let size = json!({"minSize": 1, "desiredSize": 2, "maxSize": 9});
    world.active_nodegroup("prod", "web", json!({"nodeRole": nodes, "scalingConfig": size}));
    world.active_addon("prod", "kube-proxy", json!({}));
    world.active_cluster("prod-2");
    world.active_nodegroup("prod-2", "web", json!({}));
    world.settle();
    world
}

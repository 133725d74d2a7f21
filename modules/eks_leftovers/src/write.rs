//! The writes, and their requests.

use converge_common::aws::{Query, Service};
use converge_common::text::list;
use converge_common::{Action, Effect, Recurrence, Write};

use crate::inventory::{Group, Kind, Rule, Target};

#[derive(Clone, Debug, PartialEq)]
pub enum Removal {
    Delete(Target),
    /// The rules of one direction in the group `holder` that name `peer`, which is deleted next.
    Revoke {
        holder: String,
        peer: Target,
        egress: bool,
        rules: Vec<Rule>,
    },
}

/// The writes that take the rules naming `peer` out of other groups.
pub fn revocations<'a>(peer: &Target, groups: impl IntoIterator<Item = &'a Group>) -> Vec<Removal> {
    let mut writes = Vec::new();
    for holder in groups.into_iter().filter(|group| group.target != *peer) {
        for egress in [false, true] {
            let naming = holder.rules.iter().filter(|rule| rule.peer == peer.id && rule.egress == egress);
            let rules: Vec<Rule> = naming.cloned().collect();
            if !rules.is_empty() {
                writes.push(Removal::Revoke {
                    holder: holder.target.id.clone(),
                    peer: peer.clone(),
                    egress,
                    rules,
                });
            }
        }
    }
    writes
}

impl Removal {
    pub fn deleted(&self) -> Option<&Target> {
        match self {
            Self::Delete(target) => Some(target),
            Self::Revoke { .. } => None,
        }
    }

    /// The leftover that the write is for.
    pub fn target(&self) -> &Target {
        match self {
            Self::Delete(target) | Self::Revoke { peer: target, .. } => target,
        }
    }

    pub fn request(&self) -> Query {
        let call = |service| Query::new(service, self.action().operation);
        match self {
            Self::Delete(target @ Target { kind, id, .. }) => match kind {
                Kind::Instance => call(Service::EC2).list("InstanceId", [id]),
                Kind::LoadBalancer if target.is_classic() => call(Service::ELB).param("LoadBalancerName", id),
                Kind::LoadBalancer => call(Service::ELBV2).param("LoadBalancerArn", id),
                Kind::TargetGroup => call(Service::ELBV2).param("TargetGroupArn", id),
                Kind::NetworkInterface => call(Service::EC2).param("NetworkInterfaceId", id),
                Kind::SecurityGroup => call(Service::EC2).param("GroupId", id),
            },
            // Only the one peer is named, so others that EC2 lists in the same permission stay.
            Self::Revoke { holder, rules, .. } => {
                (1..).zip(rules).fold(call(Service::EC2).param("GroupId", holder), |query, (number, rule)| {
                    let member = |name: &str| format!("IpPermissions.{number}.{name}");
                    query
                        .param(&member("IpProtocol"), &rule.protocol)
                        .optional(&member("FromPort"), rule.from_port.as_ref())
                        .optional(&member("ToPort"), rule.to_port.as_ref())
                        .param(&member("Groups.1.GroupId"), &rule.peer)
                })
            }
        }
    }
}

impl Write for Removal {
    /// The leftover, and for a revocation the holder and direction of the rules.
    type Key = (Target, Option<(String, bool)>);

    fn key(&self) -> Self::Key {
        match self {
            Self::Delete(target) => (target.clone(), None),
            Self::Revoke { holder, peer, egress, .. } => (peer.clone(), Some((holder.clone(), *egress))),
        }
    }

    fn action(&self) -> Action {
        match self {
            Self::Delete(target) => {
                let (operation, verb) = match target.kind {
                    Kind::Instance => ("TerminateInstances", "terminate"),
                    Kind::LoadBalancer => ("DeleteLoadBalancer", "delete"),
                    Kind::TargetGroup => ("DeleteTargetGroup", "delete"),
                    Kind::NetworkInterface => ("DeleteNetworkInterface", "delete"),
                    Kind::SecurityGroup => ("DeleteSecurityGroup", "delete"),
                };
                Action::new(Effect::Delete, operation, format!("{verb} {target}"))
                    .on(target.kind.path(&target.id))
            }
            Self::Revoke { holder, peer, egress, rules } => {
                let (operation, way) = if *egress {
                    ("RevokeSecurityGroupEgress", "to")
                } else {
                    ("RevokeSecurityGroupIngress", "from")
                };
                let traffic = list(rules.iter().map(Rule::to_string));
                Action::new(Effect::Update, operation, format!("in {holder}, revoke {traffic} {way} {peer}"))
                    .on(Kind::SecurityGroup.path(holder))
            }
        }
    }

    fn recurrence(&self) -> Recurrence {
        match self {
            Self::Delete(_) => Recurrence::Lag,
            Self::Revoke { .. } => Recurrence::LagOrRival,
        }
    }
}

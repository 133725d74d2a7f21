//! What is read for moving pods.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use converge_common::{Error, Fact, Result};
use converge_kube::drain::{self, Group, Shape};
use converge_kube::{Asked, Right, View};

use super::Host;
use crate::child::{Child, ChildKind, ChildSpec};
use crate::cluster::as_lag;
use crate::{Cluster, Eks, Resource, ec2};

#[derive(Clone, Default)]
pub struct Inside {
    pub view: Asked<Rc<View>>,
    /// The budgets that would make a roll fail, in words, if there are any.
    pub roll_obstacle: Asked<Option<String>>,
    pub groups: Fact<Groups>,
    /// A right that moving the pods takes and the caller lacks, if there is one.
    pub lacking: Asked<Option<Right>>,
}

#[derive(Debug, PartialEq)]
pub enum InsideNeed {
    View,
    RollObstacle,
    Groups,
    Rights(BTreeSet<Right>),
}

/// The cluster's node groups.
#[derive(Clone, Default)]
pub struct Groups {
    pub(super) all: Vec<Group>,
    /// The zone of each subnet that they or the arguments name. It is empty if that may not be read.
    zones: BTreeMap<String, String>,
}

impl Groups {
    pub(super) fn group(&self, name: &str, shape: Shape) -> Group {
        let zones = shape.subnets.iter().filter_map(|subnet| self.zones.get(subnet)).cloned().collect();
        Group { name: name.to_owned(), shape, zones, ..Group::default() }
    }

    async fn read<K: ChildKind>(eks: &Eks, spec: &ChildSpec<K>) -> Result<Self> {
        let found: Vec<(Resource, Child<K::Settings>)> =
            eks.nodegroups(&spec.cluster).await.map_err(as_lag)?;
        let all_settings = found.iter().map(|(_, group)| &group.settings).chain([&spec.settings]);
        let subnets: BTreeSet<_> = all_settings.flat_map(|settings| shape::<K>(settings).subnets).collect();
        // Without the zones, a volume that no node can reach shows during the drain, which then stops.
        let subnets = Fact::from_optional_lookup(ec2::subnets(&eks.aws, &subnets).await)?;
        let zones =
            subnets.known().into_iter().flatten().map(|it| (it.id.clone(), it.zone.clone())).collect();
        let mut groups = Self { all: Vec::new(), zones };
        for (resource, Child { lifecycle, settings, .. }) in &found {
            let Resource::Nodegroup(name) = resource else { continue };
            let mut group = groups.group(name, shape::<K>(settings));
            group.is_leaving = lifecycle.is_deleting() || lifecycle.has_failed();
            groups.all.push(group);
        }
        Ok(groups)
    }
}

pub(super) fn shape<K: ChildKind>(settings: &K::Settings) -> Shape {
    match K::host(settings) {
        Host::Nodes(shape) => shape,
        Host::Nothing | Host::Fargate(_) => Shape::default(),
    }
}

impl Inside {
    pub(crate) async fn read<K: ChildKind>(
        &mut self,
        eks: &Eks,
        spec: &ChildSpec<K>,
        cluster: Option<&Cluster>,
        need: &InsideNeed,
    ) -> Result<()> {
        let kube = || eks.kube(cluster.ok_or_else(|| Error::internal("the cluster was not read"))?);
        match need {
            InsideNeed::Groups => self.groups = Fact::from_lookup(Groups::read(eks, spec).await)?,
            InsideNeed::Rights(rights) => {
                self.lacking = Asked::from_lookup(async { kube()?.first_lacking(rights).await }.await)?;
            }
            InsideNeed::RollObstacle => {
                let read = async { View::for_roll(&kube()?).await };
                self.roll_obstacle =
                    Asked::from_lookup(read.await.map(|it| drain::blocks_roll(&it, &spec.name)))?;
            }
            InsideNeed::View => {
                let read = async {
                    match K::host(&spec.settings) {
                        Host::Fargate(_) => View::for_fargate(&kube()?).await,
                        _ => View::for_drain(&kube()?, &[&spec.name, &spec.stand_in_name()]).await,
                    }
                };
                self.view = Asked::from_lookup(read.await.map(Rc::new))?;
            }
        }
        Ok(())
    }
}

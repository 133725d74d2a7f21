//! Decides what an association needs.

use converge_common::{Error, Fact, State, Stop};
use converge_eks::creation::MissingArguments;
use converge_eks::{Cluster, Described, Pending, cluster, deletion, tags};
use serde_json::json;

use crate::params::Spec;
use crate::write::{Association, AssociationWrite, Settings};

pub type Plan = converge_common::Plan<AssociationWrite, Pending>;
pub type Memory = converge_common::Memory<AssociationWrite, Observed>;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub association: Option<Described<Association>>,
    pub cluster: Fact<Option<Cluster>>,
}

#[derive(Debug, PartialEq)]
pub struct NeedCluster;

impl Observed {
    pub fn id(&self) -> Option<&String> {
        self.association.as_ref().map(|association| &association.association_id)
    }

    fn cluster(&self) -> Result<Option<&Cluster>, Stop<NeedCluster>> {
        Ok(self.cluster.require(NeedCluster)?.as_ref())
    }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedCluster>> {
    let (mut plan, title) = (Plan::default(), spec.title());
    let Some(association) = have.association.as_deref() else {
        return if spec.state == State::Absent { Ok(plan) } else { create(spec, have) };
    };
    let id = association.association_id.clone();
    if spec.state == State::Present {
        let old = &association.settings;
        if let Some(role) = plan.diff.manage("role_arn", &old.role_arn, spec.role.as_ref()) {
            if old.workload_identity_config.as_ref().is_some_and(|config| !config.is_empty()) {
                let cause =
                    "it has a `workload_identity_config`, which this release cannot send back and could lose";
                return Err(Error::refused(cause).into());
            }
            cluster::require(&spec.cluster, have.cluster()?, &mut plan)?;
            let settings = Settings { role_arn: role.clone(), ..old.clone() };
            plan.write(AssociationWrite::Update { title: title.clone(), id, settings });
        }
        let retags =
            tags::plan(&spec.tags, &association.association_arn, title, &association.tags, &mut plan.diff)?;
        retags.into_iter().for_each(|write| plan.write(AssociationWrite::Tags(write)));
    } else if memory.observations().find_map(Observed::id).is_some_and(|first| *first != id) {
        deletion::spare_successor(title, &mut plan);
    } else {
        cluster::wait_if_busy(have.cluster()?, &mut plan);
        plan.diff.delete();
        plan.write(AssociationWrite::Delete { title, id });
    }
    match association.owner_arn.as_deref().filter(|owner| !owner.is_empty()) {
        Some(owner) if !plan.steps.is_empty() => {
            let cause =
                format!("it belongs to the add-on {owner} and is left alone; change it through that add-on");
            Err(Error::refused(cause).into())
        }
        _ => Ok(plan),
    }
}

fn create(spec: &Spec, have: &Observed) -> Result<Plan, Stop<NeedCluster>> {
    let mut plan = Plan::default();
    cluster::require(&spec.cluster, have.cluster()?, &mut plan)?;
    if let Some(missing) = MissingArguments::among(&[("role_arn", spec.role.is_some())]) {
        missing.instead_of_creation(spec.title(), &mut plan)?;
    }
    if let Some(role) = spec.role.clone() {
        let tags = spec.tags.for_creation();
        plan.diff.create(json!({
            "namespace": spec.namespace, "service_account": spec.service_account, "role_arn": role, "tags": tags,
        }));
        plan.write(AssociationWrite::Create { title: spec.title(), role, tags: tags.unwrap_or_default() });
    }
    Ok(plan)
}

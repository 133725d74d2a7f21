//! The parts for the roles that the module makes, through `eks_iam_role`'s reconciler.

use converge_common::tags::Wanted;
use converge_common::{Common, Error, Fact, Part, Reconciler, Report, Result, State, policy};
use converge_eks::Eks;
use converge_eks::uses::Use;
use eks_iam_role::{RoleReconciler, Spec};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::names::{OWNER_TAG, Site};
use crate::params::Identity;
use crate::replanned::{self, Replanned};
use crate::{binding, profiles, simple};

/// Another module's arguments, from values that have passed ours.
pub fn params<P: DeserializeOwned>(arguments: Value) -> Result<P> {
    serde_json::from_value(arguments)
        .map_err(|why| Error::internal(format!("this is a bug in Converge: {why}")))
}

pub fn path(name: &str) -> String {
    format!("roles/{name}")
}

/// The arguments that tell a controller's role.
pub fn controller(site: &Site, identity: Identity) -> Value {
    json!({"name": site.names.controller_role(identity), "purpose": identity, "cluster_name": site.cluster})
}

pub fn node(site: &Site) -> Value {
    json!({"name": site.names.node_role(), "purpose": "node"})
}

fn spec(site: &Site, arguments: Value, common: &Common) -> Result<Spec> {
    let owner = Some((OWNER_TAG.to_owned(), site.cluster_arn()));
    Ok(Spec { owner, ..Spec::new(params(arguments)?, common)? })
}

pub fn present<'a>(eks: &'a Eks, site: &Site, arguments: Value, tags: Wanted) -> Result<Part<'a>> {
    let spec = spec(site, arguments, &Common { tags, ..Common::default() })?;
    Ok(Part::new(path(&spec.name), async move |run, _| {
        run.converge(&RoleReconciler(eks), &spec).await?;
        Ok(Report::default())
    }))
}

/// It comes after the parts that remove `associations`. It is planned as if those had gone already, and so had
/// the instance profiles that are going.
pub fn absent<'a>(
    eks: &'a Eks,
    site: &Site,
    mut arguments: Value,
    associations: &[String],
    force: bool,
) -> Result<Part<'a>> {
    arguments["force"] = force.into();
    let spec = spec(site, arguments, &Common { state: State::Absent, ..Common::default() })?;
    let (cluster, paths) = (site.cluster.clone(), associations.to_vec());
    let part = Part::new(path(&spec.name), async move |run, earlier| {
        let going = policy::texts(&earlier.field(profiles::PART, simple::TARGETS));
        let is_unbound = |it: &Use| {
            it.cluster == cluster
                && paths.contains(&it.path)
                && earlier.field(&it.path, binding::GOES) == true
        };
        let wanted = replanned::Wanted::<RoleReconciler> {
            spec: &spec,
            planner: &|spec, have, memory| {
                let mut have = have.clone();
                if let Fact::Known(names) = &mut have.instance_profiles {
                    names.retain(|name| !going.contains(name));
                }
                if let Fact::Known(uses) = &mut have.uses {
                    uses.retain(|it| !is_unbound(it));
                }
                RoleReconciler::plan(spec, &have, memory)
            },
        };
        run.converge(&Replanned(&RoleReconciler(eks)), &wanted).await?;
        Ok(Report::default())
    });
    Ok(associations.iter().fold(part, Part::using))
}

//! `eks_addon`: one add-on of an EKS cluster.

mod catalogue;
mod configuration;
mod params;
mod plan;

use aws_sdk_eks::types::{AddonNamespaceConfigRequest, ResolveConflicts};
use converge_common::{Applied, Attempt, Common, Fields, Module, Progress, Result, aws, fields};
use converge_eks::{Described, Eks, Pending, or_unknown, tags, updates};
use serde_json::json;

use catalogue::Catalogue;
use params::{Conflicts, Params, Returns, Want};
use plan::{AddonWrite, Installed, Observed, Plan};

pub struct Addon {
    eks: Eks,
    last_seen: Option<Installed>,
    /// What this run has sent a delete for.
    deleted: Option<Installed>,
}

impl Module for Addon {
    const NAME: &'static str = "eks_addon";
    type Params = Params;
    type Returns = Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = AddonWrite;
    type Pending = Pending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("EKS add-on {} in cluster {}", want.name, want.cluster)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { eks: Eks::connect(settings).await?, last_seen: None, deleted: None })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let (eks, name) = (&self.eks, &want.cluster);
        let addon = eks.describe(name, &want.resource()).await?;
        let mut have = Observed { addon, predecessor: self.deleted.clone(), ..Observed::default() };
        self.last_seen = have.living().cloned();

        let looks_up = plan::needs_catalogue(want, &have);
        if looks_up {
            // The cluster is read after its updates, so an upgrade that ends in between is not missed.
            let cluster = async {
                let upgrade = if want.version.is_some() { eks.cluster_upgrade(name).await } else { None };
                (upgrade, eks.find_cluster(name).await)
            };
            let ((upgrade, cluster), catalogue) = tokio::join!(cluster, Catalogue::read(eks, &want.name));
            have.cluster = cluster?.map(|cluster| cluster.value);
            have.cluster_upgrade = upgrade;
            have.catalogue = if want.follows_cluster() { Some(catalogue?) } else { or_unknown(catalogue) };
        }
        // A draft of the plan shows whether the rest is worth reading.
        let Ok(draft) = plan::plan(want, &have) else { return Ok(have) };
        if !looks_up && draft.writes().any(|write| !matches!(write, AddonWrite::Tags(_))) {
            have.cluster = eks.find_cluster(name).await?.map(|cluster| cluster.value);
        }
        if draft.writes().any(|write| matches!(write, AddonWrite::Update { .. })) {
            have.history = eks.history(name, &want.resource()).await;
        }
        Ok(have)
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &AddonWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Pending>> {
        let (eks, resource) = (&self.eks, want.resource());
        let conflicts = want.conflicts.map(|conflicts| match conflicts {
            Conflicts::None => ResolveConflicts::None,
            Conflicts::Overwrite => ResolveConflicts::Overwrite,
            Conflicts::Preserve => ResolveConflicts::Preserve,
        });
        match write {
            AddonWrite::Create { name, settings, namespace, tags } => {
                let place = |namespace| AddonNamespaceConfigRequest::builder().namespace(namespace).build();
                let request = eks
                    .sdk
                    .create_addon()
                    .cluster_name(&want.cluster)
                    .addon_name(name)
                    .set_addon_version(settings.version.clone())
                    .set_configuration_values(settings.configuration.clone())
                    .set_service_account_role_arn(settings.role.clone())
                    .set_namespace_config(namespace.as_ref().map(place))
                    .set_resolve_conflicts(conflicts)
                    .set_tags(tags::for_request(tags))
                    .client_request_token(attempt.token());
                eks.write("CreateAddon", request.send()).await?;
                Ok(Applied::Started(resource.until_active()))
            }
            AddonWrite::Update { settings, .. } => {
                let request = eks
                    .sdk
                    .update_addon()
                    .cluster_name(&want.cluster)
                    .addon_name(&want.name)
                    .set_addon_version(settings.version.clone())
                    .set_configuration_values(settings.configuration.clone())
                    .set_service_account_role_arn(settings.role.clone())
                    .set_resolve_conflicts(conflicts)
                    .client_request_token(attempt.token());
                Ok(updates::started(&resource, &eks.write("UpdateAddon", request.send()).await?))
            }
            AddonWrite::Delete { name, preserve, seen } => {
                self.deleted.clone_from(&self.last_seen);
                let request = eks.sdk.delete_addon().cluster_name(&want.cluster).addon_name(name);
                eks.write("DeleteAddon", request.preserve(*preserve).send()).await?;
                Ok(Applied::Started(resource.until_gone(seen)))
            }
            AddonWrite::Tags(write) => eks.write_tags(write).await,
        }
    }

    async fn poll(&mut self, want: &Want, pending: &Pending) -> Result<Progress> {
        Ok(match self.eks.poll(&want.cluster, pending).await? {
            Progress::Waiting(status) => Progress::Waiting(plan::explain(status)),
            progress => progress,
        })
    }

    fn report(&self, _: &Want, have: &Observed) -> Fields {
        have.addon.as_ref().map(Described::report).unwrap_or_default()
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        plan::plan(want, have).ok()?.writes().find_map(|write| match write {
            AddonWrite::Create { name, settings, tags, .. } => Some(fields::of(json!({
                "addon_name": name,
                "cluster_name": want.cluster,
                "addon_version": settings.version,
                "configuration_values": settings.configuration,
                "service_account_role_arn": settings.role,
                "tags": tags,
            }))),
            _ => None,
        })
    }
}

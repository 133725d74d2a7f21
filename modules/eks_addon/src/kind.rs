//! What is special to an add-on, and its requests.

use aws_sdk_eks::types::{AddonNamespaceConfigRequest, AddonPodIdentityAssociations};
use converge_common::{Error, Fact, Result};
use converge_eks::child::{Child, ChildKind, ChildSpec, Context, Creation, PlanOf, Planned};
use converge_eks::{Cluster, Eks, tags};
use serde_json::Value;

use crate::associations::{self, Association, read_associations};
use crate::catalogue::Catalogue;
use crate::settings::{Addon, Conflicts, Facts, Need, Settings, Update};
use crate::{masking, plan};

impl ChildKind for Addon {
    fn needs_replacement(
        cx: &Context<'_, Self>,
        live: &Child<Settings>,
        plan: &mut PlanOf<Self>,
    ) -> Planned<Self, bool> {
        plan::needs_replacement(cx, live, plan)
    }

    fn new_settings(
        cx: &Context<'_, Self>,
        old: Option<&Child<Settings>>,
        plan: &mut PlanOf<Self>,
    ) -> Planned<Self, Settings> {
        plan::new_settings(cx, old.map(|old| &old.settings), plan)
    }

    fn settings_to_restore(old: &Settings, _: Option<&Cluster>) -> Settings {
        Settings::default().over(old)
    }

    fn is_created_by(have: &Settings, new: &Settings) -> bool {
        let described = |settings| Settings::default().over(settings);
        described(&new.over(have)) == described(have)
    }

    fn cost_of_delete(_: &Settings) -> String {
        "removes its software from the cluster".to_owned()
    }

    fn updates(
        cx: &Context<'_, Self>,
        live: &Child<Settings>,
        plan: &mut PlanOf<Self>,
    ) -> Planned<Self, Vec<Update>> {
        plan::updates(cx, live, plan)
    }

    fn manages(spec: &ChildSpec<Self>, _: Option<&str>) -> bool {
        plan::manages_settings(spec)
    }

    async fn read(eks: &Eks, spec: &ChildSpec<Self>, need: &Need, facts: &mut Facts) -> Result<()> {
        let cluster = &spec.cluster;
        match need {
            Need::Catalogue => {
                facts.catalogue = Fact::from_optional_lookup(Catalogue::read(eks, &spec.name).await)?
            }
            Need::Owned { arns } => {
                facts.owned = Fact::from_lookup(read_associations(eks, cluster, arns).await)?
            }
            Need::Listed => {
                facts.listed = Fact::from_optional_lookup(associations::list(eks, cluster).await)?
            }
        }
        Ok(())
    }

    async fn create(
        eks: &Eks,
        spec: &ChildSpec<Self>,
        new: &Creation<Settings>,
        token: &str,
    ) -> Result<Value> {
        let settings = &new.settings;
        let namespace = settings.namespace();
        let request = eks
            .sdk
            .create_addon()
            .cluster_name(&spec.cluster)
            .addon_name(&new.name)
            .set_addon_version(settings.version.clone())
            .set_configuration_values(settings.configuration.as_ref().map(|it| it.text.clone()))
            .set_service_account_role_arn(settings.service_account_role_arn.clone())
            .set_namespace_config(
                namespace.map(|it| AddonNamespaceConfigRequest::builder().namespace(it).build()),
            )
            .set_pod_identity_associations(associations_to_send(settings)?)
            .set_resolve_conflicts(spec.options.conflicts.map(Conflicts::on_create))
            .set_tags(tags::for_request(&new.tags))
            .client_request_token(token);
        eks.write("CreateAddon", request.send()).await.map_err(|error| without_secrets(error, settings))
    }

    async fn update(eks: &Eks, spec: &ChildSpec<Self>, update: &Update, token: &str) -> Result<Value> {
        let settings = &update.settings;
        let request = eks
            .sdk
            .update_addon()
            .cluster_name(&spec.cluster)
            .addon_name(&spec.name)
            .set_addon_version(settings.version.clone())
            .set_configuration_values(settings.configuration.as_ref().map(|it| it.text.clone()))
            .set_service_account_role_arn(settings.service_account_role_arn.clone())
            .set_pod_identity_associations(associations_to_send(settings)?)
            .set_resolve_conflicts(spec.options.conflicts.map(Conflicts::on_update))
            .client_request_token(token);
        eks.write("UpdateAddon", request.send()).await.map_err(|error| without_secrets(error, settings))
    }
}

/// EKS's refusal may quote the configuration, and a short secret is not masked anywhere else.
fn without_secrets(mut error: Error, sent: &Settings) -> Error {
    if let (Some(message), Some(configuration)) = (&mut error.message, &sent.configuration) {
        *message = masking::without_secrets_of(&configuration.meaning, message);
    }
    error
}

fn associations_to_send(settings: &Settings) -> Result<Option<Vec<AddonPodIdentityAssociations>>> {
    let build = |Association { service_account, role_arn }: &Association| {
        let builder = AddonPodIdentityAssociations::builder().service_account(service_account);
        builder.role_arn(role_arn.as_str()).build().map_err(|why| Error::internal(why.to_string()))
    };
    settings.pod_identity_associations.as_ref().map(|all| all.iter().map(build).collect()).transpose()
}

//! What is special to a Fargate profile, and its requests.

use std::convert::Infallible;

use aws_sdk_eks::types::FargateProfileSelector;
use converge_common::text::list;
use converge_common::{Fact, Result};
use converge_eks::child::{Child, ChildKind, ChildSpec, Context, Creation, Host, PlanOf, Planned};
use converge_eks::{Eks, ec2, tags};
use converge_kube::fargate::Selector;
use serde_json::Value;

use crate::settings::{Facts, Need, Profile, Settings};
use crate::{plan, routes};

impl ChildKind for Profile {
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

    fn node_role(settings: &Settings) -> Option<&String> {
        settings.role_arn.as_ref()
    }

    fn host(settings: &Settings) -> Host {
        let selectors = settings.selectors.as_deref().unwrap_or_default().iter();
        Host::Fargate(
            selectors
                .map(|it| Selector { namespace: it.namespace.clone(), labels: it.labels.clone() })
                .collect(),
        )
    }

    fn cost_of_delete(settings: &Settings) -> String {
        format!("stops its pods in {}", list(settings.namespaces()))
    }

    fn updates(
        _: &Context<'_, Self>,
        _: &Child<Settings>,
        _: &mut PlanOf<Self>,
    ) -> Planned<Self, Vec<Infallible>> {
        Ok(Vec::new())
    }

    async fn read(eks: &Eks, _: &ChildSpec<Self>, need: &Need, facts: &mut Facts) -> Result<()> {
        match need {
            Need::Subnets(ids) => facts.subnets = Fact::from_lookup(ec2::subnets(&eks.aws, ids).await)?,
            Need::PublicSubnets { vpc, ids } => {
                facts.public_subnets = Fact::from_lookup(routes::public_subnets(&eks.aws, vpc, ids).await)?;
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
        let Settings { role_arn, subnets, selectors } = &new.settings;
        let selectors = selectors.as_deref().unwrap_or_default().iter().map(|selector| {
            // Sent even when empty, as community.aws sends them, so that results read the same.
            let labels = Some(selector.labels.clone().into_iter().collect());
            FargateProfileSelector::builder().namespace(&selector.namespace).set_labels(labels).build()
        });
        let request = eks
            .sdk
            .create_fargate_profile()
            .cluster_name(&spec.cluster)
            .fargate_profile_name(&new.name)
            .set_pod_execution_role_arn(role_arn.clone())
            .set_subnets(subnets.as_ref().map(|subnets| subnets.to_vec()))
            .set_selectors(Some(selectors.collect()))
            .set_tags(tags::for_request(&new.tags))
            .client_request_token(token);
        eks.write("CreateFargateProfile", request.send()).await
    }

    async fn update(_: &Eks, _: &ChildSpec<Self>, update: &Infallible, _: &str) -> Result<Value> {
        match *update {}
    }
}

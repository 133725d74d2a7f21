//! The arguments that describe a live cluster's Karpenter.

use std::collections::BTreeSet;

use converge_common::{Fields, Result, fields};
use converge_eks::Eks;
use futures_util::future::try_join;
use serde_json::json;

use crate::discovery::{self, Discovery};
use crate::names::role_name;
use crate::simple::Simple;
use crate::survey::Survey;

/// All arguments but `cluster_name` and `tags`. `None` means that this module has not set Karpenter up there.
pub async fn export(eks: &Eks, cluster: &str) -> Result<Option<Fields>> {
    let survey = Box::pin(Survey::read(eks, cluster)).await?;
    let Some(controller) = survey.own_controllers().next() else { return Ok(None) };
    let tagged = async |of| {
        let have = Discovery { site: &survey.site, of, wanted: BTreeSet::new() }.observe(eks).await;
        have.map(|have| Vec::from_iter(have.found.into_keys()))
    };
    let (subnets, groups) =
        try_join(Box::pin(tagged(discovery::SUBNETS)), Box::pin(tagged(discovery::GROUPS))).await?;
    let account = controller.service_account();
    let mut arguments = fields::of(json!({
        "namespace": account.as_ref().map(|it| &it.namespace),
        "service_account": account.as_ref().map(|it| &it.name),
        "identity": controller.identity,
        "node_role": survey.given_node_role().map(role_name),
        "subnets": subnets,
        "security_groups": groups,
        "permissions_boundary": controller.role.boundary,
    }));
    arguments.retain(|_, value| !value.is_null());
    Ok(Some(arguments))
}

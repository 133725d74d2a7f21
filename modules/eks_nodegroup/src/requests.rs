//! Turns planned writes into EKS requests.

use aws_sdk_eks::types as sdk;
use converge_common::{Error, Result, Retry};
use converge_eks::Eks;
use converge_eks::child::{ChildSpec, Creation};
use converge_eks::tags::for_request;
use serde_json::Value;

use crate::group::Nodegroup;
use crate::policies::{NodeRepair, RepairOverride, UpdateConfig, WarmPool};
use crate::settings::{Origin, Scaling, Settings, Taint, Template};
use crate::update::{ConfigChange, Roll};

pub async fn create(eks: &Eks, cluster: &str, creation: &Creation<Settings>, token: &str) -> Result<Value> {
    let new = &creation.settings;
    let remote_access = new.remote_access.as_ref().map(|access| {
        sdk::RemoteAccessConfig::builder()
            .set_ec2_ssh_key(access.ec2_ssh_key.clone())
            .set_source_security_groups(access.source_sg.clone().filter(|groups| !groups.is_empty()))
            .build()
    });
    let request = eks
        .sdk
        .create_nodegroup()
        .cluster_name(cluster)
        .nodegroup_name(&creation.name)
        .set_node_role(new.node_role.clone())
        .set_subnets(new.subnets.clone().map(Vec::from_iter))
        .scaling_config(scaling(new.scaling_config))
        .set_update_config(new.update_config.as_ref().map(update_config))
        .set_labels(new.labels.as_ref().and_then(for_request))
        .set_taints(taints(new.taints.iter().flatten()))
        .set_version(new.version.clone())
        .set_release_version(new.release_version.clone())
        .set_launch_template(new.launch_template.as_ref().map(template))
        .set_instance_types(new.instance_types.clone())
        .set_ami_type(new.ami_type_to_send().map(|it| it.as_str().into()))
        .set_capacity_type(new.capacity_type.as_deref().map(Into::into))
        .set_disk_size(new.disk_size)
        .set_remote_access(remote_access)
        .set_node_repair_config(new.node_repair_config.as_ref().map(node_repair))
        .set_warm_pool_config(new.warm_pool_config.as_ref().map(warm_pool))
        .set_tags(for_request(&creation.tags))
        .client_request_token(token);
    eks.write("CreateNodegroup", request.send())
        .await
        .map_err(|error| or_lag(error, new.launch_template.as_ref()))
}

pub async fn configure(
    eks: &Eks,
    cluster: &str,
    group: &str,
    change: &ConfigChange,
    token: &str,
) -> Result<Value> {
    let labels = sdk::UpdateLabelsPayload::builder()
        .set_add_or_update_labels(for_request(&change.set_labels))
        .set_remove_labels(Some(change.remove_labels.clone()).filter(|keys| !keys.is_empty()))
        .build();
    let taints = sdk::UpdateTaintsPayload::builder()
        .set_add_or_update_taints(taints(&change.set_taints))
        .set_remove_taints(taints(&change.remove_taints))
        .build();
    let request = eks
        .sdk
        .update_nodegroup_config()
        .cluster_name(cluster)
        .nodegroup_name(group)
        .set_scaling_config(change.scaling.map(scaling))
        .set_update_config(change.update_config.as_ref().map(update_config))
        .set_node_repair_config(change.node_repair.as_ref().map(node_repair))
        .set_warm_pool_config(change.warm_pool.as_ref().map(warm_pool))
        .set_labels(Some(labels).filter(|it| it.add_or_update_labels.is_some() || it.remove_labels.is_some()))
        .set_taints(Some(taints).filter(|it| it.add_or_update_taints.is_some() || it.remove_taints.is_some()))
        .client_request_token(token);
    eks.write("UpdateNodegroupConfig", request.send()).await
}

pub async fn roll(eks: &Eks, spec: &ChildSpec<Nodegroup>, roll: &Roll, token: &str) -> Result<Value> {
    let request = eks
        .sdk
        .update_nodegroup_version()
        .cluster_name(&spec.cluster)
        .nodegroup_name(&spec.name)
        .set_version(roll.version.clone())
        .set_release_version(roll.release.clone())
        .set_launch_template(roll.template.as_ref().map(template))
        .set_force(spec.options.force.then_some(true))
        .client_request_token(token);
    eks.write("UpdateNodegroupVersion", request.send())
        .await
        .map_err(|error| or_lag(error, roll.template.as_ref()))
}

/// EKS can be slow to see a template or a version that EC2 has only just shown.
fn or_lag(error: Error, template: Option<&Template>) -> Error {
    let is_unseen = error.says("launch template") && error.says("could not be found");
    if is_unseen && template.is_some_and(|it| it.origin == Origin::Ours) {
        error.with_retry(Retry::Lag)
    } else {
        error
    }
}

fn scaling(sizes: Scaling) -> sdk::NodegroupScalingConfig {
    sdk::NodegroupScalingConfig::builder()
        .set_min_size(sizes.min_size)
        .set_max_size(sizes.max_size)
        .set_desired_size(sizes.desired_size)
        .build()
}

fn update_config(config: &UpdateConfig) -> sdk::NodegroupUpdateConfig {
    sdk::NodegroupUpdateConfig::builder()
        .set_max_unavailable(config.max_unavailable)
        .set_max_unavailable_percentage(config.max_unavailable_percentage)
        .set_update_strategy(config.update_strategy.as_deref().map(Into::into))
        .build()
}

fn template(template: &Template) -> sdk::LaunchTemplateSpecification {
    sdk::LaunchTemplateSpecification::builder()
        .set_id(template.id.clone())
        .set_name(template.name.clone())
        .set_version(template.version.clone())
        .build()
}

fn taints<'a>(taints: impl IntoIterator<Item = &'a Taint>) -> Option<Vec<sdk::Taint>> {
    let convert = |taint: &Taint| {
        let value = Some(taint.value.clone()).filter(|value| !value.is_empty());
        sdk::Taint::builder().key(&taint.key).set_value(value).effect(taint.effect.as_str().into()).build()
    };
    Some(taints.into_iter().map(convert).collect::<Vec<_>>()).filter(|taints| !taints.is_empty())
}

fn node_repair(repair: &NodeRepair) -> sdk::NodeRepairConfig {
    let convert = |rule: &RepairOverride| {
        sdk::NodeRepairConfigOverrides::builder()
            .node_monitoring_condition(&rule.node_monitoring_condition)
            .node_unhealthy_reason(&rule.node_unhealthy_reason)
            .min_repair_wait_time_mins(rule.min_repair_wait_time_mins)
            .repair_action(rule.repair_action.as_str().into())
            .build()
    };
    let overrides = repair.node_repair_config_overrides.as_ref();
    sdk::NodeRepairConfig::builder()
        .set_enabled(repair.enabled)
        .set_max_unhealthy_node_threshold_count(repair.max_unhealthy_node_threshold_count)
        .set_max_unhealthy_node_threshold_percentage(repair.max_unhealthy_node_threshold_percentage)
        .set_max_parallel_nodes_repaired_count(repair.max_parallel_nodes_repaired_count)
        .set_max_parallel_nodes_repaired_percentage(repair.max_parallel_nodes_repaired_percentage)
        .set_node_repair_config_overrides(overrides.map(|all| all.iter().map(convert).collect()))
        .build()
}

fn warm_pool(pool: &WarmPool) -> sdk::WarmPoolConfig {
    sdk::WarmPoolConfig::builder()
        .set_enabled(pool.enabled)
        .set_min_size(pool.min_size)
        .set_max_group_prepared_capacity(pool.max_group_prepared_capacity)
        .set_pool_state(pool.pool_state.as_deref().map(Into::into))
        .set_reuse_on_scale_in(pool.reuse_on_scale_in)
        .build()
}

//! Putting things in a VPC, as Kubernetes' controllers would through calls that are not simulated.

use serde_json::{Value, json};

use super::store::BalancerType;
use super::{Kind, Resource, arn, contents};
use crate::network::{OTHER_SG_NODES, SG_NODES, VPC};
use crate::state::State;

/// Stores a resource and returns its id. A load balancer or an instance comes with a network interface.
pub(crate) fn add(state: &mut State, region: &str, described: Value) -> Result<String, String> {
    let mut resource: Resource = serde_json::from_value(described).map_err(|error| error.to_string())?;
    let all = contents(state, region);
    if let Some(rule) = resource.rule() {
        let holder = all.iter().find(|other| other.is_group(&rule.group));
        resource.vpc = holder.ok_or(format!("there is no security group {}", rule.group))?.vpc.clone();
    }
    if !state.networks.of(region).has_vpc(&resource.vpc) {
        return Err(format!("there is no VPC {}", resource.vpc));
    }
    let groups = match &resource.kind {
        Kind::NetworkInterface { groups, .. } | Kind::Instance { groups, .. } => groups.clone(),
        Kind::LoadBalancer(balancer) => balancer.groups.clone(),
        _ => vec![],
    };
    let is_here = |id: &&String| {
        let association = Kind::GroupAssociation { group: (*id).clone() };
        all.iter().any(|other| other.vpc == resource.vpc && (other.is_group(id) || other.kind == association))
    };
    if let Some(missing) = groups.iter().find(|id| !is_here(id)) {
        return Err(format!("{} has no security group {missing}", resource.vpc));
    }
    if let Kind::LoadBalancer(balancer) = &mut resource.kind {
        balancer.created = state.creation_time();
    }

    state.network_history.clear();
    let network = state.networks.of_mut(region);
    network.serial += 1;
    if resource.id.is_empty() {
        resource.id = new_id(&resource.kind, region, network.serial);
    }
    let (id, vpc) = (resource.id.clone(), resource.vpc.clone());
    if all.iter().any(|other| other.id == id) {
        return Err(format!("{id} exists already"));
    }
    // A load balancer's interfaces are described by the end of its ARN, or a classic one's by its name
    // (terraform-provider-aws, `elbv2/load_balancer.go`).
    let description = match resource.kind {
        Kind::LoadBalancer(_) => Some(format!("ELB {}", id.rsplit(":loadbalancer/").next().unwrap_or(""))),
        Kind::Instance { .. } => Some(String::new()),
        _ => None,
    };
    network.resources.insert(id.clone(), resource);
    if let Some(description) = description {
        let interface = json!({
            "kind": "network_interface", "vpc": vpc, "description": description, "groups": groups, "attached_to": id,
        });
        add(state, region, interface)?;
    }
    Ok(id)
}

fn new_id(kind: &Kind, region: &str, serial: u64) -> String {
    let of_ec2 = |prefix: &str| format!("{prefix}-0d{serial:015x}");
    let of_elb =
        |path: &str, name: &str| arn("elasticloadbalancing", region, &format!("{path}/{name}/{serial:016x}"));
    match kind {
        Kind::SecurityGroup { .. } => of_ec2("sg"),
        Kind::Rule(_) => of_ec2("sgr"),
        Kind::GroupAssociation { .. } => of_ec2("association"),
        Kind::NetworkInterface { .. } => of_ec2("eni"),
        Kind::Instance { .. } => of_ec2("i"),
        Kind::TargetGroup { name } => of_elb("targetgroup", name),
        Kind::LoadBalancer(balancer) => match balancer.r#type {
            BalancerType::Classic => balancer.name.clone(),
            BalancerType::Application => of_elb("loadbalancer/app", &balancer.name),
            BalancerType::Network => of_elb("loadbalancer/net", &balancer.name),
            BalancerType::Gateway => of_elb("loadbalancer/gwy", &balancer.name),
        },
    }
}

/// What a cluster with a Service of each kind and an Ingress leaves, marked as kubernetes/cloud-provider-aws,
/// aws-load-balancer-controller and amazon-vpc-cni-k8s mark it. Returns the ids.
pub(crate) fn add_leftovers(
    state: &mut State,
    region: &str,
    cluster: &str,
    vpc: &str,
) -> Result<Vec<String>, String> {
    let nodes = if vpc == VPC { SG_NODES } else { OTHER_SG_NODES };
    let is_cluster_group = |group: &Resource| {
        group.vpc == vpc && group.tags.get("aws:eks:cluster-name").is_some_and(|name| name == cluster)
    };
    let cluster_group = contents(state, region).into_iter().find(is_cluster_group);
    let cluster_group = cluster_group.map_or(nodes.into(), |group| group.id);
    let owned = json!({format!("kubernetes.io/cluster/{cluster}"): "owned"});
    let controlled = json!({"elbv2.k8s.aws/cluster": cluster});
    let name = format!("a{:08x}", state.networks.of(region).serial);

    let mut ids = vec![];
    let mut put = |tags: &Value, mut resource: Value| {
        (resource["vpc"], resource["tags"]) = (vpc.into(), tags.clone());
        add(state, region, resource).inspect(|id| ids.push(id.clone()))
    };
    let group = put(&owned, json!({"kind": "security_group", "name": format!("k8s-elb-{name}")}))?;
    put(&json!({}), json!({"kind": "rule", "group": nodes, "peer": group}))?;
    put(&owned, json!({"kind": "load_balancer", "type": "classic", "name": name, "groups": [group]}))?;

    let group = put(&controlled, json!({"kind": "security_group", "name": format!("k8s-traffic-{name}")}))?;
    let shared = "elbv2.k8s.aws/targetGroupBinding=shared";
    put(
        &json!({}),
        json!({"kind": "rule", "group": cluster_group, "peer": group, "port": 8080, "description": shared}),
    )?;
    for (kind, groups) in [("application", vec![&group]), ("network", vec![])] {
        let name = format!("k8s-{kind}-{name}");
        let targets = put(&controlled, json!({"kind": "target_group", "name": name}))?;
        let balancer = json!({"kind": "load_balancer", "type": kind, "name": name, "groups": groups, "target_groups": [targets]});
        put(&controlled, balancer)?;
    }

    let node = "i-0c000000000000001";
    put(
        &json!({"cluster.k8s.amazonaws.com/name": cluster, "node.k8s.amazonaws.com/instance_id": node}),
        json!({"kind": "network_interface", "description": format!("aws-K8S-{node}"), "groups": [cluster_group]}),
    )?;
    Ok(ids)
}

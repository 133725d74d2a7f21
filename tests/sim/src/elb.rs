//! Both versions of Elastic Load Balancing, as far as finding and deleting. Limits and error codes are
//! those of their API models.

use serde_json::json;

use crate::iam_policy::Permission;
use crate::query::{self, list, numbered, required, tag_members, texts, validation};
use crate::state::State;
use crate::timing::Op;
use crate::vpc::{self, Balancer, Kind, Resource};
use crate::wire::{Refusal, Reply, Request, Result, element, require};

pub(crate) const NAMESPACE: &str = "http://elasticloadbalancing.amazonaws.com/doc/2015-12-01/";
const CLASSIC: &str = "2012-06-01";
const V2: &str = "2015-12-01";

/// A version, an action, its parameters and its handler.
type Route = (&'static str, &'static str, &'static str, fn(&mut State, &Request) -> Result<String>);

const ROUTES: &[Route] = &[
    (CLASSIC, "DescribeLoadBalancers", "LoadBalancerNames Marker PageSize", describe_classic),
    (CLASSIC, "DescribeTags", "LoadBalancerNames", describe_tags),
    (CLASSIC, "DeleteLoadBalancer", "LoadBalancerName", delete_balancer),
    (V2, "DescribeLoadBalancers", "LoadBalancerArns Marker PageSize", describe_v2),
    (V2, "DescribeTargetGroups", "TargetGroupArns Marker PageSize", describe_target_groups),
    (V2, "DescribeLoadBalancerAttributes", "LoadBalancerArn", describe_attributes),
    (V2, "DescribeTags", "ResourceArns", describe_tags),
    (V2, "DeleteLoadBalancer", "LoadBalancerArn", delete_balancer),
    (V2, "DeleteTargetGroup", "TargetGroupArn", delete_target_group),
];

pub(crate) fn handle(state: &mut State, request: &Request, stale: bool) -> Result<Reply> {
    let action = query::action(request);
    let route = ROUTES.iter().find(|route| Some(route.0) == request.param("Version") && route.1 == action);
    let (version, _, parameters, handler) = route.ok_or_else(|| query::unknown_action(request))?;
    query::check_parameters(request, parameters)?;
    let result = vpc::read(state, stale && query::is_read(action), |state| handler(state, request))?;
    Ok(query::reply(state, request, &NAMESPACE.replace(V2, version), Some(result)))
}

/// The name or ARN that a call is about.
pub(crate) fn target(request: &Request) -> &str {
    let names = ["LoadBalancerName", "LoadBalancerArn", "TargetGroupArn"];
    names.iter().find_map(|name| request.param(name)).unwrap_or("")
}

/// Resources are as in the service authorization reference: no Describe call takes one.
pub(crate) fn permissions(request: &Request) -> Vec<Permission> {
    let (service, action) = ("elasticloadbalancing", query::action(request));
    let resource = match target(request) {
        _ if query::is_read(action) => "*".into(),
        name if is_classic(request) => vpc::arn(service, &request.region, &format!("loadbalancer/{name}")),
        arn => arn.into(),
    };
    vec![Permission::new(format!("{service}:{action}"), resource)]
}

fn is_classic(request: &Request) -> bool {
    request.param("Version") == Some(CLASSIC)
}

/// The load balancers and target groups that the request's version of the API knows.
fn visible<'a>(state: &'a State, request: &'a Request) -> impl Iterator<Item = &'a Resource> {
    state.networks.of(&request.region).resources.values().filter(|resource| match &resource.kind {
        Kind::LoadBalancer(balancer) => balancer.is_classic() == is_classic(request),
        Kind::TargetGroup { .. } => !is_classic(request),
        _ => false,
    })
}

fn find<'a>(state: &'a State, request: &'a Request, id: &str) -> Result<&'a Resource> {
    visible(state, request).find(|resource| resource.id == id).ok_or_else(|| {
        match id.contains(":targetgroup/") {
            true => Refusal::new(400, "TargetGroupNotFound", "One or more target groups not found"),
            false => Refusal::new(400, "LoadBalancerNotFound", "One or more load balancers not found"),
        }
    })
}

/// One page of the resources that `selector` names, or of all that `show` has a form for.
fn page(
    state: &State,
    request: &Request,
    (name, selector): (&str, &str),
    show: impl Fn(&Resource) -> Option<String>,
) -> Result<String> {
    let wanted = numbered(request, &format!("{selector}.member"));
    wanted.iter().try_for_each(|id| find(state, request, id).map(drop))?;
    let asked = request.param("PageSize").map_or(400, |text| text.parse().unwrap_or(0));
    require!((1..=400).contains(&asked), validation, "PageSize must be from 1 to 400");
    let after = hex::decode(request.param("Marker").unwrap_or(""))
        .map_err(|_| validation("Invalid marker".into()))?;
    let members: Vec<_> = visible(state, request)
        .filter(|resource| wanted.is_empty() || wanted.contains(&resource.id.as_str()))
        .filter(|resource| resource.id.as_bytes() > &after[..])
        .filter_map(|resource| Some((&resource.id, show(resource)?)))
        .collect();
    let size = asked.min(state.page_size);
    let marker = (members.len() > size).then(|| element("NextMarker", hex::encode(members[size - 1].0)));
    Ok(list(name, members.into_iter().take(size).map(|(_, xml)| xml)) + &marker.unwrap_or_default())
}

fn shared_members(balancer: &Balancer) -> String {
    let created = jiff::Timestamp::from_millisecond((balancer.created * 1000.0).round() as i64);
    element("LoadBalancerName", &balancer.name)
        + &element("CreatedTime", created.unwrap_or_default())
        + &texts("SecurityGroups", &balancer.groups)
}

fn describe_classic(state: &mut State, request: &Request) -> Result<String> {
    page(state, request, ("LoadBalancerDescriptions", "LoadBalancerNames"), |resource| {
        Some(shared_members(resource.balancer()?) + &element("VPCId", &resource.vpc))
    })
}

fn describe_v2(state: &mut State, request: &Request) -> Result<String> {
    page(state, request, ("LoadBalancers", "LoadBalancerArns"), |resource| {
        let balancer = resource.balancer()?;
        let xml = [
            element("LoadBalancerArn", &resource.id),
            shared_members(balancer),
            element("VpcId", &resource.vpc),
            element("Type", json!(balancer.r#type).as_str()?),
            "<State><Code>active</Code></State>".into(),
        ];
        Some(xml.concat())
    })
}

/// The load balancers that forward to a target group.
fn users<'a>(state: &'a State, request: &'a Request, arn: &'a String) -> impl Iterator<Item = &'a String> {
    let uses = |resource: &&Resource| resource.balancer().is_some_and(|one| one.target_groups.contains(arn));
    visible(state, request).filter(uses).map(|resource| &resource.id)
}

fn describe_target_groups(state: &mut State, request: &Request) -> Result<String> {
    page(state, request, ("TargetGroups", "TargetGroupArns"), |resource| {
        let Kind::TargetGroup { name } = &resource.kind else { return None };
        let xml = [
            element("TargetGroupArn", &resource.id),
            element("TargetGroupName", name),
            element("VpcId", &resource.vpc),
            texts("LoadBalancerArns", users(state, request, &resource.id)),
        ];
        Some(xml.concat())
    })
}

fn describe_attributes(state: &mut State, request: &Request) -> Result<String> {
    let resource = find(state, request, required(request, "LoadBalancerArn")?)?;
    let protected = resource.balancer().is_some_and(|balancer| balancer.protected);
    let attributes =
        [("load_balancing.cross_zone.enabled", true), ("deletion_protection.enabled", protected)];
    Ok(list("Attributes", attributes.map(|(key, value)| element("Key", key) + &element("Value", value))))
}

/// It takes up to 20 resources, and one that is missing fails the whole call.
fn describe_tags(state: &mut State, request: &Request) -> Result<String> {
    let member = if is_classic(request) { "LoadBalancerName" } else { "ResourceArn" };
    let ids = numbered(request, &format!("{member}s.member"));
    require!((1..=20).contains(&ids.len()), validation, "{member}s must have from 1 to 20 members");
    let describe = |id| Ok(element(member, id) + &list("Tags", tag_members(&find(state, request, id)?.tags)));
    Ok(list("TagDescriptions", ids.into_iter().map(describe).collect::<Result<Vec<_>>>()?))
}

/// Deleting one that is missing succeeds. Its interfaces outlast it (terraform-provider-aws waits for them),
/// and so does its hold on its target groups (aws-load-balancer-controller retries their delete).
fn delete_balancer(state: &mut State, request: &Request) -> Result<String> {
    let id = required(request, if is_classic(request) { "LoadBalancerName" } else { "LoadBalancerArn" })?;
    let Some(balancer) = find(state, request, id).ok().and_then(Resource::balancer).cloned() else {
        return Ok(String::new());
    };
    require!(
        !balancer.protected || balancer.is_classic(),
        |message| Refusal::new(400, "OperationNotPermitted", message),
        "Load balancer '{id}' cannot be deleted because deletion protection is enabled"
    );
    require!(
        !balancer.endpoint_service,
        in_use,
        "Load balancer '{id}' cannot be deleted because it is currently associated with another service"
    );
    // A classic one's name is free at once, so its interfaces must not pass for a successor's.
    let (region, holder) = (request.region.clone(), format!("deleted {id}"));
    let network = vpc::change(state, &region);
    network.remove(id);
    for resource in network.resources.values_mut() {
        if let Kind::NetworkInterface { attached_to: Some(attached_to), .. } = &mut resource.kind
            && attached_to == id
        {
            attached_to.clone_from(&holder);
        }
    }
    balancer.target_groups.iter().for_each(|arn| state.open_spell(Op::TargetGroupRelease, arn));
    state.start(Op::LoadBalancerRelease, "", &balancer.name, move |state, _| {
        vpc::release_interfaces(state, &region, &holder);
    });
    Ok(String::new())
}

fn in_use(message: String) -> Refusal {
    Refusal::new(400, "ResourceInUse", message)
}

/// The model has no error for one that is missing.
fn delete_target_group(state: &mut State, request: &Request) -> Result<String> {
    let arn = required(request, "TargetGroupArn")?.to_owned();
    if find(state, request, &arn).is_ok_and(|resource| resource.balancer().is_none()) {
        let lags = !request.direct && state.spell(Op::TargetGroupRelease, &arn).is_some();
        require!(
            !lags && users(state, request, &arn).next().is_none(),
            in_use,
            "Target group '{arn}' is currently in use by a listener or a rule"
        );
        vpc::change(state, &request.region).remove(&arn);
    }
    Ok(String::new())
}

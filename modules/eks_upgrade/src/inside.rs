//! What only Kubernetes knows of a route: budgets, kubelets, self-managed add-ons and Fargate's pods.

use std::collections::BTreeSet;

use converge_common::text::{count, list};
use converge_common::{Result, Run, Timeout};
use converge_eks::names::{MOST_MINORS_BEHIND, minor};
use converge_eks::{Eks, Resource};
use converge_kube::model::Node;
use converge_kube::{Asked, Kube, Type, View, drain, fargate};
use serde_json::Value;

use crate::params::Spec;
use crate::route::{KUBE_PROXY, Route, kubernetes};
use crate::survey::{Survey, name_of};

/// What EKS installs in a new cluster, with the add-on that can take each over.
const BUILT_IN: [(&str, Type, &str); 3] = [
    (KUBE_PROXY, Type::DAEMON_SET, "kube-proxy"),
    ("vpc-cni", Type::DAEMON_SET, "aws-node"),
    ("coredns", Type::DEPLOYMENT, "coredns"),
];

pub struct Inside {
    pub view: View,
    /// The add-ons that run although EKS does not manage them, each with its image.
    pub self_managed: Vec<(&'static str, String)>,
}

impl Inside {
    /// It asks nothing if there is nothing to do, or the task says not to.
    pub async fn ask(eks: &Eks, spec: &Spec, survey: &Survey, route: &Route) -> Result<Asked<Self>> {
        if !spec.use_kubernetes || route.hops.is_empty() {
            return Ok(Asked::NotYet);
        }
        Asked::from_lookup(async { Self::read(&eks.kube(&survey.cluster)?, survey).await }.await)
    }

    async fn read(kube: &Kube, survey: &Survey) -> Result<Self> {
        let (view, mut self_managed) = (View::for_upgrade(kube).await?, Vec::new());
        for (addon, kind, name) in BUILT_IN {
            if !survey.addons.contains_key(&Resource::Addon(addon.to_owned()))
                && let Some(found) = kube.get::<Value>(&kind.named("kube-system", name)).await?
            {
                let image = found["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
                self_managed.push((addon, image.unwrap_or_default().to_owned()));
            }
        }
        Ok(Self { view, self_managed })
    }
}

/// The minor of a version such as `v1.34.0-eks-abc`.
pub fn minor_of(version: &str) -> Option<u32> {
    let mut parts = version.trim_start_matches('v').split(['.', '-']);
    minor(&format!("{}.{}", parts.next()?, parts.next()?))
}

/// Adds to the route's refusals and warnings.
pub fn check(spec: &Spec, survey: &Survey, asked: &Asked<Inside>, route: &mut Route) {
    let skipped = "disruption budgets, kubelets and self-managed add-ons were not checked";
    let inside = asked.or_warn((), skipped, &mut route.warnings).ok().flatten();
    if !route.hops.is_empty()
        && !survey.profiles.is_empty()
        && (inside.is_none() || !spec.restarts_fargate_pods)
    {
        let profiles = list(survey.profiles.iter().map(|(profile, _)| profile.to_string()));
        route.warnings.push(format!(
            "Fargate pods keep their Kubernetes version until they are restarted; restart those of {profiles}"
        ));
    }
    let Some(inside) = inside else { return };
    let rolls = route.moves().filter(|step| matches!(step.resource, Resource::Nodegroup(_)));
    let rolling: BTreeSet<_> = rolls.map(|step| step.resource.clone()).collect();
    for group in rolling.iter().filter(|_| !spec.force) {
        if let Some(obstacle) = drain::blocks_roll(&inside.view, name_of(group)) {
            let remedy =
                "mend the budget, add the group to `skip_nodegroups`, or override it with `force: true`";
            route.refusals.push(format!("the roll of {group} would fail: {obstacle}; {remedy}"));
        }
    }
    if route.moves_control_plane() {
        check_kubelets(spec, &inside.view, &rolling, route);
        check_self_managed(inside, route);
    }
}

fn check_kubelets(spec: &Spec, view: &View, rolling: &BTreeSet<Resource>, route: &mut Route) {
    let unrestartable = fargate::unrestartable_nodes(view);
    let falls_behind = |node: &&Node| {
        let group = node.group().map(|name| Resource::Nodegroup(name.to_owned()));
        let is_restarted =
            spec.restarts_fargate_pods && node.is_fargate() && !unrestartable.contains(node.name.as_str());
        // What is restarted after each hop has only the first to get through.
        let furthest = if is_restarted { route.from + 1 } else { route.to };
        let Some(at) = minor_of(&node.kubelet) else { return false };
        // A skipped group whose own version shows the same has been judged by that.
        let is_judged = |group: &Resource| route.end.get(group).and_then(|it| minor(it)) == Some(at);
        at + MOST_MINORS_BEHIND < furthest && !group.is_some_and(|it| rolling.contains(&it) || is_judged(&it))
    };
    let behind: Vec<_> = view.nodes.iter().filter(falls_behind).collect();
    if behind.is_empty() {
        return;
    }
    let named = list(behind.iter().take(5).map(|node| format!("{} ({})", node.name, node.kubelet)));
    route.refusals.push(format!(
        "{} that this task does not move would be more than three minors behind {}, such as {named}; replace \
         those or restart their Fargate pods first, or give a lower `version`",
        count(behind.len(), "node"),
        kubernetes(route.to)
    ));
}

fn check_self_managed(inside: &Inside, route: &mut Route) {
    let mut staying = Vec::new();
    for (addon, image) in &inside.self_managed {
        let tag = image.split('@').next().and_then(|name| name.rsplit_once(':')).map_or("", |(_, tag)| tag);
        if *addon == KUBE_PROXY && minor_of(tag).is_some_and(|at| at + MOST_MINORS_BEHIND < route.to) {
            route.refusals.push(format!(
                "kube-proxy is self-managed and at {tag}, more than three minors behind {}; update it, hand it to \
                 EKS with eks_addon, or give a lower `version`",
                kubernetes(route.to)
            ));
        } else {
            staying.push(if tag.is_empty() { (*addon).to_owned() } else { format!("{addon} ({tag})") });
        }
    }
    if !staying.is_empty() {
        route.warnings.push(format!(
            "these add-ons are self-managed, so they stay as they are: {}; eks_addon hands one to EKS",
            list(staying)
        ));
    }
}

/// Waits while another run drains a node group, and says whether one did.
pub async fn await_drains(run: &Run<'_>, eks: &Eks, survey: &Survey) -> Result<bool> {
    run.wait_until(Timeout::Update, "another run's drain to end", async || {
        eks.poll_drain(&survey.cluster).await
    })
    .await
}

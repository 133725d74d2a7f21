//! The teardown: the cluster with all in it, what it left in its VPC, and then what the platform made for it.

use std::collections::BTreeSet;

use converge_common::{Error, Fields, Graph, Part, Report, Result, Run, State, fields, reads};
use converge_eks::access::same_identity;
use converge_eks::{Cluster, Eks, Resource, ec2};
use futures_util::future::try_join4;
use serde_json::{Value, json};

use crate::document::{Document, supply};
use crate::marks::Site;
use crate::report::Kept;
use crate::roles::Role;
use crate::survey;

const LEFTOVERS: [&str; 4] = ["instances", "load_balancers", "network_interfaces", "security_groups"];

pub async fn destroy(run: &Run<'_>, eks: &Eks, document: &Document) -> Result<Report> {
    let bucket = document.params.state_bucket.as_ref().and_then(|bucket| bucket.get("name")?.as_str());
    let mut kept = Kept {
        state_bucket: bucket.map(str::to_owned),
        log_group: format!("/aws/eks/{}/cluster", document.name()),
        ..Kept::default()
    };
    let planning = async { Graph::plan(run, Box::pin(parts(run, eks, document, &mut kept)).await?).await };
    let results = reads::sharing(planning).await?.carry_out(run).await?;
    kept.volumes = results.field("cluster", "volumes_left");
    Ok(fields::of(json!({"kept": kept})).into())
}

/// What other tasks have made for the cluster is noted in `kept`.
async fn parts<'a>(
    run: &Run<'_>,
    eks: &'a Eks,
    document: &'a Document,
    kept: &mut Kept,
) -> Result<Vec<Part<'a>>> {
    let name = document.name();
    let providers = Box::pin(survey::providers(eks, name, State::Absent));
    let (cluster, roles, providers, caller) =
        try_join4(eks.find_parent(name), Role::list(eks, name), providers, eks.aws.caller()).await?;
    let site = survey::site(eks, name, &caller.arn);
    let absent = |mut arguments: Fields, key: &str| -> Value {
        arguments.extend([("state".to_owned(), json!(State::Absent)), (key.to_owned(), name.into())]);
        arguments.into()
    };

    let vpc = vpc(eks, document, cluster.as_ref()).await?;
    if let Some(cluster) = cluster.as_ref().filter(|it| !site.has_marked(&it.tags)) {
        require_adopted(document, cluster, &site, &roles)?;
        run.warn(format!("the platform did not make {}, and deletes it as an adopted cluster", cluster.arn));
    }

    let mut later = Vec::new();
    match vpc {
        Some(vpc) => {
            let arguments = absent(fields::of(json!({"vpc_id": vpc, "kinds": LEFTOVERS})), "cluster_name");
            later.push(Part::module("leftovers", eks_leftovers::as_part, arguments));
        }
        None if document.params.subnets.is_none() => {
            run.warn(
                "the cluster is gone and `subnets` is not given, so its VPC was not searched for leftovers",
            );
        }
        None => {}
    }
    kept.karpenter = document.params.karpenter.is_none() && survey::has_others_karpenter(eks, name).await?;
    if !kept.karpenter {
        let part =
            Part::of::<eks_karpenter::Karpenter<true>>("karpenter", absent(Fields::new(), "cluster_name"));
        later.push(part.after(["leftovers"]));
    }
    // A cluster that goes between the two lookups has its provider found by both.
    let urls = |are_ours: bool| -> BTreeSet<String> {
        providers
            .iter()
            .filter(|(_, tags)| site.has_marked(tags) == are_ours)
            .map(|it| it.0.clone())
            .collect()
    };
    let ours = urls(true);
    kept.oidc_providers = urls(false).into_iter().collect();
    later.push(Part::new("oidc_provider", async move |run, _| {
        for url in &ours {
            eks_oidc_provider::as_part(json!({"url": url, "state": State::Absent}), run).await?;
        }
        Ok(Report::default())
    }));
    later.extend(
        roles.iter().map(|role| role.removal(eks, &site).after(["leftovers", "karpenter", "oidc_provider"])),
    );
    if let Some(given) = &document.params.kubeconfig {
        let arguments = absent(given.clone(), "name");
        later.push(Part::of::<eks_kubeconfig::Kubeconfig>("kubeconfig", arguments).at("kubeconfig"));
    }

    let mut arguments = fields::of(json!({"cascade": true}));
    for argument in ["deletion_protection", "use_kubernetes", "wait_timeout"] {
        supply(&mut arguments, argument, document.of_cluster(argument));
    }
    document.pass_kubernetes(&mut arguments);
    let first = Part::module("cluster", eks_cluster::as_part, absent(arguments, "name")).at("cluster");
    // Every guard knows a cluster that is being deleted, and plans to wait for it.
    let going = json!({"status": "DELETING", "deletion_protection": false});
    let later = later
        .into_iter()
        .map(|it| it.after(["cluster"]).foreseeing(Resource::Cluster.key(name), going.clone()));
    Ok([first].into_iter().chain(later).collect())
}

/// Refuses a cluster that the platform did not make, if the document plainly describes another.
fn require_adopted(document: &Document, cluster: &Cluster, site: &Site, roles: &[Role]) -> Result<()> {
    let refuse = |sign: &str, argument: &str| {
        let cause = format!(
            "the platform did not make {}, which {sign}, so it may be another cluster of this name; \
             if it is the one to destroy, state its own `{argument}`",
            cluster.arn
        );
        Err(Error::refused(cause).at(argument))
    };
    let mut subnets = document.params.subnets.iter().flatten().map(|id| &id.0).peekable();
    if subnets.peek().is_some() && !subnets.any(|id| cluster.resources_vpc_config.subnet_ids.contains(id)) {
        return refuse("has none of `subnets`", "subnets");
    }
    let supplied = Role::of_cluster(site);
    match document.of_cluster("role_arn").as_str().map(str::trim).filter(|arn| !arn.is_empty()) {
        Some(arn) if !same_identity(arn, &cluster.role_arn) => {
            refuse("has another role than `cluster.role_arn`", "cluster.role_arn")
        }
        None if roles.contains(&supplied) && !supplied.is(site, &cluster.role_arn) => {
            refuse("does not have the role that the platform made for its cluster", "cluster.role_arn")
        }
        _ => Ok(()),
    }
}

/// The VPC that the cluster is in, or was.
async fn vpc(eks: &Eks, document: &Document, cluster: Option<&Cluster>) -> Result<Option<String>> {
    match (cluster, &document.params.subnets) {
        (Some(cluster), ids) => {
            let config = &cluster.resources_vpc_config;
            let ids: Vec<&String> = ids.iter().flatten().map(|id| &id.0).collect();
            // A name is not an identity: with the wrong region or account, this would be another cluster.
            if let Some(vpc) = &config.vpc_id
                && !ids.is_empty()
                && !config.subnet_ids.iter().any(|id| ids.contains(&id))
                && ec2::subnets(&eks.aws, ids).await?.iter().all(|subnet| subnet.vpc != *vpc)
            {
                let cause = format!(
                    "{} is in {vpc}, which has none of `subnets`, so it may be another cluster of this name; \
                     check the region and the account, or correct `subnets`",
                    cluster.arn
                );
                return Err(Error::refused(cause).at("subnets"));
            }
            Ok(config.vpc_id.clone())
        }
        (None, Some(ids)) if !ids.is_empty() => {
            Ok(ec2::subnets(&eks.aws, ids.iter().map(|id| &id.0)).await?.into_iter().next().map(|it| it.vpc))
        }
        (None, _) => Ok(None),
    }
}

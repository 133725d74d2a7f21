//! The parts that set Karpenter up.

use std::collections::BTreeSet;

use converge_common::tags::Wanted;
use converge_common::{Effect, Error, Graph, Kind, Part, Report, Result, Run, State, fields};
use converge_eks::access::{self, same_identity};
use converge_eks::{Eks, Resource};
use converge_iam::Iam;
use serde_json::{Value, json};

use crate::discovery::{self, Discovery};
use crate::names::{NAMESPACE_TAG, SERVICE_ACCOUNT_TAG, Site, role_name};
use crate::params::{Identity, Params, Returns};
use crate::queue::Queue;
use crate::rule::{EVENTS, Rule};
use crate::simple::{self, Simple};
use crate::spot::SpotRole;
use crate::survey::{Role, ServiceAccount, Survey};
use crate::{binding, controller_policy, roles};

const AGENT: &str = "eks-pod-identity-agent";
const PROVIDER: &str = "oidc_provider";

/// The arguments, with what they omit taken from the last run.
struct Setup<'a> {
    eks: &'a Eks,
    site: &'a Site,
    identity: Identity,
    account: ServiceAccount,
    node_role_arn: String,
    boundary: Option<&'a str>,
    tags: Wanted,
}

pub async fn converge(
    params: &Params,
    survey: &Survey,
    eks: &Eks,
    run: &Run<'_>,
    in_platform: bool,
) -> Result<Report> {
    let (site, last) = (&survey.site, survey.own_controllers().next());
    let last_account = last.and_then(|it| it.service_account());
    let last_account =
        last_account.unwrap_or(ServiceAccount { namespace: "kube-system".into(), name: "karpenter".into() });
    let (node_role_arn, obstacle) = find_node_role(params, survey, eks).await?;
    let setup = Setup {
        eks,
        site,
        identity: params.identity.or(last.map(|it| it.identity)).unwrap_or_default(),
        account: ServiceAccount {
            namespace: params.namespace.clone().unwrap_or(last_account.namespace),
            name: params.service_account.clone().unwrap_or(last_account.name),
        },
        node_role_arn,
        // A role that takes another's place is held to the same limit.
        boundary: params.permissions_boundary.as_deref().or(last.and_then(|it| it.role.boundary.as_deref())),
        tags: site.tags(&run.common().tags),
    };

    let mut parts = Vec::from_iter(obstacle.map(|error| obstacle_part(&setup.node_role_arn, error)));
    parts.extend(setup.nodes(survey)?);
    parts.extend(setup.controller(survey, params.force)?);
    parts.extend(setup.interruptions());
    parts.extend(setup.discovery(params));
    parts.push(SpotRole.part(eks));
    if setup.identity == Identity::Irsa && !in_platform {
        // The provider is the whole cluster's, so it gets none of this task's tags.
        parts.push(Part::module(PROVIDER, eks_oidc_provider::as_part, json!({"cluster_name": site.cluster})));
    }
    let graph = Graph::plan(run, parts).await?;
    if let Some(old) = survey.node_role_in_use().filter(|old| !same_identity(old, &setup.node_role_arn)) {
        run.warn(format!(
            "Karpenter can no longer give nodes the role {}, so change `spec.role` in its EC2NodeClasses; that role and \
             its access entry stay for the nodes that run",
            role_name(old)
        ));
    }
    let binds = graph.effects(&binding::association_path(&setup.account)).contains(&Effect::Create);
    if binds && !in_platform && lacks_agent(survey, eks).await? {
        run.warn(format!(
            "the controller gets its role only once the cluster has the add-on {AGENT}; see eks_addon"
        ));
    }
    graph.carry_out(run).await?;
    Ok(setup.report())
}

/// Auto Mode's nodes have the agent built in.
async fn lacks_agent(survey: &Survey, eks: &Eks) -> Result<bool> {
    let Some(cluster) = survey.cluster.as_ref().filter(|it| !it.compute_config.enabled) else {
        return Ok(false);
    };
    Ok(eks.describe::<Value>(&cluster.name, &Resource::Addon(AGENT.into())).await?.is_none())
}

/// The ARN of the nodes' role, and what is wrong with one that the user gave.
async fn find_node_role(params: &Params, survey: &Survey, eks: &Eks) -> Result<(String, Option<Error>)> {
    let (site, own) = (&survey.site, survey.site.names.node_role());
    let given = params.node_role.as_deref().or(survey.given_node_role());
    let Some(given) = given.filter(|given| *given != own && *given != site.role_arn(&own)) else {
        return Ok((site.role_arn(&own), None));
    };
    let (name, is_arn) = (role_name(given), given.starts_with("arn:"));
    let found = Role::find(Iam(&eks.aws), name).await?;
    let Some(role) = found.filter(|role| !is_arn || same_identity(&role.arn, given)) else {
        let missing = Error::new(Kind::NotFound, format!("account {} has no role {given}", site.account));
        let arn = if is_arn { given.to_owned() } else { site.role_arn(name) };
        return Ok((arn, Some(missing.lacking(roles::path(name)))));
    };
    let is_for_nodes = role.trusts_any(controller_policy::ec2_principals(site.partition()));
    let unfit = Error::refused(
        "it does not trust EC2, so no node can have it; use eks_iam_role with `purpose: node`",
    );
    Ok((role.arn, (!is_for_nodes).then_some(unfit)))
}

/// Puts a fault of the user's role among the plan's other reasons. An earlier task may yet make a missing one.
fn obstacle_part<'a>(role: &str, error: Error) -> Part<'a> {
    let part = Part::new(roles::path(role_name(role)), async move |run, _| {
        if error.kind != Kind::NotFound || !run.is_check() {
            return Err(error.clone());
        }
        simple::record_missing(run, error.clone());
        Ok(Report::default())
    });
    part.at("node_role")
}

impl<'a> Setup<'a> {
    fn controller_path(&self) -> String {
        roles::path(&self.site.names.controller_role(self.identity))
    }

    fn nodes(&self, survey: &Survey) -> Result<Vec<Part<'a>>> {
        let (eks, site, name) = (self.eks, self.site, self.site.names.node_role());
        let entry = binding::entry(eks, site, &self.node_role_arn, State::Present, self.tags.clone(), false)?;
        let mut parts = vec![entry.after([roles::path(&name)])];
        if self.node_role_arn == site.role_arn(&name) {
            let mut arguments = roles::node(site);
            // Karpenter's nodes have no key pair, so Session Manager is the way in.
            arguments["managed_policies"] = json!(["AmazonSSMManagedInstanceCore"]);
            // AWS's policy for the VPC CNI covers only IPv4.
            let network = survey.cluster.as_ref().map(|cluster| &cluster.kubernetes_network_config);
            if network.is_some_and(|it| it.ip_family.as_deref() == Some("ipv6")) {
                arguments["presets"] = json!(["vpc_cni_ipv6"]);
            }
            arguments["permissions_boundary"] = json!(self.boundary);
            parts.push(roles::present(eks, site, arguments, self.tags.clone())?);
        }
        Ok(parts)
    }

    /// A role's tags are the only record of its association, so an old association goes before they change.
    fn controller(&self, survey: &Survey, force: bool) -> Result<Vec<Part<'a>>> {
        let (eks, site, account) = (self.eks, self.site, &self.account);
        let (mut role, mut parts) = (self.controller_role()?.after([PROVIDER]), Vec::new());
        if self.identity == Identity::PodIdentity {
            let association = binding::association(eks, site, account, State::Present, self.tags.clone())?;
            parts.push(association.after([self.controller_path()]));
        }
        for old in survey.own_controllers() {
            let is_replaced = old.identity != self.identity;
            let bound = old.service_account().filter(|_| old.identity == Identity::PodIdentity);
            let bound = bound.filter(|bound| is_replaced || bound != account);
            let unbinding =
                bound.map(|it| binding::association(eks, site, &it, State::Absent, Wanted::default()));
            let unbinding = unbinding.transpose()?;
            let path = unbinding.as_ref().map(|part| part.name().to_owned());
            if is_replaced {
                let removal =
                    roles::absent(eks, site, roles::controller(site, old.identity), path.as_slice(), force)?;
                let successor = [self.controller_path(), binding::association_path(account)];
                parts.push(removal.after(successor));
                parts.extend(unbinding.map(|part| part.after([self.controller_path()])));
            } else {
                role = role.after(path);
                parts.extend(unbinding);
            }
        }
        parts.insert(0, role);
        Ok(parts)
    }

    fn controller_role(&self) -> Result<Part<'a>> {
        let ServiceAccount { namespace, name } = &self.account;
        let mut arguments = roles::controller(self.site, self.identity);
        arguments["inline_policies"][controller_policy::NAME] =
            controller_policy::document(self.site, &self.node_role_arn);
        arguments["permissions_boundary"] = json!(self.boundary);
        if self.identity == Identity::Irsa {
            arguments["service_accounts"] = json!([{"namespace": namespace, "name": name}]);
        }
        let mut tags = self.tags.clone();
        let record = [(NAMESPACE_TAG.into(), namespace.clone()), (SERVICE_ACCOUNT_TAG.into(), name.clone())];
        tags.tags.get_or_insert_default().extend(record);
        roles::present(self.eks, self.site, arguments, tags)
    }

    fn interruptions(&self) -> Vec<Part<'a>> {
        let (site, state) = (self.site, State::Present);
        let queue = Queue { site, state, tags: self.tags.clone() }.part(self.eks);
        let rule =
            |event| Rule { site, event, state, tags: self.tags.clone() }.part(self.eks).after([queue.name()]);
        let rules = EVENTS.map(rule);
        [queue].into_iter().chain(rules).collect()
    }

    /// The entry's part waits until the cluster has been created, and with it the cluster's security group.
    fn discovery(&self, params: &Params) -> Vec<Part<'a>> {
        let subnets = params.subnets.as_ref().map(|all| all.iter().map(|it| it.0.clone()).collect());
        let groups = params.security_groups.as_ref().map(|all| all.iter().map(|it| it.0.clone()).collect());
        let part = |(of, wanted): (discovery::Type, Option<BTreeSet<String>>)| {
            let part = Discovery { site: self.site, of, wanted: wanted? }.part(self.eks);
            Some(part.at(of.argument).after([access::path(&self.node_role_arn)]))
        };
        [(discovery::SUBNETS, subnets), (discovery::GROUPS, groups)].into_iter().filter_map(part).collect()
    }

    fn report(&self) -> Report {
        let (site, queue) = (self.site, self.site.names.queue());
        let controller = site.role_arn(&site.names.controller_role(self.identity));
        let mut values = json!({
            "settings": {"clusterName": site.cluster, "interruptionQueue": queue},
            "serviceAccount": {"name": self.account.name},
        });
        if self.identity == Identity::Irsa {
            values["serviceAccount"]["annotations"] = json!({"eks.amazonaws.com/role-arn": controller});
        }
        let returns = Returns {
            node_role: Some(role_name(&self.node_role_arn).to_owned()),
            node_role_arn: Some(self.node_role_arn.clone()),
            controller_role_arn: Some(controller),
            queue_name: Some(queue),
            namespace: Some(self.account.namespace.clone()),
            helm_values: Some(fields::of(values)),
        };
        fields::of(json!(returns)).into()
    }
}

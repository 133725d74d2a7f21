//! Reads the cluster, and the facts that its plans ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use converge_common::tags::Tags;
use converge_common::{Error, Fact, Fields, Kind, Result, Retry, State};
use converge_eks::access::Availability;
use converge_eks::cluster::as_lag;
use converge_eks::updates::{History, SHORT_HISTORY};
use converge_eks::{Cluster, Eks, FAN_OUT, Resource, ec2, versions};
use converge_kube::Asked;
use futures_util::future::{try_join, try_join3};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use crate::insights::{self, Refresh};
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::{aws_auth, contents, log_group};

pub async fn observe(eks: &Eks, spec: &Spec) -> Result<Observed> {
    let cluster = eks.find_cluster(&spec.name).await?;
    let mut have = Observed { cluster, endpoint: eks.endpoint.clone(), ..Observed::default() };
    if spec.state == State::Absent || have.live().is_some_and(|cluster| cluster.lifecycle.has_failed()) {
        return Ok(have);
    }
    let availability = match have.live() {
        Some(cluster) => Availability::of(cluster),
        None if spec.creator_is_admin => Availability::LaterWithCallerAsAdmin,
        None => Availability::Later,
    };
    // A run with nothing to do needs all of these, so they share a round trip.
    let groups = async {
        match have.vpc() {
            Some(vpc) if !spec.group_names().is_empty() => group_ids(eks, spec, vpc).await,
            _ => Ok(Fact::NotRead),
        }
    };
    let entries = eks.observe_access(&spec.name, &spec.access_entries, availability);
    let logs = async {
        match spec.log_retention_days {
            Some(_) => Box::pin(log_group::find(&eks.aws, &spec.name)).await,
            None => Ok(None),
        }
    };
    (have.group_ids, have.access, have.log_group) = try_join3(groups, entries, logs).await?;
    drop_descriptions(&mut have);
    Ok(have)
}

pub async fn read(eks: &Eks, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
    let name = &spec.name;
    match need {
        Need::Access(need) => {
            eks.read_access_fact(name, need, &mut have.access).await?;
            drop_descriptions(have);
        }
        Need::AwsAuth => {
            have.aws_auth = Asked::from_lookup(Box::pin(aws_auth::read(eks, live(have)?)).await)?
        }
        Need::RowEntries(principals) => {
            have.row_entries = Box::pin(aws_auth::read_entries(eks, name, principals, &mut have.access))
                .await
                .map_err(as_lag)?;
            drop_descriptions(have);
        }
        Need::RowPrincipals(arns) => {
            have.row_principals =
                Fact::Known(Box::pin(aws_auth::resolve(&eks.aws, live(have)?, arns)).await?);
        }
        Need::Contents => {
            have.contents = Asked::from_lookup(Box::pin(contents::read(eks, live(have)?)).await)?
        }
        Need::Subnets => {
            let present =
                have.live().into_iter().flat_map(|cluster| &cluster.resources_vpc_config.subnet_ids);
            let ids: BTreeSet<&String> =
                spec.subnets.as_deref().unwrap_or_default().iter().chain(present).collect();
            have.subnets = Fact::from_optional_lookup(ec2::subnets(&eks.aws, ids).await)?;
        }
        Need::GroupIds { vpc } => have.group_ids = group_ids(eks, spec, vpc).await?,
        Need::Versions => have.versions = Fact::from_optional_lookup(versions::offered(eks).await)?,
        Need::History => have.history = Fact::from_optional_lookup(history(eks, spec).await)?,
        Need::Recheck if is_unchanged(eks, spec, have).await? => have.rechecked = Fact::Known(()),
        Need::Recheck => return Err(Error::new(Kind::Aws, "it keeps changing").with_retry(Retry::Lag)),
        Need::Nodegroups => {
            have.nodegroups = Fact::from_lookup(eks.nodegroups(name).await.map_err(as_lag))?;
            have.nodegroups_read_at = Some(Instant::now());
        }
        Need::Draining => have.draining = eks.draining(live(have)?).await?,
        Need::Insights => {
            let lookups = async {
                let mut all = insights::list(eks, name).await?;
                insights::add_resources(eks, name, &mut all).await.map(|()| all)
            };
            have.insights = Fact::from_optional_lookup(Box::pin(lookups).await.map_err(as_lag))?;
        }
        Need::Refresh => have.refresh = Fact::from_lookup(Refresh::latest(eks, name).await)?,
        Need::NodegroupHistories => {
            let groups = have.nodegroups.known().into_iter().flatten();
            let lookups = stream::iter(groups).map(|(group, _)| Box::pin(eks.history(name, group)));
            have.nodegroup_histories =
                Fact::from_optional_lookup(lookups.buffered(FAN_OUT).try_collect().await)?;
        }
        Need::Children => {
            let (profiles, nodegroups) =
                try_join(eks.fargate_profiles(name), eks.nodegroups(name)).await.map_err(as_lag)?;
            have.children = Fact::Known([profiles, nodegroups].concat());
        }
        Need::Capabilities => {
            have.capabilities = Fact::from_lookup(eks.capabilities(name).await.map_err(as_lag))?
        }
        Need::CapabilityRoles => {
            have.capability_roles = Fact::from_lookup(capability_roles(eks, name).await)?
        }
    }
    Ok(())
}

fn live(have: &Observed) -> Result<&Cluster> {
    have.live().ok_or_else(|| Error::internal("this is a bug in Converge: there is no cluster to look into"))
}

/// Whether `aws-auth` is as it was when a write was planned from it.
pub async fn has_same_rows(eks: &Eks, then: &Observed) -> Result<bool> {
    if matches!(then.aws_auth, Asked::NotYet) {
        return Ok(true);
    }
    let now = Asked::from_lookup(Box::pin(aws_auth::read(eks, live(then)?)).await)?;
    Ok(now.known().is_some() && now.known() == then.aws_auth.known())
}

/// The result has no entries, and their whole descriptions would double a run's memory.
fn drop_descriptions(have: &mut Observed) {
    have.access.found.values_mut().for_each(|found| found.entry.fields = Fields::new());
}

/// A cascade reads all of it, however long. EKS deletes a node group even while the cluster's deletion
/// protection is being turned on, and at first only the history shows that update.
pub async fn history(eks: &Eks, spec: &Spec) -> Result<History> {
    let most = if spec.state == State::Absent && spec.cascade { usize::MAX } else { SHORT_HISTORY };
    eks.history_within(&spec.name, &Resource::Cluster, most).await
}

/// Whether it is the same cluster, with the same status and settings. Tags do not count, since
/// this run may have just changed them.
pub async fn is_unchanged(eks: &Eks, spec: &Spec, then: &Observed) -> Result<bool> {
    let untagged = |cluster: Cluster| Cluster { tags: Tags::new(), ..cluster };
    Ok(eks.find_parent(&spec.name).await?.map(untagged) == then.cluster.as_deref().cloned().map(untagged))
}

pub async fn capability_roles(eks: &Eks, cluster: &str) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Capability {
        role_arn: String,
    }
    let all = eks.capabilities::<Capability>(cluster).await.map_err(as_lag)?;
    Ok(all.into_iter().map(|(_, capability)| capability.role_arn).collect())
}

async fn group_ids(eks: &Eks, spec: &Spec, vpc: &str) -> Result<Fact<BTreeMap<String, String>>> {
    let names = spec.group_names();
    let query = ec2::call("DescribeSecurityGroups").filter("vpc-id", [vpc]).filter("group-name", &names);
    let rows = ec2::describe(&eks.aws, &query, "securityGroupInfo", ["groupName", "groupId"]).await;
    // A filter takes `*` and `?` as wildcards, so it may find more, and only exact names are kept.
    let exact = |[name, id]: [String; 2]| names.contains(&name.as_str()).then_some((name, id));
    Fact::from_lookup(rows.map(|rows| rows.into_iter().filter_map(exact).collect()))
}

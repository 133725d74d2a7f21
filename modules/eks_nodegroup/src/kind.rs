//! What is special to a node group.

use converge_common::text::count;
use converge_common::{Error, Result, Retry, Timeout};
use converge_eks::child::{CatchUp, Child, ChildKind, ChildSpec, Creation, Host};
use converge_eks::{Cluster, Eks};
use serde_json::Value;

use crate::facts::{Facts, Need};
use crate::group::{Cx, Nodegroup, Plan, Planned};
use crate::settings::{Scaling, Settings};
use crate::update::{Call, Update};
use crate::{config, creation, plan, requests};

impl ChildKind for Nodegroup {
    fn needs_replacement(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<bool> {
        plan::needs_replacement(cx, live, plan)
    }

    fn new_settings(cx: &Cx<'_>, old: Option<&Child<Settings>>, plan: &mut Plan) -> Planned<Settings> {
        creation::new_settings(cx, old.map(|old| &old.settings), plan)
    }

    fn node_role(settings: &Settings) -> Option<&String> {
        settings.node_role.as_ref()
    }

    fn host(settings: &Settings) -> Host {
        Host::Nodes(crate::pods::shape(settings))
    }

    fn settings_to_restore(old: &Settings, cluster: Option<&Cluster>) -> Settings {
        creation::settings_to_restore(old, cluster)
    }

    fn is_created_by(have: &Settings, new: &Settings) -> bool {
        creation::is_created_by(have, new)
    }

    fn is_outdated(stand_in: &Settings, old: &Settings, new: &Settings) -> bool {
        creation::is_outdated(stand_in, old, new)
    }

    fn catch_up(cx: &Cx<'_>, pair: &CatchUp<'_, Settings>) -> Result<Option<Update>> {
        config::catch_up(&cx.spec.settings, pair)
    }

    fn cost_of_delete(settings: &Settings) -> String {
        format!("ends {}", count(settings.nodes() as usize, "node"))
    }

    fn update_timeout(settings: &Settings) -> Timeout {
        Timeout::Roll(settings.nodes())
    }

    fn updates(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<Vec<Update>> {
        plan::updates(cx, live, plan)
    }

    fn manages(spec: &ChildSpec<Self>, update_kind: Option<&str>) -> bool {
        let wanted = &spec.settings;
        let image = wanted.version.is_some()
            || wanted.release_version.is_some()
            || spec.options.latest_release
            || wanted.launch_settings.is_some()
            || wanted.launch_template.as_ref().is_some_and(|template| template.version.is_some());
        let config = wanted.scaling_config != Scaling::default()
            || wanted.update_config.is_some()
            || wanted.node_repair_config.is_some()
            || wanted.warm_pool_config.is_some()
            || wanted.labels.is_some()
            || wanted.taints.is_some();
        match update_kind {
            Some("VersionUpdate") => image,
            Some("ConfigUpdate") => config,
            _ => image || config,
        }
    }

    async fn read(eks: &Eks, spec: &ChildSpec<Self>, need: &Need, facts: &mut Facts) -> Result<()> {
        facts.read(eks, spec, need).await
    }

    async fn create(
        eks: &Eks,
        spec: &ChildSpec<Self>,
        new: &Creation<Settings>,
        token: &str,
    ) -> Result<Value> {
        requests::create(eks, &spec.cluster, new, token).await
    }

    async fn update(eks: &Eks, spec: &ChildSpec<Self>, update: &Update, token: &str) -> Result<Value> {
        let reply = match &update.call {
            Call::Configure(change) => {
                requests::configure(eks, &spec.cluster, &update.group, change, token).await
            }
            Call::Roll(roll) => requests::roll(eks, spec, roll, token).await,
            Call::Template(_) => Err(Error::internal("a launch template's write was taken for its group's")),
        };
        reply.map_err(|error| match error.retry {
            Retry::Conflict if update.degraded => error
                .with_hint("it is DEGRADED; mend its health issues, or replace it")
                .with_retry(Retry::Never),
            _ => error,
        })
    }
}

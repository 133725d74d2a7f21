//! Cluster insights: what EKS found at the last refresh, however the cluster has changed since.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Cx, Json, check_choice, invalid_request, not_found, readiness};
use crate::state::State;
use crate::timing::Op;
use crate::wire::{Refusal, Result, require};

/// One cluster's insights, by name. They are kept apart from the cluster, since a refresh changes nothing in it.
#[derive(Default)]
pub(crate) struct Insights {
    shown: BTreeMap<String, Value>,
    /// What the refresh before the last one found.
    earlier: BTreeMap<String, Value>,
    /// What a test says that every refresh finds, in place of a derived insight of the same name.
    pub seeded: BTreeMap<String, Value>,
    /// The answer of DescribeInsightsRefresh; null before the first refresh.
    last_refresh: Value,
}

/// Makes an insight visible. It keeps its id, and the time of its last change of status.
pub(crate) fn show(state: &mut State, arn: &str, mut insight: Value) {
    let (id, now) = (state.uuid(), state.epoch());
    let shown = &mut state.eks.insights.entry(arn.into()).or_default().shown;
    let old = shown.remove(insight["name"].text()).unwrap_or_default();
    let same_status = old["insightStatus"]["status"] == insight["insightStatus"]["status"];
    insight["id"] = old["id"].or(id);
    insight["lastRefreshTime"] = now.into();
    insight["lastTransitionTime"] = if same_status { old["lastTransitionTime"].or(now) } else { now.into() };
    shown.insert(insight["name"].text().into(), insight);
}

/// Works the insights out afresh, as the end of a refresh does.
pub(crate) fn refresh(state: &mut State, arn: &str, started: f64) {
    let Some(cluster) = state.eks.clusters.get(arn) else { return };
    let derived = readiness::evaluate(cluster, &state.eks.catalog, state.config.rules.skew_by_uri);
    let mut found: BTreeMap<String, _> =
        derived.into_iter().map(|doc| (doc["name"].text().into(), doc)).collect();
    let ended = state.epoch();
    let insights = state.eks.insights.entry(arn.into()).or_default();
    insights.earlier = insights.shown.clone();
    found.extend(insights.seeded.clone());
    insights.shown.retain(|name, _| found.contains_key(name));
    insights.last_refresh = json!({"status": "COMPLETED", "startedAt": started, "endedAt": ended});
    found.into_values().for_each(|insight| show(state, arn, insight));
}

/// EKS refreshes by itself once a day. The first such refresh is taken to have run just before anyone looks.
pub(crate) fn current<'a>(state: &'a mut State, arn: &str) -> &'a mut Insights {
    if state.eks.insights.get(arn).is_none_or(|insights| insights.last_refresh.is_null()) {
        refresh(state, arn, state.epoch());
    }
    state.eks.insights.entry(arn.into()).or_default()
}

fn of_cluster<'a>(cx: &'a mut Cx) -> Result<&'a mut Insights> {
    cx.cluster()?;
    Ok(current(cx.state, &cx.arn))
}

/// A new cluster has no insights until its first refresh, and cannot be asked for one for up to a quarter of an
/// hour (public checks against real EKS). The texts of this refusal and of the next are not known.
fn is_unready(cx: &mut Cx) -> Result<bool> {
    cx.cluster()?;
    Ok(cx.lags(Op::InsightsUnready, &cx.arn.clone()))
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    let filter = &cx.body["filter"];
    for status in filter["statuses"].items() {
        check_choice("statuses", status, &["PASSING", "WARNING", "ERROR", "UNKNOWN"])?;
    }
    for category in filter["categories"].items() {
        check_choice(
            "categories",
            category,
            &["UPGRADE_READINESS", "ROLLBACK_READINESS", "MISCONFIGURATION", "CA_ROTATION"],
        )?;
    }
    let passes =
        |name: &str, value: &Value| filter[name].items().is_empty() || filter[name].items().contains(value);
    if is_unready(cx)? {
        return cx.page("insights", vec![]);
    }
    let lags = cx.lags(Op::InsightsLag, &cx.arn.clone());
    let insights = of_cluster(cx)?;
    let wanted = if lags { &insights.earlier } else { &insights.shown }.values().filter(|doc| {
        passes("categories", &doc["category"])
            && passes("kubernetesVersions", &doc["kubernetesVersion"])
            && passes("statuses", &doc["insightStatus"]["status"])
    });
    let members = [
        "id",
        "name",
        "category",
        "kubernetesVersion",
        "lastRefreshTime",
        "lastTransitionTime",
        "description",
        "insightStatus",
    ];
    let summary = |doc: &Value| members.iter().map(|member| (*member, doc[member].clone())).collect();
    let items = wanted.map(|doc| (doc["id"].text().into(), summary(doc))).collect();
    cx.page("insights", items)
}

pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    let id = &cx.path[1];
    let found = of_cluster(cx)?.shown.values().find(|doc| doc["id"] == *id);
    Ok(json!({"insight": found.ok_or_else(|| not_found(format!("No insight found for ID: {id}")))?}))
}

/// It answers 400 while a refresh runs, even one that DescribeInsightsRefresh does not show (the same checks).
pub(super) fn start_refresh(cx: &mut Cx) -> Result<Value> {
    let (arn, started) = (cx.arn.clone(), cx.state.epoch());
    require!(!is_unready(cx)?, not_found, "No insights found for the cluster.");
    let is_scheduled = cx.lags(Op::ScheduledRefresh, &arn);
    let last = &mut of_cluster(cx)?.last_refresh;
    require!(
        !is_scheduled && last["status"] != "IN_PROGRESS",
        invalid_request,
        "A refresh is already in progress."
    );
    *last = json!({"status": "IN_PROGRESS", "startedAt": started});
    cx.state.start(Op::InsightsRefresh, &cx.arn, &cx.path[0], move |state, failure| match failure {
            None => {
                refresh(state, &arn, started);
                state.open_spell(Op::InsightsLag, &arn);
            }
            Some(failure) => {
                current(state, &arn).last_refresh =
                    json!({"status": "FAILED", "message": failure.message, "startedAt": started, "endedAt": state.epoch()});
            }
        });
    Ok(json!({"status": "IN_PROGRESS"}))
}

pub(super) fn describe_refresh(cx: &mut Cx) -> Result<Value> {
    require!(!is_unready(cx)?, not_found, "No insights found for the cluster.");
    Ok(of_cluster(cx)?.last_refresh.clone())
}

/// Refuses a change of version that insights stand against, unless it is forced. They always block a rollback
/// (user guide, "Roll back a cluster"). The code and the text are from terraform-provider-aws #42031.
pub(super) fn check_version_change(cx: &mut Cx, rollback: bool) -> Result<()> {
    if cx.body["force"] == true || !(rollback || cx.state.config.rules.insights_block) {
        return Ok(());
    }
    let target = &cx.body["version"];
    let blocks = |doc: &Value| match (doc["category"].text(), doc["insightStatus"]["status"].text()) {
        ("ROLLBACK_READINESS", "ERROR" | "UNKNOWN") => rollback,
        ("UPGRADE_READINESS", "ERROR") => !rollback && doc["kubernetesVersion"] == *target,
        _ => false,
    };
    require!(
        !of_cluster(cx)?.shown.values().any(blocks),
        |message| Refusal::new(400, "InvalidStateException", message),
        "{} readiness issues detected.",
        if rollback { "Rollback" } else { "Upgrade" }
    );
    Ok(())
}

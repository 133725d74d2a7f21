//! Brings the cluster to the document: chooses the parts, and the order in which they run.

mod access;
mod addons;
mod cluster;
mod named_roles;
mod nodes;
mod prune;
mod upgrade;
mod upgrade_mark;

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::list;
use converge_common::{AsPart, Effect, Error, Fields, Graph, Part, Report, Result, Run, reads};
use converge_eks::Eks;
use converge_eks::cluster::key_of_all_in;
use serde_json::{Value, json};

pub use self::addons::{AGENT, NETWORKING};
use self::upgrade::Upgrade;
use crate::document::{Document, Item, List};
use crate::offers::{self, Offer};
use crate::report::{self, ServiceAccount};
use crate::roles::Role;
use crate::survey::Survey;
use crate::unlisted::Unlisted;

const CLUSTER: &str = "cluster";
const UPGRADE: &str = "upgrade";
const ENDPOINT: &str = "cluster/endpoint";
const PROVIDER: &str = "oidc_provider";

/// When a part runs, beyond what it needs. Each stage waits for all of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Build,
    Upgrade,
    /// What names a version that only the upgraded cluster may take.
    AfterUpgrade,
    Prune,
    Narrow,
    /// It has no place in that order, and its failure stops nothing.
    Aside,
}

/// The parts so far, and what they ask the platform to supply.
struct Blueprint<'a> {
    run: &'a Run<'a>,
    eks: &'a Eks,
    document: &'a Document,
    survey: &'a Survey,
    offers: BTreeMap<String, Offer>,
    upgrade: Option<Upgrade>,
    parts: Vec<Part<'a>>,
    stages: BTreeMap<String, Stage>,
    /// Beside the parts' own names, the paths of what they make.
    also_supplied: BTreeSet<String>,
    supplied_addons: Vec<String>,
    service_accounts: Vec<ServiceAccount>,
    needs_provider: bool,
    /// Something uses Pod Identity, and whether that is new.
    needs_agent: Option<bool>,
    /// The VPC CNI will have a role of its own by the time that nodes start.
    cni_has_role: bool,
}

pub async fn converge(run: &Run<'_>, eks: &Eks, document: &Document) -> Result<Report> {
    // The parts borrow the survey, and their plans share its replies.
    let mut kept = None;
    let planning = async {
        let survey = kept.insert(Box::pin(Survey::take(eks, document)).await?);
        let mut blueprint = Box::pin(Blueprint::draw(run, eks, document, survey)).await?;
        document.check_weight(blueprint.changes_mode())?;
        let unlisted = blueprint.finish();
        // EKS shows what is in a cluster until that has gone, and the cluster's part waits for that.
        let mut foreseen = BTreeMap::new();
        if survey.is_leaving {
            run.warn(
                "the cluster is being deleted; once it has gone, it is created anew with all that is listed",
            );
            foreseen.insert(key_of_all_in(document.name()), Value::Null);
        }
        let plans = Box::pin(Graph::plan(run, std::mem::take(&mut blueprint.parts)));
        let mut graph = reads::foreseeing(foreseen, plans).await?;
        blueprint.order(&mut graph);
        Ok::<_, Error>((blueprint, graph, unlisted))
    };
    let (blueprint, graph, mut unlisted) = reads::sharing(planning).await?;
    if !document.params.prune && !unlisted.is_empty() {
        run.report_drift(format!(
            "the document does not list {}; add each to it or to `unmanaged`, or set `prune: true`",
            list(&unlisted)
        ));
    }
    let results = Box::pin(graph.carry_out(run)).await?;

    let last_of_cluster = if blueprint.stages.contains_key(ENDPOINT) { ENDPOINT } else { CLUSTER };
    let mut report = report::gather(document, &results, &blueprint.supplied_addons, last_of_cluster);
    if !run.is_check() && blueprint.upgrade.is_some() {
        Box::pin(report::refresh_versions(eks, document.name(), &mut report.fields)).await?;
    }
    if !run.is_check() && document.params.prune {
        unlisted.clear();
    }
    report.fields.insert(List::ServiceAccounts.key().to_owned(), json!(blueprint.service_accounts));
    report.fields.insert("unlisted".to_owned(), json!(unlisted));
    Ok(report)
}

impl<'a> Blueprint<'a> {
    async fn draw(
        run: &'a Run<'a>,
        eks: &'a Eks,
        document: &'a Document,
        survey: &'a Survey,
    ) -> Result<Self> {
        let mut blueprint = Self {
            run,
            eks,
            document,
            survey,
            offers: BTreeMap::new(),
            upgrade: Upgrade::wanted(document, survey),
            parts: Vec::new(),
            stages: BTreeMap::new(),
            also_supplied: BTreeSet::new(),
            supplied_addons: Vec::new(),
            service_accounts: Vec::new(),
            needs_provider: false,
            needs_agent: None,
            cni_has_role: false,
        };
        let wanted = document.params.version.as_ref().map(|version| version.floor());
        let kubernetes = survey
            .cluster
            .as_ref()
            .map(|cluster| cluster.version.as_str())
            .or(wanted)
            .or(survey.default_version.as_deref());
        blueprint.offers = offers::read(eks, blueprint.addons_to_ask_about(), kubernetes).await?;
        Ok(blueprint)
    }

    /// Adds every part, and returns the paths of what is unlisted.
    fn finish(&mut self) -> Vec<String> {
        self.add_cluster();
        self.add_access();
        self.add_addons();
        self.add_nodes();
        self.add_provider();
        self.add_state_bucket();
        self.check_named_roles();
        let supplied = self.stages.keys().chain(&self.also_supplied).cloned().collect();
        let unlisted = Unlisted::find(self.document, self.survey, &supplied);
        self.add_upgrade(&unlisted);
        if self.document.params.prune {
            self.add_removals(&unlisted);
        }
        unlisted.paths()
    }

    fn add(&mut self, stage: Stage, part: Part<'a>) {
        self.stages.insert(part.name().to_owned(), stage);
        self.parts.push(part);
    }

    /// Adds the part of a role, unless it is there, and returns the role's ARN.
    fn add_role(&mut self, role: &Role, given: &Fields, at: Option<&str>) -> String {
        let site = &self.survey.site;
        if !self.stages.contains_key(&role.part_name()) {
            let mut part = role.part(self.eks, site, self.document.tagged(given));
            if role.purpose == eks_iam_role::Purpose::Irsa {
                self.needs_provider = true;
                part = part.after([CLUSTER, PROVIDER]);
            }
            self.add(Stage::Build, if let Some(at) = at { part.at(at) } else { part });
        }
        role.arn(site)
    }

    /// The part of an item that needs only the cluster.
    fn plain_part(&self, item: &Item) -> Part<'a> {
        let arguments = self.document.in_cluster(&item.given).into();
        Part::module(item.path(), item.list.module(), arguments).at(&item.at).after([CLUSTER])
    }

    /// Makes a part wait for the cluster. In a new one it is planned after the cluster too, for [`cluster::planned`].
    fn in_the_cluster(&self, part: Part<'a>) -> Part<'a> {
        if self.survey.cluster.is_none() { part.using(CLUSTER) } else { part.after([CLUSTER]) }
    }

    fn add_state_bucket(&mut self) {
        let Some(given) = &self.document.params.state_bucket else { return };
        let part = Part::module("state_bucket", s3_state_bucket::as_part, self.document.tagged(given).into());
        self.add(Stage::Aside, part.at("state_bucket"));
    }

    /// Orders the stages, and within the first, creations and access before replacements.
    fn order(&self, graph: &mut Graph<'_>) {
        let among = |wanted: &dyn Fn(&str, Stage) -> bool| -> Vec<String> {
            self.stages.iter().filter(|(name, stage)| wanted(name, **stage)).map(|it| it.0.clone()).collect()
        };
        let replacements =
            among(&|name, stage| stage == Stage::Build && graph.effects(name).contains(&Effect::Replace));
        let groundwork = among(&|name, stage| {
            let is_first =
                graph.effects(name).contains(&Effect::Create) || name.starts_with(List::AccessEntries.key());
            stage == Stage::Build && is_first && !replacements.iter().any(|it| it == name)
        });
        replacements.iter().for_each(|name| graph.put_after(name, &groundwork));
        for later in [Stage::Upgrade, Stage::AfterUpgrade, Stage::Prune, Stage::Narrow] {
            let earlier = among(&|_, stage| stage < later);
            among(&|_, stage| stage == later).iter().for_each(|name| graph.put_after(name, &earlier));
        }
    }
}

/// The whole description of something healthy that has these members.
fn made(mut members: Value) -> Value {
    members["status"] = json!("ACTIVE");
    members["health"] = json!({});
    members[reads::CREATED_AT] = json!("");
    members
}

/// A part whose guard cannot see what earlier parts will have made. If `is_mended_by_then` says so of its
/// refusal, it is planned with `force`. It never runs with that, so the guard still decides at its turn.
fn trusting_earlier_parts<'a>(
    name: String,
    module: AsPart,
    arguments: Fields,
    is_mended_by_then: impl Fn(&Error) -> bool + 'a,
) -> Part<'a> {
    Part::new(name, async move |run, _| match module(arguments.clone().into(), run).await {
        Err(refusal) if run.is_check() && is_mended_by_then(&refusal) => {
            let mut forced = Value::Object(arguments.clone());
            forced["force"] = true.into();
            module(forced, run).await
        }
        outcome => outcome,
    })
}

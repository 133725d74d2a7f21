//! Decides what an add-on needs.

use converge_common::tags::Tags;
use converge_common::{Action, Diff, Result, State, Watch, Write};
use converge_eks::lifecycle::{self, Slot};
use converge_eks::tags::TagWrite;
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Issue, Pending, Standing, cluster};
use serde::Deserialize;
use serde_json::json;

use crate::catalogue::{Catalogue, Choice, rank};
use crate::configuration::meaning;
use crate::params::{Conflicts, Version, Want};

pub type Plan = converge_common::Plan<AddonWrite, Pending>;

/// An add-on as EKS describes it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Installed {
    pub addon_arn: String,
    #[serde(flatten)]
    pub standing: Standing,
    pub addon_version: String,
    pub configuration_values: String,
    pub service_account_role_arn: Option<String>,
    pub pod_identity_associations: Vec<String>,
    pub namespace_config: NamespaceConfig,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NamespaceConfig {
    pub namespace: Option<String>,
}

/// All but `addon` is read only when it can matter, which keeps a no-op to one request.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub addon: Option<Described<Installed>>,
    /// The add-on that this run has deleted in order to create it again.
    pub predecessor: Option<Installed>,
    pub cluster: Option<Cluster>,
    pub cluster_upgrade: Option<Watch<Pending>>,
    pub catalogue: Option<Catalogue>,
    pub history: History,
}

impl Observed {
    pub fn living(&self) -> Option<&Installed> {
        self.addon.as_deref().filter(|addon| !addon.standing.is_deleting())
    }
}

/// What a create or an update sends. An update repeats the values that stay, because EKS takes an
/// omitted role to mean none.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub version: Option<String>,
    pub configuration: Option<String>,
    pub role: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AddonWrite {
    Create { name: String, settings: Settings, namespace: Option<String>, tags: Tags },
    Update { summary: String, settings: Settings },
    Delete { name: String, preserve: bool, seen: Standing },
    Tags(TagWrite),
}

impl Write for AddonWrite {
    fn action(&self) -> Action {
        match self {
            Self::Create { name, .. } => Action::new("CreateAddon", format!("create add-on {name}")),
            Self::Update { summary, .. } => Action::new("UpdateAddon", summary),
            Self::Delete { name, preserve, .. } => {
                let fate = if *preserve { ", leaving its software running" } else { "" };
                Action::new("DeleteAddon", format!("delete add-on {name}{fate}"))
            }
            Self::Tags(write) => write.action(),
        }
    }

    fn has_token(&self) -> bool {
        matches!(self, Self::Create { .. } | Self::Update { .. })
    }
}

/// Whether the wanted version has to be looked up or checked.
pub fn needs_catalogue(want: &Want, have: &Observed) -> bool {
    let differs = |addon: &Installed| {
        want.version.as_ref().is_some_and(|version| version.exact() != Some(&addon.addon_version))
    };
    want.state == State::Present && have.living().is_none_or(differs)
}

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let slot = Slot {
        resource: want.resource(),
        cluster_name: &want.cluster,
        cluster: have.cluster.as_ref(),
        occupant: have.addon.as_ref().map(|addon| &addon.standing),
    };
    if want.state == State::Absent {
        return Ok(slot.vacate(|seen| delete(want, want.preserve, seen)));
    }
    let mut plan = Plan::default();
    let version = choose_version(want, have, &mut plan)?;
    match have.living() {
        None => {
            slot.before_creation(&mut plan)?;
            plan.implies_wait |= have.predecessor.is_some();
            plan.diff.create(json!({
                "name": want.name,
                "version": version,
                "configuration": want.configuration.as_ref().map(|configuration| &configuration.meaning),
                "service_account_role_arn": want.role,
                "tags": want.tags.for_creation(),
            }));
            plan.write(create(want, version, have.predecessor.as_ref()));
        }
        Some(addon) if addon.standing.status == "CREATE_FAILED" => {
            reinstall(want, &slot, addon, version, &mut plan)?;
        }
        Some(addon) => keep(want, have, addon, version, &mut plan)?,
    }
    // What `default` or `latest` means is known only once the cluster is still.
    if want.follows_cluster() && plan.writes().all(|write| matches!(write, AddonWrite::Tags(_))) {
        let before = plan.steps.len();
        cluster::wait_if_busy(have.cluster.as_ref(), &mut plan);
        plan.implies_wait |= plan.steps.len() > before || have.cluster_upgrade.is_some();
    }
    Ok(plan)
}

/// The version to have, if the arguments determine one.
fn choose_version(want: &Want, have: &Observed, plan: &mut Plan) -> Result<Option<String>> {
    let exact = want.version.as_ref().and_then(Version::exact).map(str::to_owned);
    if let Some(upgrade) = &have.cluster_upgrade {
        plan.wait(upgrade.clone());
    }
    let Some(catalogue) = &have.catalogue else { return Ok(exact) };
    match catalogue.choose(want, have.cluster.as_ref())? {
        Choice::Offered(version) => Ok(version),
        Choice::AfterUpgrade(error) => {
            let busy = have.cluster.as_ref().is_some_and(|cluster| cluster.standing.is_busy());
            if !busy && have.cluster_upgrade.is_none() {
                plan.missing = Some(error);
            }
            Ok(exact)
        }
    }
}

fn keep(
    want: &Want,
    have: &Observed,
    addon: &Installed,
    version: Option<String>,
    plan: &mut Plan,
) -> Result<()> {
    let (resource, standing) = (want.resource(), &addon.standing);
    // Only an update that succeeds clears UPDATE_FAILED, even if it asks for what EKS shows already.
    let says_how = want.version.is_some()
        || want.configuration.is_some()
        || want.role.is_some()
        || want.conflicts.is_some();
    match standing.status.as_str() {
        "UPDATE_FAILED" if says_how => plan.diff.add("status", &standing.status, "ACTIVE"),
        "UPDATE_FAILED" => {
            return Err(standing.failure("it", "give `version` or `resolve_conflicts` to update it again"));
        }
        _ if standing.has_failed() => return Err(standing.failure("it", "remove it with `state: absent`")),
        _ => {}
    }
    record_differences(want, addon, version.as_ref(), &mut plan.diff);
    let updates = plan.diff != Diff::default();
    lifecycle::retag(&want.tags, &addon.addon_arn, &resource, &addon.tags, plan, AddonWrite::Tags)?;
    if !standing.is_active() && !standing.has_failed() && !standing.health.issues.is_empty() {
        plan.warn(format!("{resource} was found {}", explain(standing.describe())));
    }
    if !updates {
        match standing.status.as_str() {
            "ACTIVE" => {}
            "UPDATING" => plan.wait(resource.until_settled(standing)),
            _ => plan.wait(resource.until_active()),
        }
        return Ok(());
    }

    cluster::require(&want.cluster, have.cluster.as_ref(), plan)?;
    lifecycle::wait_until_idle(&resource, standing, &have.history, plan);
    have.history.recall_failure("AddonUpdate", plan);
    plan.implies_wait |= standing.has_failed();
    if let Some(older) = version.as_ref().filter(|version| rank(version) < rank(&addon.addon_version)) {
        plan.warn(format!("{resource} goes back from {} to {older}", addon.addon_version));
    }
    let summary = match &version {
        Some(version) => format!("update {resource}, with version {version}"),
        None => format!("update {resource}"),
    };
    plan.write(AddonWrite::Update { summary, settings: settings(want, version, Some(addon)) });
    Ok(())
}

/// CREATE_FAILED does not heal. Deleting with `preserve` touches nothing that runs in the cluster,
/// so it needs no consent, but it is worth doing only if the next try differs from the last.
fn reinstall(
    want: &Want,
    slot: &Slot<'_>,
    addon: &Installed,
    version: Option<String>,
    plan: &mut Plan,
) -> Result<()> {
    let standing = &addon.standing;
    record_differences(want, addon, version.as_ref(), &mut plan.diff);
    let clashed = standing.health.issues.iter().any(|issue| issue.code == "ConfigurationConflict");
    let differs = plan.diff != Diff::default() || (clashed && want.conflicts == Some(Conflicts::Overwrite));
    // Its pod identity associations would go with it, and no argument can bring them back.
    let owns_more = !addon.pod_identity_associations.is_empty();
    if owns_more || !differs {
        let remedy = match clashed && !owns_more {
            true => "`resolve_conflicts: OVERWRITE` takes over the copy that is in the cluster",
            false => "remove it with `state: absent` and `preserve: true`, then create it again",
        };
        return Err(standing.failure("it", remedy));
    }
    want.tags.change(&addon.tags)?.record(&addon.tags, &mut plan.diff);
    plan.warn(format!("an earlier creation failed: {}", Issue::join(&standing.health.issues)));
    slot.before_replacement(standing, delete(want, true, standing), plan)?;
    plan.write(create(want, version, Some(addon)));
    plan.implies_wait = true;
    Ok(())
}

/// Adds to a status what its health issue leaves unsaid.
pub fn explain(status: String) -> String {
    match status.contains("InsufficientNumberOfReplicas") {
        true => format!("{status} (its pods need nodes to run on, and it recovers once they have some)"),
        false => status,
    }
}

fn record_differences(want: &Want, addon: &Installed, version: Option<&String>, diff: &mut Diff) {
    diff.manage("version", &addon.addon_version, version);
    if let Some(configuration) = &want.configuration {
        diff.add("configuration", meaning(&addon.configuration_values), &configuration.meaning);
    }
    if want.role.is_some() {
        diff.add("service_account_role_arn", &addon.service_account_role_arn, &want.role);
    }
}

fn settings(want: &Want, version: Option<String>, old: Option<&Installed>) -> Settings {
    let kept = |value: fn(&Installed) -> Option<&String>| {
        old.and_then(value).filter(|text| !text.is_empty()).cloned()
    };
    let configuration = want.configuration.as_ref().map(|configuration| configuration.text.clone());
    Settings {
        version: version.or_else(|| kept(|old| Some(&old.addon_version))),
        configuration: configuration.or_else(|| kept(|old| Some(&old.configuration_values))),
        role: want.role.clone().or_else(|| kept(|old| old.service_account_role_arn.as_ref())),
    }
}

fn create(want: &Want, version: Option<String>, old: Option<&Installed>) -> AddonWrite {
    AddonWrite::Create {
        name: want.name.clone(),
        settings: settings(want, version, old),
        namespace: old.and_then(|old| old.namespace_config.namespace.clone()),
        tags: want.tags.over(&old.map(|old| old.tags.clone()).unwrap_or_default()),
    }
}

fn delete(want: &Want, preserve: bool, seen: &Standing) -> AddonWrite {
    AddonWrite::Delete { name: want.name.clone(), preserve, seen: seen.clone() }
}

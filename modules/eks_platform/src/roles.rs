//! The roles that the platform makes: what each is called, how they are found again, and their parts.

use converge_common::aws::Xml;
use converge_common::text::show;
use converge_common::{Fields, Memory, Module, Part, Reconciler, Report, Result, Run, State, fields, input};
use converge_eks::Eks;
use converge_iam::call;
use eks_iam_role::{IamRole, Observed, Params, Purpose, RoleReconciler, Spec};
use serde_json::{Value, json};

use crate::document::List;
use crate::marks::{self, PLATFORM_TAG, Site};

/// A role at `/converge/REGION/CLUSTER/SECTION/PURPOSE/`, and an add-on's at `ADDON/` under that.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub name: String,
    pub path: String,
    /// The key of the document that it was made for.
    pub section: String,
    pub purpose: Purpose,
    pub addon: Option<String>,
}

impl Role {
    pub fn of_cluster(site: &Site) -> Self {
        Self::new(site, "cluster", Purpose::Cluster, None, "cluster")
    }

    pub fn of_auto_mode(site: &Site) -> Self {
        Self::new(site, "cluster", Purpose::AutoModeNode, None, "auto-mode-nodes")
    }

    pub fn of_nodes(site: &Site) -> Self {
        Self::new(site, List::Nodegroups.key(), Purpose::Node, None, "nodes")
    }

    pub fn of_fargate(site: &Site) -> Self {
        Self::new(site, List::FargateProfiles.key(), Purpose::Fargate, None, "fargate")
    }

    /// `id` is `NAMESPACE/NAME`.
    pub fn of_service_account(site: &Site, id: &str, purpose: Purpose) -> Self {
        Self::new(site, List::ServiceAccounts.key(), purpose, None, id)
    }

    pub fn of_addon(site: &Site, addon: &str, is_for: &str, purpose: Purpose) -> Self {
        Self::new(site, List::Addons.key(), purpose, Some(addon), is_for)
    }

    fn new(site: &Site, section: &str, purpose: Purpose, addon: Option<&str>, is_for: &str) -> Self {
        let folder = marks::role_folder(&site.region, &site.cluster);
        let path = format!(
            "{folder}{section}/{}/{}",
            show(purpose),
            addon.map(|it| format!("{it}/")).unwrap_or_default()
        );
        let (section, addon) = (section.to_owned(), addon.map(str::to_owned));
        Self { name: site.role_name(&path, is_for), path, section, purpose, addon }
    }

    /// The roles under the platform's path. Only one that also has its tag is ever changed or deleted.
    pub async fn list(eks: &Eks, cluster: &str) -> Result<Vec<Self>> {
        let folder = marks::role_folder(eks.aws.region(), cluster);
        let read = |role: &Xml| {
            let (name, path) = (role.text("RoleName")?, role.text("Path")?);
            let mut steps = path.strip_prefix(&folder)?.split_terminator('/').map(str::to_owned);
            let (section, purpose) = (steps.next()?, serde_json::from_value(steps.next()?.into()).ok()?);
            Some(Self { name: name.to_owned(), path: path.to_owned(), section, purpose, addon: steps.next() })
        };
        let query = call("ListRoles").param("PathPrefix", &folder);
        eks.aws.list(&query, |page| Ok(page.items("Roles").filter_map(read).collect())).await
    }

    pub fn arn(&self, site: &Site) -> String {
        site.role_arn(&self.path, &self.name)
    }

    /// EKS keeps a role's ARN as it was given, perhaps without its path.
    pub fn is(&self, site: &Site, arn: &str) -> bool {
        converge_eks::access::same_identity(&self.arn(site), arn)
    }

    pub fn part_name(&self) -> String {
        format!("roles/{}", self.name)
    }

    /// The part that gives it `arguments`, which are eks_iam_role's.
    pub fn part<'a>(&self, eks: &'a Eks, site: &Site, mut arguments: Fields) -> Part<'a> {
        let own = json!({"name": self.name, "path": self.path, "purpose": self.purpose, "cluster_name": site.cluster});
        for (name, value) in fields::of(own) {
            arguments.entry(name).or_insert(value);
        }
        let lists_all = self.section == List::ServiceAccounts.key()
            && !arguments.contains_key("purge_policies")
            && !arguments.contains_key("state");
        let (arguments, mark) = (Value::Object(arguments).to_string(), site.mark());
        Part::new(self.part_name(), async move |run, _| {
            converge(run, eks, &arguments, &mark, lists_all).await
        })
    }

    pub fn removal<'a>(&self, eks: &'a Eks, site: &Site) -> Part<'a> {
        self.part(eks, site, fields::of(json!({"state": State::Absent})))
    }
}

/// With `lists_all`, a policy that the arguments lack is drift.
async fn converge(run: &Run<'_>, eks: &Eks, arguments: &str, mark: &str, lists_all: bool) -> Result<Report> {
    let given = input::parse::<Params>(arguments.as_bytes(), IamRole::SIGNATURE)?;
    let owner = Some((PLATFORM_TAG.to_owned(), mark.to_owned()));
    let spec = Spec { owner, ..Spec::new(given.params, &given.common)? };
    let end = run.converge(&RoleReconciler(eks), &spec).await?;
    if lists_all && has_other_policies(&spec, &end.observed) {
        run.report_drift(
            "it has policies that its service account does not list; list them, or set `purge_policies` \
             there: true removes them, as `prune` does, and false lets them stay",
        );
    }
    Ok(eks_iam_role::report(&spec, &end.observed, &end.remaining))
}

/// Whether `purge_policies` would have more to do. A plan that stops is one that asks about a policy to remove.
fn has_other_policies(spec: &Spec, have: &Observed) -> bool {
    let writes =
        |spec: &Spec| RoleReconciler::plan(spec, have, &Memory::default()).ok().map(|it| it.writes().count());
    let purging = writes(&Spec { purge_policies: true, ..spec.clone() });
    writes(spec).is_some_and(|sparing| purging.is_none_or(|purging| purging > sparing))
}

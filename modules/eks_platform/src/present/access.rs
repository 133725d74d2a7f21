//! The parts that say who may do what: access entries, service accounts and the cluster's companions.

use converge_common::{Error, Fields, Part, Report, Results, Run, fields, reads};
use converge_eks::access::{self, policy_name};
use eks_iam_role::Purpose;
use serde_json::json;

use super::addons::AGENT;
use super::{Blueprint, CLUSTER, PROVIDER, Stage, cluster, trusting_earlier_parts};
use crate::document::{Item, List, add_tag, supply};
use crate::marks::PLATFORM_TAG;
use crate::nested::ServiceAccount;
use crate::report;
use crate::roles::Role;

fn grants_admin(entry: &Item) -> bool {
    let mut policies = entry.get("policies").as_array().into_iter().flatten();
    policies.any(|it| {
        it["policy"].as_str().map(policy_name) == Some(access::ADMIN_POLICY) && it["namespaces"].is_null()
    })
}

impl<'a> Blueprint<'a> {
    pub(super) fn add_access(&mut self) {
        let document = self.document;
        self.add_entries();
        document.items(List::ServiceAccounts).for_each(|item| self.add_service_account(item));
        for item in document.items(List::Associations) {
            let part = self.plain_part(item).after(self.use_agent(&item.id));
            self.add(Stage::Build, part);
        }
        for item in document.items(List::Capabilities).chain(document.items(List::IdentityProviders)) {
            self.add(Stage::Build, self.plain_part(item));
        }
        self.add_karpenter();
        self.add_kubeconfig();
    }

    /// A part that may take cluster admin from someone. The entries that grant it, `admins`, come first, so
    /// that the document can hand it from one principal to another.
    pub(super) fn after_admins(
        &self,
        list: List,
        id: &str,
        arguments: Fields,
        admins: &[String],
    ) -> Part<'a> {
        let has_admins = !admins.is_empty();
        let lacks_an_admin =
            move |error: &Error| has_admins && error.lacks.as_deref() == Some(access::ADMIN_POLICY);
        trusting_earlier_parts(list.path(id), list.module(), arguments, lacks_an_admin).after(admins)
    }

    pub(super) fn admin_entries(&self) -> Vec<String> {
        self.document.items(List::AccessEntries).filter(|it| grants_admin(it)).map(Item::path).collect()
    }

    fn add_entries(&mut self) {
        let (document, admins) = (self.document, self.admin_entries());
        for item in document.items(List::AccessEntries) {
            let arguments = document.in_cluster(&item.given);
            let part = if self.changes_mode() {
                // The cluster's part has planned its writes, so this one only reads it for the result.
                let planned = item.given.clone();
                let work = async move |run: &Run<'_>, _: &_| match run.is_check() {
                    true => Ok(Report::from(planned.clone())),
                    false => eks_access_entry::as_part(arguments.clone().into(), run).await,
                };
                Part::new(item.path(), work).always()
            } else {
                self.after_admins(
                    item.list,
                    &item.id,
                    arguments,
                    if grants_admin(item) { &[] } else { &admins },
                )
            };
            self.add(Stage::Build, part.at(&item.at).after([CLUSTER]));
        }
    }

    /// Pods on Fargate cannot use Pod Identity.
    pub(super) fn identity(&self, given: Option<&str>, namespace: &str) -> Purpose {
        match given.map_or_else(|| self.fargate_selects(namespace), |given| given == "irsa") {
            true => Purpose::Irsa,
            false => Purpose::PodIdentity,
        }
    }

    /// Notes that the association `id` needs the agent, and returns the part to wait for. A pod that
    /// starts with an association and no agent gets no credentials at all.
    fn use_agent(&mut self, id: &str) -> Option<String> {
        let is_new = !self.survey.contents.associations.iter().any(|it| it.id() == id);
        self.needs_agent = Some(is_new || self.needs_agent == Some(true));
        self.also_supplied.insert(List::Associations.path(id));
        self.early_addon(AGENT)
    }

    fn add_service_account(&mut self, item: &Item) {
        let (namespace, name) = (item.text("namespace").unwrap_or_default(), item.get("name"));
        let identity = self.identity(item.text("identity"), namespace);
        let role = Role::of_service_account(&self.survey.site, &item.id, identity);
        let mut given = item.given.clone();
        given.retain(|argument, _| ServiceAccount::OF_ITS_ROLE.contains(&argument.as_str()));
        if self.document.is_unmanaged(&role.part_name()) {
            supply(&mut given, "purge_policies", false);
        }
        supply(&mut given, "purge_policies", self.document.params.prune.then_some(true));
        if identity == Purpose::Irsa {
            supply(&mut given, "service_accounts", json!([{"namespace": namespace, "name": name}]));
        }
        let arn = self.add_role(&role, &given, Some(&item.at));
        if identity == Purpose::PodIdentity {
            let mut binding =
                fields::of(json!({"namespace": namespace, "service_account": name, "role_arn": arn}));
            ["tags", "purge_tags"]
                .iter()
                .for_each(|argument| supply(&mut binding, argument, item.get(argument)));
            let arguments = self.document.in_cluster(&binding).into();
            let part = Part::module(List::Associations.path(&item.id), item.list.module(), arguments);
            let agent = self.use_agent(&item.id);
            self.add(
                Stage::Build,
                part.at(&item.at).after([CLUSTER.to_owned(), role.part_name()]).after(agent),
            );
        }
        self.service_accounts.push(report::ServiceAccount::new(&item.id, identity, arn));
    }

    fn add_karpenter(&mut self) {
        let Some(given) = &self.document.params.karpenter else { return };
        let text = |name: &str| given.get(name).and_then(|value| value.as_str());
        let namespace = text("namespace").unwrap_or("kube-system");
        let identity = self.identity(text("identity"), namespace);
        let mut arguments = self.document.in_cluster(given);
        supply(&mut arguments, "identity", identity);
        if !self.survey.has_others_karpenter {
            add_tag(&mut arguments, PLATFORM_TAG, &self.survey.site.mark());
        }
        let needed = if identity == Purpose::Irsa {
            self.needs_provider = true;
            Some(PROVIDER.to_owned())
        } else {
            self.use_agent(&format!("{namespace}/{}", text("service_account").unwrap_or("karpenter")))
        };
        let survey = self.survey;
        let work = async move |run: &Run<'_>, earlier: &Results| {
            // The nodes' role depends on the cluster's network. Its issuer and its security group are yet to come.
            let mut foreseen = cluster::planned(survey, earlier);
            foreseen.values_mut().for_each(|cluster| cluster["status"] = json!("CREATING"));
            reads::foreseeing(
                foreseen,
                run.module::<eks_karpenter::Karpenter<true>>(arguments.clone().into()),
            )
            .await
        };
        self.add(
            Stage::Build,
            self.in_the_cluster(Part::new("karpenter", work).at("karpenter")).after(needed),
        );
    }

    /// The endpoint is handed out only once the access that the document grants is in place.
    fn add_kubeconfig(&mut self) {
        let Some(given) = &self.document.params.kubeconfig else { return };
        let mut arguments = json!(given);
        arguments["name"] = self.document.name().into();
        let waits = arguments["wait_for_access"] == true;
        let entries = self.document.items(List::AccessEntries).map(Item::path);
        let part = Part::of::<eks_kubeconfig::Kubeconfig>("kubeconfig", arguments)
            .at("kubeconfig")
            .after([CLUSTER])
            .after(entries);
        self.add(Stage::Aside, if waits { part.always() } else { part });
    }
}

//! The parts that remove what is unlisted: first what runs on nodes, then the nodes, then their access and roles.

use std::collections::BTreeMap;
use std::rc::Rc;

use converge_common::{Error, Fields, Kind, State, fields};
use eks_iam_role::Purpose;
use serde_json::{Value, json};

use super::{Blueprint, NETWORKING, Stage, trusting_earlier_parts};
use crate::document::List;
use crate::unlisted::{Unlisted, names_its_role};

/// The lists whose removals may run side by side, in the order of removal.
const WORKLOADS: [List; 4] = [List::Associations, List::Addons, List::Capabilities, List::IdentityProviders];
const NODES: [List; 2] = [List::FargateProfiles, List::Nodegroups];

impl Blueprint<'_> {
    pub(super) fn add_removals(&mut self, unlisted: &Unlisted) {
        let (document, survey) = (self.document, self.survey);
        let of = |lists: &[List]| -> Vec<(List, String)> {
            lists
                .iter()
                .flat_map(|list| unlisted.members.iter().filter(move |it| it.0 == *list))
                .cloned()
                .collect()
        };
        let (admins, mut earlier) = (self.admin_entries(), Vec::new());
        for (list, id) in of(&WORKLOADS) {
            self.add(Stage::Prune, self.after_admins(list, &id, self.removal(list, &id), &admins));
            earlier.push(list.path(&id));
        }

        // One at a time, so that no pod is moved to nodes that are being drained.
        let mut listed = NODES.into_iter().flat_map(|list| document.items(list));
        let gains_room = listed.any(|item| survey.find(item.list, &item.id).is_none());
        for (list, id) in of(&NODES) {
            let mut arguments = self.removal(list, &id);
            document.pass_kubernetes(&mut arguments);
            let lacks_room = move |error: &Error| gains_room && error.kind == Kind::Refused;
            let part = trusting_earlier_parts(list.path(&id), list.module(), arguments, lacks_room);
            self.add(Stage::Prune, part.foreseeing_only(self.as_gone(&earlier)).after(&earlier));
            earlier.push(list.path(&id));
        }

        let former_users = self.as_gone(&[earlier.clone(), self.given_other_roles()].concat());
        let list = List::AccessEntries;
        // The entries that EKS made for nodes outlive groups and profiles, and would be dead without their roles.
        let has_entries = survey.cluster.as_ref().is_some_and(|it| it.authentication_mode() != "CONFIG_MAP");
        let of_nodes = unlisted
            .roles
            .iter()
            .filter(|role| has_entries && matches!(role.purpose, Purpose::Node | Purpose::Fargate));
        let of_nodes =
            of_nodes.map(|role| role.arn(&survey.site)).filter(|arn| !document.is_unmanaged(&list.path(arn)));
        for principal in of(&[list]).into_iter().map(|it| it.1).chain(of_nodes) {
            let part = self.after_admins(list, &principal, self.removal(list, &principal), &admins);
            self.add(Stage::Prune, part.foreseeing_only(former_users.clone()).after(&earlier));
        }
        for role in &unlisted.roles {
            let part = role.removal(self.eks, &survey.site).foreseeing_only(former_users.clone());
            self.add(Stage::Prune, part.after(&earlier).after([list.path(&role.arn(&survey.site))]));
        }
    }

    fn removal(&self, list: List, id: &str) -> Fields {
        let mut arguments = fields::of(json!({"cluster_name": self.document.name(), "state": State::Absent}));
        let values = id.splitn(list.naming().len(), '/');
        arguments
            .extend(list.naming().iter().zip(values).map(|(name, value)| ((*name).to_owned(), value.into())));
        // Without this software no pod has a network, so only EKS's management of it ends.
        if list == List::Addons && NETWORKING.contains(&id) && !self.has_auto_mode() {
            arguments.insert("preserve".to_owned(), true.into());
        }
        arguments
    }

    /// What has these paths as if it were on its way out, which every guard knows to wait for.
    fn as_gone(&self, paths: &[String]) -> Rc<BTreeMap<String, Value>> {
        let each = |path: &String| {
            let has_status = !path.starts_with(List::Associations.key());
            let going = if has_status { json!({"status": "DELETING"}) } else { Value::Null };
            (format!("{}/{path}", self.document.name()), going)
        };
        Rc::new(paths.iter().map(each).collect())
    }

    /// The paths of what the document gives a role. If that were one of ours, the role would not be unlisted.
    fn given_other_roles(&self) -> Vec<String> {
        let lists = NODES.into_iter().chain([List::Addons, List::Associations]);
        let purposes = [Purpose::Node, Purpose::Irsa, Purpose::PodIdentity];
        let items = lists.flat_map(|list| self.document.items(list));
        items
            .filter(|item| purposes.iter().any(|purpose| names_its_role(item, *purpose)))
            .map(|it| it.path())
            .collect()
    }
}

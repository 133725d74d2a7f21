//! The document, checked: its lists' items, and the arguments that each hands to its module.

use std::collections::HashSet;

use converge_common::tags::{self, Wanted};
use converge_common::text::quote;
use converge_common::{AsPart, Common, Error, Fields, Result, State, fields};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::params::Params;
use crate::weight;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    Nodegroups,
    FargateProfiles,
    Addons,
    AccessEntries,
    ServiceAccounts,
    Associations,
    Capabilities,
    IdentityProviders,
}

impl List {
    pub const ALL: [Self; 8] = [
        Self::Nodegroups,
        Self::FargateProfiles,
        Self::Addons,
        Self::AccessEntries,
        Self::ServiceAccounts,
        Self::Associations,
        Self::Capabilities,
        Self::IdentityProviders,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Nodegroups => "nodegroups",
            Self::FargateProfiles => "fargate_profiles",
            Self::Addons => "addons",
            Self::AccessEntries => "access_entries",
            Self::ServiceAccounts => "service_accounts",
            Self::Associations => "pod_identity_associations",
            Self::Capabilities => "capabilities",
            Self::IdentityProviders => "identity_providers",
        }
    }

    /// The module of its items. For a service account, that of its binding.
    pub fn module(self) -> AsPart {
        match self {
            Self::Nodegroups => eks_nodegroup::as_part,
            Self::FargateProfiles => fargate_profile::as_part,
            Self::Addons => eks_addon::as_part,
            Self::AccessEntries => eks_access_entry::as_part,
            Self::ServiceAccounts | Self::Associations => eks_pod_identity_association::as_part,
            Self::Capabilities => eks_capability::as_part,
            Self::IdentityProviders => eks_identity_provider::as_part,
        }
    }

    /// The arguments that name an item. Its id is their values, with `/` between them.
    pub fn naming(self) -> &'static [&'static str] {
        match self {
            Self::AccessEntries => &["principal_arn"],
            Self::ServiceAccounts => &["namespace", "name"],
            Self::Associations => &["namespace", "service_account"],
            _ => &["name"],
        }
    }

    /// The name that the item `id` has in a plan.
    pub fn path(self, id: &str) -> String {
        format!("{}/{id}", self.key())
    }
}

pub struct Item {
    pub list: List,
    pub id: String,
    /// Its place in the document, such as `nodegroups[1]`.
    pub at: String,
    pub given: Fields,
}

impl Item {
    pub fn path(&self) -> String {
        self.list.path(&self.id)
    }

    pub fn has(&self, argument: &str) -> bool {
        self.given.contains_key(argument)
    }

    pub fn get(&self, argument: &str) -> &Value {
        self.given.get(argument).unwrap_or(&Value::Null)
    }

    pub fn text(&self, argument: &str) -> Option<&str> {
        self.get(argument).as_str()
    }
}

pub struct Document {
    /// Its lists have been moved to `items`.
    pub params: Params,
    items: Vec<Item>,
    paths: HashSet<String>,
    given: Vec<List>,
    tags: Wanted,
    unmanaged: Vec<WildMatch>,
}

impl Document {
    pub fn new(mut params: Params, common: &Common) -> Result<Self> {
        let lists = [
            params.nodegroups.take(),
            params.fargate_profiles.take(),
            params.addons.take(),
            params.access_entries.take(),
            params.service_accounts.take(),
            params.pod_identity_associations.take(),
            params.capabilities.take(),
            params.identity_providers.take(),
        ];
        let (mut items, mut paths, mut given, mut faults) =
            (Vec::new(), HashSet::new(), Vec::new(), Vec::new());
        for (list, members) in List::ALL.into_iter().zip(lists) {
            given.extend(members.is_some().then_some(list));
            for (index, given) in members.into_iter().flatten().enumerate() {
                let id: Vec<&str> =
                    list.naming().iter().filter_map(|key| given.get(*key)?.as_str()).collect();
                let item = Item { list, id: id.join("/"), at: format!("{}[{index}]", list.key()), given };
                if !paths.insert(item.path()) {
                    faults.push(Error::invalid(format!("{} is listed twice", item.path())).at(&item.at));
                }
                items.push(item);
            }
        }
        faults.extend(claims_of_own_tags(&params, &items));
        let patterns = params.unmanaged.as_deref().unwrap_or_default();
        for (index, pattern) in patterns.iter().enumerate() {
            // A pattern that can match nothing would leave to `prune` what it was meant to protect.
            let start = pattern.split(['*', '?']).next().unwrap_or_default();
            let fits = |kind: &str| {
                start.starts_with(&format!("{kind}/")) || (start != pattern && kind.starts_with(start))
            };
            let kinds = List::ALL.into_iter().filter(|list| *list != List::ServiceAccounts).map(List::key);
            if !kinds.chain(["roles"]).any(fits) {
                let cause =
                    "a pattern must start with the kind of what it names, as in addons/adot or roles/web-*";
                faults.push(Error::invalid(cause).at(format!("unmanaged[{index}]")));
            }
        }
        if common.state == State::Present {
            faults.extend(weight::check(&params, &items, &common.tags, false).err());
        }
        if !faults.is_empty() {
            return Err(Error::among(faults));
        }
        let unmanaged = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Ok(Self { params, items, paths, given, tags: common.tags.clone(), unmanaged })
    }

    /// A change of authentication mode takes more memory, and shows only once the cluster has been read.
    pub fn check_weight(&self, changes_mode: bool) -> Result<()> {
        if changes_mode { weight::check(&self.params, &self.items, &self.tags, true) } else { Ok(()) }
    }

    pub fn name(&self) -> &str {
        &self.params.name
    }

    /// Whether the list is given, even if it is empty.
    pub fn has(&self, list: List) -> bool {
        self.given.contains(&list)
    }

    pub fn items(&self, list: List) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.list == list)
    }

    pub fn item(&self, list: List, id: &str) -> Option<&Item> {
        self.items(list).find(|item| item.id == id)
    }

    pub fn lists(&self, list: List, id: &str) -> bool {
        self.paths.contains(&list.path(id))
    }

    pub fn is_unmanaged(&self, path: &str) -> bool {
        self.unmanaged.iter().any(|pattern| pattern.matches(path))
    }

    /// One argument of the section `cluster`, or null.
    pub fn of_cluster(&self, argument: &str) -> &Value {
        self.params.cluster.as_ref().and_then(|cluster| cluster.get(argument)).unwrap_or(&Value::Null)
    }

    /// Every part's arguments as one text, in which to look for a role that any of them names.
    pub fn as_text(&self) -> String {
        let items: Vec<&Fields> = self.items.iter().map(|item| &item.given).collect();
        json!([items, self.params.cluster, self.params.karpenter, self.params.kubeconfig]).to_string()
    }

    /// The arguments of a part that lives in the cluster.
    pub fn in_cluster(&self, given: &Fields) -> Fields {
        let mut arguments = self.tagged(given);
        arguments.insert("cluster_name".to_owned(), self.name().into());
        arguments
    }

    /// `given`, with the platform's tags under its own.
    pub fn tagged(&self, given: &Fields) -> Fields {
        let mut arguments = given.clone();
        if self.tags.tags.is_some() || given.contains_key("tags") {
            let mut tags = fields::of(json!(self.tags.tags));
            tags.extend(fields::of(given.get("tags").cloned().unwrap_or_default()));
            arguments.insert("tags".to_owned(), tags.into());
            arguments.entry("purge_tags").or_insert(self.tags.purge.into());
        } else {
            arguments.remove("purge_tags");
        }
        arguments
    }

    /// Hands on `use_kubernetes`, unless the part says otherwise.
    pub fn pass_kubernetes(&self, arguments: &mut Fields) {
        supply(arguments, "use_kubernetes", self.params.use_kubernetes);
    }

    /// Narrows the path of each of a failure's reasons to the argument that it names, if the document has that.
    pub fn pinpoint(&self, error: Error) -> Error {
        if error.reasons.is_empty() {
            return error;
        }
        let mut reasons = error.into_reasons();
        for reason in &mut reasons {
            let Some(place) = reason.path.clone() else { continue };
            let mut named = reason.cause.split('`').skip(1).step_by(2);
            if let Some(path) = named.find_map(|argument| self.path_of(&place, argument)) {
                reason.path = Some(path);
            }
        }
        Error::among(reasons)
    }

    fn path_of(&self, place: &str, argument: &str) -> Option<String> {
        let given = match place {
            "cluster" | "version" if matches!(argument, "version" | "subnets") => {
                return Some(argument.to_owned());
            }
            "cluster" => self.params.cluster.as_ref(),
            "karpenter" => self.params.karpenter.as_ref(),
            "state_bucket" => self.params.state_bucket.as_ref(),
            "kubeconfig" => self.params.kubeconfig.as_ref(),
            _ => self.items.iter().find(|item| item.at == place).map(|item| &item.given),
        };
        let outermost = argument.split(['.', '[']).next()?;
        (given?.contains_key(outermost) && !argument.contains(' ')).then(|| format!("{place}.{argument}"))
    }
}

/// A fault for each tag of a part that would overwrite or forge one by which ownership is known.
fn claims_of_own_tags(params: &Params, items: &[Item]) -> Vec<Error> {
    let sections = [
        ("cluster", &params.cluster),
        ("karpenter", &params.karpenter),
        ("state_bucket", &params.state_bucket),
    ];
    let sections = sections.into_iter().filter_map(|(at, given)| Some((at, given.as_ref()?)));
    let of_parts =
        sections.chain(items.iter().map(|item| (item.at.as_str(), &item.given))).flat_map(|(at, given)| {
            let keys = given.get("tags").and_then(Value::as_object).into_iter().flat_map(Fields::keys);
            keys.map(move |key| (format!("{at}.tags"), key))
        });
    let fault = |(at, key): (String, &String)| {
        let cause = format!(
            "the key {} is among Converge's own, which start with converge:; leave it out",
            quote(key)
        );
        Error::invalid(cause).at(at)
    };
    of_parts.filter(|(_, key)| tags::is_converges(key)).map(fault).collect()
}

/// Gives `arguments` a value for `name`, unless it has one, or that is null.
pub fn supply(arguments: &mut Fields, name: &str, value: impl serde::Serialize) {
    let value = json!(value);
    if !value.is_null() {
        arguments.entry(name).or_insert(value);
    }
}

pub fn add_tag(arguments: &mut Fields, key: &str, value: &str) {
    arguments.entry("tags").or_insert(json!({}))[key] = value.into();
}

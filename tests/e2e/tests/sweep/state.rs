//! All that a run could change, as a map from each resource's name to its description.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use converge_e2e::{Value, World};

/// The scenarios' kubeconfig, in the world's folder.
pub const KUBECONFIG: &str = "home/.kube/config";
/// The name of the account's first OIDC provider, whose own name is made up.
pub const PROVIDER: &str = "oidc-provider";

/// Members that differ between two worlds with the same history: times, made-up ids, ports and keys.
/// They are in lower case and without underscores, to match both AWS's spelling and a result's.
const MADE_UP: &[&str] = &[
    "accessentryarn",
    "addonarn",
    "associatedat",
    "associationarn",
    "associationid",
    "autoscalinggroups",
    "ca",
    "certificateauthority",
    "clientrequesttoken",
    "clustersecuritygroupid",
    "created",
    "createdat",
    "createdate",
    "endpoint",
    "externalid",
    "fargateprofilearn",
    "id",
    "identityproviderconfigarn",
    "issuer",
    "lastrefreshtime",
    "lasttransitiontime",
    "modifiedat",
    "nodegrouparn",
    "ownerarn",
    "port",
    "requestid",
    "roleid",
];

#[derive(Clone, PartialEq)]
pub struct State(BTreeMap<String, Arc<Value>>);

/// Takes an object's members out of it.
fn members(value: &mut Value) -> impl Iterator<Item = (String, Value)> + use<> {
    value.as_object_mut().map(std::mem::take).into_iter().flatten()
}

pub fn kubeconfig(world: &World) -> Option<String> {
    fs::read_to_string(world.path(KUBECONFIG)).ok()
}

impl State {
    /// Names are like `prod/cluster`, `prod/addons/vpc-cni`, `bucket/state` and `kubeconfig`.
    pub fn of(world: &World) -> Self {
        let mut snapshot = world.snapshot();
        let mut all = BTreeMap::new();
        let mut kubeconfig = kubeconfig(world);
        for (arn, mut contents) in members(&mut snapshot["clusters"]) {
            let cluster = arn.rsplit('/').next().unwrap();
            for (what, pointer) in [("endpoint", "/endpoint"), ("CA", "/certificateAuthority/data")] {
                if let (Some(text), Some(Value::String(value))) =
                    (&mut kubeconfig, contents["cluster"].pointer(pointer))
                {
                    *text = text.replace(value, &format!("the {what} of {cluster}"));
                }
            }
            for (kind, mut value) in members(&mut contents) {
                if kind == "cluster" || kind == "updates" {
                    all.insert(format!("{cluster}/{kind}"), value);
                    continue;
                }
                for (name, child) in members(&mut value) {
                    let name = child["serviceAccount"].as_str().map_or(name, str::to_owned);
                    let twin = all.insert(format!("{cluster}/{kind}/{name}"), child);
                    assert!(twin.is_none(), "{cluster} has two {kind} for {name}");
                }
            }
        }
        all.extend(members(&mut snapshot["buckets"]).map(|(name, all)| (format!("bucket/{name}"), all)));
        for (arn, role) in members(&mut snapshot["roles"]) {
            all.insert(format!("role/{}", arn.rsplit('/').next().unwrap()), role);
        }
        for (arn, group) in members(&mut snapshot["logGroups"]) {
            all.insert(format!("log-group{}", arn.rsplit(':').next().unwrap()), group);
        }
        for (kind, stored) in
            [("queue", "queues"), ("rule", "rules"), ("instance-profile", "instanceProfiles")]
        {
            for (key, resource) in members(&mut snapshot[stored]) {
                all.insert(format!("{kind}/{}", key.rsplit([':', '/']).next().unwrap()), resource);
            }
        }
        for (index, (_, provider)) in members(&mut snapshot["oidcProviders"]).enumerate() {
            let name = if index == 0 { PROVIDER.into() } else { format!("{PROVIDER}/{index}") };
            all.insert(name, provider);
        }
        for (key, resource) in members(&mut snapshot["network"]) {
            let id = key.split_once('/').unwrap().1;
            // An interface goes below what it is attached to, since its own id is made up.
            let name = match resource["attached_to"].as_str() {
                Some(holder) => format!("network/{}/{id}", holder.trim_start_matches("deleted ")),
                None => format!("network/{id}"),
            };
            all.insert(name, resource);
        }
        all.extend(kubeconfig.map(|text| ("kubeconfig".to_owned(), text.into())));
        State(all.into_iter().map(|(name, value)| (name, Arc::new(value))).collect())
    }

    /// One resource's description, or null.
    pub fn get(&self, name: &str) -> &Value {
        self.0.get(name).map_or(&Value::Null, |value| value)
    }

    /// What tells a resource from an earlier or later one of its name, or null if there is none.
    pub fn incarnation(&self, name: &str) -> &Value {
        let resource = self.get(name);
        resource
            .get("createdAt")
            .or(resource.get("identityProviderConfigArn"))
            .unwrap_or(&resource["created"])
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Without the resources in `named`, where a name that ends in `/` stands for all below it.
    pub fn without(&self, named: &[String]) -> Self {
        let is_named = |key: &str| {
            named.iter().any(|name| if name.ends_with('/') { key.starts_with(name) } else { key == name })
        };
        let mut rest = self.clone();
        rest.0.retain(|key, _| !is_named(key));
        rest
    }

    /// Fit to compare with another world's.
    pub fn portable(&self) -> Self {
        State(self.0.iter().map(|(name, value)| (name.clone(), portable(value).into())).collect())
    }

    /// The first place where the two differ, in words.
    pub fn difference(&self, other: &State) -> Option<String> {
        let names: BTreeSet<&String> = self.0.keys().chain(other.0.keys()).collect();
        names.into_iter().find_map(|name| {
            let [ours, theirs] = [self, other].map(|state| state.get(name));
            difference(name, ours, theirs)
        })
    }
}

/// A description or a result, without what each world makes up for itself.
pub fn portable(value: &Value) -> Value {
    let kept = |name: &str| {
        let plain = name.replace('_', "").to_ascii_lowercase();
        name == "ID" || !MADE_UP.contains(&plain.as_str())
    };
    match value {
        Value::Array(items) => items.iter().map(portable).collect(),
        Value::Object(all) => all
            .iter()
            .filter(|(name, _)| kept(name))
            .map(|(name, one)| (name.clone(), portable(one)))
            .collect(),
        // An add-on lists its associations by ARN, which ends in a random id.
        Value::String(arn) if arn.contains(":podidentityassociation/") => "an association".into(),
        Value::String(arn) if arn.contains(":capability/") => "a capability".into(),
        leaf => leaf.clone(),
    }
}

/// The first place below `path` where two values differ, in words.
pub fn difference(path: &str, ours: &Value, theirs: &Value) -> Option<String> {
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Object(a), Value::Object(b)) => (a.keys().chain(b.keys()))
            .find_map(|name| difference(&format!("{path}.{name}"), &ours[name], &theirs[name])),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).find_map(|(ours, theirs)| difference(&format!("{path}[]"), ours, theirs))
        }
        _ => Some(format!("{path} is {:.300}, not {:.300}", ours.to_string(), theirs.to_string())),
    }
}

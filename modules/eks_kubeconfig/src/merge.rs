//! Puts one context into a set of kubeconfigs, or takes it out. It has no I/O.
//!
//! The rules between files are kubectl's: the first file that has a name defines it, a change goes
//! to that file, and whatever is new goes to one of them, the default.

use serde_json::{Value, json};

use crate::document::{Document, List};
use crate::login::{self, Login};
use crate::yaml::Node;

pub const EXEC_BETA: &str = "client.authentication.k8s.io/v1beta1";
pub const EXEC_V1: &str = "client.authentication.k8s.io/v1";

/// Settings that kubectl refuses beside ours, or would use in their place.
const RIVAL_CA: [&str; 2] = ["certificate-authority", "insecure-skip-tls-verify"];

/// The settings with which a user acts as another, who may have fewer rights.
const IMPERSONATION: [&str; 4] = ["as", "as-uid", "as-groups", "as-user-extra"];

/// A context as it is wanted.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub context: String,
    /// The cluster's ARN, which names its entry.
    pub arn: String,
    pub server: String,
    /// PEM, in base64.
    pub certificate_authority: String,
    pub command: String,
    /// The cluster's name and region, for the token.
    pub name: String,
    pub region: String,
    /// The run's profile and the `role_arn` argument. An existing entry keeps what they leave out.
    pub login: Login,
    /// `None` makes it the current context only if there is none.
    pub set_current: Option<bool>,
}

/// The files that kubectl reads together, in order.
#[derive(Clone, Debug)]
pub struct Config {
    documents: Vec<Document>,
    default: usize,
}

impl From<Document> for Config {
    fn from(document: Document) -> Self {
        Self::new(vec![document], 0)
    }
}

impl Config {
    /// `default` is the index of the document that gets new entries.
    pub fn new(documents: Vec<Document>, default: usize) -> Self {
        assert!(default < documents.len(), "the default is one of the documents");
        Self { documents, default }
    }

    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    pub fn find(&self, list: List, name: &str) -> Option<&Node> {
        self.documents.iter().find_map(|document| document.find(list, name))
    }

    pub fn names(&self, list: List) -> impl Iterator<Item = &str> {
        self.documents.iter().flat_map(move |document| document.entries(list)).map(|(name, _)| name)
    }

    pub fn current_context(&self) -> Option<&str> {
        self.documents.iter().find_map(Document::current_context)
    }

    /// The index of the document that has this entry, or would get it.
    pub fn home(&self, list: List, name: &str) -> usize {
        self.documents.iter().position(|document| document.find(list, name).is_some()).unwrap_or(self.default)
    }

    /// The name of the cluster or the user that a context refers to.
    pub fn target(&self, context: &str, list: List) -> Option<&str> {
        self.find(List::Contexts, context)?.get(list.body()).text()
    }

    /// Adds or updates the context with its cluster and user. Their other settings stay.
    pub fn put(&mut self, entry: &Entry) {
        let Entry { context, arn, .. } = entry;
        let user = self.user_for(entry);
        let inherited = self.token_command(entry).clone();
        let args = login_after(entry, &inherited).arguments(&entry.name, &entry.region);
        let former_user = self.present_user(entry).cloned().unwrap_or(Node::Null);
        let owned = |list| self.target(context, list).map(str::to_owned);
        let former = owned(List::Clusters).zip(owned(List::Users));

        self.edit(List::Clusters, arn, |cluster| {
            RIVAL_CA.iter().for_each(|key| cluster.remove(key));
            cluster.set("server", &*entry.server);
            cluster.set("certificate-authority-data", &*entry.certificate_authority);
        });
        self.edit(List::Contexts, context, |settings| {
            settings.set("cluster", &**arn);
            settings.set("user", &*user);
        });
        self.edit(List::Users, &user, |settings| {
            let exec = settings.member("exec");
            if exec.get("apiVersion").text() != Some(EXEC_V1) {
                exec.set("apiVersion", EXEC_BETA);
            }
            exec.set("command", &*entry.command);
            exec.set("args", Node::List(args.iter().map(|word| word.as_str().into()).collect()));
            if inherited.get("env").is_list() {
                exec.set("env", inherited.get("env").clone());
            }
            for key in IMPERSONATION.into_iter().filter(|key| !former_user.get(key).is_null()) {
                settings.set(key, former_user.get(key).clone());
            }
        });
        // A context of ours that moves to another cluster leaves no litter.
        if let Some((cluster, user)) = former
            && is_own_user(&user, context, &cluster)
        {
            self.remove_unused(List::Users, &user);
            self.remove_unused(List::Clusters, &cluster);
        }

        let current = self.current_context();
        if current != Some(context) && entry.set_current.unwrap_or(current.is_none()) {
            let first_set = self.documents.iter().position(|document| document.current_context().is_some());
            self.documents[first_set.unwrap_or(usize::MAX).min(self.default)].set_current_context(context);
        }
    }

    /// Removes `context` wherever it refers to the cluster `arn`, and then its cluster and user
    /// unless another context uses them. A user that is not this cluster's own, or has another kind of login, stays.
    pub fn take_out(&mut self, context: &str, arn: &str) {
        let own = self.names(List::Users).filter(|user| is_own_user(user, context, arn));
        let mut users: Vec<String> = own.chain([arn]).map(str::to_owned).collect();
        for document in &mut self.documents {
            let Some(found) = document.find(List::Contexts, context) else { continue };
            if found.get("cluster").text() == Some(arn) {
                // The AWS CLI names the user after the context's alias.
                let runs_command =
                    document.find(List::Users, context).is_some_and(|user| user.get("exec").is_map());
                if runs_command && found.get("user").text() == Some(context) {
                    users.push(context.to_owned());
                }
                document.remove(List::Contexts, context);
            }
        }
        users.iter().for_each(|user| self.remove_unused(List::Users, user));
        self.remove_unused(List::Clusters, arn);
        if self.find(List::Contexts, context).is_none() {
            let current =
                self.documents.iter_mut().filter(|document| document.current_context() == Some(context));
            current.for_each(|document| document.set_current_context(""));
        }
    }

    /// What we manage of a context, for a diff. It has nothing that could be somebody's secret.
    pub fn view(&self, context: &str) -> Value {
        let linked = |list| self.find(list, self.target(context, list)?);
        let cluster = linked(List::Clusters);
        let is_known = |user: &&Node| login::is_ours(user.get("exec")) || login::foreign(user).is_none();
        let exec = linked(List::Users)
            .filter(is_known)
            .map(|user| user.get("exec"))
            .filter(|exec| login::makes_token(exec));
        json!({
            "context": self.find(List::Contexts, context).map(|_| context),
            "cluster": self.target(context, List::Clusters),
            "user": self.target(context, List::Users),
            "server": cluster.and_then(|cluster| cluster.get("server").text()).filter(|url| !url.contains('@')),
            "certificate_authority": cluster.and_then(|cluster| cluster.get("certificate-authority-data").text()),
            "certificate_authority_file": cluster.and_then(|cluster| cluster.get("certificate-authority").text()),
            "insecure_skip_tls_verify": cluster.and_then(|cluster| cluster.get("insecure-skip-tls-verify").text()),
            "command": exec.and_then(|exec| exec.get("command").text()),
            "args": exec.map(|exec| exec.get("args").items().iter().filter_map(Node::text).collect::<Vec<_>>()),
            "current": self.find(List::Contexts, context).map(|_| self.current_context() == Some(context)),
        })
    }

    /// The profile with which `context` logs in to EKS, if it names one.
    pub fn profile(&self, context: &str) -> Option<String> {
        let exec = self.find(List::Users, self.target(context, List::Users)?)?.get("exec");
        let in_env = || login::profile_in_env(exec).map(str::to_owned);
        Login::of(exec).profile.or_else(in_env).filter(|_| login::makes_token(exec))
    }

    /// The setting or the program with which `context` logs in, if [`Config::put`] cannot carry it over.
    pub(crate) fn foreign_login(&self, context: &str) -> Option<&str> {
        login::foreign(self.find(List::Users, self.target(context, List::Users)?)?)
    }

    /// Who `context` logs in as. The profile may come from its `env`.
    pub(crate) fn login(&self, context: &str) -> Login {
        let user = self.target(context, List::Users).and_then(|user| self.find(List::Users, user));
        let role_arn = user.and_then(|user| Login::of(user.get("exec")).role_arn);
        Login { profile: self.profile(context), role_arn }
    }

    /// The `exec` whose identity the entry keeps, or null: the one with which the context logs in to
    /// this cluster now, or else that of the user which is about to be edited.
    fn token_command(&self, entry: &Entry) -> &Node {
        let users = [self.present_user(entry), self.find(List::Users, &self.user_for(entry))];
        let mut commands = users.into_iter().flatten().map(|user| user.get("exec"));
        commands.find(|exec| login::makes_token(exec)).unwrap_or(&Node::Null)
    }

    /// The user with which the context logs in now, if that is to the entry's cluster.
    fn present_user(&self, entry: &Entry) -> Option<&Node> {
        let server = |cluster| self.find(List::Clusters, cluster)?.get("server").text();
        let is_this = |cluster| cluster == entry.arn || server(cluster) == Some(&entry.server);
        let user = self.find(List::Users, self.target(&entry.context, List::Users)?);
        user.filter(|_| self.target(&entry.context, List::Clusters).is_some_and(is_this))
    }

    /// Each context has a user of its own, so that two can reach one cluster with different profiles.
    /// The default context's is the ARN, as with the AWS CLI, unless that is another context's login.
    /// A name whose entry holds another kind of login is passed over.
    fn user_for(&self, Entry { context, arn, .. }: &Entry) -> String {
        let is_free = |name: &str| self.find(List::Users, name).and_then(login::foreign).is_none();
        let current = self.target(context, List::Users);
        if let Some(own) = current.filter(|name| is_own_user(name, context, arn) && is_free(name)) {
            return own.to_owned();
        }
        let is_shared = || {
            self.find(List::Users, arn).is_none_or(|user| !login::is_ours(user.get("exec")))
                && self
                    .contexts()
                    .any(|(name, other)| name != context && other.get("user").text() == Some(arn))
        };
        if context == arn && is_free(arn) && !is_shared() {
            return arn.clone();
        }
        let (mut name, mut number) = (own_user(context, arn), 1);
        while !is_free(&name) {
            number += 1;
            name = format!("{}#{number}", own_user(context, arn));
        }
        name
    }

    fn contexts(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.documents.iter().flat_map(|document| document.entries(List::Contexts))
    }

    fn edit(&mut self, list: List, name: &str, edit: impl Fn(&mut Node)) {
        let home = self.home(list, name);
        self.documents[home].edit(list, name, edit);
    }

    fn remove_unused(&mut self, list: List, name: &str) {
        if !self.contexts().any(|(_, context)| context.get(list.body()).text() == Some(name)) {
            for document in &mut self.documents {
                if list != List::Users || document.find(list, name).and_then(login::foreign).is_none() {
                    document.remove(list, name);
                }
            }
        }
    }
}

/// A name that no entry of the user's own would have.
fn own_user(context: &str, arn: &str) -> String {
    format!("{context}@{arn}")
}

fn is_own_user(name: &str, context: &str, arn: &str) -> bool {
    let rest = name.strip_prefix(&own_user(context, arn));
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix('#').is_some_and(|it| it.parse::<u32>().is_ok())
    })
}

/// A `--profile` would override the profile in the entry's `env`, so none is added beside that.
fn login_after(entry: &Entry, exec: &Node) -> Login {
    let old = Login::of(exec);
    let goes_by_env = old.profile.is_none() && login::profile_in_env(exec).is_some();
    Login {
        profile: if goes_by_env { None } else { entry.login.profile.clone().or(old.profile) },
        role_arn: entry.login.role_arn.clone().or(old.role_arn),
    }
}

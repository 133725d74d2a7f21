//! What is observed: the files and the command, and what AWS says where a plan needs it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use converge_common::Fact;
use converge_eks::{Cluster, Status};

use crate::command::Command;
use crate::files::Files;

#[derive(Clone)]
pub struct Observed {
    pub files: Files,
    /// It is chosen only for `present`.
    pub command: Option<Command>,
    pub needs_copy: bool,
    pub lookup: Fact<Lookup>,
    pub caller: Fact<Scope>,
    /// The principal of every access entry in the cluster.
    pub principals: Fact<BTreeSet<String>>,
    /// The ARN that the context's credentials belong to.
    pub identity: Fact<String>,
    /// The files that were checked and can be written.
    pub writable: BTreeSet<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Cluster,
    Caller,
    Principals,
    Identity { profile: Option<String> },
    Writable(PathBuf),
}

/// The cluster, and the connection that it was looked up through, which the token will use too.
#[derive(Clone)]
pub struct Lookup {
    pub cluster: Option<Cluster>,
    pub region: String,
    pub profile: Option<String>,
}

impl Lookup {
    /// The cluster if it serves requests. An update changes nothing that a kubeconfig holds.
    pub fn serving(&self) -> Option<&Cluster> {
        self.cluster.as_ref().filter(|it| matches!(it.lifecycle.status, Status::Active | Status::Updating))
    }
}

/// Where this run's clusters are.
#[derive(Clone)]
pub struct Scope {
    pub region: String,
    pub account: String,
}

//! The arguments, and the fields that are returned.

use std::path::PathBuf;

use converge_common::{Common, Error, Result, State};
use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::files;

/// Add an EKS cluster's context to a kubeconfig file, or remove it.
///
/// All else in the file is kept. The file is replaced in one step, with mode 0600, and parallel runs
/// take turns. No key is stored: the context runs this program as
/// `eks_kubeconfig token --cluster-name NAME --region REGION`, with `--profile` if the run used one
/// and `--role-arn` for a role, so kubectl needs no AWS CLI. A run waits while the cluster is being
/// created, and always finishes its work.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"name": "prod"},
    {"name": "prod", "path": "~/.kube/prod", "context": "prod", "set_current": true},
    {"name": "prod", "state": "absent"}
]))]
pub struct Params {
    /// The cluster's name. With `state: absent` the cluster need not exist any more.
    #[schemars(extend("x-aliases" = ["cluster_name"]))]
    name: ClusterName,
    /// The kubeconfig file, which is made if it is missing. Otherwise the files in `KUBECONFIG`, used
    /// as kubectl uses them, or `~/.kube/config`.
    #[schemars(extend("x-format" = "path"))]
    path: Option<String>,
    /// The context's name. Otherwise the cluster's ARN.
    #[schemars(length(max = 253))]
    context: Option<String>,
    /// Whether to make it the current context. Omitted, it becomes so only if the file has none.
    set_current: Option<bool>,
    /// The program that kubectl runs for a token: a path, or a name to look up in `PATH`. Otherwise
    /// this program's own path or, when it runs from a temporary folder, that of a copy which is
    /// kept in `~/.local/share/converge/bin` (under `XDG_DATA_HOME` if that is set).
    #[schemars(extend("x-format" = "path"))]
    command: Option<String>,
    /// An IAM role that the token assumes, so that kubectl acts as that role. Omitted, an entry keeps
    /// the role that it has, also one that the AWS CLI wrote.
    #[schemars(
        length(max = 2048),
        pattern(r"^arn:[a-z-]+:iam::[0-9]{12}:role/[!-~]+$"),
        extend("x-expects" = "an IAM role's ARN")
    )]
    role_arn: Option<String>,
    /// Wait until the API server is ready, and lets the context's identity do what its access policies
    /// grant, twice in a row. In authentication mode `API`, an identity with no access entry is refused.
    #[serde(default)]
    wait_for_access: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Returns {
    /// The cluster's name.
    pub name: String,
    /// The cluster's ARN, which names its entry in the file.
    pub arn: Option<String>,
    /// The URL of the Kubernetes API server.
    pub endpoint: Option<String>,
    /// The file that holds the context, or would.
    pub path: String,
    /// The context's name, for `kubectl --context`.
    pub context: Option<String>,
    /// The name of the context's user entry.
    pub user: Option<String>,
    /// The program that kubectl runs for a token.
    pub command: Option<String>,
    /// The current context, which may be another.
    pub current_context: Option<String>,
    /// With `wait_for_access`, true: Kubernetes has let the context's identity in. Null in check mode.
    pub access_ready: Option<bool>,
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub state: State,
    pub name: String,
    /// Never empty.
    pub paths: Vec<PathBuf>,
    pub context: Option<String>,
    pub set_current: Option<bool>,
    pub command: Option<String>,
    pub role_arn: Option<String>,
    pub wait_for_access: bool,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        let Params { name, path, context, set_current, command, role_arn, wait_for_access } = params;
        for (argument, text) in [("path", &path), ("context", &context), ("command", &command)] {
            if text.as_ref().is_some_and(|text| text.contains(char::is_control)) {
                return Err(Error::invalid(format!(
                    "`{argument}` cannot hold a line break or other control character"
                )));
            }
        }
        Ok(Self {
            state: common.state,
            name: name.into(),
            paths: files::choose(path)?,
            context,
            set_current,
            command,
            role_arn,
            wait_for_access: wait_for_access && common.state == State::Present,
        })
    }
}

//! The arguments, and the fields that are returned.

use converge_common::tags::Tags;
use converge_common::{Common, Error, Result, State};
use converge_eks::child::{ChildSpec, ReplaceStrategy};
use converge_eks::creation::MissingArguments;
use converge_eks::names::{ClusterName, RoleArn, SubnetId, Unordered};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::settings::{Profile, Selector, Settings};

/// Create, replace or delete a Fargate profile of an EKS cluster.
///
/// A cluster creates or deletes one profile at a time, so runs take turns: on a lock between the
/// processes of one machine, and by watching the cluster between machines. Time in line does not
/// count against `wait_timeout`. A run also waits while the cluster is being created or updated.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-module-aliases" = ["eks_fargate_profile"], "examples" = [
    {
        "name": "web", "cluster_name": "prod", "role_arn": "arn:aws:iam::123456789012:role/fargate-pods",
        "selectors": [{"namespace": "web"}, {"namespace": "jobs", "labels": {"compute": "fargate"}}], "wait": true
    },
    {"name": "web", "cluster_name": "prod", "state": "absent", "wait": true}
]))]
pub struct Params {
    /// The profile's name. It cannot start with `eks-`.
    #[schemars(extend(
        "pattern" = "^[0-9A-Za-z][A-Za-z0-9_-]*$",
        "x-expects" = "letters, digits, - and _, starting with a letter or a digit"
    ))]
    name: String,
    /// The cluster that the profile is in.
    cluster_name: ClusterName,
    /// The pod execution role. Creation needs it.
    #[schemars(extend("x-aliases" = ["pod_execution_role_arn"]))]
    role_arn: Option<RoleArn>,
    /// The private subnets that pods run in, in any order. Omitted on creation, EKS takes the cluster's.
    #[schemars(length(max = 100))]
    subnets: Option<Vec<SubnetId>>,
    /// Which pods run on Fargate, in any order. Creation needs at least one.
    #[schemars(length(max = 100))]
    selectors: Option<Vec<Selector>>,
    /// Only tags can change in place. With `true`, a change to `role_arn`, `subnets` or `selectors`
    /// replaces the profile, which restarts its pods; so does a failed profile.
    /// It needs `role_arn` and `selectors`. Omitted subnets and tags carry over.
    #[serde(default)]
    replace: bool,
    /// How `replace: true` goes about it. `stand_in` first creates the new profile as `NAME-stand-in`, and
    /// rolls each Deployment and StatefulSet onto it and back, so that none goes down; it implies `wait`.
    /// `delete_first` deletes the old profile, creates the new one, and then deletes the pods that were
    /// left Pending, so that they start.
    #[serde(default)]
    replace_strategy: ReplaceStrategy,
    /// Act inside the cluster, as the task's own identity, to move pods during a replacement. A stand-in
    /// is refused if Kubernetes cannot be asked. With `false`, EKS ends a deleted profile's pods at once.
    #[schemars(extend("default" = true))]
    use_kubernetes: Option<bool>,
    /// Go on with a replacement although some pods cannot move, such as those that the new `selectors`
    /// miss. The others still move, and those end with the old profile.
    #[serde(default)]
    force: bool,
}

impl Params {
    /// Checks the arguments against each other.
    pub fn into_spec(self, common: &Common) -> Result<ChildSpec<Profile>> {
        let rules = [
            (self.name.starts_with("eks-"), "`name` cannot start with eks-, which EKS reserves"),
            (
                self.subnets.as_ref().is_some_and(Vec::is_empty),
                "`subnets` must not be empty; omit it for the cluster's",
            ),
            (self.selectors.as_ref().is_some_and(Vec::is_empty), "`selectors` must not be empty"),
            (
                self.selectors.iter().flatten().any(|selector| selector.labels.len() > 20),
                "each of `selectors` must have at most 20 labels",
            ),
        ];
        if let Some((_, cause)) =
            rules.into_iter().find(|(broken, _)| *broken && common.state == State::Present)
        {
            return Err(Error::invalid(cause));
        }
        let settings = Settings {
            role_arn: self.role_arn.map(Into::into),
            subnets: self.subnets.map(Unordered::new),
            selectors: self.selectors.map(Unordered::new),
        };
        let Settings { role_arn, selectors, .. } = &settings;
        let missing =
            MissingArguments::among(&[("role_arn", role_arn.is_some()), ("selectors", selectors.is_some())]);
        let spec = ChildSpec::new(self.cluster_name.into(), self.name, settings, ())
            .with_common(common)
            .with_pods(self.use_kubernetes.unwrap_or(true), self.force, common);
        Ok(ChildSpec { replace: self.replace.then_some(self.replace_strategy), missing, ..spec })
    }
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The profile's name.
    fargate_profile_name: Option<String>,
    /// The profile's ARN.
    fargate_profile_arn: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// The pod execution role.
    pod_execution_role_arn: Option<String>,
    /// The subnets that pods run in.
    subnets: Option<Vec<String>>,
    /// Which pods run on Fargate.
    selectors: Option<Vec<Selector>>,
    /// The profile's tags.
    tags: Option<Tags>,
    /// `CREATING`, `ACTIVE` or `DELETING`.
    status: Option<String>,
    /// When the profile was created, in ISO 8601.
    created_at: Option<String>,
}

//! `fargate_profile`: one Fargate profile of an EKS cluster.

mod params;
mod plan;

use aws_sdk_eks::types::FargateProfileSelector;
use converge_common::retry::unless_refused;
use converge_common::{Applied, Attempt, Common, Fields, Module, Progress, Result, State, aws, fields, text};
use converge_eks::{Cluster, Described, Eks, Pending, ec2, fargate, tags};
use serde_json::json;

use params::{Params, Returns, Want};
use plan::{Creation, Observed, Plan, Profile, ProfileWrite};

pub struct FargateProfile {
    eks: Eks,
    last_seen: Option<Profile>,
}

impl Module for FargateProfile {
    const NAME: &'static str = "fargate_profile";
    type Params = Params;
    type Returns = Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = ProfileWrite;
    type Pending = Pending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("Fargate profile {} in cluster {}", want.name, want.cluster)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { eks: Eks::connect(settings).await?, last_seen: None })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let profile: Option<Described<Profile>> = self.eks.describe(&want.cluster, &want.resource()).await?;
        if let Some(profile) = &profile {
            self.last_seen = Some(profile.value.clone());
        }
        let cluster = match plan::needs_cluster(want, profile.as_deref()) {
            true => self.eks.find_cluster(&want.cluster).await?.map(|cluster| cluster.value),
            false => None,
        };
        let line = cluster.as_ref().map(|cluster| self.eks.fargate_line(&cluster.arn)).unwrap_or_default();
        let bad_subnets = match (&want.subnets, &profile, &cluster) {
            (Some(subnets), Some(old), Some(cluster))
                if want.state == State::Present && *subnets != old.subnets =>
            {
                self.bad_subnets(subnets, cluster).await?
            }
            _ => None,
        };
        Ok(Observed { profile, predecessor: self.last_seen.clone(), cluster, line, bad_subnets })
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &ProfileWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Pending>> {
        match write {
            ProfileWrite::Create(creation, _) => self.create(want, creation, attempt.token()).await,
            ProfileWrite::Delete(profile, seen, _) => self.eks.delete(&want.cluster, profile, seen).await,
            ProfileWrite::Tags(write) => self.eks.write_tags(write).await,
        }
    }

    async fn poll(&mut self, want: &Want, pending: &Pending) -> Result<Progress> {
        self.eks.poll(&want.cluster, pending).await
    }

    fn report(&self, _: &Want, have: &Observed) -> Fields {
        have.profile.as_ref().map(Described::report).unwrap_or_default()
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        plan::plan(want, have).ok()?.writes().find_map(|write| match write {
            ProfileWrite::Create(creation, _) => Some(fields::of(json!({
                "fargate_profile_name": want.name,
                "cluster_name": want.cluster,
                "pod_execution_role_arn": creation.role_arn,
                "subnets": creation.subnets,
                "selectors": creation.selectors,
                "tags": creation.tags.clone().unwrap_or_default(),
            }))),
            _ => None,
        })
    }
}

impl FargateProfile {
    async fn bad_subnets(&self, subnets: &[String], cluster: &Cluster) -> Result<Option<String>> {
        if let Some(lacking) = ec2::lacking_subnets(&self.eks.aws, subnets, cluster).await? {
            return Ok(Some(lacking));
        }
        let Some(vpc) = &cluster.resources_vpc_config.vpc_id else { return Ok(None) };
        let public = unless_refused(ec2::public_subnets(&self.eks.aws, vpc, subnets).await)?;
        Ok(public
            .filter(|public| !public.is_empty())
            .map(|public| format!("Fargate takes only private subnets, unlike {}", text::list(public))))
    }

    async fn create(&self, want: &Want, creation: &Creation, token: &str) -> Result<Applied<Pending>> {
        let selectors = creation.selectors.iter().map(|selector| {
            // Sent even when empty, as community.aws sends them, so that results read the same.
            let labels = Some(selector.labels.clone().into_iter().collect());
            FargateProfileSelector::builder().namespace(&selector.namespace).set_labels(labels).build()
        });
        let request = self
            .eks
            .sdk
            .create_fargate_profile()
            .cluster_name(&want.cluster)
            .fargate_profile_name(&creation.name)
            .pod_execution_role_arn(&creation.role_arn)
            .set_subnets(creation.subnets.as_ref().map(|subnets| subnets.to_vec()))
            .set_selectors(Some(selectors.collect()))
            .set_tags(creation.tags.as_ref().and_then(tags::for_request))
            .client_request_token(token);
        fargate::outcome(
            self.eks.write("CreateFargateProfile", request.send()).await,
            want.resource().until_active(),
        )
    }
}

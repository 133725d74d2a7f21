//! `eks_nodegroup`: one managed node group of an EKS cluster.

mod config;
mod creation;
mod ec2;
mod group;
mod params;
mod plan;
mod requests;
mod roll;
mod want;

use converge_common::retry::unless_refused;
use converge_common::{Applied, Attempt, Common, Fields, Module, Progress, Result, State, aws, fields};
use converge_eks::{Described, Eks, Pending};
use serde_json::{Value, json};

use ec2::Findings;
use group::{Group, Observed};
use params::{Params, Returns};
use plan::{GroupWrite, Plan};
use want::Want;

pub struct Nodegroup {
    eks: Eks,
    last_seen: Option<Group>,
    created: bool,
    /// The desired size that this run has overwritten.
    resized_from: Option<i32>,
    resized: bool,
}

impl Module for Nodegroup {
    const NAME: &'static str = "eks_nodegroup";
    type Params = Params;
    type Returns = Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = GroupWrite;
    type Pending = Pending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("EKS node group {} in cluster {}", want.name, want.cluster)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        let eks = Eks::connect(settings).await?;
        Ok(Self { eks, last_seen: None, created: false, resized_from: None, resized: false })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let group: Option<Described<Group>> = self.eks.describe(&want.cluster, &want.resource()).await?;
        if let Some(group) = &group {
            self.last_seen = Some(group.value.clone());
            // Until the old size stops showing, the read may simply lag.
            self.resized |=
                self.resized_from.is_some_and(|old| group.scaling_config.desired_size != Some(old));
        }
        let predecessor = self.last_seen.clone().filter(|_| want.replace);
        let resized = self.resized || self.created;
        let mut have = Observed { group, predecessor, resized, ..Observed::default() };
        if want.state == State::Present {
            have.ec2 = self.look_up_template(want, &have).await?;
        }
        self.look_further(want, &mut have).await?;
        Ok(have)
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &GroupWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Pending>> {
        let (eks, token) = (&self.eks, attempt.token());
        match write {
            GroupWrite::Create(_, creation) => match requests::create(eks, want, creation, token).await {
                // What it inherited is on record nowhere else now.
                Err(error) if want.replace && self.last_seen.is_some() => Err(error.with_hint(&format!(
                    "the old group is gone; the new one was to have {}",
                    creation.show()
                ))),
                outcome => outcome.inspect(|_| self.created = true),
            },
            GroupWrite::Configure(_, change) => {
                let applied = requests::configure(eks, want, change, token).await?;
                if change.scaling.is_some_and(|sizes| sizes.desired_size.is_some()) {
                    self.resized_from =
                        self.last_seen.as_ref().and_then(|old| old.scaling_config.desired_size);
                } else {
                    self.resized = true;
                }
                Ok(applied)
            }
            GroupWrite::Roll(_, roll) => {
                requests::roll(eks, want, roll, token).await.inspect(|_| self.resized = true)
            }
            GroupWrite::Delete(_, seen) => eks.delete(&want.cluster, &want.resource(), seen).await,
            GroupWrite::Tags(write) => eks.write_tags(write).await,
        }
    }

    async fn poll(&mut self, want: &Want, pending: &Pending) -> Result<Progress> {
        self.eks.poll(&want.cluster, pending).await
    }

    fn report(&self, want: &Want, have: &Observed) -> Fields {
        let Some(group) = &have.group else { return Fields::new() };
        let mut fields = group.report();
        fields.entry("labels").or_insert(json!({}));
        fields.entry("taints").or_insert(json!([]));
        if self.created { also_nested(want, fields) } else { fields }
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        let plan = plan::plan(want, have).ok()?;
        let new = plan::creation(&plan)?;
        let remote_access = new.remote_access.as_ref().map(
            |access| json!({"ec2_ssh_key": access.ec2_ssh_key, "source_security_groups": access.source_sg}),
        );
        let fields = json!({
            "nodegroup_name": new.name,
            "cluster_name": want.cluster,
            "version": new.version.as_ref().or(have.cluster.as_ref().map(|cluster| &cluster.version)),
            "release_version": new.release_version,
            "node_role": new.node_role,
            "subnets": new.subnets,
            "scaling_config": new.scaling_config,
            "update_config": new.update_config,
            "labels": new.labels.clone().unwrap_or_default(),
            "taints": new.taints.clone().unwrap_or_default(),
            "launch_template": new.launch_template,
            "instance_types": new.instance_types,
            "ami_type": new.ami_type.as_ref().or(want.ami_type.as_ref()),
            "capacity_type": new.capacity_type,
            "disk_size": new.disk_size,
            "remote_access": remote_access,
            "tags": new.tags.clone().unwrap_or_default(),
            "nodegroup_arn": null,
            "status": null,
        });
        Some(also_nested(want, fields::of(fields)))
    }
}

impl Nodegroup {
    async fn look_up_template(&self, want: &Want, have: &Observed) -> Result<Findings> {
        let old = have.living().or(have.predecessor.as_ref());
        let Some(template) = old.and_then(|old| creation::template(want, Some(old))) else {
            return Ok(Findings::default());
        };
        let lookup = Findings::of_template(&self.eks.aws, &template);
        match have.living() {
            Some(group) if !group.is_unfit(want) => match want.template.is_some() && template.floats() {
                true => lookup.await,
                false => Ok(Findings::default()),
            },
            _ if want.replace => Ok(unless_refused(lookup.await)?.unwrap_or_default()),
            _ => Ok(Findings::default()),
        }
    }

    /// Reads what the writes of a draft plan depend on. A draft that fails needs nothing more.
    async fn look_further(&self, want: &Want, have: &mut Observed) -> Result<()> {
        let Ok(draft) = plan::plan(want, have) else { return Ok(()) };
        let plans = |which: fn(&GroupWrite) -> bool| draft.writes().any(which);
        if draft.missing.is_none() && !plans(|write| !matches!(write, GroupWrite::Tags(_))) {
            return Ok(());
        }
        let (eks, name) = (&self.eks, &want.cluster);
        let creation = plan::creation(&draft);
        let cluster = async {
            // The cluster is read after its updates, so an upgrade that ends in between is not missed.
            let depends_on_version =
                creation.is_some() || plans(|write| matches!(write, GroupWrite::Roll(..)));
            let upgrade = if depends_on_version { eks.cluster_upgrade(name).await } else { None };
            (upgrade, eks.find_cluster(name).await)
        };
        let history = async {
            match plans(|write| matches!(write, GroupWrite::Configure(..) | GroupWrite::Roll(..))) {
                true => eks.history(name, &want.resource()).await,
                false => Default::default(),
            }
        };
        let ((upgrade, cluster), history) = tokio::join!(cluster, history);
        (have.cluster_upgrade, have.history) = (upgrade, history);
        have.cluster = cluster?.map(|cluster| cluster.value);
        if let Some(successor) = creation.filter(|_| have.living().is_some() && have.ec2.missing.is_none()) {
            have.ec2.missing = ec2::vet_successor(&eks.aws, successor, have.cluster.as_ref()).await?;
        }
        Ok(())
    }
}

/// community.aws returns a group that it created without waiting under `nodegroup`.
fn also_nested(want: &Want, mut fields: Fields) -> Fields {
    if !want.wait {
        fields.insert("nodegroup".to_owned(), Value::Object(fields.clone()));
    }
    fields
}

//! `eks_kubeconfig`: an EKS cluster's context in a kubeconfig, and the token that the context asks for.
//!
//! The merge is pure: [`Document::parse`], then [`Config::put`] or [`Config::take_out`], then
//! [`Document::render`].

mod command;
mod document;
mod files;
mod lock;
mod merge;
mod params;
mod plan;
mod token;
mod yaml;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use converge_common::{
    Applied, Attempt, Common, Error, Fields, Module, Progress, Result, Retry, State, aws, fields,
};
use converge_eks::{Cluster, Eks, Pending};
use serde_json::json;

use command::Command;
pub use document::{Document, List, Rendered};
use files::{Files, Place};
pub use merge::{Config, Entry};
use params::{Params, Returns, Want};
use plan::{Edit, FileWrite, Observed, Plan};
pub use yaml::Node;

/// Runs the `token` subcommand or else the module, given the command line without the program's name.
pub fn run(mut arguments: Vec<OsString>) -> ExitCode {
    if arguments.first().is_some_and(|word| word == "token") {
        return converge_common::run_plain("eks_kubeconfig token", token::output(arguments.split_off(1)));
    }
    converge_common::run::<Kubeconfig>(arguments)
}

pub struct Kubeconfig {
    settings: aws::Settings,
    /// It is made on first use: a removal often needs no AWS at all.
    eks: Option<Eks>,
    /// The cluster and the edit once they are known, so that waiting for a lock makes no request.
    known: Option<(Option<Cluster>, Edit)>,
    copied: bool,
    /// Once the edit is made, the context's file. After a removal the files no longer tell.
    home: Option<PathBuf>,
}

impl Module for Kubeconfig {
    const NAME: &'static str = "eks_kubeconfig";
    const IGNORES: &'static [&'static str] = &["tags", "purge_tags"];
    type Params = Params;
    type Returns = Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = FileWrite;
    type Pending = Pending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("The kubeconfig context of cluster {}", want.name)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { settings: settings.clone(), eks: None, known: None, copied: false, home: None })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let files = Files::read(&want.paths)?;
        let command =
            (want.state == State::Present).then(|| Command::choose(want.command.as_deref())).transpose()?;
        let (cluster, edit) = match (self.known.clone(), &command) {
            (Some((cluster, edit)), _) => (cluster, Some(edit)),
            (None, Some(command)) => self.addition(want, command).await?,
            (None, None) => (None, self.removal(want, &files.config).await?),
        };
        self.known = edit.clone().map(|edit| (cluster.clone(), edit));
        let needs_copy = !self.copied && command.as_ref().is_some_and(Command::needs_copy);
        let have = Observed { files, cluster, edit, command, needs_copy, written: self.home.is_some() };

        for write in plan::plan(want, &have)?.writes() {
            match write {
                FileWrite::Copy(command) => files::check_writable(command.path.as_ref())?,
                FileWrite::Update { places, .. } => {
                    places.iter().try_for_each(|place| files::check_writable(&place.real))?;
                }
            }
        }
        Ok(have)
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &FileWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Pending>> {
        match write {
            FileWrite::Copy(command) => {
                command.copy()?;
                self.copied = true;
            }
            FileWrite::Update { edit: Some(edit), places, .. } => {
                self.home = Some(update(want, edit, places, attempt)?);
            }
            FileWrite::Update { edit: None, .. } => {
                return Err(Error::internal("the cluster has no endpoint yet"));
            }
        }
        Ok(Applied::Done)
    }

    async fn poll(&mut self, want: &Want, pending: &Pending) -> Result<Progress> {
        self.eks().await?.poll(&want.name, pending).await
    }

    fn report(&self, want: &Want, have: &Observed) -> Fields {
        let outcome = have.outcome();
        let names = have.edit.as_ref().map(Edit::names);
        let arn = names.map(|(_, arn)| arn).or(have.cluster.as_ref().map(|cluster| cluster.arn.as_str()));
        let context = want.context.as_deref().or(arn);
        let home = self.home.as_ref().unwrap_or(&have.files.home(context.unwrap_or_default()).path);
        let user = context
            .filter(|_| want.state == State::Present)
            .and_then(|name| outcome.target(name, List::Users));
        fields::of(json!(Returns {
            name: want.name.clone(),
            arn: arn.map(str::to_owned),
            endpoint: have.cluster.as_ref().and_then(|cluster| cluster.endpoint.clone()),
            path: home.to_string_lossy().into_owned(),
            context: context.map(str::to_owned),
            user: user.map(str::to_owned),
            command: have.command.as_ref().map(|command| command.path.clone()),
            current_context: outcome.current_context().map(str::to_owned),
        }))
    }
}

impl Kubeconfig {
    async fn eks(&mut self) -> Result<&Eks> {
        let eks = match self.eks.take() {
            Some(eks) => eks,
            None => Eks::connect(&self.settings).await?,
        };
        Ok(self.eks.insert(eks))
    }

    /// The cluster, and its entry if it has an endpoint. An update changes nothing that the entry holds.
    async fn addition(&mut self, want: &Want, command: &Command) -> Result<(Option<Cluster>, Option<Edit>)> {
        let eks = self.eks().await?;
        let cluster = eks.find_cluster(&want.name).await?.map(|cluster| cluster.value);
        let serving =
            cluster.as_ref().filter(|it| it.standing.is_active() || it.standing.status == "UPDATING");
        let entry = serving.and_then(|cluster| {
            Some(Entry {
                context: want.context.clone().unwrap_or_else(|| cluster.arn.clone()),
                arn: cluster.arn.clone(),
                server: cluster.endpoint.clone()?,
                certificate_authority: cluster.certificate_authority.data.clone()?,
                command: command.path.clone(),
                args: token::arguments(&want.name, eks.aws.region(), eks.aws.profile()),
                set_current: want.set_current,
            })
        });
        Ok((cluster, entry.map(Edit::Put)))
    }

    /// What to take out. The cluster may be gone, so its ARN comes from the files and not from EKS.
    async fn removal(&mut self, want: &Want, config: &Config) -> Result<Option<Edit>> {
        let mut arns = plan::candidates(want, config);
        // Other regions and accounts can have a cluster of the same name.
        if want.context.is_none() && !arns.is_empty() {
            let hint = |error: Error| error.with_hint("with `context`, a removal needs nothing of AWS");
            let eks = self.eks().await.map_err(hint)?;
            let caller = eks.caller().await.map_err(hint)?;
            let here = [Some(eks.aws.region()), caller.split(':').nth(4)];
            arns.retain(|arn| arn.split(':').skip(3).take(2).map(Some).eq(here));
        }
        let removal =
            |arn: String| Edit::TakeOut { context: want.context.clone().unwrap_or_else(|| arn.clone()), arn };
        Ok(arns.pop_first().map(removal))
    }
}

/// Locks the files that were planned to change, reads them again, and makes the edit in what it finds.
/// Returns the context's file.
fn update(want: &Want, edit: &Edit, planned: &[Place], attempt: &Attempt<'_>) -> Result<PathBuf> {
    let mut in_order: Vec<&Place> = planned.iter().collect();
    in_order.sort();
    let _locks = in_order.into_iter().map(lock::acquire).collect::<Result<Vec<_>>>()?;

    let files = Files::read(&want.paths)?;
    let revisions = plan::revisions(&files.places, &edit.applied_to(&files.config))?;
    if revisions.is_empty() || !revisions.iter().all(|revision| planned.contains(&revision.place)) {
        return Err(Error::refused("the file keeps changing").with_retry(Retry::Lag));
    }
    for revision in revisions {
        let Place { real, path } = &revision.place;
        files::replace(real, 0o600, revision.text.as_bytes())
            .map_err(|error| files::failed(path, "written", &error))?;
        attempt.advanced("written");
    }
    Ok(files.home(edit.names().0).path.clone())
}

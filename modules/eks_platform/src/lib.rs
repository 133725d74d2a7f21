//! `eks_platform`: a whole cluster from one document.
//!
//! It surveys the cluster, turns the document into parts, and hands those to the scheduler. Each part
//! is another module's task, so every write and every guard is that module's.

mod absent;
mod document;
mod insights;
mod marks;
mod nested;
mod offers;
mod params;
mod permissions;
mod present;
mod report;
mod roles;
mod survey;
mod unlisted;
mod weight;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State};
use converge_eks::Eks;

use crate::document::Document;
pub use crate::insights::InsightRefresh;

pub struct EksPlatform;

converge_common::entry_point!(EksPlatform);

impl Module for EksPlatform {
    const NAME: &'static str = "eks_platform";
    const PERMISSIONS: &'static [&'static [Permission]] = permissions::ALL;
    type Params = params::Params;
    type Returns = report::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        run.set_subject("platform", format!("EKS platform {}", *params.name));
        let document = Document::new(params, run.common())?;
        let eks = Eks::new(run.connect().await?)?;
        let outcome = match run.common().state {
            State::Present => Box::pin(present::converge(run, &eks, &document)).await,
            State::Absent => Box::pin(absent::destroy(run, &eks, &document)).await,
        };
        outcome.map_err(|error| document.pinpoint(error))
    }
}

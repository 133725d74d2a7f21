//! A plan only reads, so an upgrade insight whose cause is mended can refuse it for up to a day. A command that
//! must show a plan before it runs has the insights refreshed with this, and plans again.

use converge_common::permissions::Permission;
use converge_common::{Error, Module, Report, Result, Run};
use converge_eks::Eks;

use crate::{EksPlatform, params, report};

/// Takes a platform's arguments, and does nothing but refresh its cluster's insights.
pub struct InsightRefresh;

impl InsightRefresh {
    /// Whether nothing but insights has refused a plan.
    pub fn may_mend(refusal: &Error) -> bool {
        refusal.clone().into_reasons().iter().all(|it| it.lacks.as_deref() == Some(eks_upgrade::INSIGHTS))
    }
}

impl Module for InsightRefresh {
    const NAME: &'static str = EksPlatform::NAME;
    const PERMISSIONS: &'static [&'static [Permission]] = EksPlatform::PERMISSIONS;
    type Params = params::Params;
    type Returns = report::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        run.set_subject("platform", format!("EKS platform {}", *params.name));
        let eks = Eks::new(run.connect().await?)?;
        Box::pin(eks_upgrade::refresh_insights(run, &eks, &params.name)).await?;
        Ok(Report::default())
    }
}

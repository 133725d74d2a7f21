//! The account's service-linked role for Spot, which the controller may not create. It is never deleted.

use std::convert::Infallible;

use converge_common::{Action, Effect, Outcome, Request, Result, Retry};
use converge_eks::Eks;
use converge_iam::{Iam, call};

use crate::simple::{Plan, Simple, request};

const ROLE: &str = "AWSServiceRoleForEC2Spot";

pub struct SpotRole;

impl Simple for SpotRole {
    /// Whether it exists.
    type Observed = bool;
    type Body = ();

    fn path(&self) -> String {
        crate::roles::path(ROLE)
    }

    async fn observe(&self, eks: &Eks) -> Result<bool> {
        Ok(Iam(&eks.aws).find(&call("GetRole").param("RoleName", ROLE)).await?.is_some())
    }

    fn plan(&self, exists: &bool) -> Result<Plan<()>> {
        let mut plan = Plan::default();
        if !exists {
            plan.diff.create(());
            let summary = format!("create the account's role {ROLE}");
            plan.write(request(Action::new(Effect::Create, "CreateServiceLinkedRole", summary), "", ()));
        }
        Ok(plan)
    }

    async fn apply(&self, eks: &Eks, write: &Request<()>) -> Result<Outcome<Infallible>> {
        let query = call(write.action.operation).param("AWSServiceName", "spot.amazonaws.com");
        match Iam(&eks.aws).write(&query).await {
            Err(error) if error.is("InvalidInput") && error.says("has been taken") => {
                Err(error.with_retry(Retry::Lag))
            }
            sent => sent.map(|()| Outcome::Done),
        }
    }
}

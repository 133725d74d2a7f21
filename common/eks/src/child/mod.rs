//! The life cycle that node groups, Fargate profiles and add-ons share: how one is created, updated,
//! replaced and deleted. A module says what is special to its resource by implementing [`ChildKind`],
//! and [`ChildReconciler`] does the rest.

mod catch_up;
mod fixed;
mod kind;
mod node_entry;
mod plan;
mod pods;
mod reconciler;
mod replace;
mod spec;
mod stand_in;
mod state;
mod steps;
mod write;

pub use catch_up::CatchUp;
pub use fixed::FixedChanges;
pub use kind::{ChildKind, Context, PlanOf, Planned};
pub use pods::{Groups, Host, Inside, InsideNeed, MOVING_TAG, PodOptions, moving_tag, takes_moving_tag};
pub use reconciler::{ChildReconciler, planned_creation};
pub use spec::{ChildSpec, ReplaceStrategy, STAND_IN_TAG};
pub use state::{Child, ChildTypes, Need, Observed};
pub use write::{ChildWrite, Creation, InPlaceUpdate};

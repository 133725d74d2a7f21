//! The types that all parts of the cluster's planner share.

use converge_common::Stop;

use crate::observed::{Need, Observed};
use crate::pending::ClusterPending;
use crate::write::ClusterWrite;

pub type Plan = converge_common::Plan<ClusterWrite, ClusterPending>;
pub type Memory = converge_common::Memory<ClusterWrite, Observed>;
pub type Planned<T> = Result<T, Stop<Need>>;

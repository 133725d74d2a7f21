//! `s3_state_bucket`, through its real binary.

mod adopt;
mod create;
mod delete;
mod faults;
mod fixtures;
mod guard;
mod opentofu;
mod property;
mod stores;

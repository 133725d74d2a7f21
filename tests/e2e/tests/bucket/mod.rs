//! `s3_state_bucket`, through its real binary.

mod adopt;
mod bounds;
mod create;
mod delete;
mod docs;
mod faults;
mod fixtures;
mod guard;
mod incarnations;
mod opentofu;
mod owner;
mod plan;
mod property;
mod rivals;
mod stores;
mod unfit;

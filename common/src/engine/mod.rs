//! The converge loop: observe, plan, carry out the first step, and again until nothing is left.
//! It owns every pause, every deadline and the answer to "did this run change anything?".
//!
//! A reconciler's futures are boxed: nested in the loop's, the SDK's exceed the compiler's depth limit.

pub mod action;
mod budget;
mod converge;
pub mod fact;
mod gate;
pub mod graph;
pub mod journal;
pub mod memory;
pub mod observe;
mod pace;
pub mod part;
pub mod plan;
mod queue;
pub mod reconciler;
pub(crate) mod request;
pub mod retry;
pub mod run;
mod schedule;
pub mod scope;
mod state;
mod wait;
mod write;

#[cfg(test)]
mod tests;

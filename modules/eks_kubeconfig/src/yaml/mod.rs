//! YAML that survives a round trip.

mod emit;
mod layout;
mod node;
mod parse;
mod splice;

pub use emit::{to_json, to_yaml};
pub use node::Node;
pub use parse::parse;
pub use splice::splice;

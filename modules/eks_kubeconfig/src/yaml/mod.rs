//! YAML that survives a round trip.

mod emit;
mod layout;
mod node;
mod parse;
mod splice;
mod weight;

pub use emit::{indentation, to_json, to_yaml};
pub use node::Node;
pub use parse::parse;
pub use splice::splice;
pub use weight::{MOST_BYTES, Weight};

//! Amounts of CPU, memory and the like.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// Thousandths of a unit, by the resource's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(BTreeMap<String, u64>);

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let quantities = BTreeMap::<String, String>::deserialize(source)?;
        Ok(Self(quantities.into_iter().map(|(name, quantity)| (name, thousandths(&quantity))).collect()))
    }
}

fn thousandths(quantity: &str) -> u64 {
    let split = SUFFIXES.iter().find_map(|(suffix, unit)| Some((quantity.strip_suffix(suffix)?, *unit)));
    let (number, unit) = split.unwrap_or((quantity, 1.0));
    (number.parse::<f64>().unwrap_or_default() * unit * 1000.0).round() as u64
}

impl Resources {
    /// One of a node's places for pods.
    pub fn one_pod() -> Self {
        Self([("pods".to_owned(), 1000)].into())
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub fn combine(&mut self, other: &Self, both: fn(u64, u64) -> u64) {
        for (name, amount) in &other.0 {
            let combined = both(self.get(name), *amount);
            self.0.insert(name.clone(), combined);
        }
    }

    /// The first resource of which there is less than `wanted`, if any.
    pub fn lacks<'a>(&self, wanted: &'a Self) -> Option<&'a str> {
        wanted.0.iter().find(|(name, amount)| self.get(name) < **amount).map(|(name, _)| name.as_str())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_in_each_notation() {
        let read = ["250m", "2", "0.5", "1Ki", "1k", "1e3", "1Gi"].map(super::thousandths);
        assert_eq!(read, [250, 2000, 500, 1_024_000, 1_000_000, 1_000_000, 1000 << 30]);
    }
}

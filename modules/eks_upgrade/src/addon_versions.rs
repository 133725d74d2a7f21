//! Which version an add-on gets at each Kubernetes minor. It never goes down.

use eks_addon::catalogue::{Catalogue, rank};

use crate::params::AddonVersion;

pub struct Chooser<'a> {
    pub catalogue: &'a Catalogue,
    pub policy: AddonVersion,
    /// The version to make for, and not to pass.
    pub pin: Option<&'a str>,
}

impl<'a> Chooser<'a> {
    /// What is offered for `kubernetes` and is no older than `installed`, newest first.
    fn candidates(&self, installed: &str, kubernetes: &str) -> Vec<&'a str> {
        let mut offered = self.catalogue.offered(kubernetes);
        offered.retain(|version| rank(version) >= rank(installed));
        offered.retain(|version| self.pin.is_none_or(|pin| rank(version) <= rank(pin)));
        offered
    }

    /// The version to have once the cluster runs `kubernetes`.
    pub fn at(&self, installed: &str, kubernetes: &str) -> Option<&'a str> {
        let candidates = self.candidates(installed, kubernetes);
        match self.policy {
            _ if self.pin.is_some() => candidates.first().copied(),
            AddonVersion::Latest => candidates.first().copied(),
            // The oldest candidate is the installed version, if that is still offered.
            AddonVersion::Default => {
                let default = self.catalogue.default_for(kubernetes);
                default.filter(|default| candidates.contains(default)).or(candidates.last().copied())
            }
        }
    }

    /// For an installed version that `next` does not offer: one that carries the add-on across the
    /// control plane's move from `running`. It is the nearest to the one that it gets afterwards.
    pub fn across(&self, installed: &str, running: &str, next: &str) -> Option<&'a str> {
        let (mut both, before) = (self.candidates(installed, next), self.catalogue.offered(running));
        if both.contains(&installed) {
            return None;
        }
        both.retain(|version| before.contains(version));
        let afterwards = rank(self.at(installed, next)?);
        both.iter().find(|version| rank(version) <= afterwards).or(both.last()).copied()
    }
}

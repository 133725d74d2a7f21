//! What users install and run: the collection under real Ansible, the archive, the examples and the demo.

/// Makes two tests of a function that takes a [`controller::Controller`]: one on the oldest
/// ansible-core that is supported, and one on the newest. The action plugin uses private methods of
/// core, which differ between them.
macro_rules! on_both_cores {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            use crate::ansible::controller::Controller;

            #[test]
            fn oldest_core() {
                let Some(ansible) = Controller::new("ansible-oldest") else { return };
                super::$scenario(ansible);
            }

            #[test]
            fn newest_core() {
                let Some(ansible) = Controller::new("ansible-newest") else { return };
                super::$scenario(ansible);
            }
        }
    )+};
}

mod bastion;
pub mod controller;
mod dist;

mod cache;
mod examples;
mod failures;
mod galaxy;
mod keywords;
mod kubeconfig;
mod launcher;
mod peer;
mod plan;
mod progress;
mod reference;
mod shell;
mod ssh;
mod text;
mod unpacking;
mod workloads;

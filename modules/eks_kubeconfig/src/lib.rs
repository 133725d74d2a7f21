//! `eks_kubeconfig`: an EKS cluster's context in a kubeconfig, and the token that the context asks for.
//!
//! The merge is pure: [`Document::parse`], then [`Config::put`] or [`Config::take_out`], then
//! [`Document::render`].

mod access;
mod command;
mod disk;
mod document;
mod files;
mod lock;
mod login;
mod merge;
mod observed;
mod params;
mod pending;
mod plan;
mod reconciler;
mod report;
mod token;
mod write;
mod yaml;

use std::ffi::OsString;
use std::process::ExitCode;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run};
use converge_eks::permissions::{ACCESS_ENTRY, CLUSTER, DESCRIBE_CLUSTER};
pub use document::{Document, List};
pub use login::Login;
pub use merge::{Config, Entry};
pub use params::{Params, Spec};
use reconciler::ContextReconciler;
pub use yaml::{Node, to_yaml};

/// `sts:AssumeRole` for `role_arn` is left out: kubectl needs it anyway, and on that one role alone.
const WAIT_FOR_ACCESS: &[Permission] = &[
    Permission::read("FindTheEntryToWaitFor", &["eks:ListAccessEntries"], &[CLUSTER]),
    Permission::write("ReadThePoliciesToWaitFor", &["eks:ListAssociatedAccessPolicies"], &[ACCESS_ENTRY]),
];

converge_common::compiled_once! {
    /// Runs the `token` subcommand or else the module, given the command line without the program's name.
    pub fn run(mut arguments: Vec<OsString>) -> ExitCode {
        if arguments.first().is_some_and(|word| word == "token") {
            return converge_common::run_plain("eks_kubeconfig token", token::output(arguments.split_off(1)));
        }
        converge_common::run::<Kubeconfig>(arguments)
    }
}

/// The module.
pub struct Kubeconfig;

impl Module for Kubeconfig {
    const NAME: &'static str = "eks_kubeconfig";
    const IGNORES: &'static [&'static str] = &["tags", "purge_tags"];
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, WAIT_FOR_ACCESS];

    type Params = Params;
    type Returns = params::Returns;

    async fn run(params: Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        run.set_subject("kubeconfig", format!("The kubeconfig context of cluster {}", spec.name));
        let end = run.converge(&ContextReconciler::new(run), &spec).await?;
        Ok(report::report(&spec, &end, run.is_check()).into())
    }
}

//! Every module in one binary, which is far smaller than one for each.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use converge_common::text::{nearest, quote};
use converge_common::{Error, Module, refuse, run};

type Entry = fn(Vec<OsString>) -> ExitCode;

const fn entry<M: Module>() -> (&'static str, Entry) {
    (M::NAME, run::<M>)
}

const MODULES: [(&str, Entry); 13] = [
    entry::<eks_access_entry::AccessEntry>(),
    entry::<eks_addon::EksAddon>(),
    entry::<eks_cluster::EksCluster>(),
    entry::<eks_cluster_info::ClusterInfo>(),
    entry::<eks_iam_role::IamRole>(),
    (eks_kubeconfig::Kubeconfig::NAME, eks_kubeconfig::run),
    entry::<eks_leftovers::EksLeftovers>(),
    entry::<eks_nodegroup::EksNodegroup>(),
    entry::<eks_oidc_provider::OidcProvider>(),
    entry::<eks_pod_identity_association::PodIdentityAssociation>(),
    entry::<eks_upgrade::EksUpgrade>(),
    entry::<fargate_profile::FargateProfile>(),
    entry::<s3_state_bucket::StateBucket>(),
];

const USAGE: &str = "\
Every Converge module in one program.

Usage: converge MODULE [ARGUMENTS]   run a module; see `converge MODULE --help`
       converge --list               name the modules
       converge --link [FOLDER]      make a link for each module, by default beside this program

Called through such a link, it is that module.
";

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let program = PathBuf::from(if arguments.is_empty() { OsString::new() } else { arguments.remove(0) });
    let called_as = program.file_name().unwrap_or_default().to_string_lossy();
    let first = arguments.first().map(|first| first.to_string_lossy().into_owned());
    // A kubeconfig holds this binary's path, whichever module's name that has.
    if first.as_deref() == Some("token") {
        return eks_kubeconfig::run(arguments);
    }
    // Ansible puts this before the name of a module that it copies to a host.
    if let Some(module) = find(called_as.trim_start_matches("AnsiballZ_")) {
        return module(arguments);
    }

    let names = MODULES.map(|(name, _)| name);
    let output = match first.as_deref() {
        None | Some("--help" | "-h") => Ok(USAGE.to_owned()),
        Some("--version" | "-V") => Ok(format!("converge {}\n", env!("CARGO_PKG_VERSION"))),
        Some("--list") => Ok(names.join("\n") + "\n"),
        Some("--link") => link(arguments.get(1).map(Path::new)),
        Some(name) => {
            let Some(module) = find(name) else {
                let hint =
                    nearest(name, names).map_or("see --list".into(), |near| format!("the nearest is {near}"));
                let cause = format!("{} is not a module; {hint}", quote(name));
                return refuse("converge", Error::invalid(cause));
            };
            return module(arguments.split_off(1));
        }
    };
    match output.and_then(|text| io::stdout().write_all(text.as_bytes())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "converge: {error}");
            ExitCode::FAILURE
        }
    }
}

fn find(name: &str) -> Option<Entry> {
    MODULES.iter().find(|(module, _)| *module == name).map(|(_, entry)| *entry)
}

/// Links each module's name to this binary, unless any name is taken by something else.
fn link(folder: Option<&Path>) -> io::Result<String> {
    let this = env::current_exe()?.canonicalize()?;
    let folder = folder.or(this.parent()).unwrap_or(Path::new("."));
    let mut paths = MODULES.map(|(name, _)| folder.join(name)).to_vec();
    paths.retain(|path| path.canonicalize().ok().as_ref() != Some(&this));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(io::Error::other(format!(
            "{} exists already; remove it, or name another folder",
            taken.display()
        )));
    }
    fs::create_dir_all(folder)?;
    paths.iter().try_for_each(|path| std::os::unix::fs::symlink(&this, path))?;
    Ok(format!("The modules are in {}\n", folder.display()))
}

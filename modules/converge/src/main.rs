//! The commands for people, and every module in one binary, which is far smaller than one for each.

mod commands;
mod document;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use converge_common::text::{nearest, quote};
use converge_common::{Error, refuse};

use crate::commands::{COMMANDS, Command};

/// musl's own allocator hands memory back to the kernel at once and then asks for it again, hundreds of
/// times in a run.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

type Entry = fn(Vec<OsString>) -> ExitCode;

include!(concat!(env!("OUT_DIR"), "/modules.rs"));

fn usage() -> String {
    let commands: String = COMMANDS.iter().map(Command::overview).collect();
    format!(
        "\
EKS platforms from one document, and every Converge module in one program.

Usage: converge COMMAND [OPTIONS]    see `converge COMMAND --help`
       converge MODULE [ARGUMENTS]   run a module; see `converge MODULE --help`
       converge --list               name the modules
       converge --link [FOLDER]      make a link for each module, by default beside this program

Commands:
{commands}
Called through a module's link, or as a copy with a module's name in its own, it is that module.
"
    )
}

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let program = PathBuf::from(if arguments.is_empty() { OsString::new() } else { arguments.remove(0) });
    let called_as = program.file_name().unwrap_or_default().to_string_lossy();
    let first = arguments.first().map(|first| first.to_string_lossy().into_owned());
    // A kubeconfig holds this binary's path, whichever module's name that has.
    if first.as_deref() == Some("token") {
        return eks_kubeconfig::run(arguments);
    }
    // A link may have any name, so long as the file that it leads to has a module's.
    let own_file =
        || Some(env::current_exe().ok()?.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned());
    if let Some(module) = named_in(&called_as).or_else(|| named_in(&own_file()?)) {
        return module(arguments);
    }

    let names = MODULES.map(|(name, _)| name);
    let output = match first.as_deref() {
        // A script that pipes arguments to a renamed copy must not take the help for a success.
        None if !io::stdin().is_terminal() => {
            let cause =
                "no module is named; give its name as the first argument, or keep it in this file's name";
            return refuse("converge", Error::invalid(cause));
        }
        None | Some("--help" | "-h") => Ok(usage()),
        Some("--version" | "-V") => Ok(format!("converge {}\n", env!("CARGO_PKG_VERSION"))),
        Some("--list") => Ok(names.join("\n") + "\n"),
        Some("--link") => link(arguments.get(1).map(Path::new)),
        Some(name) => {
            if let Some(command) = Command::find(name) {
                return command.run(arguments.split_off(1));
            }
            let Some(module) = find(name) else {
                let known = names.into_iter().chain(COMMANDS.map(|command| command.name));
                let hint =
                    nearest(name, known).map_or("see --help".into(), |near| format!("the nearest is {near}"));
                let cause = format!("{} is not a module or a command; {hint}", quote(name));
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

/// The module whose name is part of a file's, as in `eks_cluster-0.2.0` or Ansible's `AnsiballZ_eks_cluster`.
fn named_in(file_name: &str) -> Option<Entry> {
    let found = MODULES.iter().filter(|(module, _)| file_name.contains(module));
    found.max_by_key(|(module, _)| module.len()).map(|(_, entry)| *entry)
}

/// Links each module's name to this binary, unless any name is taken by something else.
fn link(folder: Option<&Path>) -> io::Result<String> {
    let this = env::current_exe()?.canonicalize()?;
    let folder = folder.or(this.parent()).unwrap_or(Path::new("."));
    let mut paths = MODULES.map(|(name, _)| folder.join(name)).to_vec();
    // By the file and not by its path, since an archive's modules are hard links.
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino()));
    let own = identity(&this)?;
    paths.retain(|path| identity(path).ok() != Some(own));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(io::Error::other(format!(
            "{} exists already; remove it, or name another folder",
            taken.display()
        )));
    }
    fs::create_dir_all(folder)?;
    paths.iter().try_for_each(|path| symlink(&this, path))?;
    Ok(format!("The modules are in {}\n", folder.display()))
}

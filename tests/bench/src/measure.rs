//! The time, the CPU and the peak memory of a whole process.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use xtask::workspace::output;

pub const USAGE_FLAG: &str = "usage-of";

/// Runs a command that must succeed. Returns its seconds and its output.
pub fn timed(command: &mut Command) -> Result<(f64, String)> {
    let started = Instant::now();
    let text = output(command)?;
    Ok((started.elapsed().as_secs_f64(), text))
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

pub struct Usage {
    /// In the program and in the kernel.
    pub cpu_seconds: f64,
    /// Of resident memory.
    pub peak_mib: f64,
}

pub fn peak_mib(command: &Command) -> Result<f64> {
    Ok(usage(command)?.peak_mib)
}

/// Runs a command that must succeed. The system counts the memory of the process that starts a program
/// towards that program's peak, so a fresh, small one does it.
pub fn usage(command: &Command) -> Result<Usage> {
    let mut starter = Command::new(std::env::current_exe()?);
    starter.arg(format!("--{USAGE_FLAG}")).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => starter.env(name, value),
            None => starter.env_remove(name),
        };
    }
    starter.current_dir(command.get_current_dir().context("the command has no folder")?);
    let [cpu_seconds, peak_bytes]: [f64; 2] = serde_json::from_str(&output(&mut starter)?)?;
    Ok(Usage { cpu_seconds, peak_mib: peak_bytes / f64::from(1 << 20) })
}

/// The other end of [`usage`].
pub fn print_usage(words: Vec<OsString>) -> Result<()> {
    let (program, arguments) = words.split_first().context("no program is named")?;
    let usage = Command::new(program).args(arguments).stdout(Stdio::null()).spawn()?.wait4()?;
    ensure!(usage.status.success(), "{} failed", program.display());
    println!("[{}, {}]", (usage.rusage.utime + usage.rusage.stime).as_secs_f64(), usage.rusage.maxrss);
    Ok(())
}

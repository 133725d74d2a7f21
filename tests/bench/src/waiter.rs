//! How long after an operation's end a waiting run returns.

use std::thread;

use anyhow::{Context, Result, anyhow};

use crate::rig::{Programs, Rig, cluster};
use crate::table;
use xtask::workspace::output;

/// A cluster takes 540 s at scale 1. The lengths fall at different points of the peer's 20 s cycle.
const LENGTHS: [f64; 5] = [5.0, 13.0, 30.0, 57.0, 122.0];

pub fn compare(programs: &Programs) -> Result<()> {
    // They all sleep nearly all the time, so they run side by side.
    let late: Vec<[Result<f64>; 2]> = thread::scope(|scope| {
        let runs = LENGTHS
            .map(|length| [true, false].map(|ours| scope.spawn(move || lateness(programs, length, ours))));
        let finish = |run: thread::ScopedJoinHandle<'_, _>| {
            run.join().unwrap_or_else(|_| Err(anyhow!("a run panicked")))
        };
        runs.into_iter().map(|pair| pair.map(finish)).collect()
    });
    table(
        "From the end of a cluster's creation to the end of the run",
        &["Operation, s", "Late by, s", "Share", "Peer late by, s"],
    );
    for (length, [ours, peers]) in LENGTHS.iter().zip(late) {
        let ours = ours?;
        println!("| {length} | {ours:.2} | {:.1} % | {:.1} |", ours / length * 100.0, peers?);
    }
    Ok(())
}

fn lateness(programs: &Programs, length: f64, ours: bool) -> Result<f64> {
    let rig = Rig::new(programs, length / 540.0)?;
    let arguments = cluster("bench");
    output(&mut if ours {
        rig.ours("eks_cluster", &arguments)?
    } else {
        rig.peers("community.aws.eks_cluster", &arguments)?
    })?;
    let now = rig.control("POST", "latency?ms=0")?["now"].as_f64().context("the simulator tells no time")?;
    Ok(now - rig.operations()?.first().context("no operation has ended")?.1)
}

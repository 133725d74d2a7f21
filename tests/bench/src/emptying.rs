//! Deleting a bucket with `force`: time should grow with its size, and memory should not.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use crate::measure::{median, peak_mib};
use crate::rig::{Programs, Rig};
use crate::table;

const VERSIONS_PER_KEY: usize = 10;
const ROUNDS: usize = 3;

pub fn scale(programs: &Programs) -> Result<()> {
    let title = format!(
        "Emptying and deleting a bucket, {VERSIONS_PER_KEY} versions to a key, with the live-state guard"
    );
    table(&title, &["Versions", "s", "Times the first", "MiB"]);
    let mut first = None;
    for versions in [10_000, 100_000] {
        let (mut times, mut peak) = (Vec::new(), 0.0_f64);
        for _ in 0..ROUNDS {
            let rig = Rig::new(programs, 0.0001)?;
            rig.prepare("s3_state_bucket", &json!({"name": "bench-state"}))?;
            rig.control(
                "POST",
                &format!("seed-objects?bucket=bench-state&count={versions}&per-key={VERSIONS_PER_KEY}"),
            )?;
            let delete = rig
                .ours("s3_state_bucket", &json!({"name": "bench-state", "state": "absent", "force": true}))?;
            let started = Instant::now();
            peak = peak.max(peak_mib(&delete)?);
            times.push(started.elapsed().as_secs_f64());
        }
        let seconds = median(times);
        println!(
            "| {versions} | {seconds:.2} | {:.1} | {peak:.1} |",
            seconds / *first.get_or_insert(seconds)
        );
    }
    Ok(())
}

//! A run with nothing to do: its time, memory, requests and round trips.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::measure::{median, peak_mib, timed};
use crate::rig::{Programs, Rig, SUBNETS, VPC, cluster, role};
use crate::table;
use xtask::workspace::modules;

const ROUNDS: usize = 15;
/// Ours is cheap and relatively noisier, so it runs this often for each run of the peer's.
const OURS_PER_ROUND: usize = 5;
const LATENCY_MS: f64 = 50.0;

struct Case {
    module: &'static str,
    arguments: Value,
    /// The peer's module, and its arguments for the same resource.
    peer: Option<(&'static str, Value)>,
}

/// A no-op of each module. A module without one is an error, so that a new one cannot go unmeasured.
fn cases() -> Result<Vec<Case>> {
    let alone = |module, arguments| Case { module, arguments, peer: None };
    let same =
        |module, peer, arguments: Value| Case { module, peer: Some((peer, arguments.clone())), arguments };
    // With several, the peer takes another order for a change.
    let subnets = &SUBNETS[..1];
    let profile = json!({
        "name": "web", "cluster_name": "bench", "role_arn": role("eks-pods"), "subnets": subnets,
        "selectors": [{"namespace": "web"}], "wait": true,
    });
    let nodes = json!({"name": "nodes", "cluster_name": "bench", "node_role": role("eks-nodes"), "subnets": subnets, "wait": true});
    let blocked = json!({"block_public_acls": true, "ignore_public_acls": true, "block_public_policy": true, "restrict_public_buckets": true});
    let bucket = json!({
        "name": "bench-state", "versioning": true, "encryption": "AES256", "public_access": blocked,
        "object_ownership": "BucketOwnerEnforced",
    });
    let entry = json!({"cluster_name": "bench", "principal_arn": role("viewer"), "policies": [{"policy": "AmazonEKSViewPolicy"}]});
    let association = json!({"cluster_name": "bench", "namespace": "web", "service_account": "web", "role_arn": role("web")});
    let provider = json!({
        "cluster_name": "bench", "name": "staff", "issuer_url": "https://login.example.com", "client_id": "kubernetes",
        "wait": true,
    });
    let cases = vec![
        same("eks_cluster", "community.aws.eks_cluster", cluster("bench")),
        same("fargate_profile", "community.aws.eks_fargate_profile", profile),
        same("eks_nodegroup", "community.aws.eks_nodegroup", nodes),
        Case {
            module: "s3_state_bucket",
            arguments: json!({"name": "bench-state"}),
            peer: Some(("amazon.aws.s3_bucket", bucket)),
        },
        alone("eks_access_entry", entry),
        alone("eks_addon", json!({"cluster_name": "bench", "name": "vpc-cni", "wait": true})),
        alone("eks_pod_identity_association", association),
        alone(
            "eks_capability",
            json!({"cluster_name": "bench", "name": "kro", "type": "KRO", "role_arn": role("kro"), "wait": true}),
        ),
        alone("eks_identity_provider", provider),
        alone("eks_cluster_info", json!({"name": "bench"})),
        alone("eks_kubeconfig", json!({"name": "bench"})),
        alone("eks_upgrade", json!({"name": "bench"})),
        alone("eks_iam_role", json!({"name": "bench-nodes", "purpose": "node"})),
        alone("eks_oidc_provider", json!({"cluster_name": "bench"})),
        alone("eks_karpenter", json!({"cluster_name": "bench", "subnets": subnets})),
        alone(
            "eks_platform",
            json!({"name": "minimal", "subnets": SUBNETS, "nodegroups": [{"name": "nodes"}]}),
        ),
        alone("eks_leftovers", json!({"state": "absent", "cluster_name": "gone", "vpc_id": VPC})),
    ];
    let mut missing = modules()?;
    missing.retain(|module| cases.iter().all(|case| case.module != module));
    ensure!(missing.is_empty(), "add a no-op to {} for: {}", file!(), missing.join(", "));
    Ok(cases)
}

pub fn compare(programs: &Programs) -> Result<()> {
    let (plain, secure) = (Rig::new(programs, 0.0001)?, Rig::with_tls(programs, 0.0001)?);
    let columns = [
        "Module",
        "HTTP ms",
        "Peer",
        "Times faster",
        "HTTPS ms",
        "Peer",
        "Times faster",
        "MiB",
        "Peer",
        "Requests",
        "Peer",
    ];
    table("A no-op, whole process", &columns);
    for case in cases()? {
        let mut cells = vec![format!("`{}`", case.module)];
        for rig in [&plain, &secure] {
            rig.prepare(case.module, &case.arguments)?;
            let (mut ours, mut peers) = commands(rig, &case)?;
            let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                peer_times.extend(peers.as_mut().map(no_op).transpose()?);
                for _ in 0..OURS_PER_ROUND {
                    our_times.push(no_op(&mut ours)?);
                }
            }
            let (ours, peer) = (median(our_times), peers.map(|_| median(peer_times)));
            cells.extend([format!("{ours:.1}"), whole(peer), whole(peer.map(|peer| peer / ours))]);
        }
        let (ours, peers) = commands(&secure, &case)?;
        cells.extend([format!("{:.1}", peak_mib(&ours)?), whole(peers.as_ref().map(peak_mib).transpose()?)]);
        let (ours, peers) = commands(&plain, &case)?;
        for command in [Some(ours), peers] {
            cells.push(whole(command.map(|mut command| requests(&plain, &mut command)).transpose()?));
        }
        println!("| {} |", cells.join(" | "));
    }

    let mut token = plain.simulator.command(programs.binaries.join("eks_kubeconfig"));
    token.args(["token", "--cluster-name", "bench", "--region", "us-east-1"]);
    let times: Result<Vec<f64>> =
        (0..ROUNDS * OURS_PER_ROUND).map(|_| Ok(timed(&mut token)?.0 * 1e3)).collect();
    println!("\n`eks_kubeconfig token` takes {:.1} ms.", median(times?));
    Ok(())
}

pub fn round_trips(programs: &Programs) -> Result<()> {
    let rig = Rig::new(programs, 0.0001)?;
    let mut crowded = cluster("bench");
    let entry = |number| json!({"principal_arn": role(&format!("team-{number}")), "policies": [{"policy": "AmazonEKSViewPolicy"}]});
    crowded["access_entries"] = (0..50).map(entry).collect();
    let mut cases: Vec<(String, Case)> =
        cases()?.into_iter().map(|case| (format!("`{}`", case.module), case)).collect();
    cases.push((
        "`eks_cluster`, 50 access entries".to_owned(),
        Case { module: "eks_cluster", arguments: crowded, peer: None },
    ));

    table(
        &format!(
            "Round trips of a no-op: the time that {LATENCY_MS} ms of latency adds, over {LATENCY_MS} ms"
        ),
        &["Module", "Requests", "Round trips", "Peer"],
    );
    for (label, case) in cases {
        rig.prepare(case.module, &case.arguments)?;
        let trips = |command: &mut Command| {
            let mut at = |latency: f64| -> Result<f64> {
                rig.control("POST", &format!("latency?ms={latency}"))?;
                Ok(median((0..7).map(|_| no_op(command)).collect::<Result<_>>()?))
            };
            Ok::<_, anyhow::Error>((at(LATENCY_MS)? - at(0.0)?) / LATENCY_MS)
        };
        let (mut ours, mut peers) = commands(&rig, &case)?;
        let (count, our_trips) = (requests(&rig, &mut ours)?, trips(&mut ours)?);
        println!(
            "| {label} | {count} | {our_trips:.1} | {} |",
            whole(peers.as_mut().map(trips).transpose()?)
        );
    }
    Ok(())
}

fn commands(rig: &Rig, case: &Case) -> Result<(Command, Option<Command>)> {
    let peers = case.peer.as_ref().map(|(module, arguments)| rig.peers(module, arguments)).transpose()?;
    Ok((rig.ours(case.module, &case.arguments)?, peers))
}

/// The milliseconds of one run, which must find nothing to do.
pub fn no_op(command: &mut Command) -> Result<f64> {
    let (seconds, text) = timed(command)?;
    ensure!(serde_json::from_str::<Value>(&text)?["changed"] == false, "this run was no no-op: {text}");
    Ok(seconds * 1e3)
}

fn requests(rig: &Rig, command: &mut Command) -> Result<f64> {
    rig.control("DELETE", "calls")?;
    no_op(command)?;
    rig.requests()
}

fn whole(number: Option<f64>) -> String {
    number.map(|number| format!("{number:.0}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_module_has_a_no_op() {
        super::cases().unwrap();
    }
}

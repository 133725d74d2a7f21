//! Two tasks whose work depends on the account: ten times the size should cost at most about ten times
//! the CPU and the requests.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::measure::{median, usage};
use crate::rig::{Programs, Rig, SUBNETS, VPC, cluster, role};
use crate::table;

pub const ROUNDS: usize = 3;
pub const COLUMNS: [&str; 6] = ["CPU ms", "Times", "Requests", "Times", "MiB", "Times"];

/// A module's own CPU time in milliseconds, its requests, and its peak memory in MiB.
pub type Cost = [f64; 3];

pub fn settling(programs: &Programs) -> Result<()> {
    let title = "`wait_until_settled` on an idle cluster, each row against the first";
    table(title, &[&["Node groups", "Past updates of each"][..], &COLUMNS].concat());
    let mut first = None;
    for (groups, updates) in [(25, 15), (250, 15), (25, 150)] {
        let rig = idle_cluster(programs, groups, updates)?;
        let wait = json!({"name": "bench", "wait_until_settled": true});
        let cost = medians(ROUNDS, || cost_of(&rig, "eks_cluster_info", &wait))?;
        println!("| {groups} | {updates} | {} |", cells(cost, *first.get_or_insert(cost)));
    }
    Ok(())
}

pub fn leftovers(programs: &Programs) -> Result<()> {
    let title = "`eks_leftovers`: security groups that a rule names, each row against the one above";
    table(title, &[&["Groups", "Other interfaces"][..], &COLUMNS].concat());
    let mut above = None;
    // The largest runs once: the simulator goes through the whole VPC for each request, which takes minutes.
    for (groups, interfaces, rounds) in [(3, 200, ROUNDS), (30, 2_000, ROUNDS), (300, 20_000, 1)] {
        let cost = medians(rounds, || remove_leftovers(programs, groups, interfaces))?;
        println!("| {groups} | {interfaces} | {} |", cells(cost, above.replace(cost).unwrap_or(cost)));
    }
    Ok(())
}

fn remove_leftovers(programs: &Programs, groups: usize, interfaces: usize) -> Result<Cost> {
    let rig = Rig::new(programs, 0.0001)?;
    let seed = |resource| rig.call("POST", "/_sim/seed-vpc", &resource).map(|mut made| made["id"].take());
    let others = seed(json!({"kind": "security_group", "name": "others"}))?;
    for _ in 0..interfaces {
        seed(json!({"kind": "network_interface", "groups": [others], "attached_to": "a database"}))?;
    }
    for number in 0..groups {
        let (name, tags) = (format!("k8s-traffic-{number}"), json!({"elbv2.k8s.aws/cluster": "gone"}));
        let group = seed(json!({"kind": "security_group", "name": name, "tags": tags}))?;
        seed(json!({"kind": "rule", "group": others, "peer": group}))?;
    }
    let cost =
        cost_of(&rig, "eks_leftovers", &json!({"state": "absent", "cluster_name": "gone", "vpc_id": VPC}))?;
    let calls = rig.control("GET", "calls")?;
    let is_delete = |call: &&Value| call["operation"] == "DeleteSecurityGroup" && call["took_effect"] == true;
    let deleted = calls.as_array().into_iter().flatten().filter(is_delete).count();
    ensure!(deleted == groups, "{deleted} of {groups} groups were deleted");
    Ok(cost)
}

fn idle_cluster(programs: &Programs, groups: usize, updates: usize) -> Result<Rig<'_>> {
    let rig = Rig::new(programs, 0.0001)?;
    rig.prepare("eks_cluster", &cluster("bench"))?;
    rig.control("POST", &format!("quota?nodegroups={groups}"))?;
    let names: Vec<_> = (0..groups).map(|number| format!("group-{number}")).collect();
    for name in &names {
        let group = json!({"nodegroupName": name, "nodeRole": role("eks-nodes"), "subnets": SUBNETS});
        rig.call("POST", "/clusters/bench/node-groups", &group)?;
    }
    rig.control("POST", "settle")?;
    for round in 0..updates {
        let change = json!({"labels": {"addOrUpdateLabels": {"round": round.to_string()}}});
        for name in &names {
            rig.call("POST", &format!("/clusters/bench/node-groups/{name}/update-config"), &change)?;
        }
        rig.control("POST", "settle")?;
    }
    Ok(rig)
}

pub fn cost_of(rig: &Rig, module: &str, arguments: &Value) -> Result<Cost> {
    rig.control("DELETE", "calls")?;
    let used = usage(&rig.ours(module, arguments)?)?;
    Ok([used.cpu_seconds * 1e3, rig.requests()?, used.peak_mib])
}

pub fn medians(rounds: usize, mut measure: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let samples: Vec<Cost> = (0..rounds).map(|_| measure()).collect::<Result<_>>()?;
    Ok(std::array::from_fn(|part| median(samples.iter().map(|cost| cost[part]).collect())))
}

pub fn cells([cpu, requests, mib]: Cost, base: Cost) -> String {
    let times = [cpu / base[0], requests / base[1], mib / base[2]];
    format!("{cpu:.1} | {:.1} | {requests} | {:.1} | {mib:.1} | {:.1}", times[0], times[1], times[2])
}

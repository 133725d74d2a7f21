//! An audit of a fleet: ten times the clusters should cost at most about ten times the CPU and the
//! requests, and a limit on the rate of requests should only slow it down.

use anyhow::Result;
use serde_json::{Value, json};

use crate::growth::{COLUMNS, ROUNDS, cells, cost_of, medians};
use crate::measure::timed;
use crate::rig::{Programs, Rig, SUBNETS, role};
use crate::table;

/// Requests a second. EKS does not publish its limits.
const RATE: u32 = 50;

pub fn fleet(programs: &Programs) -> Result<()> {
    let title =
        "An audit of clusters with 3 node groups, 3 add-ons and a profile each, against the first row";
    let limited = format!("Seconds at {RATE} requests a second");
    table(title, &[&["Clusters"][..], &COLUMNS, &[&limited, "Throttled"]].concat());
    let (audit, mut first) = (json!({"audit": true}), None);
    for clusters in [10, 100] {
        let rig = seeded(programs, clusters)?;
        let cost = medians(ROUNDS, || cost_of(&rig, "eks_cluster_info", &audit))?;

        rig.control("POST", &format!("rate-limit?per-second={RATE}"))?;
        rig.control("DELETE", "calls")?;
        let (seconds, _) = timed(&mut rig.ours("eks_cluster_info", &audit)?)?;
        let throttled = rig.requests()? - cost[1];
        println!("| {clusters} | {} | {seconds:.1} | {throttled} |", cells(cost, *first.get_or_insert(cost)));
    }
    Ok(())
}

fn seeded(programs: &Programs, clusters: usize) -> Result<Rig<'_>> {
    let rig = Rig::new(programs, 0.0001)?;
    let names: Vec<_> = (0..clusters).map(|number| format!("bench-{number}")).collect();
    for name in &names {
        let cluster = json!({
            "name": name, "roleArn": role("eks-cluster"), "resourcesVpcConfig": {"subnetIds": SUBNETS},
            "accessConfig": {"authenticationMode": "API"},
        });
        rig.call("POST", "/clusters", &cluster)?;
    }
    rig.control("POST", "settle")?;
    for name in &names {
        let add = |kind: &str, body: Value| rig.call("POST", &format!("/clusters/{name}/{kind}"), &body);
        for (group, addon) in [("a", "vpc-cni"), ("b", "kube-proxy"), ("c", "coredns")] {
            add(
                "node-groups",
                json!({"nodegroupName": group, "nodeRole": role("eks-nodes"), "subnets": SUBNETS}),
            )?;
            add("addons", json!({"addonName": addon}))?;
        }
        let (role, selectors) = (role("eks-pods"), json!([{"namespace": "jobs"}]));
        add(
            "fargate-profiles",
            json!({"fargateProfileName": "jobs", "podExecutionRoleArn": role, "selectors": selectors}),
        )?;
    }
    rig.control("POST", "settle")?;
    Ok(rig)
}

//! `eks_platform`: a cluster from an empty account against its critical path, and what a no-op costs as the
//! document grows.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::growth::{COLUMNS, ROUNDS, cells, cost_of, medians};
use crate::measure::{median, peak_mib, timed};
use crate::no_op::no_op;
use crate::rig::{Programs, Rig, SUBNETS, role};
use crate::table;

const MODULE: &str = "eks_platform";
/// As for the playbooks: the waiters' shortest pause weighs ten times what it would.
const SCALE: f64 = 0.1;
const LATENCY_MS: f64 = 100.0;
const RATE_LIMIT: u32 = 10;

/// 3 node groups, 5 add-ons, 2 profiles and 2 service accounts, `times` over. The simulator offers few
/// add-ons, so access entries make up their number.
fn document(times: usize) -> Value {
    let each = |count: usize, item: fn(String) -> Value| -> Value {
        (0..count).map(|it| item(format!("n{it}"))).collect()
    };
    let addons = ["vpc-cni", "kube-proxy", "coredns", "eks-pod-identity-agent", "aws-ebs-csi-driver"];
    json!({
        "name": "bench", "version": "1.34", "subnets": SUBNETS,
        "nodegroups": each(3 * times, |name| json!({"name": name})),
        "addons": addons.map(|name| json!({"name": name})),
        "fargate_profiles": each(2 * times, |name| json!({"name": name, "selectors": [{"namespace": name}]})),
        "service_accounts": each(2 * times, |name| {
            json!({"namespace": "apps", "name": name, "managed_policies": ["AmazonS3ReadOnlyAccess"]})
        }),
        "access_entries": each(5 * (times - 1), |name| {
            json!({"principal_arn": role(&name), "policies": [{"policy": "AmazonEKSViewPolicy"}]})
        }),
    })
}

pub fn measure(programs: &Programs) -> Result<()> {
    from_an_empty_account(programs)?;
    growth(programs)
}

fn from_an_empty_account(programs: &Programs) -> Result<()> {
    let (rig, document) = (Rig::new(programs, SCALE)?, document(1));
    let (whole, _) = timed(&mut rig.ours(MODULE, &document)?)?;
    let operations = rig.control("GET", "operations")?;
    let lengths = |op: &'static str| {
        let all = operations.as_array().into_iter().flatten().filter(move |it| it["op"] == op);
        all.filter_map(|it| Some(it["ended"].as_f64()? - it["started"].as_f64()?))
    };
    let longest = |op| lengths(op).fold(0.0, f64::max);
    // After the cluster the profiles go one at a time. Beside them come the add-ons that nodes need, then
    // the nodes, and then the add-ons that need nodes.
    let nodes = 2.0 * longest("AddonCreate") + longest("NodegroupCreate");
    let path = longest("ClusterCreate") + nodes.max(lengths("FargateCreate").sum());
    ensure!(nodes > 0.0, "the simulator reports no such operations");
    let title = format!("`{MODULE}` from an empty account, at {SCALE} of real durations");
    table(&title, &["Run, s", "Critical path, s", "Over"]);
    println!("| {whole:.1} | {path:.1} | {:.1} % |", (whole / path - 1.0) * 100.0);

    let mut command = rig.ours(MODULE, &document)?;
    let requests = cost_of(&rig, MODULE, &document)?[1];
    let mut at = |latency: f64| -> Result<f64> {
        rig.control("POST", &format!("latency?ms={latency}"))?;
        Ok(median((0..7).map(|_| no_op(&mut command)).collect::<Result<_>>()?))
    };
    let (slow, quick) = (at(LATENCY_MS)?, at(0.0)?);
    let secure = Rig::with_tls(programs, 0.0001)?;
    secure.prepare(MODULE, &document)?;
    let mib = peak_mib(&secure.ours(MODULE, &document)?)?;
    table("Its no-op", &["ms", "Requests", "Round trips", "MiB over HTTPS"]);
    println!("| {quick:.0} | {requests} | {:.1} | {mib:.1} |", (slow - quick) / LATENCY_MS);
    Ok(())
}

fn growth(programs: &Programs) -> Result<()> {
    let title =
        format!("Its no-op as it grows, and its creation under a limit of {RATE_LIMIT} requests a second");
    table(&title, &[&["Parts listed"][..], &COLUMNS, &["Creation, s", "Requests", "Throttled"]].concat());
    let mut first = None;
    for times in [1, 10] {
        let document = document(times);
        let empty_account = || -> Result<Rig> {
            let rig = Rig::new(programs, 0.0001)?;
            rig.control("POST", "quota?nodegroups=30&fargate-profiles=20")?;
            Ok(rig)
        };
        let rig = empty_account()?;
        rig.prepare(MODULE, &document)?;
        let cost = medians(ROUNDS, || cost_of(&rig, MODULE, &document))?;

        let limited = empty_account()?;
        limited.control("POST", &format!("rate-limit?per-second={RATE_LIMIT}"))?;
        let (seconds, _) = timed(&mut limited.ours(MODULE, &document)?)?;
        let calls = limited.control("GET", "calls")?;
        let calls = calls.as_array().map_or(&[][..], Vec::as_slice);
        let is_throttled = |call: &&Value| {
            let code = call["error_code"].as_str().unwrap_or_default();
            code.contains("Throttl") || code == "RequestLimitExceeded" || call["status"] == 429
        };
        let (cells, throttled) =
            (cells(cost, *first.get_or_insert(cost)), calls.iter().filter(is_throttled).count());
        println!("| {} | {cells} | {seconds:.0} | {} | {throttled} |", 12 * times, calls.len());
    }
    Ok(())
}

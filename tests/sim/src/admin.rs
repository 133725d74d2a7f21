//! The `/_sim/` paths, through which another process counts requests and seeds state.
//!
//! No bucket's name has an underscore, so they hide nothing of S3's.

use std::time::Duration;

use serde_json::{Value, json};

use crate::fault::RateLimit;
use crate::network::VPC;
use crate::s3::bucket_key;
use crate::state::State;
use crate::wire::{Reply, Request};
use crate::{Quota, ec2, kube, vpc};

pub(crate) fn handle(state: &mut State, request: &Request) -> Reply {
    match answer(state, request) {
        Ok(value) => Reply::json(&value),
        Err(message) => Reply { status: 400, ..Reply::json(&json!({"message": message})) },
    }
}

fn number(request: &Request, name: &str) -> Result<Option<usize>, String> {
    request
        .param(name)
        .map(|text| text.parse().map_err(|_| format!("{name} is not a whole number")))
        .transpose()
}

fn answer(state: &mut State, request: &Request) -> Result<Value, String> {
    let region = request.param("region").unwrap_or(&request.region);
    match (request.method.as_str(), request.path.as_str()) {
        ("GET", "/_sim/calls") => return Ok(json!(state.calls)),
        ("GET", "/_sim/operations") => return Ok(json!(state.finished)),
        ("GET", "/_sim/state") => return Ok(state.snapshot()),
        ("DELETE", "/_sim/calls") => state.clear_calls(),
        ("DELETE", "/_sim/operations") => state.finished.clear(),
        ("POST", "/_sim/settle") => state.settle(),
        ("POST", "/_sim/latency") => {
            state.config.latency =
                Duration::from_millis(number(request, "ms")?.ok_or("ms is required")? as u64);
        }
        ("POST", "/_sim/rate-limit") => {
            let rate = number(request, "per-second")?.ok_or("per-second is required")?;
            state.rate_limit = Some(RateLimit::new(rate as f64, rate as u32));
        }
        ("POST", "/_sim/quota") => {
            let limit = number(request, "nodegroups")?.ok_or("nodegroups is required")?;
            state.eks.quotas.insert(Quota::Nodegroups, limit);
            state
                .eks
                .quotas
                .extend(number(request, "fargate-profiles")?.map(|it| (Quota::FargateProfiles, it)));
        }
        ("POST", "/_sim/seed-objects") => {
            let (name, now) = (request.param("bucket").ok_or("bucket is required")?, state.epoch());
            let key = bucket_key(region, name);
            let bucket = state.s3.buckets.get_mut(&key).ok_or(format!("there is no bucket {name}"))?;
            let count = number(request, "count")?.ok_or("count is required")?;
            bucket.seed(
                count,
                number(request, "per-key")?.unwrap_or(1),
                request.param("markers") == Some("true"),
                now,
            );
        }
        ("POST", "/_sim/seed-leftovers") => {
            let cluster = request.param("cluster").ok_or("cluster is required")?;
            let ids = vpc::add_leftovers(state, region, cluster, request.param("vpc").unwrap_or(VPC))?;
            return Ok(json!({"ids": ids}));
        }
        ("POST", "/_sim/seed-vpc") => {
            let resource = serde_json::from_slice(&request.body).map_err(|error| error.to_string())?;
            return Ok(json!({"id": vpc::add(state, region, resource)?}));
        }
        ("POST", "/_sim/seed-kubernetes") => {
            let cluster = request.param("cluster").ok_or("cluster is required")?;
            return kube::seed(state, region, cluster, &request.body);
        }
        ("POST", "/_sim/delete-vpc") => {
            let id = request.param("vpc").unwrap_or(VPC);
            ec2::delete_vpc(state, region, id).map_err(|refusal| refusal.to_string())?;
        }
        (method, path) => return Err(format!("the simulator has no {method} {path}")),
    }
    Ok(json!({"now": state.now}))
}

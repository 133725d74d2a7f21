//! SSM's public parameters for the AMIs of node groups.

use serde_json::{Value, json};

use crate::ami;
use crate::eks::SUPPORTED;
use crate::iam_policy::Permission;
use crate::network::partition;
use crate::state::State;
use crate::wire::{Refusal, Reply, Request, Result, require};

/// The operation, and the names that it asks for.
pub(crate) fn read(request: &Request) -> (&str, Vec<String>) {
    let operation = request.header("x-amz-target").and_then(|target| target.strip_prefix("AmazonSSM."));
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let names = match operation {
        Some("GetParameters") => body["Names"].as_array().map_or(&[][..], Vec::as_slice),
        _ => std::slice::from_ref(&body["Name"]),
    };
    (operation.unwrap_or("Unknown"), names.iter().filter_map(Value::as_str).map(String::from).collect())
}

/// A public parameter's ARN has no account.
fn arn(region: &str, name: &str) -> String {
    format!("arn:{}:ssm:{region}::parameter/{}", partition(region), name.trim_start_matches('/'))
}

pub(crate) fn permissions(request: &Request) -> Vec<Permission> {
    let (operation, names) = read(request);
    names.iter().map(|name| Permission::new(format!("ssm:{operation}"), arn(&request.region, name))).collect()
}

/// Where an AMI type's parameters are (EKS user guide, "Retrieve recommended Amazon Linux AMI IDs", and its
/// pages for Bottlerocket and Windows).
fn folder(ami_type: &str, version: &str) -> String {
    let architecture = ami::architecture(ami_type);
    let suffix = |word: &str| {
        if ami_type.contains(word) { format!("-{}", word.to_lowercase()) } else { String::new() }
    };
    let eks = format!("/aws/service/eks/optimized-ami/{version}");
    match ami_type.split('_').collect::<Vec<_>>()[..] {
        ["AL2", "ARM", ..] => format!("{eks}/amazon-linux-2-arm64/recommended"),
        ["AL2", ..] => format!("{eks}/amazon-linux-2{}/recommended", suffix("GPU")),
        ["AL2023", .., variant] => {
            format!("{eks}/amazon-linux-2023/{architecture}/{}/recommended", variant.to_lowercase())
        }
        ["WINDOWS", edition, year, ..] => {
            let edition = if edition == "CORE" { "Core" } else { "Full" };
            format!(
                "/aws/service/ami-windows-latest/Windows_Server-{year}-English-{edition}-EKS_Optimized-{version}"
            )
        }
        _ => format!(
            "/aws/service/bottlerocket/aws-k8s-{version}{}{}/{architecture}/latest",
            suffix("NVIDIA"),
            suffix("FIPS")
        ),
    }
}

fn value(state: &State, name: &str) -> Option<String> {
    let minor = SUPPORTED.clone().find(|minor| name.contains(&format!("1.{minor}")))?;
    let version = format!("1.{minor}");
    ami::TYPES.into_iter().filter(|ami_type| ami::exists_for(ami_type, minor)).find_map(|ami_type| {
        let folder = folder(ami_type, &version);
        let leaf = name.strip_prefix(&folder)?;
        let release = state.releases.newest(ami_type, &version);
        let image = format!("ami-0a{:015x}", crc32fast::hash(format!("{folder}{release}").as_bytes()));
        let (_, date) = release.split_once('-')?;
        Some(match (ami_type.split('_').next()?, leaf) {
            (_, "/image_id") => image,
            ("BOTTLEROCKET", "/image_version") | ("AL2" | "AL2023", "/release_version") => release,
            ("AL2" | "AL2023", "") => {
                json!({"schema_version": "2", "image_id": image, "release_version": release}).to_string()
            }
            // terraform-aws-eks's managed node group module reads `release_version` from this. The other members
            // are those recorded for ECS's Windows images, in the same folder.
            ("WINDOWS", "") => {
                let name = format!("{}-{date}", folder.rsplit('/').next()?);
                json!({"image_name": name, "image_id": image, "release_version": release}).to_string()
            }
            _ => return None,
        })
    })
}

pub(crate) fn handle(state: &State, request: &Request) -> Result<Reply> {
    let (operation, names) = read(request);
    let find = |name: &String| {
        Some(json!({
            "Name": name,
            "Type": "String",
            "Value": value(state, name)?,
            "Version": 1,
            "ARN": arn(&request.region, name),
            "DataType": "text",
        }))
    };
    let invalid = |message| Refusal::new(400, "ValidationException", message);
    let answer = match operation {
        "GetParameter" => {
            let name =
                names.first().ok_or_else(|| invalid("Value null at 'name' must not be null".into()))?;
            // SSM gives no message with this code (containers-roadmap #1461).
            json!({"Parameter": find(name).ok_or(Refusal::new(400, "ParameterNotFound", ""))?})
        }
        "GetParameters" => {
            require!((1..=10).contains(&names.len()), invalid, "Value at 'names' must have 1 to 10 members");
            let missing: Vec<_> = names.iter().filter(|name| find(name).is_none()).collect();
            json!({"Parameters": names.iter().filter_map(find).collect::<Vec<_>>(), "InvalidParameters": missing})
        }
        _ => {
            let message = format!("The simulator does not know {operation}");
            return Err(Refusal::new(400, "UnknownOperationException", message).unknown());
        }
    };
    Ok(Reply::new(200, "application/x-amz-json-1.1", answer.to_string()))
}

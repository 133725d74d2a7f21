//! `eks_iam_role` and `eks_oidc_provider`.

mod check_mode;
mod fargate;
mod input;
mod lag;
mod moto;
mod no_ops;
mod plans;
mod policies;
mod presets;
mod provider;
mod quotas;
mod removal;
mod rivals;
mod stored;
mod trust;

use converge_e2e::network::ACCOUNT;
use converge_e2e::{Value, World, json, merged};

const ROLE: &str = "eks_iam_role";
const PROVIDER: &str = "eks_oidc_provider";
const S3_READER: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";

/// Arguments for the role `app`.
fn role(purpose: &str, extra: Value) -> Value {
    merged(json!({"name": "app", "purpose": purpose}), extra)
}

/// Arguments for the role `app`, for these service accounts of the namespace `web`.
fn irsa(cluster: &str, names: &[&str]) -> Value {
    let accounts: Vec<Value> = names.iter().map(|name| json!({"namespace": "web", "name": name})).collect();
    role("irsa", json!({"cluster_name": cluster, "service_accounts": accounts}))
}

fn absent(args: Value) -> Value {
    merged(args, json!({"state": "absent"}))
}

fn with_prod() -> World {
    let world = World::new();
    world.active_cluster("prod");
    world
}

/// A cluster's issuer, without `https://`.
fn issuer(world: &World, cluster: &str) -> String {
    world.cluster(cluster).unwrap()["identity"]["oidc"]["issuer"].as_str().unwrap().replace("https://", "")
}

fn document(statements: &[Value]) -> Value {
    json!({"Version": "2012-10-17", "Statement": statements})
}

fn trusting(service: &str) -> Value {
    json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"})
}

/// A statement as the EKS user guide has people write it.
fn by_hand(issuer: &str, name: &str) -> Value {
    json!({
        "Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity",
        "Principal": {"Federated": format!("arn:aws:iam::{ACCOUNT}:oidc-provider/{issuer}")},
        "Condition": {"StringEquals": {
            format!("{issuer}:aud"): "sts.amazonaws.com",
            format!("{issuer}:sub"): format!("system:serviceaccount:web:{name}"),
        }},
    })
}

fn allowing(action: impl Into<Value>) -> Value {
    document(&[json!({"Effect": "Allow", "Action": action.into(), "Resource": "*"})])
}

/// The trust statements of the role `app`.
fn statements(world: &World) -> Vec<Value> {
    world.role("app").unwrap()["trust"]["Statement"].as_array().unwrap().clone()
}

fn set_statements(world: &World, statements: &[Value]) {
    let document = document(statements).to_string();
    world.iam("UpdateAssumeRolePolicy", &[("RoleName", "app"), ("PolicyDocument", &document)]);
}

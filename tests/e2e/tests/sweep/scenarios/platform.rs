//! `eks_platform` on a cluster that exists. Its whole life is swept in `documents.rs`.

use converge_e2e::{Value, json, merged};

use super::{Scenario, prod};

fn platform(name: &'static str, extra: Value) -> Scenario {
    Scenario::new("eks_platform", name, prod, merged(json!({"name": "prod"}), extra))
}

pub fn scenarios() -> Vec<Scenario> {
    let fixed =
        json!({"nodegroups": [{"name": "web-2", "disk_size": 99}], "addons": [{"name": "metrics-server"}]});
    vec![
        platform("no-op", json!({"nodegroups": [{"name": "web-2"}], "addons": [{"name": "kube-proxy"}]})),
        platform("guard of one part", fixed).refused("immutable"),
    ]
}

pub fn for_permissions() -> Vec<Scenario> {
    let writes = ["CreateRole", "AttachRolePolicy", "CreateAddon", "CreateAddon"];
    let addons = json!({"addons": [{"name": "aws-ebs-csi-driver"}]});
    vec![platform("an add-on with its role", addons).writes(&["prod/", "role/"], &writes)]
}

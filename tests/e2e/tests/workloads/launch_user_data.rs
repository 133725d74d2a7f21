//! The user data of `launch_settings`, read back by Python's parsers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use converge_e2e::network::*;
use converge_e2e::{Value, World, json, programs};

use super::launch_settings::running;
use super::{NODEGROUP, group, prod, whole_group};

const NODE_CONFIG: &str = "application/node.eks.aws";

/// Makes `workers` with these settings, and returns its user data in base64. The group then goes again.
fn user_data(world: &World, ami_type: &str, settings: Value) -> String {
    let args = whole_group(json!({"ami_type": ami_type, "launch_settings": settings}));
    let shown = world.run(NODEGROUP, &args).assert_changed()["launch_settings"].clone();
    world.run(NODEGROUP, args).assert_unchanged();
    let encoded = running(world)["UserData"].as_str().unwrap().to_owned();
    // A version for another member has the same bytes.
    let mut edited = shown;
    edited["imds_hop_limit"] = 2.into();
    world.run(NODEGROUP, group(json!({"launch_settings": edited}))).assert_changed();
    assert_eq!(running(world)["UserData"], encoded);
    world.run(NODEGROUP, group(json!({"state": "absent"}))).assert_changed();
    encoded
}

#[test]
fn users_text_stays_text_in_mime_yaml_and_toml() {
    let Some(python) = programs::python_with_boto() else { return };
    let world = prod();
    let cluster = world.cluster("prod").unwrap();
    let (endpoint, certificate) = (&cluster["endpoint"], &cluster["certificateAuthority"]["data"]);
    let cidr = cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"].as_str().unwrap();

    let tricky =
        "#!/bin/sh\ncat <<E\n--converge-boundary\nContent-Type: text/x\n\n--converge-boundary--\nE\n";
    let accented = "#!/bin/sh\necho 'déjà vu ✓'";
    let theirs = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  instance: {localStorage: {strategy: RAID0}}\n";
    let several = format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: {NODE_CONFIG}\n\n\
         {theirs}\n--//\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--//--\n"
    );
    let toml = "[settings.kubernetes.node-labels]\n\"a.b/c\" = 'say \"no\"'\n\
                [settings.container-registry.mirrors.\"docker.io\"]\nendpoint = [\"https://a\"]\n";
    let kubelet = json!({"maxPods": 58, "clusterDomain": "\"no\": # [x] \\", "evictionHard": {"memory.available": "5%"}});
    let (linux, bottlerocket) = ("AL2023_x86_64_STANDARD", "BOTTLEROCKET_x86_64");
    let documents = [
        (linux, json!({"user_data": tricky, "kubelet": kubelet, "ami_id": AMI_AL2023})),
        (linux, json!({"user_data": accented})),
        (linux, json!({"user_data": several, "kubelet": kubelet})),
        (bottlerocket, json!({"user_data": toml, "kubelet": kubelet, "ami_id": AMI_BOTTLEROCKET})),
    ]
    .map(|(ami_type, settings)| user_data(&world, ami_type, settings));

    let output = world
        .command(python)
        .args(["-c", include_str!("read_user_data.py")])
        .args(documents)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let config = |spec| json!([NODE_CONFIG, {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}]);
    let script = |text| json!(["text/x-shellscript", text]);
    let join = json!({"name": "prod", "apiServerEndpoint": endpoint, "certificateAuthority": certificate, "cidr": cidr});
    let expected = json!([
        [script(tricky), config(json!({"cluster": join, "kubelet": {"config": kubelet}}))],
        [script(accented)],
        [
            config(json!({"instance": {"localStorage": {"strategy": "RAID0"}}})),
            script("#!/bin/sh"),
            config(json!({"kubelet": {"config": kubelet}})),
        ],
        {"settings": {
            "container-registry": {"mirrors": {"docker.io": {"endpoint": ["https://a"]}}},
            "kubernetes": {
                "node-labels": {"a.b/c": "say \"no\""}, "max-pods": 58, "cluster-domain": kubelet["clusterDomain"],
                "eviction-hard": kubelet["evictionHard"], "cluster-name": "prod", "api-server": endpoint,
                "cluster-certificate": certificate, "cluster-dns-ip": cidr.replace(".0/16", ".10"),
            },
        }},
    ]);
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
}

#[test]
fn windows_runs_the_users_commands_and_then_joins() {
    let world = prod();
    let text = |settings| {
        String::from_utf8(STANDARD.decode(user_data(&world, "WINDOWS_CORE_2022_x86_64", settings)).unwrap())
            .unwrap()
    };
    let script = "Write-Host \"$env:A\" 'b'";
    assert_eq!(text(json!({"user_data": script})), format!("<powershell>\n{script}\n</powershell>\n"));

    let kubelet = json!({"maxPods": 30, "evictionHard": {"memory.available": "5%"}});
    let whole = text(
        json!({"user_data": format!("<powershell>{script}</powershell>"), "kubelet": kubelet, "ami_id": AMI_WINDOWS}),
    );
    let lines: Vec<&str> = whole.lines().collect();
    let record = r#"# converge: {"kubelet":{"evictionHard":{"memory.available":"5%"},"maxPods":30}}"#;
    assert_eq!([&lines[..4], &lines[5..]].concat(), ["<powershell>", script, "", record, "</powershell>"]);
    for part in [
        "Start-EKSBootstrap.ps1\" -EKSClusterName 'prod'",
        "'--eviction-hard=memory.available<5% --max-pods=30'",
    ] {
        assert!(lines[4].contains(part), "{whole}");
    }
}

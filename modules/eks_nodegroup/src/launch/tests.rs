//! The stored forms of user data, and the limits of disks.

use converge_eks::testing::{cluster, parse};
use serde_json::json;

use super::checks::check_disks;
use super::family::Family;
use super::{LaunchSettings, user_data};

/// Later releases must read what this one has stored.
#[test]
fn the_form_of_user_data_never_changes() {
    let mime = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"converge-boundary\"\n\n\
        --converge-boundary\nContent-Type: text/x-shellscript; charset=\"us-ascii\"\n\n#!/bin/sh\n\
        --converge-boundary\nContent-Type: application/node.eks.aws\n\
        Content-Disposition: attachment; filename=\"converge.yaml\"\n\n\
        {\n  \"apiVersion\": \"node.eks.aws/v1alpha1\",\n  \"kind\": \"NodeConfig\",\n  \"spec\": {\n    \
        \"kubelet\": {\n      \"config\": {\n        \"maxPods\": 9\n      }\n    }\n  }\n}\n\n--converge-boundary--\n";
    let toml = "# converge: {\"kubelet\":{\"maxPods\":9},\"keys\":[\"max-pods\"]}\n\
        [settings]\nmotd = \"hi\"\n[settings.kubernetes]\nmax-pods = 9\n";
    for (family, text, stored) in
        [(Family::Al2023, "#!/bin/sh", mime), (Family::Bottlerocket, "[settings]\nmotd = \"hi\"\n", toml)]
    {
        let settings: LaunchSettings = parse(json!({"user_data": text, "kubelet": {"maxPods": 9}}));
        assert_eq!(user_data::write(&settings, family, None).unwrap().as_deref(), Some(stored));
        assert_eq!(user_data::read(stored, family), (settings.user_data, settings.kubelet.unwrap()));
    }
}

#[test]
fn kubelet_settings_get_their_types() {
    let given = json!({
        "serializeImagePulls": "False", "podPidsLimit": "-1", "kubeReserved": {"cpu": 1}, "featureGates": {"A": "true"},
        "settingOfTomorrow": "1",
    });
    let typed = json!({
        "serializeImagePulls": false, "podPidsLimit": -1, "kubeReserved": {"cpu": "1"}, "featureGates": {"A": true},
        "settingOfTomorrow": "1",
    });
    assert_eq!(json!(parse::<LaunchSettings>(json!({"kubelet": given})).checked().unwrap().kubelet), typed);
}

#[test]
fn a_node_of_an_ipv6_cluster_finds_its_dns() {
    let cluster = cluster(&json!({"kubernetes_network_config": {"service_ipv6_cidr": "fd12:3456::/108"}}));
    let settings: LaunchSettings = parse(json!({"ami_id": "ami-01234567"}));
    let written = user_data::write(&settings, Family::Bottlerocket, Some(&cluster.value)).unwrap().unwrap();
    assert!(written.contains("cluster-dns-ip = \"fd12:3456::a\""), "{written}");
}

#[test]
fn a_disk_keeps_to_the_limits_of_its_type() {
    for (ebs, is_valid) in [
        (json!({"volume_type": "gp3", "volume_size": 1, "iops": 3000, "throughput": 750}), true),
        (json!({"volume_type": "gp3", "volume_size": 20, "iops": 10_001}), false),
        (json!({"volume_type": "gp3", "volume_size": 20, "iops": 2999}), false),
        (json!({"volume_type": "gp3", "volume_size": 20, "throughput": 751}), false),
        (json!({"volume_type": "io1", "volume_size": 20, "iops": 1000}), true),
        (json!({"volume_type": "io1", "volume_size": 20, "iops": 1001}), false),
        (json!({"volume_type": "io2", "volume_size": 20, "iops": 100, "throughput": 125}), false),
        (json!({"volume_type": "gp2", "volume_size": 20, "iops": 100}), false),
        (json!({"volume_type": "gp3"}), false),
        (
            json!({"volume_type": "gp3", "snapshot_id": "snap-1", "encrypted": false, "kms_key_id": "k"}),
            false,
        ),
    ] {
        let disks = [json!({"device_name": "/dev/sdf", "ebs": ebs})];
        assert_eq!(check_disks(&disks, Family::Al2023, None).is_ok(), is_valid, "{ebs}");
    }
}

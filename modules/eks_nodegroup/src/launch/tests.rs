//! The stored forms of user data, and the limits of disks.

use converge_eks::testing::{cluster, parse};
use serde_json::json;

use super::checks::check_disks;
use super::facts::Image;
use super::family::{DEFAULT_AMI_TYPE, Family};
use super::{Launch, LaunchSettings, data, user_data};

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
        "settingOfTomorrow": "1", "reservedSystemCPUs": 0, "memoryThrottlingFactor": "0.5", "syncFrequency": "1m30s",
    });
    let typed = json!({
        "serializeImagePulls": false, "podPidsLimit": -1, "kubeReserved": {"cpu": "1"}, "featureGates": {"A": true},
        "settingOfTomorrow": "1", "reservedSystemCPUs": "0", "memoryThrottlingFactor": 0.5, "syncFrequency": "1m30s",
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
        (json!({"volume_type": "gp2", "volume_size": 16_384}), true),
        (json!({"volume_type": "gp2", "volume_size": 16_385}), false),
        (
            json!({"volume_type": "gp3", "snapshot_id": "snap-1", "encrypted": false, "kms_key_id": "k"}),
            false,
        ),
    ] {
        let disks = [json!({"device_name": "/dev/sdf", "ebs": ebs})];
        assert_eq!(check_disks(&disks, Family::Al2023, None).is_ok(), is_valid, "{ebs}");
    }
}

#[test]
fn user_data_that_says_nothing_is_left_out() {
    for (family, text) in [(Family::Bottlerocket, "# later"), (Family::Windows, "<powershell></powershell>")]
    {
        assert_eq!(user_data::write(&parse(json!({"user_data": text})), family, None).unwrap(), None);
    }
}

#[test]
fn every_volume_of_an_ami_is_encrypted_and_the_settings_read_the_same() {
    let given: LaunchSettings = parse(json!({"ami_id": "ami-01234567", "volume": {"kms_key_id": "alias/a"}}));
    let none = LaunchSettings::default();
    let settings = given.over(&none, &none, Family::Al2023).unwrap();
    let launch = Launch { ami_type: DEFAULT_AMI_TYPE.to_owned(), settings };
    let disks = [("/dev/xvda", 20), ("/dev/sdb", 50), ("/dev/sdc", 0)];
    let image =
        Image { disks: disks.map(|(device, size)| (device.to_owned(), size)).into(), ..Image::default() };
    let data =
        data::with_disks_of(Some(&image), &launch.settings, data::render(&launch, None).unwrap()).unwrap();
    let ebs = json!({"delete_on_termination": true, "encrypted": true, "kms_key_id": "alias/a", "volume_type": "gp3"});
    let expected = json!([{"device_name": "/dev/sdb", "ebs": ebs}, {"device_name": "/dev/xvda", "ebs": ebs}]);
    assert_eq!(data["block_device_mappings"], expected);
    assert_eq!(data::read(&data, DEFAULT_AMI_TYPE, None).unwrap(), launch);
}

#[test]
fn a_masked_value_can_be_given_back_beside_a_new_one() {
    let old: LaunchSettings = parse(json!({"instance_tags": {"proxy": "http://a:secret@b"}}));
    let given: LaunchSettings =
        parse(json!({"instance_tags": {"proxy": "http://a:********@b", "team": "web"}}));
    let tags = given.over(&old, &old, Family::Al2023).unwrap().instance_tags;
    assert_eq!(json!(tags), json!({"proxy": "http://a:secret@b", "team": "web"}));
    assert!(given.over(&old, &LaunchSettings::default(), Family::Al2023).is_err());
}

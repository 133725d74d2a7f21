//! The permissions of well-known controllers.

use converge_e2e::{Value, World, json, merged};

use super::{ROLE, S3_READER, absent, allowing, irsa, role, with_prod};

pub const ALL: [&str; 8] = [
    "load_balancer_controller",
    "cluster_autoscaler",
    "external_dns",
    "cert_manager",
    "ebs_csi",
    "efs_csi",
    "vpc_cni",
    "vpc_cni_ipv6",
];
const EFS: &str = "arn:aws:iam::aws:policy/service-role/AmazonEFSCSIDriverPolicy";
/// For `prod` in us-east-1.
const AUTOSCALER: &str = "ConvergeClusterAutoscaler-a9afb1aa2ffccdfd";
const BALANCER: &str = "ConvergeLoadBalancerController-a9afb1aa2ffccdfd";

fn presets(names: &[&str], extra: Value) -> Value {
    role("pod_identity", merged(json!({"cluster_name": "prod", "presets": names}), extra))
}

fn inline_names(world: &World) -> Vec<String> {
    let mut names: Vec<String> =
        world.role("app").unwrap()["inline"].as_object().unwrap().keys().cloned().collect();
    names.sort();
    names
}

fn statements(policy: &Value) -> &[Value] {
    policy["Statement"].as_array().unwrap()
}

#[test]
fn the_names_and_tags_are_as_documented_and_only_ours_ever_go() {
    let world = World::new();
    let theirs =
        json!({"managed_policies": [S3_READER, EFS], "inline_policies": {"theirs": allowing("s3:*")}});
    world.run(ROLE, role("pod_identity", theirs)).assert_changed();

    let all = world.converges_as_planned(ROLE, presets(&ALL, json!({})));
    let names =
        ["ConvergeCertManager", AUTOSCALER, "ConvergeExternalDns", BALANCER, "ConvergeVpcCniIpv6", "theirs"];
    assert_eq!(inline_names(&world), names);
    // EFS's policy was there before, so no tag claims it.
    let claims = json!({
        "converge:preset:ebs_csi": "service-role/AmazonEBSCSIDriverPolicy",
        "converge:preset:vpc_cni": "AmazonEKS_CNI_Policy",
    });
    assert_eq!(all["tags"], claims);
    assert_eq!(all["managed_policies"].as_array().unwrap().len(), 4);
    world.unchanged(ROLE, role("pod_identity", json!({"tags": {}, "purge_tags": true})));

    let none = world.converges_as_planned(ROLE, presets(&[], json!({"tags": claims})));
    assert_eq!((&none["managed_policies"], &none["tags"]), (&json!([S3_READER, EFS]), &json!({})));
    assert_eq!(inline_names(&world), ["theirs"]);
}

#[test]
fn all_fit_one_role_with_the_longest_name_and_every_write_is_narrowed() {
    let world = World::new().moved_to("us-gov-west-1");
    let cluster = "c".repeat(100);
    let args = presets(&ALL, json!({"cluster_name": cluster, "hosted_zones": ["/hostedzone/Z1"]}));
    let planned = world.check(ROLE, &args)["inline_policies"].clone();
    let made = world.converges(ROLE, &args);
    assert_eq!(planned.as_object().unwrap().len(), 5);
    assert!(!made.result.to_string().contains("arn:aws:"), "{made}");

    let mut wide = Vec::new();
    for statement in made["inline_policies"].as_object().unwrap().values().flat_map(statements) {
        let is_narrowed = [&cluster, "hostedzone/Z1"].iter().any(|it| statement.to_string().contains(it));
        let only_reads = statement["Action"]
            .to_string()
            .split(',')
            .all(|action| [":Describe", ":Get", ":List"].iter().any(|verb| action.contains(verb)));
        if !is_narrowed && !only_reads {
            wide.push(statement["Sid"].as_str().unwrap());
        }
    }
    wide.sort_unstable();
    let known = [
        "AssignAddresses",
        "BindTargets",
        "ChangeUntaggedListeners",
        "CreateGroupsInAVpc",
        "FirstUseOfElb",
        "Protect",
    ];
    assert_eq!(wide, known);
}

#[test]
fn hosted_zones_widen_only_when_asked() {
    let world = World::new();
    let narrowed =
        |name: &str| world.role("app").unwrap()["inline"][name].to_string().contains("hostedzone/Z1");
    world.converges(
        ROLE,
        presets(&["external_dns"], json!({"hosted_zones": ["Z1", "arn:aws:route53:::hostedzone/Z2"]})),
    );
    world.unchanged(ROLE, presets(&["external_dns"], json!({})));
    world.converges(ROLE, presets(&["cert_manager"], json!({})));
    assert!(narrowed("ConvergeCertManager") && inline_names(&world) == ["ConvergeCertManager"]);
    world.converges(ROLE, presets(&["cert_manager"], json!({"hosted_zones": ["*"]})));
    assert!(!narrowed("ConvergeCertManager"));
}

#[test]
fn clusters_that_share_a_role_keep_their_own_policies() {
    let world = with_prod();
    world.active_cluster("test");
    let [prod, test] =
        ["prod", "test"].map(|it| merged(irsa(it, &["a"]), json!({"presets": ["cluster_autoscaler"]})));
    world.run(ROLE, &prod).assert_changed();
    world.converges(ROLE, &test).assert_warning(AUTOSCALER);
    world.unchanged(ROLE, &prod);
    world.converges_as_planned(ROLE, absent(test));
    assert_eq!(inline_names(&world), [AUTOSCALER]);
}

#[test]
fn what_cannot_work_fails_before_any_write() {
    let world = World::new();
    let large = json!({"inline_policies": {"large": allowing(format!("s3:{}", "a".repeat(7000)))}});
    let taken = json!({"inline_policies": {"ConvergeExternalDns": allowing("s3:*")}});
    let tags: Value = (0..50).map(|number| (format!("t{number}"), "1")).collect();
    for (args, kind, words) in [
        (presets(&["karpenter"], json!({})), "invalid_input", "one of load_balancer_controller"),
        (presets(&["cluster_autoscaler"], json!({"cluster_name": null})), "invalid_input", "`cluster_name`"),
        (presets(&["ebs_csi"], json!({"purpose": "cluster"})), "invalid_input", "pod_identity"),
        (presets(&["ebs_csi"], json!({"hosted_zones": ["Z1"]})), "invalid_input", "external_dns"),
        (presets(&["external_dns"], json!({"hosted_zones": ""})), "invalid_input", "at least one"),
        (
            presets(&["external_dns"], json!({"hosted_zones": ["example.com"]})),
            "invalid_input",
            "id of a hosted zone",
        ),
        (presets(&["vpc_cni"], json!({"purpose": "node", "cni_policy": false})), "invalid_input", "vpc_cni"),
        (presets(&["external_dns"], taken), "invalid_input", "belongs to a preset"),
        (presets(&ALL, large), "refused", "10240"),
        (presets(&["ebs_csi"], json!({"tags": tags})), "refused", "51"),
    ] {
        world.refuses(ROLE, args, kind).assert_msg(words);
    }
}

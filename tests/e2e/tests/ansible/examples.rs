//! The playbooks of `playbooks-examples/`, from the installed tarball.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use converge_e2e::network::{TEMPLATE_CUSTOM_AMI, VPC};
use converge_e2e::{Op, binary, json, programs};

use crate::ansible::controller::{
    Controller, assert_hides, assert_shows, changed_tasks, copy_folder, example, fail, json_from, succeed,
};
use crate::ansible::dist;
use crate::ansible::text::awkward_configuration;

/// Makes two tests of a scenario, which between them cover both cores and both partitions.
macro_rules! in_both_partitions {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            use crate::ansible::controller::Controller;

            #[test]
            fn commercial_region_and_newest_core() {
                let Some(ansible) = Controller::new("ansible-newest") else { return };
                super::$scenario(ansible);
            }

            #[test]
            fn govcloud_and_oldest_core() {
                let Some(mut ansible) = Controller::new("ansible-oldest") else { return };
                ansible.world = ansible.world.moved_to(super::GOVCLOUD);
                super::$scenario(ansible);
            }
        }
    )+};
}

in_both_partitions!(
    state_bucket,
    the_life_of_a_platform,
    a_platform_in_one_task,
    adopting_a_cluster,
    nodes_move_to_al2023_and_are_patched,
    a_fargate_cluster_goes_up_and_down_and_leaves_a_vpc_that_deletes,
    all_pass_check_mode_in_an_empty_account,
);

const GOVCLOUD: &str = "us-gov-west-1";

fn region(ansible: &Controller) -> String {
    ansible.env().into_iter().find(|(name, _)| *name == "AWS_REGION").unwrap().1
}

fn partition(ansible: &Controller) -> &'static str {
    if region(ansible) == GOVCLOUD { "aws-us-gov" } else { "aws" }
}

fn role(ansible: &Controller, name: &str) -> String {
    format!("arn:{}:iam::123456789012:role/{name}", partition(ansible))
}

fn playbooks(ansible: &Controller, paths: impl IntoIterator<Item = PathBuf>) -> Command {
    let variables = json!({
        "output_dir": ansible.path("out"), "aws_region": region(ansible), "aws_partition": partition(ansible),
        "upgrade_version": "1.35",
    });
    let mut command = ansible.tool("ansible-playbook");
    command.arg(format!("--extra-vars={variables}")).args(paths);
    command
}

/// Runs a playbook with no permission but those that its modules print: for check mode, the reads.
fn run_file(ansible: &Controller, path: &Path, flags: &[&str]) -> String {
    let text = fs::read_to_string(path).unwrap();
    let used = dist::modules().into_iter().filter(|module| text.contains(&format!("converge.aws.{module}:")));
    let only_reads = flags.contains(&"--check").then_some("read");
    let policy =
        |module: String| json_from(ansible.command(binary(&module)).arg("--iam-policy").args(only_reads));
    ansible.set_policy(&used.map(policy).collect());
    let mark = ansible.mark();
    let output = succeed(playbooks(ansible, [path.into()]).args(flags));
    ansible.enforce(None);
    // A module can do without some lookups, so success alone would not show that the policies are enough.
    let denials = ["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
    for call in ansible.calls_since(mark) {
        let is_denied = call.error_code.as_deref().is_some_and(|code| denials.contains(&code));
        let is_missing_here = call.operation == "ListCapabilities" && region(ansible) == GOVCLOUD;
        assert!(!is_denied || is_missing_here, "{call} was denied:\n{output}");
    }
    assert_hides(&output, "DEPRECATION");
    output
}

fn run(ansible: &Controller, name: &str, flags: &[&str]) -> String {
    run_file(ansible, &example(name), flags)
}

/// A teardown must fail on a protected cluster, before any write to AWS or to the kubeconfig.
#[track_caller]
fn assert_protection_stops(ansible: &Controller, name: &str, cluster: &str) {
    let protect = |on: bool| {
        ansible.eks_now(
            "POST",
            &format!("/clusters/{cluster}/update-config"),
            json!({"deletionProtection": on}),
        )
    };
    protect(true);
    let state = || (ansible.writes(), fs::read_to_string(ansible.path("out/kubeconfig")).unwrap());
    let before = state();
    assert_shows(&fail(&mut playbooks(ansible, [example(name)])), "deletion protection");
    assert_eq!(state(), before);
    protect(false);
}

/// In check mode, for real, and again. Returns what check mode printed.
#[track_caller]
fn converge(ansible: &Controller, name: &str) -> String {
    let before = ansible.writes();
    let plan = run(ansible, name, &["--check", "--diff"]);
    assert!(changed_tasks(&plan) > 0, "{plan}");
    assert_eq!(ansible.writes(), before, "check mode wrote:\n{plan}");

    let real = run(ansible, name, &[]);
    assert!(changed_tasks(&real) > 0, "{real}");
    assert!(ansible.is_idle(), "{name} left an operation running");
    assert_no_change(ansible, name);
    plan
}

#[track_caller]
fn assert_no_change(ansible: &Controller, name: &str) {
    let before = ansible.writes();
    let again = run(ansible, name, &[]);
    assert_eq!(changed_tasks(&again), 0, "{again}");
    assert_eq!(ansible.writes(), before, "{again}");
}

fn state_bucket(ansible: Controller) {
    converge(&ansible, "state-bucket.yml");
    assert!(ansible.bucket("platform-state-123456789012").is_some());
    assert_eq!(
        fs::read_to_string(ansible.path("out/backend.tfbackend")).unwrap(),
        format!(
            "key = \"platform/terraform.tfstate\"\nbucket = \"platform-state-123456789012\"\nencrypt = true\n\
             region = \"{}\"\nuse_lockfile = true\n",
            region(&ansible)
        )
    );
}

fn the_life_of_a_platform(ansible: Controller) {
    // The nodes stay in creation until the last add-on has been started.
    ansible.hold(Op::NodegroupCreate);
    std::thread::scope(|scope| {
        let playbook = scope.spawn(|| converge(&ansible, "platform.yml"));
        while ansible.calls_to("CreateAddon").len() < 4 && !playbook.is_finished() {
            std::thread::sleep(Duration::from_millis(50));
        }
        ansible.release(Op::NodegroupCreate);
    });
    let cluster = ansible.cluster("platform").unwrap();
    assert_eq!(cluster["version"], "1.34");
    for name in ["platform-admin", "developer"] {
        assert_eq!(ansible.access_policies("platform", &role(&ansible, name)).len(), 1, "{name}");
    }
    for addon in ["vpc-cni", "kube-proxy", "coredns", "eks-pod-identity-agent"] {
        assert_eq!(ansible.addon("platform", addon).unwrap()["status"], "ACTIVE", "{addon}");
    }
    assert_eq!(ansible.pod_identity_associations("platform").len(), 1);
    let kubeconfig = || fs::read_to_string(ansible.path("out/kubeconfig")).unwrap();
    assert_shows(&kubeconfig(), cluster["endpoint"].as_str().unwrap());

    // The first profile stays in creation until the other two jobs have started.
    ansible.hold(Op::FargateCreate);
    std::thread::scope(|scope| {
        let playbook = scope.spawn(|| converge(&ansible, "parallel-profiles.yml"));
        let jobs = || fs::read_dir(ansible.path("async")).map_or(0, Iterator::count);
        ansible.wait_until("three jobs run", || jobs() >= 3 || playbook.is_finished());
        ansible.release(Op::FargateCreate);
    });
    for profile in ["jobs", "batch", "reports", "previews"] {
        assert_eq!(ansible.fargate_profile("platform", profile).unwrap()["status"], "ACTIVE");
    }

    let plan = converge(&ansible, "upgrade.yml");
    assert_shows(&plan, "version: \"1.34\" -> \"1.35\"");
    assert_eq!(ansible.cluster("platform").unwrap()["version"], "1.35");
    assert_eq!(ansible.nodegroup("platform", "system").unwrap()["version"], "1.35");
    let proxy = ansible.addon("platform", "kube-proxy").unwrap();
    assert_shows(proxy["addonVersion"].as_str().unwrap(), "v1.35.");
    assert_no_change(&ansible, "platform.yml");

    assert_protection_stops(&ansible, "teardown.yml", "platform");
    converge(&ansible, "teardown.yml");
    assert_eq!(ansible.cluster("platform"), None);
    assert_hides(&kubeconfig(), "platform");
}

fn a_platform_in_one_task(ansible: Controller) {
    converge(&ansible, "one-task.yml");
    assert_eq!(ansible.nodegroup("platform", "system").unwrap()["status"], "ACTIVE");
    assert_shows(&fs::read_to_string(ansible.path("out/kubeconfig")).unwrap(), "platform");
    run(&ansible, "one-task.yml", &["--extra-vars=platform_state=absent"]);
    assert_eq!(ansible.cluster("platform"), None);
}

/// The cores differ in how they template, so each must bring awkward text through unchanged.
fn adopting_a_cluster(ansible: Controller) {
    let developers = &role(&ansible, "developers");
    let notes = awkward_configuration();
    let extra = json!({"version": "1.30", "tags": {"costCenter": "007"}});
    ansible.active_cluster_with("platform", extra);
    ansible.add_access_entry("platform", developers, &[], json!({"username": "dev:{{SessionName}}"}));
    ansible.active_nodegroup("platform", "system", json!({"labels": {"spot": "true"}}));
    ansible.active_addon("platform", "coredns", json!({"configurationValues": notes.to_string()}));
    let export =
        || ansible.run("eks_cluster_info", json!({"name": "platform", "export": true}))["tasks"].clone();
    let tasks = export();

    run(&ansible, "adopt.yml", &[]);
    let adopted = || run_file(&ansible, &ansible.path("out/adopted.yml"), &[]);
    let output = adopted();
    assert_shows(&output, "TASK [Manage add-on coredns]");
    assert_eq!((changed_tasks(&output), ansible.writes()), (0, vec![]), "{output}");

    ansible.eks_now("DELETE", "/clusters/platform/node-groups/system", json!(null));
    ansible.eks_now("DELETE", "/clusters/platform", json!(null));
    assert_eq!(changed_tasks(&adopted()), tasks.as_array().unwrap().len());
    assert_eq!(export(), tasks);
}

fn nodes_move_to_al2023_and_are_patched(ansible: Controller) {
    ansible.active_cluster_with("platform", json!({"version": "1.32"}));
    ansible.active_nodegroup("platform", "system", json!({"amiType": "AL2_x86_64", "labels": {"pool": "a"}}));
    ansible.active_nodegroup("platform", "own-ami", json!({"launchTemplate": {"id": TEMPLATE_CUSTOM_AMI}}));
    let group = || ansible.nodegroup("platform", "system").unwrap();
    let al2023 = "AL2023_x86_64_STANDARD";

    converge(&ansible, "al2023.yml");
    assert_eq!([&group()["amiType"], &group()["labels"]["pool"]], [al2023, "a"]);
    assert_eq!(ansible.writes(), ["CreateNodegroup", "DeleteNodegroup"].repeat(2));

    ansible.publish_release(al2023, "1.32", "1.32.99-20990101");
    converge(&ansible, "patch.yml");
    assert_eq!(group()["releaseVersion"], "1.32.99-20990101");
}

fn a_fargate_cluster_goes_up_and_down_and_leaves_a_vpc_that_deletes(ansible: Controller) {
    converge(&ansible, "fargate.yml");
    assert_eq!(ansible.addon("serverless", "coredns").unwrap()["status"], "ACTIVE");
    let cluster = ansible.cluster("serverless").unwrap();
    let issuer = cluster["identity"]["oidc"]["issuer"].as_str().unwrap();
    assert!(ansible.oidc_provider(issuer).is_some());
    let app = ansible.role("serverless-app").unwrap().to_string();
    assert_shows(&app, issuer.trim_start_matches("https://"));
    assert_shows(&app, "system:serviceaccount:default:app");
    let manifest = fs::read_to_string(ansible.path("out/service-account.yml")).unwrap();
    assert_shows(&manifest, &format!("role-arn: {}\n", role(&ansible, "serverless-app")));

    ansible.add_leftovers("serverless");
    assert_protection_stops(&ansible, "fargate-teardown.yml", "serverless");
    converge(&ansible, "fargate-teardown.yml");
    ansible.try_delete_vpc(VPC).unwrap();
    assert_eq!((ansible.cluster("serverless"), ansible.oidc_provider(issuer)), (None, None));
    for role in ["app", "fargate", "cluster"] {
        assert_eq!(ansible.role(&format!("serverless-{role}")), None);
    }
}

/// Collecting a background job is the one use of `retries` that Ansible leaves no way around.
#[test]
fn no_playbook_sleeps_or_retries() {
    let paths = fs::read_dir(example(".")).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "yml")) {
        let text = fs::read_to_string(&path).unwrap();
        ["sleep", "builtin.pause", "builtin.wait_for"].iter().for_each(|word| assert_hides(&text, word));
        assert_eq!(text.matches("retries:").count(), text.matches("async_status:").count(), "{path:?}");
    }
}

/// A version in an example goes out of support, and then costs whoever copies it.
#[test]
fn no_example_names_a_kubernetes_version() {
    for entry in [".", "documents"].into_iter().flat_map(|folder| fs::read_dir(example(folder)).unwrap()) {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|it| it == "yml" || it == "sh") {
            let text = fs::read_to_string(&path).unwrap().replace(">=1.", "");
            let settings = text.lines().filter_map(|line| line.split('#').next());
            let mut numbers =
                settings.flat_map(|line| line.split(|it: char| it != '.' && !it.is_ascii_digit()));
            let is_version = |number: &&str| number.starts_with("1.") && number.len() >= "1.30".len();
            assert_eq!(numbers.find(is_version), None, "{path:?}");
        }
    }
}

fn all_pass_check_mode_in_an_empty_account(ansible: Controller) {
    let later = "platform parallel-profiles upgrade patch al2023 adopt teardown fargate fargate-teardown";
    let later = later.split(' ').map(|name| example(&format!("{name}.yml")));
    let output = succeed(playbooks(&ansible, [example("state-bucket.yml")]).args(later).arg("--check"));
    assert!(changed_tasks(&output) > 0, "{output}");
    assert_eq!(ansible.writes(), [""; 0]);
    assert!(!ansible.path("out").exists());
}

#[test]
fn ansible_lint_passes() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    let Some(lint) = programs::find("ansible-newest", "ansible-lint") else { return };
    // On a copy, because it leaves a cache in the folder.
    let project = ansible.path("project");
    copy_folder(&example("."), &project);
    fs::copy(ansible.collection().join("playbooks/redirect.yml"), project.join("redirect.yml")).unwrap();
    let flags = ["--offline", "--strict", "--nocolor", "--profile=production"];
    let output = succeed(ansible.command(lint).current_dir(project).args(flags));
    assert_shows(&output, "0 failure(s), 0 warning(s) in 18 files");
}

//! Managed and inline policies, settings and tags.

use converge_e2e::Fault;

use super::*;

const OWN_POLICY: &str = "arn:aws:iam::123456789012:policy/team/limits";

#[test]
fn others_policies_stay_unless_they_are_purged() {
    let world = World::new();
    world.add_managed_policy(OWN_POLICY);
    let first =
        json!({"managed_policies": [OWN_POLICY], "inline_policies": {"old": allowing("s3:GetObject")}});
    world.converges_as_planned(ROLE, role("cluster", first));

    let second = json!({
        "managed_policies": ["AmazonEBSCSIDriverPolicy"], "inline_policies": {"new": allowing("sqs:SendMessage")},
    });
    let both = world.converges_as_planned(ROLE, role("cluster", second.clone()));
    assert_eq!(both.operations(), ["PutRolePolicy", "AttachRolePolicy"]);
    assert_eq!(both["inline_policies"]["old"], allowing("s3:GetObject"));

    let purged =
        world.converges_as_planned(ROLE, role("cluster", merged(second, json!({"purge_policies": true}))));
    assert_eq!(purged.operations(), ["DetachRolePolicy", "DeleteRolePolicy"]);
    let kept = ["AmazonEKSClusterPolicy", "service-role/AmazonEBSCSIDriverPolicy"];
    assert_eq!(purged["managed_policies"], json!(kept.map(|name| format!("arn:aws:iam::aws:policy/{name}"))));
}

#[test]
fn a_permission_that_moves_to_an_inline_policy_is_never_lacking() {
    let world = World::new();
    world.converges(ROLE, role("pod_identity", json!({"managed_policies": [S3_READER]})));
    let moved =
        role("pod_identity", json!({"inline_policies": {"p": allowing("s3:Get*")}, "purge_policies": true}));
    world.inject(Fault::Deny.on("PutRolePolicy").always());
    world.run(ROLE, &moved).failure("access_denied");
    assert_eq!(world.role("app").unwrap()["attached"], json!([S3_READER]));
    world.clear_faults();
    assert_eq!(world.converges_as_planned(ROLE, moved).operations(), ["PutRolePolicy", "DetachRolePolicy"]);
}

#[test]
fn inline_policies_compare_by_meaning_and_their_text_stays_text() {
    let world = World::new();
    let args = |policy: Value| role("pod_identity", json!({"inline_policies": {"a+b": policy}}));
    let with = |actions: Value| {
        let resource = "arn:aws:s3:::b/a+b c%41&d=<é€😀>/${aws:username}";
        document(&[json!({"Effect": "Allow", "Action": actions, "Resource": resource})])
    };
    let policy = with(json!(["s3:GetObject", "s3:PutObject"]));
    assert_eq!(world.converges(ROLE, args(policy.clone()))["inline_policies"], json!({"a+b": policy}));
    world.unchanged(ROLE, args(format!("{:#}", with(json!(["S3:putobject", "s3:GetObject"]))).into()));
    assert_eq!(world.converges(ROLE, args(with(json!("s3:GetObject")))).operations(), ["PutRolePolicy"]);
}

#[test]
fn settings_and_tags_converge_and_omitted_ones_stay() {
    let world = World::new();
    world.add_managed_policy(OWN_POLICY);
    let first = json!({"path": "/eks/", "max_session_duration": 7200, "tags": {"Env": "a", "old": ""}});
    let made = world.converges(ROLE, role("pod_identity", first));
    assert_eq!(made["arn"], "arn:aws:iam::123456789012:role/eks/app");

    let second = json!({"name": "APP", "description": "Café & <co>", "permissions_boundary": OWN_POLICY, "tags": {"env": "b"}, "purge_tags": true});
    let edited = world.converges_as_planned(ROLE, role("pod_identity", second));
    assert_eq!(edited.operations(), ["PutRolePermissionsBoundary", "UpdateRole", "UntagRole", "TagRole"]);
    let fields =
        ["description", "max_session_duration", "permissions_boundary", "tags"].map(|name| &edited[name]);
    assert_eq!(json!(fields), json!(["Café & <co>", 7200, OWN_POLICY, {"Env": "b"}]));

    world.unchanged(ROLE, role("pod_identity", json!({})));
    world.refuses(ROLE, role("pod_identity", json!({"path": "/"})), "immutable").assert_msg("/eks/");
}

#[test]
fn the_diff_shows_only_what_changes() {
    let world = World::new();
    world.converges(ROLE, role("pod_identity", json!({"description": "a", "tags": {"a": "1"}})));
    let args = role(
        "pod_identity",
        json!({"description": "b", "tags": {"a": "1"}, "managed_policies": [S3_READER]}),
    );
    let expected = json!({
        "before": {"managed_policies": [], "description": "a"},
        "after": {"managed_policies": [S3_READER], "description": "b"},
    });
    assert_eq!(world.module(ROLE).args(&args).diff().check().run()["diff"], expected);
    assert_eq!(world.module(ROLE).args(&args).diff().run()["diff"], expected);
}

#[test]
fn a_policy_that_does_not_exist_stops_the_run_before_the_role_is_made() {
    let world = World::new();
    let args = |policy: &str| role("node", json!({"managed_policies": [policy]}));
    world.refuses(ROLE, args("AmazonS3ReadOnly"), "not_found").assert_msg("AmazonS3ReadOnly");
    world.run(ROLE, args(OWN_POLICY)).failure("not_found").assert_no_write();
    world.check(ROLE, args(OWN_POLICY)).assert_changed().assert_warning("an earlier task");

    world.inject(Fault::Deny.on("GetPolicy").always());
    world.converges(ROLE, args("AmazonS3ReadOnlyAccess")).assert_warning("iam:GetPolicy is denied");
}

#[test]
fn lists_are_read_through_every_page_and_never_in_a_circle() {
    let world = World::new();
    world.set_page_size(1);
    let args = role("node", json!({"inline_policies": {"a": allowing("s3:A"), "b": allowing("s3:B")}}));
    world.converges_as_planned(ROLE, &args);
    world.inject(Fault::TokenCycle.on("ListAttachedRolePolicies").always());
    world.refuses(ROLE, absent(args), "aws").assert_msg("paging token");
}

#[test]
fn the_printed_iam_policy_is_enough() {
    let world = with_prod();
    world.active_nodegroup("prod", "web", json!({}));
    world.active_fargate_profile("prod", "web", json!({}));
    let edit = |number: u32| {
        let extra = json!({
            "managed_policies": [if number == 1 { S3_READER } else { "SecurityAudit" }], "purge_policies": true,
            "inline_policies": {format!("p{number}"): allowing("s3:A")}, "tags": {format!("t{number}"): ""},
            "purge_tags": true, "description": number, "permissions_boundary": (number == 2).then_some(S3_READER),
        });
        merged(irsa("prod", &[&format!("api-{number}")]), extra)
    };
    let tagged = |key: &str| json!({"cluster_name": "prod", "tags": {key: ""}, "purge_tags": true});
    for (module, tasks) in [
        (ROLE, [edit(1), edit(2), absent(edit(2))]),
        (PROVIDER, [tagged("a"), tagged("b"), absent(tagged("b"))]),
    ] {
        let policy = |scope: &[&str]| {
            let run =
                scope.iter().fold(world.module(module).flag("--iam-policy"), |run, word| run.flag(word));
            serde_json::from_str::<Value>(&run.raw().run().stdout).unwrap()
        };
        for args in tasks {
            world.set_policy(&policy(&["read"]));
            assert_eq!(world.check(module, &args).assert_changed().warnings(), [""; 0]);
            world.set_policy(&policy(&[]));
            world.run(module, &args).assert_changed();
        }
    }
}

fn has(world: &World, name: &str) -> bool {
    let arn = json!(format!("arn:aws:iam::aws:policy/{name}"));
    world.role("app").unwrap()["attached"].as_array().unwrap().contains(&arn)
}

#[test]
fn the_cnis_policy_is_attached_only_to_a_new_role_or_when_asked() {
    let (world, cni) = (World::new(), "AmazonEKS_CNI_Policy");
    world.create_role("app", &document(&[trusting("ec2.amazonaws.com")]));
    for (args, is_attached) in [
        (json!({}), false),
        (json!({"cni_policy": true}), true),
        (json!({"purge_policies": true}), true),
        (json!({"cni_policy": false}), false),
        (json!({}), false),
    ] {
        world.run(ROLE, role("node", args.clone())).success();
        assert_eq!(has(&world, cni), is_attached, "{args}");
    }

    // A creation that was cut short is finished by the next run.
    for nth in [1, 2] {
        let world = World::new();
        world.inject(Fault::Deny.on("AttachRolePolicy").nth(nth));
        world.run(ROLE, role("node", json!({}))).failure("access_denied");
        world.converges(ROLE, role("node", json!({})));
        assert!(has(&world, cni));
    }
}

#[test]
fn either_block_storage_policy_counts() {
    let versions = ["AmazonEKSBlockStoragePolicy", "AmazonEKSBlockStoragePolicyV2"];
    for version in versions {
        let world = World::new();
        world.converges(ROLE, role("auto_mode_cluster", json!({"managed_policies": [version]})));
        world.unchanged(ROLE, role("auto_mode_cluster", json!({"purge_policies": true})));
        assert_eq!(versions.map(|it| has(&world, it)), versions.map(|it| it == version));
    }
}

#[test]
fn a_caller_who_is_limited_to_a_path_is_told_which_arn_to_allow() {
    let (world, args) = (World::new(), role("node", json!({"path": "/team/"})));
    let allow = |roles: &[&str]| {
        let of_eks = json!({"Effect": "Allow", "Action": "eks:*", "Resource": "*"});
        world.set_policy(&document(&[
            json!({"Effect": "Allow", "Action": "iam:*", "Resource": roles}),
            of_eks,
        ]));
    };
    let (team, named) = ("arn:aws:iam::*:role/team/*", "arn:aws:iam::123456789012:role/app");
    allow(&[team]);
    world.refuses(ROLE, &args, "access_denied").assert_msg(named);
    allow(&[team, named]);
    world.converges(ROLE, &args);
    world.converges(ROLE, absent(args));
}

#[test]
fn a_masked_password_that_is_given_back_leaves_the_value() {
    let (world, url) = (World::new(), "https://u:hunter2@host");
    let policy = document(&[json!({"Effect": "Allow", "Action": "s3:A", "Resource": url})]);
    let made =
        world.converges(ROLE, role("node", json!({"description": url, "inline_policies": {"p": policy}})));
    assert!(!made.stdout.contains("hunter2"));
    let again = json!({"description": made["description"], "inline_policies": made["inline_policies"]});
    world.unchanged(ROLE, role("node", again.clone()));
    World::new().refuses(ROLE, role("node", again), "refused");
}

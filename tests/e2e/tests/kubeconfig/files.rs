//! Which file is written, and which are refused.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;

use crate::kubeconfig::*;

#[test]
fn a_file_that_cannot_be_used_is_left_as_it_is() {
    let world = world();
    for (content, cause) in [
        (&b"users:\n- name: me\n  user: {token: \"their-secret\n"[..], "not valid YAML at line"),
        (b"kind: Config\n---\nkind: Config\n", "several YAML documents"),
        (b"kind: Deployment\n", "not a kubeconfig"),
        (b"their-secret\n", "not a kubeconfig"),
        (b"clusters: {a: b}\n", "`clusters`"),
        (b"\xff\xfek\0i\0", "not UTF-8"),
    ] {
        world.write("config", content);
        for state in ["present", "absent"] {
            let run = refuses(&world, &prod(json!({"path": "config", "state": state})), "invalid_input");
            assert!(!run.stdout.contains("their-secret") && run.calls.is_empty(), "{run}");
            run.assert_msg(cause);
        }
    }
}

#[test]
fn what_is_no_file_is_refused() {
    let world = world();
    symlink("loop", world.path("loop")).unwrap();
    world.write("plain", "");
    assert!(world.command("mkfifo").arg("pipe").status().unwrap().success());
    for path in ["home", "new/", "loop", "pipe", "plain/config", "two\nlines"] {
        refuses(&world, &prod(json!({"path": path})), "invalid_input");
    }
}

#[test]
fn a_symlink_stays_a_symlink() {
    let world = world();
    world.write("dotfiles/kube", THEIRS);
    for (link, target) in
        [("live", "dotfiles/kube"), ("dangling", "home/../new/deep/kube"), ("chain", "dangling")]
    {
        symlink(target, world.path(link)).unwrap();
    }
    for (link, real) in [("live", "dotfiles/kube"), ("chain", "new/deep/kube")] {
        converges(&world, &prod(json!({"path": link})));
        assert!(world.path(link).is_symlink() && world.path("dangling").is_symlink());
        assert!(names(&load(world.path(real)), "contexts").contains(&ARN.to_owned()));
        assert!(!world.path(format!("{link}.lock")).exists() && !world.path(format!("{real}.lock")).exists());
    }
}

#[test]
fn a_file_becomes_private_and_keeps_its_owner() {
    let world = world();
    let path = world.write("home/kube config", THEIRS);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    // Only root can give a file away, and only root could take it by replacing it.
    let _ = chown(&path, Some(4321), Some(4321));
    let before = fs::metadata(&path).unwrap();
    converges(&world, &prod(json!({"path": "~/kube config"})));
    let after = fs::metadata(&path).unwrap();
    assert_eq!((after.uid(), after.gid(), after.mode() & 0o777), (before.uid(), before.gid(), 0o600));
    assert_ne!(after.ino(), before.ino(), "it is replaced, never written in place");
}

#[test]
fn a_read_only_file_or_folder_is_respected() {
    let world = world();
    let program = world.path("bin/eks_kubeconfig");
    command::copy_to(&world, MODULE, &program);
    for path in ["open/read-only", "closed/writable"] {
        world.write(path, THEIRS);
    }
    let set_mode =
        |path, mode| fs::set_permissions(world.path(path), fs::Permissions::from_mode(mode)).unwrap();
    let modes = [
        ("", 0o755),
        ("open", 0o777),
        ("open/read-only", 0o444),
        ("closed/writable", 0o666),
        ("closed", 0o555),
    ];
    modes.into_iter().for_each(|(path, mode)| set_mode(path, mode));

    for path in ["open/read-only", "closed/writable", "closed/new/config"] {
        for check in [true, false] {
            let args = world
                .write("args.json", prod(json!({"path": path, "_ansible_check_mode": check})).to_string());
            let mut run = world.command(&program);
            // Nothing is read-only to root.
            if rustix::process::geteuid().is_root() {
                run.uid(65534).gid(65534);
            }
            let before = disk(&world);
            let result: Value = serde_json::from_slice(&run.arg(args).output().unwrap().stdout).unwrap();
            assert_eq!(result["error"]["kind"], "access_denied", "{result}");
            assert!(
                result["msg"].as_str().unwrap().contains("cannot be written") && disk(&world) == before,
                "{result}"
            );
        }
    }
    set_mode("closed", 0o755);
}

#[test]
fn kubeconfig_lists_files_as_for_kubectl() {
    let mut world = world();
    world.set_env("KUBECONFIG", "missing::first:second:first");
    let first = world.write("first", "");
    let second = world.write("second", THEIRS);

    // What is new goes to the first file that exists, and another file's current context counts.
    let run = converges(&world, &prod(json!({})));
    assert_eq!((&run["path"], &run["current_context"]), (&json!(first), &json!("lab")));
    assert_eq!(text(&second), THEIRS);

    // What exists is changed where it is.
    fs::rename(&first, &second).unwrap();
    world.write("first", THEIRS);
    world.unchanged(MODULE, prod(json!({})));
    assert_eq!(converges(&world, &prod(json!({"command": "other"})))["path"], json!(second));
    assert_eq!(text(&first), THEIRS);

    // A context in one file keeps its cluster in another.
    converges(&world, &prod(json!({"context": "alias"})));
    converges(&world, &absent(json!({})));
    assert_eq!(names(&load(&second), "clusters"), [ARN]);
    converges(&world, &absent(json!({"context": "alias"})));
    assert_eq!((text(&first).as_str(), text(&second).contains(ARN)), (THEIRS, false));

    assert_eq!(converges(&world, &prod(json!({"path": "own"})))["path"], json!(world.path("own")));
    assert!(!world.path("missing").exists() && !default_path(&world).exists());
}

#[test]
fn of_files_that_do_not_exist_the_last_is_made() {
    let mut world = world();
    world.set_env("KUBECONFIG", "a:b");
    assert_eq!(converges(&world, &prod(json!({})))["path"], json!(world.path("b")));
}

#[test]
fn a_tilde_in_kubeconfig_is_the_home_folder() {
    let mut world = world();
    world.set_env("KUBECONFIG", "missing:~/.kube/other");
    assert_eq!(converges(&world, &prod(json!({})))["path"], json!(world.home().join(".kube/other")));
    assert!(!world.path("~").exists());
}

#[test]
fn a_repeated_key_stays_and_kubectl_reads_what_was_written() {
    let world = world();
    let before = format!("kind: Config\ncontexts: [{{name: hidden}}]\n{THEIRS}");
    let path = world.write("home/.kube/config", &before);
    converges(&world, &prod(json!({})));
    if let Some(kubectl) = converge_e2e::programs::kubectl() {
        let output = world.command(kubectl).args(["config", "get-contexts", "-o", "name"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{ARN}\nlab\n"), "{output:?}");
    }
    converges(&world, &absent(json!({})));
    assert_eq!(text(&path), before);
}

#[test]
fn kubectl_reads_a_final_block_scalar_as_before() {
    let world = world();
    let before = THEIRS.replace("their-secret-token\n", "|\n      their-secret-token");
    let path = world.write("home/.kube/config", &before);
    converges(&world, &prod(json!({})));
    if let Some(kubectl) = converge_e2e::programs::kubectl() {
        let token = r#"jsonpath={.users[?(@.name=="me")].user.token}"#;
        let output = world.command(kubectl).args(["config", "view", "--raw", "-o", token]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "their-secret-token", "{output:?}");
    }
    converges(&world, &absent(json!({})));
    assert_eq!(text(&path), before);
}

/// The mount is in a namespace of its own, as in a container, and ends with the module.
#[test]
fn a_file_that_is_a_bind_mount_is_written_in_place() {
    let world = world();
    let (outside, inside) = (world.write("outside", THEIRS), world.write("inside/config", ""));
    let mounted = || {
        let words = ["-rm", "sh", "-c", "mount --bind outside inside/config && exec \"$0\""].map(Into::into);
        let words = words.into_iter().chain([converge_e2e::binary(MODULE)]);
        words.fold(world.program("unshare"), converge_e2e::Run::flag)
    };
    if !world.command("unshare").args(["-rm", "true"]).status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this system gives no mount namespace");
    }
    mounted().args(prod(json!({"path": inside}))).run().assert_changed();
    assert_eq!(names(&load(&outside), "contexts"), ["lab", ARN]);
    mounted().args(absent(json!({"path": inside}))).run().assert_changed();
    assert_eq!((text(&outside).as_str(), fs::read_dir(world.path("inside")).unwrap().count()), (THEIRS, 1));
}

#[test]
fn another_users_writable_file_is_written_in_place_and_stays_theirs() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: only root can act as two users");
    }
    let world = world();
    let (program, path) = (world.path("bin/eks_kubeconfig"), world.write("team/config", THEIRS));
    command::copy_to(&world, MODULE, &program);
    for (path, mode) in [("", 0o755), ("team", 0o777), ("team/config", 0o666)] {
        fs::set_permissions(world.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    let args = world.write("args.json", prod(json!({"path": path})).to_string());
    let output = world.command(&program).uid(65534).gid(65534).arg(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(names(&load(&path), "contexts"), ["lab", ARN]);
    assert_eq!(
        (fs::metadata(&path).unwrap().uid(), fs::read_dir(world.path("team")).unwrap().count()),
        (0, 1)
    );
}

#[test]
fn a_file_with_an_alias_keeps_its_comments_or_is_refused() {
    let world = world();
    let harmless = format!("{THEIRS}x: &a [1]\ny: *a\n");
    let path = world.write("home/.kube/config", &harmless);
    converges(&world, &prod(json!({})));
    assert!(text(&path).contains("# under the desk") && text(&path).ends_with("y: *a\n"));

    let shared = format!(
        "# mine\nclusters:\n- name: {ARN}\n  cluster: &c {{server: old}}\n- name: b\n  cluster: *c\n"
    );
    world.write("home/.kube/config", shared);
    refuses(&world, &prod(json!({})), "refused").assert_msg("would lose its comments");
}

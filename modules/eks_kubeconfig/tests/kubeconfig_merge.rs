//! The merge, with no files: the traps of YAML, and a seeded property.

use eks_kubeconfig::{Config, Document, Entry, List, Login};
use fastrand::Rng;
use serde_json::{Value, json};

const ARN: &str = "arn:aws:eks:us-east-1:123456789012:cluster/prod";

fn entry(context: &str) -> Entry {
    Entry {
        context: context.to_owned(),
        arn: ARN.to_owned(),
        server: "https://prod.example".to_owned(),
        certificate_authority: "Q0E=".to_owned(),
        command: "/bin/eks_kubeconfig".to_owned(),
        name: "prod".to_owned(),
        region: "us-east-1".to_owned(),
        login: Login::default(),
        set_current: Some(false),
    }
}

#[track_caller]
fn parse(text: &str) -> Document {
    Document::parse(text.as_bytes()).unwrap_or_else(|why| panic!("the file {why}:\n{text}"))
}

#[track_caller]
fn edited(text: &str, edit: impl FnOnce(&mut Config)) -> String {
    let mut config = Config::from(parse(text));
    edit(&mut config);
    config.documents()[0].render().unwrap_or_else(|why| panic!("the file {why}:\n{text}"))
}

#[track_caller]
fn put(text: &str, context: &str) -> String {
    edited(text, |config| config.put(&entry(context)))
}

#[track_caller]
fn take_out(text: &str, context: &str) -> String {
    edited(text, |config| config.take_out(context, ARN))
}

/// The values, by a reader that is not ours.
#[track_caller]
fn values(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn an_empty_file_becomes_a_kubeconfig() {
    for empty in ["", "\n", "# mine", "---\n", "null\n", "{}", "\u{feff}"] {
        let text = put(empty, ARN);
        assert_eq!(
            (&values(&text)["kind"], &values(&text)["contexts"][0]["name"]),
            (&json!("Config"), &json!(ARN))
        );
        assert_eq!(text.contains("# mine"), empty.contains("# mine"));
        assert_eq!(take_out(empty, ARN), empty);
    }
}

#[test]
fn kubectls_empty_lists_are_filled() {
    let text = put("# mine\nclusters: null\ncontexts: []\nusers:\n# last\nkind: Config", ARN);
    assert!(
        text.starts_with("# mine\nclusters:\n- name: arn") && text.ends_with("# last\nkind: Config\n"),
        "{text}"
    );
}

#[test]
fn json_stays_json() {
    let text = put("{\n\t\"kind\": \"Config\", \"x\": [1e3, \"1e3\", null, \"\\ud83d\\ude00\\/\", {}]}", "1");
    let read: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (&read["x"], &read["contexts"][0]["name"]),
        (&json!([1e3, "1e3", null, "😀/", {}]), &json!("1"))
    );
}

#[test]
fn an_anchor_in_our_entry_does_not_drag_its_aliases_along() {
    let text = format!(
        "# mine\nclusters:\n- name: {ARN}\n  cluster: &c {{server: old}}\n- name: b\n  cluster: *c\n"
    );
    let rendered = put(&text.replace("# mine\n", ""), ARN);
    assert_eq!(values(&rendered)["clusters"][1]["cluster"], json!({"server": "old"}));

    let mut config = Config::from(parse(&text));
    config.put(&entry(ARN));
    assert!(config.documents()[0].render().unwrap_err().contains("would lose its comments"));
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, vec![format!("*a{n}"); 9].join(", "));
    let wide = format!("kind: Config\na0: &a0 x\n{}", (0..12).map(level).collect::<String>());
    assert!(Document::parse(wide.as_bytes()).unwrap_err().contains("expand to too much"));
    let deep = format!("kind: Config\nx: {}{}", "[".repeat(200), "]".repeat(200));
    assert!(Document::parse(deep.as_bytes()).unwrap_err().contains("nested too deeply"));
    assert!(Document::parse(b"users: &a [*a]").is_err());
}

fn aws_cli_file(contexts: &[&str]) -> String {
    let exec = json!({"command": "aws", "args": ["eks", "get-token"], "env": [{"name": "AWS_PROFILE", "value": "p"}]});
    let context = |name| json!({"name": name, "context": {"cluster": ARN, "user": ARN}});
    json!({
        "clusters": [{"name": ARN, "cluster": {"server": "old", "insecure-skip-tls-verify": true, "proxy-url": "p"}}],
        "contexts": contexts.iter().map(context).collect::<Vec<_>>(),
        "users": [{"name": ARN, "user": {"exec": exec}}],
    })
    .to_string()
}

#[test]
fn the_aws_clis_entries_are_adopted() {
    let after = values(&put(&aws_cli_file(&[ARN]), ARN));
    let cluster =
        json!({"server": "https://prod.example", "proxy-url": "p", "certificate-authority-data": "Q0E="});
    assert_eq!(after["clusters"], json!([{"name": ARN, "cluster": cluster}]));
    let user = &after["users"][0]["user"];
    assert_eq!(user["exec"]["command"], "/bin/eks_kubeconfig");
    assert_eq!(user["exec"]["env"][0]["value"], "p");
}

#[test]
fn another_contexts_login_is_neither_changed_nor_removed() {
    let before = aws_cli_file(&[ARN, "alias"]);
    let text = put(&before, ARN);
    assert_eq!(values(&text)["users"][0], values(&before)["users"][0]);
    assert_eq!(put(&text, ARN), text);
    let after = values(&take_out(&text, ARN));
    assert_eq!((&after["users"], &after["clusters"][0]["name"]), (&values(&before)["users"], &json!(ARN)));
}

#[test]
fn a_user_of_the_users_own_outlives_the_context() {
    let text = format!(
        "contexts: [{{name: me, context: {{cluster: '{ARN}', user: me}}}}]\nusers: [{{name: me, user: {{token: t}}}}]"
    );
    for after in [take_out(&text, "me"), put(&text, "me")] {
        assert_eq!(values(&after)["users"][0], json!({"name": "me", "user": {"token": "t"}}));
    }
}

#[test]
fn a_context_that_moves_leaves_no_litter() {
    let other = Entry { arn: ARN.replace("prod", "next"), ..entry("live") };
    let moved = edited(&put("", "live"), |config| config.put(&other));
    assert!(!moved.contains(ARN), "{moved}");
}

#[test]
fn only_the_values_that_differ_are_touched() {
    let before = format!(
        "current-context: dev  # a comment
clusters:
  - name: '{ARN}' # production
    cluster:
      # Ask Ann before changing this.
      server: \"https://old\"   # moves
      insecure-skip-tls-verify: true
      proxy-url: 'p' # the office
contexts: [{{name: dev}}, # first
  {{name: '{ARN}', context: {{user: old, namespace: web}}}}] # last
users:
- name: {ARN}
  user: # who
    exec:
      command: aws # how
      args:
      - token # what
      - --cluster-name
      - old # which
"
    );
    let expected = before
        .replace("dev  #", &format!("{ARN}  #"))
        .replace("\"https://old\"", "https://prod.example")
        .replace("      insecure-skip-tls-verify: true\n", "")
        .replace("office\n", "office\n      certificate-authority-data: Q0E=\n")
        .replace("user: old, namespace: web", &format!("user: \"{ARN}\", namespace: web, cluster: \"{ARN}\""))
        .replace("aws #", "/bin/eks_kubeconfig #")
        .replace("old # which", "prod # which")
        + "      - --region\n      - us-east-1\n      apiVersion: client.authentication.k8s.io/v1beta1\n";
    let after = edited(&before, |config| config.put(&Entry { set_current: Some(true), ..entry(ARN) }));
    assert_eq!(after, expected);
    let removed = take_out(&after, ARN);
    assert!(removed.starts_with("current-context: \"\"  # a comment\n"), "{removed}");
    assert!(removed.contains("# first") && removed.contains("# last"), "{removed}");
}

#[test]
fn a_block_scalar_that_ends_the_file_gains_no_line_break() {
    for style in ["|", "|+", ">"] {
        for others in ["", "- name: first\n"] {
            let last = format!("- name: me # mine\n  user:\n    token: {style}\n      abc");
            let before = format!("kind: Config\nusers:\n{others}{last}");
            let with = put(&before, ARN);
            assert!(with.ends_with(&last) && put(&with, ARN) == with, "{with}");
            let after = take_out(&with, ARN);
            assert_eq!(after.replace("clusters: []\ncontexts: []\n", ""), before);
        }
    }
    // The alias has the whole file written anew.
    let before = format!("x: &c {{}}\nclusters:\n- name: {ARN}\n  cluster: &d {{a: b}}\ny: *d\nz: |\n  abc");
    assert_eq!(values(&put(&before, ARN))["z"], "abc");
}

#[test]
fn of_a_repeated_key_the_last_is_edited_and_the_first_stays() {
    let first = "kind: Config\nusers:\n- name: hidden\nkind: Config\nusers:\n- name: seen\n";
    assert!(put(first, ARN).starts_with(&format!("{first}- name: {ARN}\n")));

    let mut config =
        Config::from(parse(&format!("{first}clusters:\n- name: {ARN}\n  cluster: &c {{a: b}}\nx: *c\n")));
    config.put(&entry(ARN));
    assert!(config.documents()[0].render().unwrap_err().contains("the same key twice at line 5"));
}

#[test]
fn a_context_stays_who_it_was() {
    let env = json!([{"name": "AWS_PROFILE", "value": "p"}]);
    let ours = ["token", "--cluster-name", "prod", "--region", "us-east-1"];
    // The old arguments and `env`, this run's profile and role, and the options afterwards.
    for (old, env, profile, role, expected) in [
        ("eks get-token --role R", &env, None, None, "--role-arn R"),
        ("eks get-token --role-arn=R", &env, Some("run"), None, "--role-arn R"),
        ("eks get-token --role-arn R", &env, None, Some("S"), "--role-arn S"),
        ("--profile q eks get-token --region r", &Value::Null, None, None, "--profile q"),
        ("token -i prod -r R", &Value::Null, Some("run"), None, "--profile run --role-arn R"),
        ("token --cluster-name prod --profile run", &env, Some("run"), None, "--profile run"),
        ("oidc-login -r R", &Value::Null, None, None, ""),
    ] {
        // An alias of the AWS CLI's logs in as the user that the ARN names.
        for context in [ARN, "alias"] {
            let exec = json!({"command": "aws", "args": old.split(' ').collect::<Vec<_>>(), "env": env});
            let before = json!({
                "contexts": [{"name": context, "context": {"cluster": ARN, "user": ARN}}],
                "users": [{"name": ARN, "user": {"exec": exec}}],
            });
            let login = Login { profile: profile.map(str::to_owned), role_arn: role.map(str::to_owned) };
            let put = |config: &mut Config| config.put(&Entry { login: login.clone(), ..entry(context) });
            let text = edited(&before.to_string(), put);
            assert_eq!(edited(&text, put), text);
            let users = values(&text)["users"].as_array().unwrap().clone();
            let exec = &users.last().unwrap()["user"]["exec"];
            let words: Vec<&str> = ours.into_iter().chain(expected.split_whitespace()).collect();
            assert_eq!((&exec["args"], &exec["env"]), (&json!(words), env), "{old} in {context}");
        }
    }
}

const SCALARS: [&str; 26] = [
    "y",
    "no",
    "On",
    "'no'",
    "1e3",
    "\"1e3\"",
    "0123",
    "'0123'",
    "0x1F",
    "1_000",
    "-.5",
    "12:30",
    "2001-12-14",
    "~",
    "null",
    "'null'",
    "''",
    "!!str 7",
    "!!str null",
    "a b",
    "'a: b # c'",
    "\"\\t\\u0085\\n\"",
    "é",
    "'<<'",
    "[]",
    "{}",
];
const CONTEXTS: [&str; 10] =
    [ARN, "prod", "no", "1e3", "0123", "null", "- a", "a: b #c", " \"'\\", "\u{feff}\u{2028}"];

/// A kubeconfig of other people's entries, and whether it is in the usual block layout.
fn any_file(rng: &mut Rng) -> (String, bool) {
    let mut lines = vec!["kind: Config".to_owned(), "shared: &shared {a: 1}".to_owned()];
    let mut lists = List::ALL;
    rng.shuffle(&mut lists);
    let mut usual = true;
    for list in lists {
        let (key, body, pad) = (list.key(), list.body(), " ".repeat(rng.usize(0..4)));
        lines.extend(rng.bool().then(|| format!("\n# about {key}")));
        if rng.u8(..5) == 0 {
            usual = false;
            lines.push(
                rng.choice(["", "K:", "K: []", "K: null", "K: [\n  {name: z}\n ]"])
                    .unwrap()
                    .replace('K', key),
            );
            continue;
        }
        lines.push(format!("{key}: # {key}"));
        for number in 0..rng.usize(1..4) {
            let [a, b, c] = [(); 3].map(|()| rng.choice(SCALARS).unwrap());
            lines.extend(rng.bool().then(|| format!("{pad}# entry {number}")));
            lines.push(match rng.u8(..4) {
                0 => format!("{pad}- {{name: e{number}, {body}: {{x: {a}, z: [{b}]}}}}"),
                1 => format!(
                    "{pad}- {body}:\n{pad}    <<: *shared\n{pad}    x: {a} # why\n{pad}  name: e{number}"
                ),
                2 => format!("{pad}- name: e{number}\n{pad}  note: |\n{pad}    - text\n{pad}    users: x"),
                _ => format!("{pad}-\n{pad}  name: e{number}\n{pad}  x:\n{pad}  - {b}\n{pad}  - - {c}"),
            });
        }
    }
    let mut text = lines.join("\n") + "\n";
    if rng.u8(..5) == 0 {
        usual = false;
        text = text.lines().map(|line| format!(" {line}\n")).collect();
    }
    let text = format!("{}{text}", rng.choice(["", "\u{feff}", "---\n"]).unwrap());
    (if rng.bool() { text.replace('\n', "\r\n") } else { text }, usual)
}

/// The values without the lists that are empty, which have several spellings.
fn meaning(text: &str) -> Value {
    let mut all = values(text);
    all.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != json!([]));
    all
}

#[test]
fn a_merge_is_idempotent_and_reversible_and_keeps_all_else() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (before, usual) = any_file(rng);
        let mut contexts = rng.choose_multiple(CONTEXTS, 2);
        let with = contexts.iter().fold(before.clone(), |text, context| put(&text, context));
        for context in &contexts {
            assert_eq!(put(&with, context), with, "seed {seed}");
            let listed =
                values(&with)["contexts"].as_array().unwrap().iter().any(|item| item["name"] == *context);
            assert!(listed, "seed {seed}:\n{with}");
        }
        rng.shuffle(&mut contexts);
        let half = take_out(&with, contexts[0]);
        assert_eq!(put(&half, contexts[1]), half, "seed {seed}: the other context lost something");
        let after = take_out(&half, contexts[1]);
        assert_eq!(meaning(&after), meaning(&before), "seed {seed}:\n{before}\n{after}");
        for list in List::ALL {
            let items = |text: &str| parse(text).root().get(list.key()).items().to_vec();
            assert_eq!(items(&after), items(&before), "seed {seed}");
        }
        for comment in
            before.lines().filter(|line| !line.contains("'a: b")).filter_map(|line| line.split_once('#'))
        {
            assert!(with.contains(comment.1) && after.contains(comment.1), "seed {seed}:\n{before}\n{with}");
        }
        assert!(!usual || after == before, "seed {seed}:\n{before}\n{after}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_merged_and_never_panics() {
    let mut merged = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = any_file(rng).0.into_bytes();
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.choice(*b" \n\r\t-:#&*!|>?'\"[]{},%a").unwrap();
        }
        let Ok(document) = Document::parse(&bytes) else { continue };
        let mut config = Config::from(document);
        config.put(&entry(ARN));
        let Ok(text) = config.documents()[0].render() else { continue };
        assert_eq!(put(&text, ARN), text, "seed {seed}");
        merged += 1;
    }
    assert!(merged > 300, "only {merged} files were still kubeconfigs");
}

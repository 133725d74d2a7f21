//! Text that Ansible could take for a template, a number or the end of a line stays as it is.

use converge_e2e::{Value, json};

use crate::ansible::controller::{Controller, succeed};

on_both_cores!(text_goes_to_aws_and_comes_back_unchanged);

/// An add-on's configuration, which unlike a tag may hold any text.
pub fn awkward_configuration() -> Value {
    let texts = [
        "{{ a }} {% endraw %} {# b #}\n",
        "#jinja2: x",
        r#"["{{ a }}"]"#,
        r#"{"k": "{{ a }} \n"}"#,
        "1 #{{",
        "{{ a }}\r\nb\r",
        "a\r\nb\n\n",
        "a\u{85}b\u{2028}c\u{2029}d\u{1c}",
        "1.30",
        "007",
        "no",
        "True",
        "null",
        "[1, 2]",
        "",
    ];
    let mut notes: Value =
        texts.iter().enumerate().map(|(index, text)| (format!("note{index}"), *text)).collect();
    notes["{{ key }}"] = "value".into();
    json!({"podAnnotations": notes})
}

/// In place, and by the two ways in which Ansible itself carries the arguments and reads the result.
fn text_goes_to_aws_and_comes_back_unchanged(ansible: Controller) {
    ansible.active_cluster("prod");
    let wanted = ansible.write("wanted.json", awkward_configuration().to_string());
    let read = format!("lookup('file', '{}') | from_json", wanted.display());
    let task = |name: &str, keywords: Value| {
        let arguments =
            json!({"cluster_name": "prod", "name": name, "configuration": format!("{{{{ {read} }}}}")});
        let differs = format!("result.configuration_values | from_json != {read}");
        let task = json!({"converge.aws.eks_addon": arguments, "register": "result", "failed_when": differs});
        converge_e2e::merged(task, keywords)
    };
    let ways = [
        ("coredns", json!({})),
        ("kube-proxy", json!({"vars": ansible.become_with_home(&ansible.path("other-home"))})),
        ("vpc-cni", json!({"async": 120, "poll": 1})),
    ];
    let tasks: Value = ways.iter().map(|(name, keywords)| task(name, keywords.clone())).collect();
    succeed(&mut ansible.local_play(&tasks, &json!({})));
    for (name, _) in ways {
        let stored = ansible.addon("prod", name).unwrap()["configurationValues"].take();
        assert_eq!(serde_json::from_str::<Value>(stored.as_str().unwrap()).unwrap(), awkward_configuration());
    }
}

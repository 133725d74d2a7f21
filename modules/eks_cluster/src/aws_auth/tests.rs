//! Table tests of reading rows, and of the entry for each.

use super::*;

const ROLE: &str = "arn:aws:iam::123456789012:role/dev";
const CLUSTER: &str = "arn:aws:eks:us-east-1:123456789012:cluster/prod";

#[test]
fn a_list_is_read_or_named_and_never_taken_for_empty() {
    for (text, rows, others) in [
        ("", 0, 0),
        ("\"\"", 0, 0),
        ("[]\n", 0, 0),
        ("# nobody\n", 0, 0),
        (r#"[{"roleARN": "a", "groups": null}, {"rolearn": "A"}]"#, 1, 0),
        ("- rolearn: a\n  groups: admins", 0, 1),
        ("- userarn: a", 0, 1),
        ("rolearn: a", 0, 1),
        ("- rolearn: a\n username: [", 0, 1),
    ] {
        let read = AwsAuth::parse(&[("mapRoles".to_owned(), text.to_owned())].into());
        assert_eq!((read.rows.len(), read.others.len()), (rows, others), "{text}");
    }
}

#[test]
fn a_row_gets_an_entry_only_if_that_grants_the_same() {
    let (dns, session) = ("system:node:{{EC2PrivateDNSName}}", "system:node:{{SessionName}}");
    for (username, groups, expected) in [
        (dns, "system:bootstrappers system:nodes", "EC2_LINUX"),
        (dns, "system:nodes eks:kube-proxy-windows", "EC2_WINDOWS"),
        (session, "system:bootstrappers system:nodes system:node-proxier", "FARGATE_LINUX"),
        (session, "system:bootstrappers system:nodes", "HYBRID_LINUX"),
        (dns, "system:nodes ops", "none"),
        ("node", "system:nodes", "none"),
        ("dev:{{SessionName}}", "a system:authenticated", "dev:{{SessionName}} a"),
        (
            "{{AccountID}}:{{SessionNameRaw}}",
            "of-{{AccountID}}",
            "123456789012:{{SessionNameRaw}} of-123456789012",
        ),
        ("{{SessionName}}", "a", "none"),
        ("dev:{{AccessKeyID}}", "a", "none"),
        ("eks:dev", "a", "none"),
        ("dev", "system:monitoring", "none"),
        ("dev", "{{SessionName}}", "none"),
        ("{{SessionName}}", "system:masters system:nodes a", "a admin"),
    ] {
        let groups = groups.split(' ').map(str::to_owned).collect();
        let row = Row { arn: ROLE.to_owned(), username: username.to_owned(), groups };
        let shown = entry_for(&row, ROLE, CLUSTER).map_or("none".to_owned(), |entry| {
            let words =
                entry.kind.into_iter().chain(entry.username).chain(entry.groups.into_iter().flatten());
            words.chain(entry.policies.map(|_| "admin".to_owned())).collect::<Vec<_>>().join(" ")
        });
        assert_eq!(shown, expected, "{row:?}");
    }
}

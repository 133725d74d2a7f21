//! Any bytes, as a kubeconfig: putting a context in and taking it out are each done at once, and
//! keep all that is not ours.

#![no_main]

use eks_kubeconfig::{Config, Document, Entry, List, Login, Node};

const ARN: &str = "arn:aws:eks:us-east-1:123456789012:cluster/prod";
const SERVER: &str = "https://prod.example";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(before) = Document::parse(bytes) else { return };
    let context = if bytes.len() % 2 == 0 { ARN } else { "prod" };
    let entry = Entry {
        context: context.to_owned(),
        arn: ARN.to_owned(),
        server: SERVER.to_owned(),
        certificate_authority: "Q0E=".to_owned(),
        command: "/bin/eks_kubeconfig".to_owned(),
        name: "prod".to_owned(),
        region: "us-east-1".to_owned(),
        login: Login::default(),
        set_current: None,
    };
    let Some(with) = edited(&before, context, |config| config.put(&entry)) else { return };
    assert_eq!(with.find(List::Clusters, ARN).and_then(|cluster| cluster.get("server").text()), Some(SERVER));
    assert_eq!(with.current_context(), before.current_context().or(Some(context)));
    for document in [with, before] {
        if let Some(without) = edited(&document, context, |config| config.take_out(context, ARN)) {
            let left = without.find(List::Contexts, context);
            assert!(left.is_none_or(|left| left.get("cluster").text() != Some(ARN)));
        }
    }
});

/// The file after an edit, read back. A refusal to write it loses nothing, and is `None`.
fn edited(before: &Document, context: &str, edit: impl Fn(&mut Config)) -> Option<Document> {
    let apply = |document: &Document| {
        let mut config = Config::from(document.clone());
        edit(&mut config);
        config.documents()[0].clone()
    };
    let after = Document::parse(apply(before).render().ok()?.as_bytes()).expect("we read what we wrote");
    assert!(!apply(&after).is_edited(), "a second run would change the file");

    let former = before.find(List::Contexts, context).and_then(|found| found.get("cluster").text());
    let is_ours = |name: &str| {
        [ARN, context].contains(&name)
            || name.starts_with(&format!("{context}@"))
            || former.is_some_and(|former| {
                name == former
                    && before
                        .find(List::Contexts, context)
                        .is_some_and(|found| found.get("user").text() == Some(&format!("{context}@{former}")))
            })
    };
    for list in List::ALL {
        let foreign = |document: &Document| -> Vec<Node> {
            let items = document.root().get(list.key()).items().iter();
            items.filter(|item| !item.get("name").text().is_some_and(is_ours)).cloned().collect()
        };
        assert_eq!(foreign(&after), foreign(before));
    }
    let managed = ["clusters", "contexts", "users", "current-context"];
    for member in before.root().members() {
        assert!(
            member.0.text().is_some_and(|key| managed.contains(&key))
                || after.root().members().contains(member)
        );
    }
    Some(after)
}

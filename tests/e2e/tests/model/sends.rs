//! Every field that the modules send is in the model, and every field of the model's create and
//! update calls is either sent for some argument or listed in `docs/reference/unsupported.md`.

use converge_e2e::workspace_root;

use crate::model::botocore::Model;
use crate::model::tour;

/// What the page's tables list: `Call.field`, or `Call` for all of one.
fn listed() -> Vec<String> {
    let page = std::fs::read_to_string(workspace_root().join("docs/reference/unsupported.md")).unwrap();
    let code = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let mut paths = Vec::new();
    for row in page.lines().filter(|line| line.starts_with('|')) {
        let cells: Vec<&str> = row.split('|').collect();
        for call in code(cells[2]) {
            match code(cells.get(3).unwrap_or(&"")).as_slice() {
                [] => paths.push(call),
                fields => paths.extend(fields.iter().map(|field| format!("{call}.{field}"))),
            }
        }
    }
    paths
}

#[test]
fn each_field_of_a_create_or_an_update_is_sent_or_listed_as_unsupported() {
    let Some(model) = Model::get() else { return };
    let sent = model.fields_of(&tour::EVERY_ARGUMENT, "input");

    let writes =
        model.operations().filter(|it| ["Create", "Update", "Associate"].iter().any(|v| it.starts_with(v)));
    let mut unsent = Vec::new();
    for operation in writes {
        let fields = model.body_fields(model.shape_of(operation, "input"));
        unsent.extend(
            fields.iter().map(|field| format!("{operation}.{field}")).filter(|it| !sent.contains(it)),
        );
    }

    let listed = listed();
    let covers = |entry: &str, path: &str| format!("{path}.").starts_with(&format!("{entry}."));
    let silent: Vec<_> = unsent.iter().filter(|path| !listed.iter().any(|it| covers(it, path))).collect();
    assert!(
        silent.is_empty(),
        "no argument sends these, and docs/reference/unsupported.md lacks them: {silent:#?}"
    );
    let is_true = |entry: &&String| {
        unsent.iter().any(|path| covers(entry, path)) && !sent.iter().any(|path| covers(entry, path))
    };
    let stale: Vec<_> = listed.iter().filter(|entry| !is_true(entry)).collect();
    assert!(
        stale.is_empty(),
        "docs/reference/unsupported.md lists what is sent, or is not in the model: {stale:#?}"
    );
}

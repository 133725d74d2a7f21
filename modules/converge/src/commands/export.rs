//! `export`: a live cluster's document.

use converge_common::command::{self, Mode};
use converge_common::{Error, Kind, Result, fields};
use eks_cluster_info::ClusterInfo;
use eks_kubeconfig::{Node, to_yaml};
use serde_json::{Value, json};

use super::flags::Options;
use super::terminal::{err, out, page_for_err};

pub(super) fn run(options: &Options) -> Result<u8> {
    let name = options.name().unwrap_or_default();
    let mut arguments = options.connection();
    arguments.extend(fields::of(json!({"name": name, "export": true})));
    let ending = command::perform::<ClusterInfo>(&arguments, Mode::Check);
    if let Some(error) = ending.error() {
        return Err(error.clone());
    }
    let region = ending.region.as_deref().unwrap_or_default();
    let Some(Value::Object(mut document)) = ending.fields().get("platform").cloned() else {
        return Err(Error::new(Kind::NotFound, format!("cluster {name} does not exist in {region}")));
    };
    // Without it, the document would make a second cluster wherever the reader's region happens to be.
    document.shift_insert(1, "region".to_owned(), region.into());

    let (mut page, document) = (page_for_err(), Value::Object(document));
    page.warnings(ending.warnings());
    err(&page.finish());
    Ok(out(&if options.json { command::json_text(&document) } else { to_yaml(&node(&document)) }, 0))
}

fn node(value: &Value) -> Node {
    match value {
        Value::Null => Node::Null,
        Value::String(text) => Node::Text(text.clone()),
        Value::Bool(_) | Value::Number(_) => Node::Bare(value.to_string()),
        Value::Array(items) => Node::List(items.iter().map(node).collect()),
        Value::Object(members) => {
            Node::Map(members.iter().map(|(key, it)| (key.as_str().into(), node(it))).collect())
        }
    }
}

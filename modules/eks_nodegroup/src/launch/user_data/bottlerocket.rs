//! Bottlerocket reads one TOML document, so our settings are merged into the user's.
//!
//! EKS reads the document too, in order to add its own settings, and takes only part of TOML (EKS user guide,
//! "Customize managed nodes with launch templates"). So it is written anew, in the plainest form.

use converge_common::{Error, Fields, Result, fields};
use converge_eks::Cluster;
use serde_json::json;
use toml::{Table, Value};

use super::{Contents, Join, MARK, check_cluster, kubelet, unfit};

pub fn write(
    text: Option<&str>,
    settings: &Fields,
    join: Option<&Join>,
    cluster: Option<&Cluster>,
) -> Result<String> {
    let text = text.unwrap_or_default();
    let mut document: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        unfit(&format!("must be TOML for Bottlerocket, and is not, at line {}", before.split('\n').count()))
    })?;
    if document.keys().any(|key| key != "settings") {
        return Err(unfit("has a key outside `settings`, where Bottlerocket reads none"));
    }
    let given = |key: &str| document.get("settings")?.get("kubernetes")?.get(key)?.as_str();
    check_cluster(cluster, given("cluster-name"), given("api-server"))?;

    let mut ours: Vec<(&str, Value)> = Vec::new();
    for (setting, value) in settings {
        let value = Value::try_from(value).map_err(|_| {
            Error::refused(format!("`launch_settings.kubelet.{setting:.120}` has no form in TOML"))
        })?;
        ours.push((kubelet::bottlerocket_key(setting)?, value));
    }
    let mut keys = Vec::new();
    if !ours.is_empty() || join.is_some() {
        let section =
            kubernetes(&mut document).ok_or_else(|| unfit("must have a table as `settings.kubernetes`"))?;
        if let Some(join) = join {
            ours.push(("cluster-name", join.name.as_str().into()));
            ours.push(("api-server", join.endpoint.as_str().into()));
            ours.push(("cluster-certificate", join.certificate.as_str().into()));
            if !section.contains_key("cluster-dns-ip") && ours.iter().all(|(key, _)| *key != "cluster-dns-ip")
            {
                ours.push(("cluster-dns-ip", join.dns_address().into()));
            }
        }
        for (key, value) in ours {
            if section.insert(key.to_owned(), value).is_some() {
                return Err(unfit(&format!(
                    "sets `settings.kubernetes.{key}`, which `kubelet` or `ami_id` sets too"
                )));
            }
            keys.push(key);
        }
    }

    let plain = plainly(&document, "");
    if !plain.parse::<Table>().is_ok_and(|again| again == document) {
        return Err(unfit("has a key with a quote, a backslash or a control character"));
    }
    if join.is_none() && !document.values().all(suits_eks) {
        return Err(unfit(
            "or `kubelet` has what EKS cannot merge: a quote in a key, both kinds of quotes in a value, or a list of \
             mixed types",
        ));
    }
    Ok(format!("{MARK}{}\n{plain}", json!({"kubelet": settings, "keys": keys})))
}

fn kubernetes(document: &mut Table) -> Option<&mut Table> {
    let settings = document.entry("settings").or_insert(Table::new().into()).as_table_mut()?;
    settings.entry("kubernetes").or_insert(Table::new().into()).as_table_mut()
}

/// The table at `path`, with a header for each table in it whose key needs no quotes.
fn plainly(table: &Table, path: &str) -> String {
    let is_bare =
        |key: &str| !key.is_empty() && key.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    let (mut lines, mut sections) = (String::new(), String::new());
    for (key, value) in table {
        match value {
            Value::Table(inner) if is_bare(key) => {
                sections += &plainly(inner, format!("{path}.{key}").trim_start_matches('.'));
            }
            _ if is_bare(key) => lines += &format!("{key} = {value}\n"),
            _ => lines += &format!("\"{key}\" = {value}\n"),
        }
    }
    let needs_header = !path.is_empty() && (!lines.is_empty() || table.is_empty());
    if needs_header { format!("[{path}]\n{lines}{sections}") } else { format!("{lines}{sections}") }
}

fn suits_eks(value: &Value) -> bool {
    match value {
        Value::Table(table) => {
            table.iter().all(|(key, value)| !key.contains(['"', '\'']) && suits_eks(value))
        }
        Value::Array(items) => items.iter().all(|item| item.same_type(&items[0]) && suits_eks(item)),
        Value::String(text) => !(text.contains('"') && text.contains('\'')),
        _ => true,
    }
}

pub fn read(whole: &str) -> Option<Contents> {
    let record: serde_json::Value = serde_json::from_str(whole.lines().next()?.strip_prefix(MARK)?).ok()?;
    let mut document: Table = whole.parse().ok()?;
    let section = kubernetes(&mut document)?;
    for key in record["keys"].as_array()? {
        section.remove(key.as_str()?);
    }
    let is_empty = |value: &Value| value.as_table().is_some_and(Table::is_empty);
    document
        .get_mut("settings")?
        .as_table_mut()?
        .retain(|key, value| key != "kubernetes" || !is_empty(value));
    document.retain(|_, value| !is_empty(value));
    let text = Some(plainly(&document, "")).filter(|text| !text.is_empty());
    Some((text, fields::of(record["kubelet"].clone())))
}

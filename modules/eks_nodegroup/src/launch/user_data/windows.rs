//! Windows runs one block of PowerShell: the user's commands, and then the script that joins the cluster.

use converge_common::text::show;
use converge_common::{Error, Fields, Result, fields};
use serde_json::{Value, json};

use super::{Contents, Join, MARK, kubelet, unfit};

const START: &str = "<powershell>";
const END: &str = "</powershell>";

pub fn write(text: Option<&str>, settings: &Fields, join: Option<&Join>) -> Result<String> {
    let text = text.unwrap_or_default().trim();
    let script = text.strip_prefix(START).and_then(|rest| rest.strip_suffix(END)).unwrap_or(text).trim();
    let lower = script.to_lowercase();
    if lower.contains(START) || lower.contains(END) || script.contains(MARK) {
        return Err(unfit(&format!(
            "must be one block of PowerShell, with no {START}, {END} or `{MARK}` inside it"
        )));
    }
    if ["#!", "#cloud-", "[settings", "mime-version:", "apiversion:", "---"]
        .iter()
        .any(|it| lower.starts_with(it))
    {
        return Err(unfit("must be PowerShell for Windows"));
    }
    let Some(join) = join else {
        if !settings.is_empty() {
            return Err(Error::refused(
                "on Windows, `launch_settings.kubelet` needs `ami_id`, since EKS otherwise starts the kubelet itself; \
                 the id of EKS's own AMI will do",
            ));
        }
        return Ok(format!("{START}\n{script}\n{END}\n"));
    };
    let flags: Vec<String> = settings.iter().map(|(name, value)| flag(name, value)).collect::<Result<_>>()?;
    let arguments = [
        ("EKSClusterName", &join.name),
        ("APIServerEndpoint", &join.endpoint),
        ("Base64ClusterCA", &join.certificate),
        ("DNSClusterIP", &join.dns_address()),
        ("ServiceCIDR", &join.service_cidr),
        ("KubeletExtraArgs", &flags.join(" ")),
    ];
    let mut call = r#"& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1""#.to_owned();
    for (name, value) in arguments.iter().filter(|(_, value)| !value.is_empty()) {
        call += &format!(" -{name} '{}'", value.replace('\'', "''"));
    }
    Ok(format!(
        "{START}\n{script}\n\n{MARK}{}\n{call} 3>&1 4>&1 5>&1 6>&1\n{END}\n",
        json!({"kubelet": settings})
    ))
}

/// The script splits its flags at spaces and builds a command line from them, where no quoting is safe. So a
/// value may hold only characters that mean nothing there.
fn flag(setting: &str, value: &Value) -> Result<String> {
    let name = kubelet::flag(setting)?;
    let word = |text: String| {
        let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "._-/:%=,".contains(it));
        is_plain.then_some(text).ok_or_else(|| {
            Error::refused(format!(
                "on Windows, `launch_settings.kubelet.{setting}` can hold only letters, digits and ._-/:%=,"
            ))
        })
    };
    let sign = if matches!(name, "eviction-hard" | "eviction-soft") { '<' } else { '=' };
    let pair =
        |(key, value): (&String, &Value)| Ok(format!("{}{sign}{}", word(key.clone())?, word(show(value))?));
    let words: Result<Vec<String>> = match value {
        Value::Object(members) => members.iter().map(pair).collect(),
        Value::Array(items) => items.iter().map(|item| word(show(item))).collect(),
        scalar => word(show(scalar)).map(|word| vec![word]),
    };
    Ok(format!("--{name}={}", words?.join(",")))
}

pub fn read(whole: &str) -> Option<Contents> {
    let block = whole.trim().strip_prefix(START)?.strip_suffix(END)?;
    let (script, settings) = match block.split_once(MARK) {
        Some((script, ours)) => {
            let record: Value = serde_json::from_str(ours.lines().next()?).ok()?;
            (script, fields::of(record["kubelet"].clone()))
        }
        None => (block, Fields::new()),
    };
    Some((Some(script.trim().to_owned()).filter(|script| !script.is_empty()), settings))
}

//! Amazon Linux reads a MIME multipart document: cloud-init runs its scripts, and nodeadm merges its NodeConfigs.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use converge_common::{Error, Fields, Result, fields};
use converge_eks::Cluster;
use serde_json::{Value, json};

use super::{Contents, Join, check_cluster, unfit};
use crate::launch::family::Family;

/// A random boundary would make every run's bytes differ.
const BOUNDARY: &str = "converge-boundary";
const NODE_CONFIG: &str = "application/node.eks.aws";
const API_VERSION: &str = "node.eks.aws/v1alpha1";
/// The headers of our NodeConfig. It comes last, since nodeadm lets later ones win.
const OURS: &str =
    "Content-Type: application/node.eks.aws\nContent-Disposition: attachment; filename=\"converge.yaml\"\n\n";
const IN_BASE64: &str = "Content-Transfer-Encoding: base64";

pub fn write(
    text: Option<&str>,
    settings: &Fields,
    join: Option<&Join>,
    family: Family,
    cluster: Option<&Cluster>,
) -> Result<String> {
    let has_config = !settings.is_empty() || join.is_some();
    if family == Family::Al2 && (has_config || text.is_some_and(|text| text.contains(API_VERSION))) {
        return Err(Error::refused(
            "Amazon Linux 2 takes neither `launch_settings.kubelet`, `ami_id` nor a NodeConfig; move to AL2023",
        ));
    }
    let config = has_config.then(|| node_config(settings, join)).transpose()?;
    let document = text.map(|text| text.trim_start().replace("\r\n", "\n"));
    let (boundary, mut whole, end) = match document.as_deref().and_then(|it| Some((it, boundary_of(it)?))) {
        Some((document, boundary)) => {
            let (start, end) = open(document, boundary, cluster)?;
            (boundary.to_owned(), start.to_owned(), end)
        }
        None => {
            let mut boundary = BOUNDARY.to_owned();
            // A boundary has at most 70 characters, so it grows by a number and not by a letter at a time.
            for number in 1.. {
                if !text.is_some_and(|text| text.contains(&boundary)) {
                    break;
                }
                boundary = format!("{BOUNDARY}-{number}");
            }
            let mut start =
                format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n");
            if let Some(text) = text {
                start += &format!("\n--{boundary}\n{}", part(text, cluster)?);
            }
            (boundary, start, "\n")
        }
    };
    if let Some(config) = config {
        whole += &format!("\n--{boundary}\n{OURS}{config:#}\n");
    }
    Ok(format!("{whole}\n--{boundary}--{end}"))
}

/// It is written as JSON, which is YAML in which text cannot be mistaken for anything else.
fn node_config(settings: &Fields, join: Option<&Join>) -> Result<Value> {
    if let Some(setting) = settings.keys().find(|setting| setting.contains('-')) {
        return Err(Error::refused(format!(
            "`launch_settings.kubelet.{setting:.120}` is no setting on AL2023; name it as a KubeletConfiguration does"
        )));
    }
    let mut config = json!({"apiVersion": API_VERSION, "kind": "NodeConfig", "spec": {}});
    if let Some(Join { name, endpoint, certificate, service_cidr }) = join {
        config["spec"]["cluster"] = json!({
            "name": name, "apiServerEndpoint": endpoint, "certificateAuthority": certificate, "cidr": service_cidr,
        });
    }
    if !settings.is_empty() {
        config["spec"]["kubelet"] = json!({"config": settings});
    }
    Ok(config)
}

/// The headers and the body of the part that holds `text`.
fn part(text: &str, cluster: Option<&Cluster>) -> Result<String> {
    let kinds =
        [("#!", "x-shellscript"), ("#cloud-config", "cloud-config"), ("#cloud-boothook", "cloud-boothook")];
    // A template engine or an editor can leave a blank line or a byte order mark in front of the first line.
    let script = text.trim_start_matches('\u{feff}').trim_start();
    let Some((_, kind)) = kinds.iter().find(|(start, _)| script.starts_with(start)) else {
        if !text.contains("NodeConfig") {
            return Err(unfit(
                "must be a script that starts with #!, a #cloud-config, a NodeConfig or a MIME multipart document, \
                 and not in base64",
            ));
        }
        check_node_config(text, cluster)?;
        return Ok(format!("Content-Type: {NODE_CONFIG}\n\n{text}"));
    };
    let text = script;
    if text.lines().next().is_some_and(|first| text[first.len()..].starts_with('\r'))
        && *kind == "x-shellscript"
    {
        return Err(unfit("has Windows line ends, with which Linux cannot run a script"));
    }
    if *kind == "cloud-config" {
        yaml(text)?;
    }
    if text.is_ascii() && !text.contains(['\r', '\0']) {
        return Ok(format!("Content-Type: text/{kind}; charset=\"us-ascii\"\n\n{text}"));
    }
    // MIME's readers, cloud-init among them, change such text unless it is encoded.
    let lines: Vec<String> = text.as_bytes().chunks(57).map(|chunk| STANDARD.encode(chunk)).collect();
    Ok(format!("Content-Type: text/{kind}; charset=\"utf-8\"\n{IN_BASE64}\n\n{}", lines.join("\n")))
}

fn yaml(text: &str) -> Result<Value> {
    // Aliases let a few lines stand for gigabytes, hence the budget.
    let budget = serde_saphyr::budget! { max_nodes: 20_000, max_total_scalar_bytes: 1 << 20 };
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { with_snippet: false, budget: budget })
        .map_err(|_| unfit("holds YAML that is not one valid document"))
}

fn check_node_config(text: &str, cluster: Option<&Cluster>) -> Result<()> {
    let config = yaml(text)?;
    if config["apiVersion"] != API_VERSION || config["kind"] != "NodeConfig" || !config["spec"].is_object() {
        return Err(unfit(&format!(
            "holds a NodeConfig that lacks `apiVersion: {API_VERSION}`, its `kind` or a `spec`"
        )));
    }
    // nodeadm gains sections from time to time, so only a near miss of a known one is refused.
    for section in config["spec"].as_object().into_iter().flat_map(Fields::keys) {
        let known = ["cluster", "containerd", "featureGates", "instance", "kubelet"];
        if let Some(meant) =
            known.iter().find(|it| (1..=2).contains(&strsim::damerau_levenshtein(it, section)))
        {
            return Err(unfit(&format!("holds a NodeConfig in which `spec.{meant}` is misspelt")));
        }
    }
    let named = &config["spec"]["cluster"];
    check_cluster(cluster, named["name"].as_str(), named["apiServerEndpoint"].as_str())
}

/// The boundary of a multipart document. Any other text has none.
fn boundary_of(document: &str) -> Option<&str> {
    let headers = document.split("\n\n").next()?;
    let lower = headers.to_ascii_lowercase();
    let is_mime = lower.starts_with("mime-version:") || lower.starts_with("content-type:");
    let at = lower.find("boundary=").filter(|_| is_mime && lower.contains("multipart/mixed"))?;
    let value = headers[at + "boundary=".len()..].split([';', '\n']).next()?;
    Some(value.trim().trim_matches('"')).filter(|boundary| !boundary.is_empty())
}

/// The user's own document, before and after its closing boundary. nodeadm does not look into a nested
/// document, so our part goes into this one.
fn open<'a>(document: &'a str, boundary: &str, cluster: Option<&Cluster>) -> Result<(&'a str, &'a str)> {
    if boundary.starts_with(BOUNDARY) || document.contains(OURS) {
        return Err(unfit("is a copy of a whole template's; give only your own part of it"));
    }
    let (closing, delimiter) = (format!("\n--{boundary}--"), format!("\n--{boundary}\n"));
    let halves = document
        .split_once(&closing)
        .filter(|(start, end)| start.contains(&delimiter) && !end.contains(&closing));
    let (start, end) =
        halves.ok_or_else(|| unfit("is a MIME document without a part, or without one closing boundary"))?;
    for (headers, body) in start.split(&delimiter).skip(1).filter_map(|part| part.split_once("\n\n")) {
        if headers.contains(NODE_CONFIG) && !headers.contains("base64") {
            check_node_config(body, cluster)?;
        }
    }
    Ok((start, end))
}

pub fn read(whole: &str) -> Option<Contents> {
    let boundary = boundary_of(whole)?;
    let (closing, delimiter) = (format!("\n--{boundary}--"), format!("\n--{boundary}\n"));
    let (mut start, end) = whole.rsplit_once(&closing)?;
    let mut settings = Fields::new();
    if let Some((before, config)) = start.rsplit_once(&format!("{delimiter}{OURS}")) {
        let config: Value = serde_json::from_str(config).ok()?;
        (start, settings) = (before, fields::of(config["spec"]["kubelet"]["config"].clone()));
    }
    let parts: Vec<&str> = start.split(&delimiter).skip(1).collect();
    let text = match parts[..] {
        [] => None,
        [only] if boundary.starts_with(BOUNDARY) => Some(match only.split_once("\n\n")? {
            (headers, body) if headers.contains(IN_BASE64) => {
                String::from_utf8(STANDARD.decode(body.replace('\n', "")).ok()?).ok()?
            }
            (_, body) => body.to_owned(),
        }),
        // If a person has added parts to our document, it is theirs from now on, under another boundary.
        _ if boundary.starts_with(BOUNDARY) => {
            Some(format!("{start}{closing}{end}").replace(boundary, &format!("edited-{boundary}")))
        }
        _ => Some(format!("{start}{closing}{end}")),
    };
    Some((text, settings))
}

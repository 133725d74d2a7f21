//! `audit`: a fleet's findings, as a table.

use converge_common::command::{self, Mode, Page};
use converge_common::text::{count, show};
use converge_common::{Error, Kind, Result, fields};
use eks_cluster_info::ClusterInfo;
use serde_json::{Value, json};

use super::flags::Options;
use super::terminal::{err, fail, out, page_for_err, page_for_out};

const HEADINGS: [&str; 5] = ["REGION", "CLUSTER", "FINDING", "RESOURCE", "MESSAGE"];
/// An entry's path holds a whole ARN. A longer cell pushes its own row out, and not all the others.
const WIDEST_COLUMN: usize = 32;

pub(super) fn run(options: &Options) -> Result<u8> {
    let mut arguments = options.identity();
    let regions = Some(&options.regions).filter(|regions| !regions.is_empty());
    arguments.extend(fields::of(json!({"name": options.name(), "regions": regions, "audit": true})));
    let ending = command::perform::<ClusterInfo>(&arguments, Mode::Check);
    let clusters = ending.fields().get("clusters").map_or(&[][..], items);
    if let Some(name) = options.name().filter(|_| clusters.is_empty() && ending.error().is_none()) {
        return Err(Error::new(Kind::NotFound, format!("cluster {name} does not exist")));
    }
    let is_clean = clusters.iter().all(|cluster| items(&cluster["findings"]).is_empty());
    let status = options.status(ending.exit_status(), is_clean);
    if options.json {
        return Ok(out(&command::json_text(&ending.into_json(false)), status));
    }

    let has_table = !clusters.is_empty() || ending.error().is_none();
    let status = if has_table { out(&table(page_for_out(), clusters), status) } else { status };
    let mut page = page_for_err();
    page.warnings(ending.warnings());
    err(&page.finish());
    Ok(ending.error().map_or(status, fail))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn table(mut page: Page, clusters: &[Value]) -> String {
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    for cluster in clusters {
        let row = |it: &Value| {
            [&cluster["region"], &cluster["name"], &it["id"], &it["resource"], &it["message"]].map(show)
        };
        rows.extend(items(&cluster["findings"]).iter().map(row));
    }
    let findings = rows.len() - 1;
    if findings > 0 {
        let width =
            |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0).min(WIDEST_COLUMN);
        let [a, b, c, d] = [0, 1, 2, 3].map(width);
        for [region, cluster, id, resource, message] in &rows {
            page.plain(&format!("{region:a$}  {cluster:b$}  {id:c$}  {resource:d$}  {message}"));
        }
        page.plain("");
    }
    let affected = clusters.iter().filter(|cluster| !items(&cluster["findings"]).is_empty()).count();
    let all = count(clusters.len(), "cluster");
    page.plain(&match findings {
        0 => format!("No findings in {all}."),
        _ => format!("{} in {affected} of {all}.", count(findings, "finding")),
    });
    page.finish()
}

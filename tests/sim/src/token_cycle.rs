//! A list that never ends: every page is the first, and its tokens go A, B, A.

use serde_json::Value;

use crate::wire::{Reply, Request, Service, element};

const PARAMETERS: [&str; 6] =
    ["nextToken", "NextToken", "Marker", "continuation-token", "key-marker", "version-id-marker"];
const A: &str = "cycle-a";
const B: &str = "cycle-b";

/// The request for the first page, and the token that its answer is to carry.
pub(crate) fn first_page(request: &Request) -> (Request, &'static str) {
    let mut first = request.clone();
    let mut after_a = PARAMETERS.iter().any(|name| request.param(name) == Some(A));
    first.query.retain(|(name, _)| !PARAMETERS.contains(&name.as_str()));
    if let Ok(Value::Object(mut members)) = serde_json::from_slice(&request.body)
        && let Some(token) = members.remove("nextToken")
    {
        after_a = token == A;
        first.body = Value::Object(members).to_string().into();
    }
    (first, if after_a { B } else { A })
}

/// Puts the token in a page, in place of its own. A reply that is no page stays as it is.
pub(crate) fn with_token(service: Service, reply: Reply, token: &str) -> Reply {
    let mut text = reply.text();
    if let Ok(mut page) = serde_json::from_str::<Value>(&text) {
        let Some(next) = page.get_mut("nextToken").filter(|_| service == Service::Eks) else { return reply };
        *next = token.into();
        return Reply { body: page.to_string().into(), ..reply };
    }
    let names: &[&str] = match service {
        Service::Ec2 => &["nextToken"],
        Service::Elb if text.contains("</LoadBalancer") || text.contains("</TargetGroups>") => {
            &["NextMarker"]
        }
        Service::Iam if text.contains("<IsTruncated>") => &["Marker"],
        Service::S3 if text.ends_with("</ListBucketResult>") => &["NextContinuationToken"],
        Service::S3 if text.ends_with("</ListVersionsResult>") => &["NextKeyMarker", "NextVersionIdMarker"],
        _ => return reply,
    };
    for name in names {
        let close = format!("</{name}>");
        let root_end = match service {
            Service::Iam => text.find("<IsTruncated>"),
            Service::Elb => text.rfind("Result>").and_then(|end| text[..end].rfind("</")),
            _ => text.rfind("</"),
        };
        let root_end = root_end.unwrap_or(0);
        let place = match (text.find(&format!("<{name}>")), text.find(&close)) {
            (Some(start), Some(end)) => start..end + close.len(),
            _ => root_end..root_end,
        };
        text.replace_range(place, &element(name, token));
    }
    Reply { body: text.replace("<IsTruncated>false<", "<IsTruncated>true<").into(), ..reply }
}

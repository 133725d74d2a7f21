//! LaunchTemplateData between a request's parameters and a reply's XML. Names are from the EC2 API reference,
//! RequestLaunchTemplateData and ResponseLaunchTemplateData.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::select::refusal;
use crate::wire::{Request, Result, element, require};

const MEMBERS: &str = "BlockDeviceMapping CapacityReservationSpecification CpuOptions CreditSpecification \
    DisableApiStop DisableApiTermination EbsOptimized EnclaveOptions HibernationOptions IamInstanceProfile ImageId \
    InstanceInitiatedShutdownBehavior InstanceMarketOptions InstanceRequirements InstanceType KernelId KeyName \
    LicenseSpecification MaintenanceOptions MetadataOptions Monitoring NetworkInterface NetworkPerformanceOptions \
    Placement PrivateDnsNameOptions RamDiskId SecondaryInterface SecurityGroup SecurityGroupId TagSpecification \
    UserData";

/// The data under the request's names, with every value as text. EC2 checks little of it (EC2 user guide,
/// "Restrictions for launch templates").
pub(super) fn parse(request: &Request) -> Result<Value> {
    let mut data = json!({});
    for (name, value) in &request.query {
        let Some(path) = name.strip_prefix("LaunchTemplateData.") else { continue };
        let unknown =
            || refusal("UnknownParameter")(format!("The parameter {name} is not recognized")).unknown();
        if !MEMBERS.split(' ').any(|member| path.split('.').next() == Some(member)) {
            return Err(unknown());
        }
        *path.split('.').try_fold(&mut data, child).ok_or_else(unknown)? = value.as_str().into();
    }
    require!(
        data != json!({}),
        refusal("MissingParameter"),
        "The request must contain the parameter LaunchTemplateData"
    );
    let user_data = STANDARD.decode(data["UserData"].as_str().unwrap_or(""));
    let malformed = refusal("InvalidUserData.Malformed");
    let user_data = user_data.map_err(|_| malformed("Invalid BASE64 encoding of user data.".into()))?;
    require!(user_data.len() <= 16384, malformed, "User data is limited to 16384 bytes");
    Ok(data)
}

/// A member or a numbered item, made if it is new.
fn child<'a>(parent: &'a mut Value, step: &str) -> Option<&'a mut Value> {
    let number = step.parse::<usize>().ok();
    if parent.is_null() {
        *parent = if number.is_some() { json!([]) } else { json!({}) };
    }
    match (parent, number) {
        (Value::Array(items), Some(number @ 1..=1000)) => {
            items.resize(items.len().max(number), Value::Null);
            items.get_mut(number - 1)
        }
        (Value::Object(members), None) => Some(members.entry(step).or_insert(Value::Null)),
        _ => None,
    }
}

/// The members of `value`. EC2 promises no order for a list, so lists come back reversed.
pub(super) fn xml(value: &Value, is_top: bool) -> String {
    let one = |name: &str, value: &Value| match value.as_str() {
        Some(text) => element(name, text),
        None => format!("<{name}>{}</{name}>", xml(value, false)),
    };
    let member = |(name, value): (&String, &Value)| {
        let plain: String =
            name.chars().take(1).flat_map(char::to_lowercase).chain(name.chars().skip(1)).collect();
        let Value::Array(items) = value else { return one(&plain, value) };
        let set = match name.as_str() {
            "SecurityGroupId" if !is_top => "groupSet".to_owned(),
            "LicenseSpecification" => "licenseSet".to_owned(),
            _ => plain + "Set",
        };
        format!("<{set}>{}</{set}>", items.iter().rev().map(|item| one("item", item)).collect::<String>())
    };
    value.as_object().into_iter().flatten().map(member).collect()
}

//! EC2's read calls over the fixed network.

use crate::instance_types;
use crate::network::{ACCOUNT, ALL_GROUPS, ALL_SUBNETS, ALL_TEMPLATES, SUBNET_PUBLIC, Template};
use crate::query::numbered;
use crate::state::State;
use crate::wire::{Refusal, Reply, Request, Result, element, require};

/// Something that can be listed: the values that filters see, and its XML.
struct Item {
    fields: Vec<(&'static str, String)>,
    xml: String,
}

/// A parameter that selects by one field and fails on a value that matches nothing.
struct Selector {
    parameter: &'static str,
    field: &'static str,
    missing: fn(&str) -> Refusal,
}

pub(crate) fn handle(state: &mut State, request: &Request) -> Result<Reply> {
    let action = request.param("Action").unwrap_or("");
    require!(
        request.param("Version").is_some(),
        refusal("MissingParameter"),
        "The request must contain the parameter Version"
    );
    let (set, items) = match action {
        "DescribeSubnets" => ("subnetSet", subnets(request)?),
        "DescribeRouteTables" => ("routeTableSet", route_tables(request)?),
        "DescribeSecurityGroups" => ("securityGroupInfo", groups(request)?),
        "DescribeLaunchTemplates" => ("launchTemplates", templates(request)?),
        "DescribeLaunchTemplateVersions" => ("launchTemplateVersionSet", template_versions(request)?),
        "DescribeInstanceTypes" => ("instanceTypeSet", instance_types(request)?),
        "DescribeKeyPairs" => ("keySet", key_pairs(state, request)?),
        _ => {
            return Err(refusal("InvalidAction")(format!(
                "The action {action} is not valid for this web service."
            ))
            .unknown());
        }
    };
    // EC2 pages only when it is asked to.
    let size = match request.param("MaxResults") {
        Some(text) => text.parse::<usize>().unwrap_or(0).min(state.page_size),
        None => usize::MAX,
    };
    require!(size > 0, refusal("InvalidParameterValue"), "The value for MaxResults is invalid");
    let start = request.param("NextToken").map_or(Ok(0), str::parse::<usize>);
    let start = start.map_err(|_| refusal("InvalidPaginationToken")("The token is invalid".into()))?;
    let end = start.saturating_add(size);
    let next = if end < items.len() { element("nextToken", end) } else { String::new() };
    let page: String =
        items.iter().skip(start).take(size).map(|item| format!("<item>{}</item>", item.xml)).collect();
    Ok(Reply::xml(format!(
        "<{action}Response xmlns=\"http://ec2.amazonaws.com/doc/2016-11-15/\"><requestId>{}</requestId>\
         <{set}>{page}</{set}>{next}</{action}Response>",
        state.uuid()
    )))
}

fn refusal(code: &str) -> impl Fn(String) -> Refusal {
    move |message| Refusal::new(400, code, message)
}

/// Filter values are patterns: `*` and `?` are wild unless a backslash comes first.
fn glob(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['*', rest @ ..], _) => (0..=text.len()).any(|skip| glob(rest, &text[skip..])),
        (['?', rest @ ..], [_, tail @ ..]) => glob(rest, tail),
        (['\\', wanted, rest @ ..] | [wanted, rest @ ..], [found, tail @ ..]) => {
            wanted == found && glob(rest, tail)
        }
        _ => false,
    }
}

fn select(request: &Request, mut items: Vec<Item>, selectors: &[Selector]) -> Result<Vec<Item>> {
    let field =
        |item: &Item, name: &str| item.fields.iter().find(|(key, _)| *key == name).map(|(_, v)| v.clone());
    let filters: Vec<_> = items.iter().take(1).flat_map(|item| &item.fields).map(|(name, _)| *name).collect();
    for selector in selectors {
        let wanted = numbered(request, selector.parameter);
        let is = |item: &Item, value: &str| field(item, selector.field).as_deref() == Some(value);
        if let Some(absent) = wanted.iter().find(|value| !items.iter().any(|item| is(item, value))) {
            return Err((selector.missing)(absent));
        }
        items.retain(|item| wanted.is_empty() || wanted.iter().any(|value| is(item, value)));
    }
    for n in 1.. {
        let Some(name) = request.param(&format!("Filter.{n}.Name")) else { break };
        let unknown = |message| refusal("InvalidParameterValue")(message).unknown();
        require!(filters.contains(&name), unknown, "The filter '{name}' is invalid");
        let patterns = numbered(request, &format!("Filter.{n}.Value"));
        items.retain(|item| {
            let text: Vec<_> = field(item, name).unwrap_or_default().chars().collect();
            patterns.iter().any(|pattern| glob(&pattern.chars().collect::<Vec<_>>(), &text))
        });
    }
    Ok(items)
}

fn subnets(request: &Request) -> Result<Vec<Item>> {
    let items = ALL_SUBNETS.iter().map(|subnet| {
        let zone = format!("{}{}", request.region, subnet.zone);
        let xml = [
            element("subnetId", subnet.id),
            element("state", "available"),
            element("ownerId", ACCOUNT),
            element("vpcId", subnet.vpc),
            element("cidrBlock", subnet.cidr),
            element("availableIpAddressCount", 251),
            element("availabilityZone", &zone),
            element("mapPublicIpOnLaunch", subnet.id == SUBNET_PUBLIC),
        ];
        let fields =
            vec![("subnet-id", subnet.id.into()), ("vpc-id", subnet.vpc.into()), ("availability-zone", zone)];
        Item { fields, xml: xml.concat() }
    });
    let missing =
        |id: &str| refusal("InvalidSubnetID.NotFound")(format!("The subnet ID '{id}' does not exist"));
    select(request, items.collect(), &[Selector { parameter: "SubnetId", field: "subnet-id", missing }])
}

/// The first VPC's main table, which leads to a NAT gateway, and its public subnet's own.
fn route_tables(request: &Request) -> Result<Vec<Item>> {
    let table = |id: &str, subnet: &str, gateway: &str| {
        let main = subnet.is_empty();
        let association =
            element("main", main) + &if main { String::new() } else { element("subnetId", subnet) };
        let route = element("destinationCidrBlock", "0.0.0.0/0")
            + &if main {
                element("natGatewayId", "nat-0a000000000000001")
            } else {
                element("gatewayId", gateway)
            };
        let xml = format!(
            "{}{}<routeSet><item>{route}</item></routeSet><associationSet><item>{association}</item></associationSet>",
            element("routeTableId", id),
            element("vpcId", crate::network::VPC),
        );
        let fields = vec![
            ("vpc-id", crate::network::VPC.into()),
            ("association.main", main.to_string()),
            ("association.subnet-id", subnet.into()),
            ("route.gateway-id", gateway.into()),
        ];
        Item { fields, xml }
    };
    let tables = vec![
        table("rtb-0a000000000000000", "", "local"),
        table("rtb-0a000000000000001", SUBNET_PUBLIC, "igw-0a000000000000001"),
    ];
    select(request, tables, &[])
}

fn groups(request: &Request) -> Result<Vec<Item>> {
    require!(
        request.param("GroupName.1").is_none(),
        refusal("VPCIdNotSpecified"),
        "No default VPC for this user. GroupName is only supported for the default VPC."
    );
    let items = ALL_GROUPS.iter().map(|group| {
        // Rules hold the ids and names of other groups, which a careless reader takes for this one's.
        let rules = "<ipPermissions><item><ipProtocol>-1</ipProtocol><groups><item>\
                     <groupId>sg-0c00000000000000f</groupId><groupName>peer</groupName></item></groups>\
                     <ipRanges/></item></ipPermissions><ipPermissionsEgress/>";
        let xml = [
            element("ownerId", ACCOUNT),
            element("groupId", group.id),
            element("groupName", group.name),
            element("groupDescription", group.name),
            element("vpcId", group.vpc),
            rules.into(),
        ];
        let fields = vec![
            ("group-id", group.id.into()),
            ("group-name", group.name.into()),
            ("vpc-id", group.vpc.into()),
        ];
        Item { fields, xml: xml.concat() }
    });
    let missing = |id: &str| match id.starts_with("sg-") {
        true => refusal("InvalidGroup.NotFound")(format!("The security group '{id}' does not exist")),
        false => refusal("InvalidGroupId.Malformed")(format!("Invalid id: \"{id}\" (expecting \"sg-...\")")),
    };
    select(request, items.collect(), &[Selector { parameter: "GroupId", field: "group-id", missing }])
}

/// EC2 names every type that it does not have, in one error (EC2 API reference, error codes).
fn instance_types(request: &Request) -> Result<Vec<Item>> {
    let mut asked = numbered(request, "InstanceType");
    asked.sort_unstable();
    asked.dedup();
    let missing: Vec<_> =
        asked.iter().copied().filter(|name| instance_types::architecture(name).is_none()).collect();
    require!(
        missing.is_empty(),
        refusal("InvalidInstanceType"),
        "The following supplied instance types do not exist: [{}]",
        missing.join(", ")
    );
    let found: Vec<_> = match asked.is_empty() {
        true => instance_types::all().collect(),
        false => asked
            .iter()
            .filter_map(|name| Some(((*name).to_owned(), instance_types::architecture(name)?)))
            .collect(),
    };
    let items = found.into_iter().map(|(name, architecture)| Item {
        xml: format!(
            "{}<processorInfo><supportedArchitectures>{}</supportedArchitectures></processorInfo>",
            element("instanceType", &name),
            element("item", architecture)
        ),
        fields: vec![("instance-type", name), ("processor-info.supported-architecture", architecture.into())],
    });
    select(request, items.collect(), &[])
}

fn key_pairs(state: &State, request: &Request) -> Result<Vec<Item>> {
    let items = state.key_pairs.iter().map(|name| {
        let id = format!("key-0a{:015x}", crc32fast::hash(name.as_bytes()));
        Item {
            xml: element("keyPairId", &id) + &element("keyName", name) + &element("keyType", "ed25519"),
            fields: vec![("key-name", name.clone()), ("key-pair-id", id)],
        }
    });
    let missing =
        |name: &str| refusal("InvalidKeyPair.NotFound")(format!("The key pair '{name}' does not exist"));
    let selectors = [
        Selector { parameter: "KeyName", field: "key-name", missing },
        Selector { parameter: "KeyPairId", field: "key-pair-id", missing },
    ];
    select(request, items.collect(), &selectors)
}

fn no_template_id(id: &str) -> Refusal {
    refusal("InvalidLaunchTemplateId.NotFound")(format!(
        "The specified launch template, with template ID {id}, does not exist."
    ))
}

fn no_template_name(name: &str) -> Refusal {
    let message = format!("The specified launch template, with template name {name}, does not exist.");
    refusal("InvalidLaunchTemplateName.NotFoundException")(message)
}

fn template_item(template: &Template, rest: String) -> Item {
    Item {
        fields: vec![
            ("launch-template-id", template.id.into()),
            ("launch-template-name", template.name.into()),
        ],
        xml: element("launchTemplateId", template.id) + &element("launchTemplateName", template.name) + &rest,
    }
}

fn templates(request: &Request) -> Result<Vec<Item>> {
    let items = ALL_TEMPLATES.iter().map(|template| {
        template_item(
            template,
            element("defaultVersionNumber", 1) + &element("latestVersionNumber", template.latest),
        )
    });
    let selectors = [
        Selector { parameter: "LaunchTemplateId", field: "launch-template-id", missing: no_template_id },
        Selector {
            parameter: "LaunchTemplateName",
            field: "launch-template-name",
            missing: no_template_name,
        },
    ];
    select(request, items.collect(), &selectors)
}

fn template_versions(request: &Request) -> Result<Vec<Item>> {
    let template = match (request.param("LaunchTemplateId"), request.param("LaunchTemplateName")) {
        (Some(id), None) => ALL_TEMPLATES.iter().find(|t| t.id == id).ok_or_else(|| no_template_id(id))?,
        (None, Some(name)) => {
            ALL_TEMPLATES.iter().find(|t| t.name == name).ok_or_else(|| no_template_name(name))?
        }
        _ => {
            return Err(refusal("InvalidParameterCombination")(
                "Give a launch template ID or a name, not both.".into(),
            ));
        }
    };
    let mut versions = vec![];
    for version in numbered(request, "LaunchTemplateVersion") {
        let message =
            format!("Could not find launch template version {version} for template {}", template.id);
        versions.push(
            template
                .resolve(version)
                .ok_or_else(|| refusal("InvalidLaunchTemplateId.VersionNotFound")(message))?,
        );
    }
    if versions.is_empty() {
        versions.extend((1..=template.latest).rev());
    }
    let image = template.image.map(|id| element("imageId", id)).unwrap_or_default();
    let items = versions.into_iter().map(|number| {
        let data = format!("<launchTemplateData>{image}</launchTemplateData>");
        template_item(
            template,
            element("versionNumber", number) + &element("defaultVersion", number == 1) + &data,
        )
    });
    select(request, items.collect(), &[])
}

//! EC2's read calls over the fixed network.

use super::select::{Item, Selector, refusal, select};
use crate::instance_types;
use crate::network::{ACCOUNT, ALL_SUBNETS, ALL_TEMPLATES, SUBNET_PUBLIC, Template};
use crate::query::numbered;
use crate::state::State;
use crate::vpc::Network;
use crate::wire::{Refusal, Request, Result, element, require};

pub(super) fn subnets(network: &Network, request: &Request) -> Result<Vec<Item>> {
    let items = ALL_SUBNETS.iter().filter(|subnet| network.has_vpc(subnet.vpc)).map(|subnet| {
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
pub(super) fn route_tables(network: &Network, request: &Request) -> Result<Vec<Item>> {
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
    select(request, if network.has_vpc(crate::network::VPC) { tables } else { vec![] }, &[])
}

/// EC2 names every type that it does not have, in one error (EC2 API reference, error codes).
pub(super) fn instance_types(request: &Request) -> Result<Vec<Item>> {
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

pub(super) fn key_pairs(state: &State, request: &Request) -> Result<Vec<Item>> {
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

pub(super) fn templates(request: &Request) -> Result<Vec<Item>> {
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

pub(super) fn template_versions(request: &Request) -> Result<Vec<Item>> {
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

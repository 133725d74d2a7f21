//! EC2's read calls over the fixed network.

use super::select::{Item, Selector, refusal, select, set, tag_fields, tag_set};
use crate::instance_types;
use crate::network::{ACCOUNT, ALL_IMAGES, ALL_SUBNETS, SUBNET_PUBLIC};
use crate::query::numbered;
use crate::state::State;
use crate::vpc::Network;
use crate::wire::{Request, Result, element, require};

pub(super) fn subnets(network: &Network, request: &Request) -> Result<Vec<Item>> {
    let items = ALL_SUBNETS.iter().filter(|subnet| network.has_vpc(subnet.vpc)).map(|subnet| {
        let zone = format!("{}{}", request.region, subnet.zone);
        let tags = network.tags.get(subnet.id).cloned().unwrap_or_default();
        let xml = [
            element("subnetId", subnet.id),
            element("state", "available"),
            element("ownerId", ACCOUNT),
            element("vpcId", subnet.vpc),
            element("cidrBlock", subnet.cidr),
            element("availableIpAddressCount", 251),
            element("availabilityZone", &zone),
            element("mapPublicIpOnLaunch", subnet.id == SUBNET_PUBLIC),
            tag_set(&tags),
        ];
        let mut fields =
            vec![("subnet-id", subnet.id.into()), ("vpc-id", subnet.vpc.into()), ("availability-zone", zone)];
        fields.extend(tag_fields(&tags));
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

pub(super) fn images(request: &Request) -> Result<Vec<Item>> {
    let items = ALL_IMAGES.iter().map(|image| {
        let disk = |(device, size): &(&str, u32)| {
            format!("{}<ebs>{}</ebs>", element("deviceName", device), element("volumeSize", size))
        };
        let is_windows = image.disks[0].0 == "/dev/sda1";
        let xml = [
            element("imageId", image.id),
            element("name", image.name),
            element("imageState", "available"),
            element("architecture", "x86_64"),
            element("creationDate", format!("{}T00:00:00.000Z", image.created)),
            element("rootDeviceName", image.disks[0].0),
            if is_windows { element("platform", "windows") } else { String::new() },
            set("blockDeviceMapping", image.disks.iter().map(disk)),
        ];
        Item { fields: vec![("image-id", image.id.into())], xml: xml.concat() }
    });
    let missing =
        |id: &str| refusal("InvalidAMIID.NotFound")(format!("The image id '[{id}]' does not exist"));
    select(request, items.collect(), &[Selector { parameter: "ImageId", field: "image-id", missing }])
}

//! EC2: routing and permissions.

mod fixed;
mod groups;
mod instances;
mod interfaces;
mod select;
mod tags;
mod template_data;
pub(crate) mod templates;
mod vpcs;

use select::{page, refusal};
pub(crate) use vpcs::delete as delete_vpc;

use crate::iam_policy::Permission;
use crate::query::{self, numbered};
use crate::state::State;
use crate::vpc;
use crate::wire::{Refusal, Reply, Request, Result, element, require};

pub(crate) const VERSION: &str = "2016-11-15";

/// Each write, the parameter that names its resource, the resource's type in an ARN, and other parameters.
const WRITES: [(&str, &str, &str, &str); 11] = [
    (
        "CreateLaunchTemplate",
        "LaunchTemplateName",
        "launch-template",
        "LaunchTemplateData VersionDescription ClientToken TagSpecification",
    ),
    (
        "CreateLaunchTemplateVersion",
        "LaunchTemplateId",
        "launch-template",
        "LaunchTemplateName LaunchTemplateData VersionDescription ClientToken",
    ),
    ("DeleteLaunchTemplate", "LaunchTemplateId", "launch-template", "LaunchTemplateName"),
    ("CreateTags", "ResourceId", "", "Tag"),
    ("DeleteTags", "ResourceId", "", "Tag"),
    ("DeleteVpc", "VpcId", "vpc", ""),
    ("DeleteSecurityGroup", "GroupId", "security-group", ""),
    ("RevokeSecurityGroupIngress", "GroupId", "security-group", "IpPermissions"),
    ("RevokeSecurityGroupEgress", "GroupId", "security-group", "IpPermissions"),
    ("DeleteNetworkInterface", "NetworkInterfaceId", "network-interface", ""),
    ("TerminateInstances", "InstanceId", "instance", ""),
];

pub(crate) fn handle(state: &mut State, request: &Request, stale: bool) -> Result<Reply> {
    let action = query::action(request);
    require!(
        request.param("Version").is_some(),
        refusal("MissingParameter"),
        "The request must contain the parameter Version"
    );
    let inert = templates::is_repeated(state.networks.of(&request.region), request);
    let result = match WRITES.iter().find(|write| write.0 == action) {
        Some((_, id, _, others)) => {
            query::check_parameters(request, &format!("{id} {others} DryRun"))?;
            let missing = refusal("MissingParameter");
            require!(!target(request).is_empty(), missing, "The request must contain the parameter {id}");
            // IAM has allowed the call by now, and that is all that a dry run tells.
            require!(
                request.param("DryRun") != Some("true"),
                |message| Refusal::new(412, "DryRunOperation", message),
                "Request would have succeeded, but DryRun flag is set."
            );
            write(state, request)?
        }
        None => vpc::read(state, stale, |state| describe(state, request))?,
    };
    let reply = Reply::xml(format!(
        "<{action}Response xmlns=\"http://ec2.amazonaws.com/doc/{VERSION}/\"><requestId>{}</requestId>\
         {result}</{action}Response>",
        state.uuid()
    ));
    Ok(Reply { inert, ..reply })
}

fn describe(state: &State, request: &Request) -> Result<String> {
    let (network, all) = (state.networks.of(&request.region), || vpc::contents(state, &request.region));
    let (set, items) = match query::action(request) {
        "DescribeVpcs" => ("vpcSet", vpcs::describe(network, request)?),
        "DescribeSubnets" => ("subnetSet", fixed::subnets(network, request)?),
        "DescribeRegions" => ("regionInfo", vpcs::regions(request)?),
        "DescribeRouteTables" => ("routeTableSet", fixed::route_tables(network, request)?),
        "DescribeSecurityGroups" => ("securityGroupInfo", groups::describe(&all(), request)?),
        "DescribeSecurityGroupVpcAssociations" => {
            ("securityGroupVpcAssociationSet", groups::associations(&all(), request)?)
        }
        "DescribeNetworkInterfaces" => ("networkInterfaceSet", interfaces::describe(&all(), request)?),
        "DescribeInstances" => ("reservationSet", instances::describe(&all(), request)?),
        "DescribeInstanceAttribute" => return instances::attribute(network, request),
        "DescribeLaunchTemplates" => ("launchTemplates", templates::describe(network, request)?),
        "DescribeLaunchTemplateVersions" => {
            ("launchTemplateVersionSet", templates::describe_versions(network, request)?)
        }
        "DescribeImages" => ("imagesSet", fixed::images(request)?),
        "DescribeInstanceTypes" => ("instanceTypeSet", fixed::instance_types(request)?),
        "DescribeKeyPairs" => ("keySet", fixed::key_pairs(state, request)?),
        action => return Err(unknown_action(action)),
    };
    page(state, request, set, items)
}

fn write(state: &mut State, request: &Request) -> Result<String> {
    let id = target(request);
    match query::action(request) {
        "CreateLaunchTemplate" => return templates::create(state, request),
        "CreateLaunchTemplateVersion" => return templates::create_version(state, request),
        "DeleteLaunchTemplate" => return templates::delete(state, request),
        "CreateTags" => tags::change(state, request, true)?,
        "DeleteTags" => tags::change(state, request, false)?,
        "DeleteVpc" => vpcs::delete(state, &request.region, id)?,
        "DeleteSecurityGroup" => groups::delete(state, request, id)?,
        "RevokeSecurityGroupIngress" => groups::revoke(state, request, id, false)?,
        "RevokeSecurityGroupEgress" => groups::revoke(state, request, id, true)?,
        "DeleteNetworkInterface" => interfaces::delete(state, &request.region, id)?,
        "TerminateInstances" => return instances::terminate(state, request),
        action => return Err(unknown_action(action)),
    }
    Ok(element("return", true))
}

fn unknown_action(action: &str) -> Refusal {
    refusal("InvalidAction")(format!("The action {action} is not valid for this web service.")).unknown()
}

/// The id that a call is about, or the first of them.
pub(crate) fn target(request: &Request) -> &str {
    let names = [
        "VpcId",
        "GroupId",
        "NetworkInterfaceId",
        "InstanceId",
        "InstanceId.1",
        "ResourceId.1",
        "LaunchTemplateId",
        "LaunchTemplateName",
    ];
    names.iter().find_map(|name| request.param(name)).unwrap_or("")
}

/// Resources are as in the service authorization reference: the calls that list take none.
pub(crate) fn permissions(request: &Request) -> Vec<Permission> {
    let action = query::action(request);
    let on = |kind: &str, id: &str| {
        Permission::new(format!("ec2:{action}"), vpc::arn("ec2", &request.region, &format!("{kind}/{id}")))
    };
    match WRITES.iter().find(|write| write.0 == action) {
        Some(("TerminateInstances", ..)) => {
            numbered(request, "InstanceId").into_iter().map(|id| on("instance", id)).collect()
        }
        // Tags on a create need CreateTags (EC2 user guide, "Grant permission to tag Amazon EC2 resources
        // during creation").
        Some(("CreateLaunchTemplate", _, kind, _)) => {
            let create = on(kind, "*");
            let tag = Permission::new("ec2:CreateTags", &create.resource);
            [create].into_iter().chain(request.param("TagSpecification.1.Tag.1.Key").map(|_| tag)).collect()
        }
        Some((_, "ResourceId", ..)) => {
            numbered(request, "ResourceId").into_iter().map(|id| on(tags::resource_type(id), id)).collect()
        }
        Some((_, _, kind, _)) => vec![on(kind, target(request))],
        None if action == "DescribeInstanceAttribute" => vec![on("instance", target(request))],
        None => vec![Permission::new(format!("ec2:{action}"), "*")],
    }
}

//! What EKS makes of a node group's launch template. Unless a rule names another source, it is from the EKS user
//! guide, "Customize managed nodes with launch templates".

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{Cx, Json, invalid, invalid_request};
use crate::ec2::templates;
use crate::iam_policy::Permission;
use crate::network::{ALL_IMAGES, ALL_TEMPLATES};
use crate::state::Failure;
use crate::sts::arn_part;
use crate::timing::Op;
use crate::vpc;
use crate::wire::{Result, require};

/// One version of a template.
pub(super) struct Chosen {
    /// As Describe shows it: both id and name, the version a number.
    pub shown: Value,
    pub data: Value,
}

impl Chosen {
    pub fn image(&self) -> Option<&str> {
        self.data["ImageId"].as_str()
    }
}

/// The version that the request names, if it names one and EKS takes it.
pub(super) fn chosen(cx: &mut Cx) -> Result<Option<Chosen>> {
    let (body, request) = (cx.body, cx.request);
    let asked = &body["launchTemplate"];
    if asked.is_null() {
        return Ok(None);
    }
    require!(
        asked["id"].is_null() != asked["name"].is_null(),
        invalid,
        "Either provide launch template ID or launch template name in the request, not both."
    );
    let all = templates::all(cx.state.networks.of(&request.region));
    let template = all.iter().find(|it| asked["id"] == it.id || asked["name"] == it.name);
    let template = template.ok_or_else(|| invalid("Launch template could not be found"))?;
    let (number, version) = template
        .version(asked["version"].or("$Default").text())
        .ok_or_else(|| invalid(format!("Launch template version {} could not be found", asked["version"])))?;
    // rancher/rancher #38704.
    let is_unseen =
        !request.direct && cx.state.spell(Op::TemplateUnseen, &format!("{}/{number}", template.id)).is_some();
    require!(!is_unseen, invalid, "Launch template could not be found");
    // scylladb/scylla-cluster-tests #12172.
    let launch = Permission::new(
        "ec2:RunInstances",
        vpc::arn("ec2", &request.region, &format!("launch-template/{}", template.id)),
    );
    require!(
        cx.state.authorize(request, cx.caller, || vec![launch]).is_ok(),
        invalid_request,
        "You are not authorized to launch instances with this launch template"
    );

    let (data, interfaces) = (&version.data, version.data["NetworkInterface"].items());
    let on_interfaces = |member: &str| interfaces.iter().any(|it| !it[member].is_null());
    for (what, is_set) in [
        ("an instance profile", !data["IamInstanceProfile"].is_null()),
        ("a subnet", on_interfaces("SubnetId")),
        ("a shutdown behavior", !data["InstanceInitiatedShutdownBehavior"].is_null()),
        ("hibernation", data["HibernationOptions"]["Configured"] == "true"),
        ("Spot options", data["InstanceMarketOptions"]["MarketType"] == "spot"),
        (
            "security groups on both the instance and an interface",
            !data["SecurityGroupId"].is_null() && on_interfaces("SecurityGroupId"),
        ),
    ] {
        require!(!is_set, invalid_request, "A node group's launch template cannot specify {what}");
    }
    let shown = json!({"name": template.name, "version": number.to_string(), "id": template.id});
    Ok(Some(Chosen { shown, data: data.clone() }))
}

/// Why nodes of this version will not launch or join. EKS reports it only when the operation ends.
pub(super) fn late_failure(cx: &Cx, template: &Chosen, ami_type: &str) -> Result<Option<Failure>> {
    // The fixed templates stand for ones that work.
    if ALL_TEMPLATES.iter().any(|fixed| template.shown["id"] == fixed.id) {
        return Ok(None);
    }
    let (data, cluster, region) = (&template.data, &cx.cluster()?.doc, &cx.request.region);
    let user_data = STANDARD.decode(data["UserData"].text()).unwrap_or_default();
    let user_data = String::from_utf8_lossy(&user_data);
    let is_in_form = match ami_type.split('_').next() {
        Some("AL2" | "AL2023") => user_data.contains("multipart/mixed"),
        Some("BOTTLEROCKET") => user_data.contains("settings") && !user_data.contains("multipart/mixed"),
        Some("WINDOWS") => user_data.contains("<powershell>") && user_data.contains("</powershell>"),
        _ => true,
    };

    let network = &cluster["resourcesVpcConfig"];
    let (own, all) = (network["clusterSecurityGroupId"].text(), vpc::contents(cx.state, region));
    let holders = std::iter::once(data).chain(data["NetworkInterface"].items());
    let groups: Vec<&str> = holders.flat_map(|it| it["SecurityGroupId"].texts()).collect();
    let exists = |id: &&str| all.iter().any(|it| it.is_group(id) && network["vpcId"] == it.vpc);
    let is_let_in = |id: &&str| {
        *id == own || all.iter().filter_map(|it| it.rule()).any(|it| it.group == own && it.peer == *id)
    };

    let image = ALL_IMAGES.iter().find(|image| template.image() == Some(image.id));
    let snapshots: &[(&str, u32)] = image.map_or(&[], |image| image.disks);
    let disks = data["BlockDeviceMapping"].items();
    let is_too_small = |disk: &Value| {
        let size = disk["Ebs"]["VolumeSize"].text().parse().unwrap_or(u32::MAX);
        snapshots.iter().any(|(device, least)| disk["DeviceName"] == *device && size < *least)
    };
    let is_far = |disk: &Value| {
        let key = disk["Ebs"]["KmsKeyId"].text();
        key.starts_with("arn:") && arn_part(key, 3) != region
    };

    let (code, message) = if !user_data.is_empty() && !is_in_form {
        (
            "Ec2LaunchTemplateInvalidConfiguration",
            "User data was not in the MIME multipart format, or the AMI's own.",
        )
    } else if !groups.iter().all(exists) {
        ("Ec2SecurityGroupNotFound", "A security group of the launch template does not exist in the VPC")
    } else if template.image().is_some() && image.is_none() {
        ("AsgInstanceLaunchFailures", "The image of the launch template does not exist")
    } else if disks.iter().any(is_too_small) {
        // EC2 API reference, LaunchTemplateEbsBlockDeviceRequest.
        ("AsgInstanceLaunchFailures", "A volume is smaller than its snapshot")
    } else if disks.iter().any(is_far) {
        // hashicorp/terraform-provider-aws #39904 has the text for a key that cannot be used.
        (
            "AsgInstanceLaunchFailures",
            "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state",
        )
    } else if (!groups.is_empty() && !groups.iter().any(is_let_in))
        || (template.image().is_some() && !user_data.contains(cluster["endpoint"].text()))
    {
        // EKS adds its security group only to a template with none, and its user data only to one with no AMI.
        Op::NodegroupCreate.usual_failure()
    } else {
        return Ok(None);
    };
    Ok(Some(Failure { code: code.into(), message: message.into() }))
}

//! The EKS operations that the simulator knows, and the input that each takes.

use serde_json::{Value, json};

use super::{
    Cx, Json, Kind, access, addon, capability, catalog, children, cluster, cluster_update, fargate,
    identity_provider, insights, invalid, nodegroup, nodegroup_update, pod_identity, tags, update, versions,
};
use crate::network::partition;
use crate::wire::{Refusal, Request, Result, decode, require};

type Handler = fn(&mut Cx) -> Result<Value>;

pub(super) struct Route {
    pub name: &'static str,
    /// The method and the path, with `*` for a variable.
    pattern: &'static str,
    /// The members of the body, or of the query where the method has no body.
    input: &'static str,
    pub handler: Handler,
}

const fn route(name: &'static str, pattern: &'static str, input: &'static str, handler: Handler) -> Route {
    Route { name, pattern, input, handler }
}

#[rustfmt::skip]
const ROUTES: &[Route] = &[
    route("CreateCluster", "POST /clusters",
        "name version roleArn resourcesVpcConfig kubernetesNetworkConfig logging tags encryptionConfig accessConfig \
         bootstrapSelfManagedAddons upgradePolicy zonalShiftConfig remoteNetworkConfig computeConfig storageConfig \
         deletionProtection controlPlaneScalingConfig kubeApiServerConfig kubeSchedulerConfig \
         kubeControllerManagerConfig", cluster::create),
    route("ListClusters", "GET /clusters", "include", cluster::list),
    route("DescribeCluster", "GET /clusters/*", "", cluster::describe),
    route("DeleteCluster", "DELETE /clusters/*", "", cluster::delete),
    route("UpdateClusterConfig", "POST /clusters/*/update-config",
        "resourcesVpcConfig logging accessConfig upgradePolicy zonalShiftConfig computeConfig kubernetesNetworkConfig \
         storageConfig remoteNetworkConfig deletionProtection controlPlaneScalingConfig kubeApiServerConfig \
         kubeSchedulerConfig kubeControllerManagerConfig", cluster_update::config),
    route("UpdateClusterVersion", "POST /clusters/*/updates", "version force rollbackConfig", cluster_update::version),
    route("AssociateEncryptionConfig", "POST /clusters/*/encryption-config/associate", "encryptionConfig",
        cluster_update::encryption),
    route("ListIdentityProviderConfigs", "GET /clusters/*/identity-provider-configs", "", identity_provider::list),
    route("AssociateIdentityProviderConfig", "POST /clusters/*/identity-provider-configs/associate", "oidc tags",
        identity_provider::associate),
    route("DescribeIdentityProviderConfig", "POST /clusters/*/identity-provider-configs/describe",
        "identityProviderConfig", identity_provider::describe),
    route("DisassociateIdentityProviderConfig", "POST /clusters/*/identity-provider-configs/disassociate",
        "identityProviderConfig", identity_provider::disassociate),
    route("ListUpdates", "GET /clusters/*/updates", "nodegroupName addonName capabilityName", update::list),
    route("DescribeUpdate", "GET /clusters/*/updates/*", "nodegroupName addonName capabilityName", update::describe),
    route("DescribeClusterVersions", "GET /cluster-versions",
        "clusterType defaultOnly includeAll clusterVersions status versionStatus", versions::describe),
    route("ListInsights", "POST /clusters/*/insights", "filter maxResults nextToken", insights::list),
    route("DescribeInsight", "GET /clusters/*/insights/*", "", insights::describe),
    route("StartInsightsRefresh", "POST /clusters/*/insights-refresh", "", insights::start_refresh),
    route("DescribeInsightsRefresh", "GET /clusters/*/insights-refresh", "", insights::describe_refresh),

    route("CreateFargateProfile", "POST /clusters/*/fargate-profiles",
        "fargateProfileName podExecutionRoleArn subnets selectors tags", fargate::create),
    route("ListFargateProfiles", "GET /clusters/*/fargate-profiles", "",
        |cx| children::list(cx, Kind::Profile, "fargateProfileNames")),
    route("DescribeFargateProfile", "GET /clusters/*/fargate-profiles/*", "", |cx| children::describe(cx, Kind::Profile)),
    route("DeleteFargateProfile", "DELETE /clusters/*/fargate-profiles/*", "", fargate::delete),

    route("CreateAccessEntry", "POST /clusters/*/access-entries", "principalArn type username kubernetesGroups tags",
        access::create),
    route("ListAccessEntries", "GET /clusters/*/access-entries", "associatedPolicyArn", access::list),
    route("DescribeAccessEntry", "GET /clusters/*/access-entries/*", "", access::describe),
    route("UpdateAccessEntry", "POST /clusters/*/access-entries/*", "username kubernetesGroups", access::update),
    route("DeleteAccessEntry", "DELETE /clusters/*/access-entries/*", "", access::delete),
    route("AssociateAccessPolicy", "POST /clusters/*/access-entries/*/access-policies", "policyArn accessScope",
        access::associate),
    route("ListAssociatedAccessPolicies", "GET /clusters/*/access-entries/*/access-policies", "", access::list_associated),
    route("DisassociateAccessPolicy", "DELETE /clusters/*/access-entries/*/access-policies/*", "", access::disassociate),
    route("ListAccessPolicies", "GET /access-policies", "", access::list_policies),

    route("CreateNodegroup", "POST /clusters/*/node-groups",
        "nodegroupName nodeRole subnets scalingConfig instanceTypes amiType capacityType diskSize remoteAccess labels \
         taints tags launchTemplate updateConfig nodeRepairConfig warmPoolConfig version releaseVersion",
        nodegroup::create),
    route("UpdateNodegroupConfig", "POST /clusters/*/node-groups/*/update-config",
        "scalingConfig labels taints updateConfig nodeRepairConfig warmPoolConfig", nodegroup_update::config),
    route("UpdateNodegroupVersion", "POST /clusters/*/node-groups/*/update-version",
        "version releaseVersion launchTemplate force", nodegroup_update::version),
    route("DeleteNodegroup", "DELETE /clusters/*/node-groups/*", "", nodegroup::delete),
    route("ListNodegroups", "GET /clusters/*/node-groups", "", |cx| children::list(cx, Kind::Nodegroup, "nodegroups")),
    route("DescribeNodegroup", "GET /clusters/*/node-groups/*", "", |cx| children::describe(cx, Kind::Nodegroup)),

    route("ListAddons", "GET /clusters/*/addons", "", |cx| children::list(cx, Kind::Addon, "addons")),
    route("CreateAddon", "POST /clusters/*/addons",
        "addonName addonVersion serviceAccountRoleArn resolveConflicts configurationValues podIdentityAssociations \
         namespaceConfig tags", addon::create),
    route("DescribeAddon", "GET /clusters/*/addons/*", "", addon::describe),
    route("UpdateAddon", "POST /clusters/*/addons/*/update",
        "addonVersion serviceAccountRoleArn resolveConflicts configurationValues podIdentityAssociations", addon::update),
    route("DeleteAddon", "DELETE /clusters/*/addons/*", "preserve", addon::delete),
    route("DescribeAddonVersions", "GET /addons/supported-versions", "addonName kubernetesVersion",
        catalog::describe_versions),
    route("DescribeAddonConfiguration", "GET /addons/configuration-schemas", "addonName addonVersion",
        catalog::describe_configuration),

    route("CreatePodIdentityAssociation", "POST /clusters/*/pod-identity-associations",
        "serviceAccount namespace roleArn targetRoleArn disableSessionTags policy tags", pod_identity::create),
    route("ListPodIdentityAssociations", "GET /clusters/*/pod-identity-associations", "namespace serviceAccount",
        pod_identity::list),
    route("DescribePodIdentityAssociation", "GET /clusters/*/pod-identity-associations/*", "",
        |cx| children::describe(cx, Kind::Association)),
    route("UpdatePodIdentityAssociation", "POST /clusters/*/pod-identity-associations/*",
        "roleArn targetRoleArn disableSessionTags policy", pod_identity::update),
    route("DeletePodIdentityAssociation", "DELETE /clusters/*/pod-identity-associations/*", "", pod_identity::delete),

    route("CreateCapability", "POST /clusters/*/capabilities",
        "capabilityName type roleArn configuration deletePropagationPolicy tags", capability::create),
    route("ListCapabilities", "GET /clusters/*/capabilities", "", capability::list),
    route("DescribeCapability", "GET /clusters/*/capabilities/*", "", |cx| children::describe(cx, Kind::Capability)),
    route("UpdateCapability", "POST /clusters/*/capabilities/*", "roleArn configuration deletePropagationPolicy",
        capability::update),
    route("DeleteCapability", "DELETE /clusters/*/capabilities/*", "", capability::delete),

    route("TagResource", "POST /tags/*", "tags", tags::tag),
    route("UntagResource", "DELETE /tags/*", "tagKeys", tags::untag),
    route("ListTagsForResource", "GET /tags/*", "", tags::list),
];

/// The request's route and the variables in its path.
pub(super) fn find(request: &Request) -> Option<(&'static Route, [String; 3])> {
    let segments: Vec<_> = request.path.split('/').collect();
    ROUTES.iter().find_map(|route| {
        let (method, pattern) = route.pattern.split_once(' ')?;
        let pairs = || pattern.split('/').zip(&segments);
        let fits = method == request.method
            && pattern.split('/').count() == segments.len()
            && pairs().all(|(wanted, found)| wanted == *found || (wanted == "*" && !found.is_empty()));
        let mut variables = pairs().filter(|(wanted, _)| *wanted == "*").map(|(_, found)| decode(found));
        fits.then(|| (route, std::array::from_fn(|_| variables.next().unwrap_or_default())))
    })
}

pub(crate) fn identify(request: &Request) -> (String, String) {
    let Some((route, path)) = find(request) else {
        return ("Unknown".into(), format!("{} {}", request.method, request.path));
    };
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let child = route.created_name(&body).or(identity_provider::name_in(&body)).unwrap_or(&path[1]);
    let parts: Vec<_> = [path[0].as_str(), child].into_iter().filter(|part| !part.is_empty()).collect();
    (route.name.into(), parts.join("/"))
}

impl Route {
    /// Only commercial regions have capabilities (eksctl #8630).
    pub fn exists_in(&self, region: &str) -> bool {
        !self.pattern.contains("/capabilities") || partition(region) == "aws"
    }

    /// A create names its resource in the body, by the first member of its input.
    pub fn created_name<'a>(&self, body: &'a Value) -> Option<&'a str> {
        if self.name == "AssociateIdentityProviderConfig" {
            return identity_provider::name_in(body);
        }
        let member = self.input.split(' ').next().filter(|_| self.name.starts_with("Create"))?;
        Some(body[member].text())
    }

    /// The body, once it and the query hold only what this operation takes.
    pub fn read_input(&self, request: &Request) -> Result<Value> {
        let takes = |name: &str| self.input.split_whitespace().any(|member| member == name);
        let has_body = request.method == "POST";
        for (name, _) in &request.query {
            let general = name == "maxResults" || name == "nextToken" || name.starts_with("X-Amz-");
            require!(
                general || (!has_body && takes(name)),
                unknown_input,
                "{} takes no parameter {name}",
                self.name
            );
        }
        if !has_body || request.body.is_empty() {
            return Ok(json!({}));
        }
        let body: Value =
            serde_json::from_slice(&request.body).map_err(|error| malformed(error.to_string()))?;
        let members = body.as_object().ok_or_else(|| malformed("The body is not an object".into()))?;
        for (name, value) in members {
            require!(
                name == "clientRequestToken" || takes(name),
                unknown_input,
                "{} takes no member {name}",
                self.name
            );
            let is_structure = name.ends_with("Config") && name != "encryptionConfig"
                || ["tags", "labels", "logging", "upgradePolicy", "launchTemplate"].contains(&name.as_str());
            require!(
                !is_structure || value.is_object() || value.is_null(),
                malformed,
                "{name} is not an object"
            );
        }
        Ok(body)
    }
}

fn unknown_input(message: String) -> Refusal {
    invalid(message).unknown()
}

fn malformed(message: String) -> Refusal {
    Refusal::new(400, "SerializationException", message)
}

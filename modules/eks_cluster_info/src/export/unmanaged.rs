//! What a cluster can hold that no module manages. The export can only name it.

use converge_common::{Fact, Result};
use converge_eks::{Eks, Resource};
use futures_util::future::try_join;
use serde::Deserialize;

pub struct Unmanaged {
    capabilities: Fact<Vec<(Resource, Capability)>>,
    identity_providers: Fact<Vec<IdentityProvider>>,
}

#[derive(Deserialize)]
struct Capability {
    role_arn: Option<String>,
}

#[derive(Deserialize)]
struct IdentityProvider {
    name: String,
}

impl Unmanaged {
    pub async fn read(eks: &Eks, cluster: &str) -> Result<Self> {
        let capabilities = eks.capabilities(cluster);
        let request = eks.sdk.list_identity_provider_configs().cluster_name(cluster);
        let send = |token| request.clone().set_next_token(token).send();
        let providers = eks.list("ListIdentityProviderConfigs", "identity_provider_configs", send);
        let (capabilities, identity_providers) =
            try_join(async { Fact::from_optional_lookup(Box::pin(capabilities).await) }, async {
                Fact::from_optional_lookup(Box::pin(providers).await)
            })
            .await?;
        Ok(Self { capabilities, identity_providers })
    }

    /// EKS makes an access entry for the role of each capability.
    pub fn is_capability_role(&self, principal: &str) -> bool {
        let mut capabilities = self.capabilities.known().into_iter().flatten();
        capabilities.any(|(_, capability)| capability.role_arn.as_deref() == Some(principal))
    }

    pub fn warn(&self, warnings: &mut Vec<String>) {
        let capabilities = self.capabilities.if_permitted((), "eks", "capabilities", warnings);
        let providers = self.identity_providers.if_permitted((), "eks", "identity providers", warnings);
        let capabilities = capabilities.ok().flatten().into_iter().flatten().map(|(it, _)| it.to_string());
        let providers = providers.ok().flatten().into_iter().flatten();
        for what in capabilities.chain(providers.map(|it| format!("identity provider {}", it.name))) {
            warnings.push(format!("the export leaves out {what}, which no module manages"));
        }
    }
}

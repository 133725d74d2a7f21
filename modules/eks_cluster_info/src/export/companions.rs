//! The tasks for capabilities and identity providers.

use converge_eks::{Cluster, Status};
use eks_capability::EksCapability;
use eks_identity_provider::IdentityProvider;
use serde_json::{Value, json};

use super::task::{Draft, Export};
use crate::contents::Contents;

pub fn add_capabilities(cluster: &Cluster, contents: &Contents, export: &mut Export) {
    let listed = contents.capabilities.if_permitted((), "eks", "capabilities", &mut export.warnings);
    let Ok(Some(capabilities)) = listed else { return };
    export.platform.insert("capabilities".to_owned(), json!([]));
    for (resource, capability) in capabilities {
        let lifecycle = &capability.lifecycle;
        if lifecycle.is_deleting() || lifecycle.has_failed() {
            export.warnings.push(format!("the export leaves out {resource}, which is {}", lifecycle.status));
            continue;
        }
        export.add::<EksCapability>(Draft {
            subject: resource.to_string(),
            section: "capabilities",
            arguments: named(cluster, &capability.capability_name, json!(capability.settings.normalised())),
            described: &capability.fields,
            covered: &["capability_name", "arn", "version", "configuration"],
            wait: true,
        });
    }
}

pub fn add_identity_providers(cluster: &Cluster, contents: &Contents, export: &mut Export) {
    let listed =
        contents.identity_providers.if_permitted((), "eks", "identity providers", &mut export.warnings);
    let Ok(Some(providers)) = listed else { return };
    export.platform.insert("identity_providers".to_owned(), json!([]));
    for provider in providers {
        let subject = format!("identity provider {}", provider.name);
        if provider.status == Status::Deleting {
            export.warnings.push(format!("the export leaves out {subject}, which is {}", provider.status));
            continue;
        }
        export.add::<IdentityProvider>(Draft {
            subject,
            section: "identity_providers",
            arguments: named(cluster, &provider.name, json!(provider.settings)),
            described: &provider.fields,
            covered: &["identity_provider_config_name", "identity_provider_config_arn"],
            wait: true,
        });
    }
}

fn named(cluster: &Cluster, name: &str, settings: Value) -> Value {
    let mut arguments = converge_common::fields::of(json!({"cluster_name": cluster.name, "name": name}));
    arguments.extend(converge_common::fields::of(settings));
    arguments.into()
}

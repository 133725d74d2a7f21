//! A group's `launch_settings` in results and exports.

use converge_common::aws::Aws;
use converge_common::{Fields, Result};
use converge_eks::Cluster;
use converge_eks::child::{Child, Observed, STAND_IN_TAG};
use serde_json::{Value, json};

use super::facts::Own;
use super::settings::Launch;
use super::{data, templates};
use crate::group::Nodegroup;
use crate::settings::Settings;

/// The settings of the node group `name`, if it runs a template of ours. Any other group costs no request.
pub async fn find_launch(
    aws: &Aws,
    cluster: &Cluster,
    name: &str,
    group: &Child<Settings>,
) -> Result<Option<Launch>> {
    let name = group.tags.get(STAND_IN_TAG).map_or(name, String::as_str);
    let template = group.settings.launch_template.as_ref();
    let template = template.filter(|it| it.name == Some(templates::name(&cluster.name, name)));
    let Some(version) = template.and_then(|it| it.version.clone()) else { return Ok(None) };
    let own = Own::read(aws, &cluster.name, name, &[version]).await?;
    Ok(launch_of(&own, &group.settings, Some(cluster)))
}

/// The settings of the observed group, if its template is ours and was read.
pub fn observed(have: &Observed<Nodegroup>) -> Option<Launch> {
    let cluster = have.cluster.known()?.as_ref();
    launch_of(have.facts.launch.own.known()?, &have.resource.as_ref()?.settings, cluster)
}

fn launch_of(own: &Own, group: &Settings, cluster: Option<&Cluster>) -> Option<Launch> {
    let (ours, used) = (own.ours()?, group.launch_template.as_ref()?);
    let version = own.version(used.version.as_ref()?).filter(|_| used.id.as_ref() == Some(&ours.id))?;
    let ami_type = if group.has_own_ami() { version.ami_type.as_deref()? } else { group.ami_type() };
    data::read(&version.data, ami_type, cluster).ok()
}

impl Launch {
    /// Adds `launch_settings` to a group's fields, with the user data masked.
    pub fn add_to_result(&self, fields: &mut Fields) {
        fields.insert("launch_settings".to_owned(), json!(self.settings));
    }

    /// Makes exported arguments state the settings in the place of the template. Returns whether they now hold
    /// user data, which may be a secret.
    pub fn add_to_task(&self, arguments: &mut Value) -> bool {
        arguments["launch_template"] = Value::Null;
        arguments["ami_type"] = json!(self.ami_type);
        arguments["launch_settings"] = json!(self.settings);
        if let Some(text) = &self.settings.user_data {
            arguments["launch_settings"]["user_data"] = json!(text);
        }
        self.settings.user_data.is_some()
    }
}

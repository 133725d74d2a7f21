//! Launch templates. The calls and the error codes are from the EC2 API reference.

use serde::Serialize;
use serde_json::{Value, json};

use super::select::{Item, Selector, refusal, select, tag_fields, tag_set};
use super::{tags, template_data};
use crate::network::ALL_TEMPLATES;
use crate::query::{Tags, numbered};
use crate::state::State;
use crate::timing::Op;
use crate::vpc::{self, Network};
use crate::wire::{Refusal, Request, Result, element, require};

#[derive(Clone, Serialize)]
pub(crate) struct Template {
    pub id: String,
    pub name: String,
    pub tags: Tags,
    /// The first is the default.
    pub versions: Vec<Version>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Version {
    pub description: String,
    pub data: Value,
    #[serde(skip)]
    token: Option<String>,
}

impl Template {
    /// The version that `$Latest`, `$Default` or a number stands for, with its number.
    pub fn version(&self, asked: &str) -> Option<(usize, &Version)> {
        let number = match asked {
            "$Latest" => self.versions.len(),
            "$Default" => 1,
            number => number.parse().ok()?,
        };
        Some((number, self.versions.get(number.checked_sub(1)?)?))
    }

    fn item(&self, rest: &str) -> Item {
        let mut fields =
            vec![("launch-template-id", self.id.clone()), ("launch-template-name", self.name.clone())];
        fields.extend(tag_fields(&self.tags));
        Item {
            fields,
            xml: element("launchTemplateId", &self.id) + &element("launchTemplateName", &self.name) + rest,
        }
    }

    fn summary(&self) -> Item {
        let numbers =
            element("defaultVersionNumber", 1) + &element("latestVersionNumber", self.versions.len());
        self.item(&(numbers + &tag_set(&self.tags)))
    }

    fn version_item(&self, number: usize) -> Item {
        let Version { description, data, .. } = &self.versions[number - 1];
        self.item(&format!(
            "{}{}{}<launchTemplateData>{}</launchTemplateData>",
            element("versionNumber", number),
            element("versionDescription", description),
            element("defaultVersion", number == 1),
            template_data::xml(data, true)
        ))
    }
}

/// The fixed templates, and those that were made.
pub(crate) fn all(network: &Network) -> Vec<Template> {
    let fixed = ALL_TEMPLATES.iter().map(|fixed| {
        let data = fixed.image.map_or(json!({}), |image| json!({"ImageId": image}));
        let versions = vec![Version { description: String::new(), data, token: None }; fixed.latest as usize];
        Template { id: fixed.id.into(), name: fixed.name.into(), tags: Tags::new(), versions }
    });
    fixed.chain(network.templates.values().cloned()).collect()
}

fn no_such_id(id: &str) -> Refusal {
    let message = format!("The specified launch template, with template ID {id}, does not exist.");
    refusal("InvalidLaunchTemplateId.NotFound")(message)
}

fn no_such_name(name: &str) -> Refusal {
    let message = format!("The specified launch template, with template name {name}, does not exist.");
    refusal("InvalidLaunchTemplateName.NotFoundException")(message)
}

fn named(network: &Network, request: &Request) -> Result<Template> {
    let mut all = all(network).into_iter();
    match (request.param("LaunchTemplateId"), request.param("LaunchTemplateName")) {
        (Some(id), None) => all.find(|it| it.id == id).ok_or_else(|| no_such_id(id)),
        (None, Some(name)) => all.find(|it| it.name == name).ok_or_else(|| no_such_name(name)),
        _ => Err(refusal("InvalidParameterCombination")(
            "Give a launch template ID or a name, not both.".into(),
        )),
    }
}

/// The template that a write names.
fn stored(network: &Network, request: &Request) -> Result<Template> {
    let template = named(network, request)?;
    require!(
        network.templates.contains_key(&template.name),
        |message| refusal("InvalidParameterValue")(message).unknown(),
        "The simulator cannot change its fixed launch templates"
    );
    Ok(template)
}

pub(super) fn describe(network: &Network, request: &Request) -> Result<Vec<Item>> {
    let selectors = [
        Selector { parameter: "LaunchTemplateId", field: "launch-template-id", missing: no_such_id },
        Selector { parameter: "LaunchTemplateName", field: "launch-template-name", missing: no_such_name },
    ];
    select(request, all(network).iter().map(Template::summary).collect(), &selectors)
}

pub(super) fn describe_versions(network: &Network, request: &Request) -> Result<Vec<Item>> {
    let template = named(network, request)?;
    let mut numbers = vec![];
    for asked in numbered(request, "LaunchTemplateVersion") {
        let message = format!("Could not find launch template version {asked} for template {}", template.id);
        let found = template.version(asked);
        numbers.push(found.ok_or_else(|| refusal("InvalidLaunchTemplateId.VersionNotFound")(message))?.0);
    }
    if numbers.is_empty() {
        numbers.extend((1..=template.versions.len()).rev());
    }
    select(request, numbers.into_iter().map(|number| template.version_item(number)).collect(), &[])
}

fn new_version(request: &Request) -> Result<Version> {
    let (description, token) =
        (request.param("VersionDescription").unwrap_or(""), request.param("ClientToken"));
    require!(
        description.len() <= 255 && token.is_none_or(|token| token.len() <= 128),
        refusal("InvalidParameterValue"),
        "A version's description has at most 255 characters, and a client token at most 128"
    );
    Ok(Version {
        description: description.into(),
        data: template_data::parse(request)?,
        token: token.map(Into::into),
    })
}

/// The number of the version that an earlier request with the same token made (EC2 developer guide, "Ensuring
/// idempotency in Amazon EC2 API requests").
fn made_before(template: &Template, new: &Version) -> Result<Option<usize>> {
    let Some(at) = template.versions.iter().position(|old| new.token.is_some() && old.token == new.token)
    else {
        return Ok(None);
    };
    require!(
        template.versions[at].data == new.data,
        refusal("IdempotentParameterMismatch"),
        "The client token was used with other parameters"
    );
    Ok(Some(at + 1))
}

/// Whether the request has a client token that has made a version already.
pub(super) fn is_repeated(network: &Network, request: &Request) -> bool {
    let mut versions = network.templates.values().flat_map(|template| &template.versions);
    request.param("ClientToken").is_some_and(|token| versions.any(|it| it.token.as_deref() == Some(token)))
}

fn store(state: &mut State, region: &str, template: &Template) {
    state.open_spell(Op::TemplateUnseen, &format!("{}/{}", template.id, template.versions.len()));
    vpc::change(state, region).templates.insert(template.name.clone(), template.clone());
}

pub(super) fn create(state: &mut State, request: &Request) -> Result<String> {
    let (name, version) = (request.param("LaunchTemplateName").unwrap_or(""), new_version(request)?);
    require!(
        (3..=128).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "().-/_".contains(c)),
        refusal("InvalidLaunchTemplateName.MalformedException"),
        "A launch template name must be between 3 and 128 characters, and may contain letters, numbers, and the \
         following characters: - ( ) . / _."
    );
    let given = tags::given(request, "TagSpecification.1.Tag")?;
    require!(
        given.len() <= 50
            && (given.is_empty()
                || request.param("TagSpecification.1.ResourceType") == Some("launch-template")),
        refusal("InvalidParameterValue"),
        "A launch template takes at most 50 tags, of the resource type launch-template"
    );
    let template = match all(state.networks.of(&request.region)).into_iter().find(|it| it.name == name) {
        Some(existing) => {
            require!(
                made_before(&existing, &version)?.is_some(),
                refusal("InvalidLaunchTemplateName.AlreadyExistsException"),
                "Launch template name already in use."
            );
            existing
        }
        None => {
            let tags =
                given.into_iter().map(|(key, value)| (key.into(), value.unwrap_or("").into())).collect();
            let new = Template {
                id: format!("lt-0{}", state.hex(16)),
                name: name.into(),
                tags,
                versions: vec![version],
            };
            store(state, &request.region, &new);
            new
        }
    };
    Ok(format!("<launchTemplate>{}</launchTemplate>", template.summary().xml))
}

/// Without `SourceVersion`, a version holds only what the request gives.
pub(super) fn create_version(state: &mut State, request: &Request) -> Result<String> {
    let (mut template, version) =
        (stored(state.networks.of(&request.region), request)?, new_version(request)?);
    let number = match made_before(&template, &version)? {
        Some(number) => number,
        None => {
            template.versions.push(version);
            store(state, &request.region, &template);
            template.versions.len()
        }
    };
    Ok(format!("<launchTemplateVersion>{}</launchTemplateVersion>", template.version_item(number).xml))
}

/// EC2 deletes a template whoever uses it.
pub(super) fn delete(state: &mut State, request: &Request) -> Result<String> {
    let template = stored(state.networks.of(&request.region), request)?;
    vpc::change(state, &request.region).templates.remove(&template.name);
    Ok(format!("<launchTemplate>{}</launchTemplate>", template.summary().xml))
}

//! Rivals that add their own statement, policy, client id or tag to a role or an OIDC provider.

use converge_e2e::{Value, World, json};

use super::successor;
use crate::sweep::rival::Rival;
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::{PROVIDER, State};

const THEIR_POLICY: &str = "arn:aws:iam::123456789012:policy/rival";

pub fn is_iam(subject: &str) -> bool {
    subject == PROVIDER || subject.starts_with("role/")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Makes a call about a role or a provider as the state describes it, and says whether IAM accepted it.
fn call(world: &World, resource: &Value, action: &str, fields: &[(&str, &str)]) -> bool {
    let target = match resource.get("url") {
        Some(_) => ("OpenIDConnectProviderArn", text(&resource["arn"])),
        None => ("RoleName", text(&resource["name"])),
    };
    !resource.is_null() && world.try_iam(action, &[&[target], fields].concat()).is_ok()
}

fn add_tag(world: &World, resource: &Value) -> bool {
    let action = if resource.get("url").is_some() { "TagOpenIDConnectProvider" } else { "TagRole" };
    call(world, resource, action, &[("Tags.member.1.Key", "rival"), ("Tags.member.1.Value", "1")])
}

fn attach_policy(world: &World, role: &Value) -> bool {
    world.add_managed_policy(THEIR_POLICY);
    call(world, role, "AttachRolePolicy", &[("PolicyArn", THEIR_POLICY)])
}

fn add_statement(world: &World, role: &Value) -> bool {
    let mut trust = role["trust"].clone();
    let mut statements = match &trust["Statement"] {
        Value::Array(statements) => statements.clone(),
        one => vec![one.clone()],
    };
    statements.push(json!({
        "Sid": "rival", "Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"},
        "Action": "sts:AssumeRole",
    }));
    trust["Statement"] = statements.into();
    call(world, role, "UpdateAssumeRolePolicy", &[("PolicyDocument", &trust.to_string())])
}

fn add_client(world: &World, provider: &Value) -> bool {
    call(world, provider, "AddClientIDToOpenIDConnectProvider", &[("ClientID", "rival")])
}

fn add_to_profile(world: &World, role: &Value) -> bool {
    role["name"].as_str().map(|name| world.add_instance_profile("rival", name)).is_some()
}

pub fn rivals(scenario: &Scenario) -> Vec<Rival> {
    let Some(subject) = scenario.subject().filter(|subject| is_iam(subject)) else { return Vec::new() };
    // The first of those reads describes the resource itself.
    let (args, described) = (&scenario.args, &successor::reads(scenario)[..1]);
    let rival = |name, seen_by: &[&'static str], act: fn(&World, &Value) -> bool| {
        let resource = subject.clone();
        Rival::new(name, seen_by, move |world| act(world, State::of(world).get(&resource))).touching(&subject)
    };
    // What it adds has "rival" in its name. If the task purges that kind of thing, the task names it.
    let kept_in = |rival: Rival, member: &'static str, is_purged: bool| {
        let name = subject.clone();
        rival.contesting(is_purged).loses(move |scene| {
            let is_there = scene.end.get(&name)[member].to_string().contains("rival");
            (!is_there && !is_purged).then(|| format!("{name} lacks its part of `{member}`"))
        })
    };
    let statement = rival("adds its statement", described, add_statement);
    let statement = kept_in(statement.undone_by(&["UpdateAssumeRolePolicy"]), "trust", false);
    let purges_tags = !args["tags"].is_null() && args["purge_tags"] == true;
    let tag = kept_in(rival("adds its tag", described, add_tag).narrow(), "tags", purges_tags);
    let policy = rival("attaches its policy", &["ListAttachedRolePolicies"], attach_policy).narrow();
    match (subject == PROVIDER, scenario.removes()) {
        (true, true) => Vec::new(),
        (true, false) => {
            vec![tag, kept_in(rival("adds its client id", described, add_client), "clientIds", false)]
        }
        (false, false) => vec![tag, statement, kept_in(policy, "attached", args["purge_policies"] == true)],
        (false, true) => {
            let name = subject.clone();
            let profile =
                rival("puts it in an instance profile", &["ListInstanceProfilesForRole"], add_to_profile);
            let profile = profile.may_cause(&["refused"]).loses(move |scene| {
                let policies =
                    |state: &State| ["attached", "inline"].map(|kind| state.get(&name)[kind].clone());
                (policies(scene.left) != policies(scene.end))
                    .then(|| format!("{name} lost a policy while in use"))
            });
            vec![policy, profile, statement]
        }
    }
}

/// Deletes `existing`, if there is one, and makes a role or a provider like `model`.
pub fn remake(world: &World, subject: &str, model: &Value) {
    let state = State::of(world);
    let existing = state.get(subject);
    if subject == PROVIDER {
        call(world, existing, "DeleteOpenIDConnectProvider", &[]);
        world.create_oidc_provider(&format!("https://{}", text(&model["url"])), &["rival"]);
    } else {
        for arn in existing["attached"].as_array().into_iter().flatten() {
            call(world, existing, "DetachRolePolicy", &[("PolicyArn", text(arn))]);
        }
        for (name, _) in existing["inline"].as_object().into_iter().flatten() {
            call(world, existing, "DeleteRolePolicy", &[("PolicyName", name)]);
        }
        call(world, existing, "DeleteRole", &[]);
        world.create_role(text(&model["name"]), &model["trust"]);
        attach_policy(world, State::of(world).get(subject));
    }
}

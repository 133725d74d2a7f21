//! OpenID Connect providers. The constraints are those of IAM's API model.

use super::call::{Answer, Cx, Keys, already_exists, constrain, invalid_input, no_such_entity, within};
use super::store::Provider;
use crate::query::{self, Tags, numbered, tag_members};
use crate::sts::arn_part;
use crate::timing::Op;
use crate::wire::{Result, element, require, timestamp};

fn named<'a>(cx: &'a mut Cx) -> Result<&'a mut Provider> {
    let arn = cx.required("OpenIDConnectProviderArn")?;
    require!(arn_part(arn, 5).starts_with("oidc-provider/"), invalid_input, "Invalid resource type in ARN");
    let visible = arn_part(arn, 4) == cx.caller.account && !cx.lags(Op::ProviderUnseen, arn);
    let provider = cx.state.iam.providers.get_mut(arn).filter(|_| visible);
    provider.ok_or_else(|| no_such_entity(format!("OpenIDConnect Provider not found for arn {arn}")))
}

fn of_account<'a>(cx: &'a Cx) -> impl Iterator<Item = &'a String> {
    cx.state.iam.providers.keys().filter(|arn| arn_part(arn, 4) == cx.caller.account)
}

pub(super) fn create(cx: &mut Cx) -> Answer {
    let url = cx.required("Url")?;
    constrain("url", url.len() <= 255, "have length less than or equal to 255")?;
    let rest = url.strip_prefix("https://").filter(|rest| !rest.is_empty() && !rest.contains('?'));
    let rest = rest.ok_or_else(|| invalid_input("Invalid Open ID Connect Provider URL".into()))?;
    let owned = |name| numbered(cx.request, name).into_iter().map(String::from);
    let mut provider = Provider {
        arn: cx.arn_of(&format!("oidc-provider/{rest}")),
        url: rest.into(),
        client_ids: owned("ClientIDList.member").collect(),
        thumbprints: owned("ThumbprintList.member").collect(),
        created_at: cx.state.creation_time(),
        tags: Tags::new(),
    };
    constrain(
        "thumbprintList",
        provider.thumbprints.iter().all(|print| print.len() == 40),
        "have length 40",
    )?;
    // IAM fetches a thumbprint itself when it is given none.
    if provider.thumbprints.is_empty() {
        provider.thumbprints.push("0123456789".repeat(4));
    }
    Keys::Exact.tag(cx.request, &mut provider.tags)?;
    let arn = provider.arn.clone();
    require!(
        !cx.state.iam.providers.contains_key(&arn),
        already_exists,
        "Provider with url {url} already exists."
    );
    within("OpenIdConnectProvidersPerAccount", 100, of_account(cx).count() + 1)?;
    let tags = query::list("Tags", tag_members(&provider.tags));
    cx.state.iam.providers.insert(arn.clone(), provider);
    cx.open_spell(Op::ProviderUnseen, &arn);
    Ok(Some(element("OpenIDConnectProviderArn", arn) + &tags))
}

pub(super) fn get(cx: &mut Cx) -> Answer {
    let provider = named(cx)?;
    let xml = [
        element("Url", &provider.url),
        element("CreateDate", timestamp(provider.created_at)),
        query::texts("ClientIDList", &provider.client_ids),
        query::texts("ThumbprintList", &provider.thumbprints),
        query::list("Tags", tag_members(&provider.tags)),
    ];
    Ok(Some(xml.concat()))
}

pub(super) fn list(cx: &mut Cx) -> Answer {
    Ok(Some(query::list("OpenIDConnectProviderList", of_account(cx).map(|arn| element("Arn", arn)))))
}

/// Roles that trust the provider do not stand in the way.
pub(super) fn delete(cx: &mut Cx) -> Answer {
    let arn = named(cx)?.arn.clone();
    cx.state.iam.providers.remove(&arn);
    Ok(None)
}

pub(super) fn add_client(cx: &mut Cx) -> Answer {
    let (id, provider) = (cx.required("ClientID")?, named(cx)?);
    provider.client_ids.insert(id.into());
    within("ClientIdsPerOpenIdConnectProvider", 100, provider.client_ids.len())?;
    Ok(None)
}

pub(super) fn remove_client(cx: &mut Cx) -> Answer {
    let id = cx.required("ClientID")?;
    named(cx)?.client_ids.remove(id);
    Ok(None)
}

pub(super) fn tag(cx: &mut Cx) -> Answer {
    Keys::Exact.tag(cx.request, &mut named(cx)?.tags)?;
    Ok(None)
}

pub(super) fn untag(cx: &mut Cx) -> Answer {
    Keys::Exact.untag(cx.request, &mut named(cx)?.tags);
    Ok(None)
}

pub(super) fn list_tags(cx: &mut Cx) -> Answer {
    let tags = named(cx)?.tags.clone();
    cx.page_of_tags(&tags)
}

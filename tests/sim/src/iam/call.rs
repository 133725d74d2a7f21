//! One IAM call being handled: its parameters, tags and pages, and IAM's errors.

use super::store::Role;
use crate::network::partition;
use crate::query::{self, Tags, numbered, validation};
use crate::state::State;
use crate::sts::Caller;
use crate::timing::Op;
use crate::wire::{Refusal, Request, Result, element, require};

/// The XML of a call's result, if it has one.
pub(super) type Answer = Result<Option<String>>;

pub(super) fn no_such_entity(message: String) -> Refusal {
    Refusal::new(404, "NoSuchEntity", message)
}

pub(super) fn already_exists(message: String) -> Refusal {
    Refusal::new(409, "EntityAlreadyExists", message)
}

pub(super) fn invalid_input(message: String) -> Refusal {
    Refusal::new(400, "InvalidInput", message)
}

/// Refuses `count` of something if that is over its quota (IAM user guide, "IAM and AWS STS quotas").
pub(super) fn within(quota: &str, limit: usize, count: usize) -> Result<()> {
    let exceeded = |message| Refusal::new(409, "LimitExceeded", message);
    require!(count <= limit, exceeded, "Cannot exceed quota for {quota}: {limit}");
    Ok(())
}

/// Checks one of the API model's constraints on a member.
pub(super) fn constrain(member: &str, holds: bool, constraint: &str) -> Result<()> {
    require!(
        holds,
        validation,
        "1 validation error detected: Value at '{member}' failed to satisfy constraint: Member must {constraint}"
    );
    Ok(())
}

pub(super) fn check_name(member: &str, name: &str, longest: usize) -> Result<()> {
    constrain(member, (1..=longest).contains(&name.len()), &format!("have length from 1 to {longest}"))?;
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c));
    constrain(member, plain, r"satisfy regular expression pattern: [\w+=,.@-]+")
}

pub(super) struct Cx<'a> {
    pub state: &'a mut State,
    pub request: &'a Request,
    pub caller: &'a Caller,
}

pub(super) fn arn_of(request: &Request, caller: &Caller, resource: &str) -> String {
    format!("arn:{}:iam::{}:{resource}", partition(&request.region), caller.account)
}

impl<'a> Cx<'a> {
    pub fn required(&self, name: &str) -> Result<&'a str> {
        query::required(self.request, name)
    }

    pub fn arn_of(&self, resource: &str) -> String {
        arn_of(self.request, self.caller, resource)
    }

    pub fn lags(&mut self, op: Op, key: &str) -> bool {
        !self.request.direct && self.state.spell(op, key).is_some()
    }

    pub fn open_spell(&mut self, op: Op, key: &str) {
        if !self.request.direct {
            self.state.open_spell(op, key);
        }
    }

    /// The role that the call names.
    pub fn role(&mut self) -> Result<&mut Role> {
        let name = self.required("RoleName")?;
        check_name("roleName", name, 64)?;
        let missing = || no_such_entity(format!("The role with name {name} cannot be found."));
        let arn = self.state.iam.role_named(&self.caller.account, name).ok_or_else(missing)?.arn.clone();
        if self.lags(Op::RoleUnseen, &arn) {
            return Err(missing());
        }
        self.state.iam.roles.get_mut(&arn).ok_or_else(missing)
    }

    /// One page of members, each with the key that it sorts by.
    pub fn page(&self, name: &str, mut members: Vec<(String, String)>) -> Answer {
        let asked = self.request.param("MaxItems").map_or(100, |text| text.parse().unwrap_or(0));
        constrain("maxItems", (1..=1000).contains(&asked), "have value from 1 to 1000")?;
        let size = if self.request.direct { asked } else { asked.min(self.state.page_size) };
        let after = hex::decode(self.request.param("Marker").unwrap_or(""))
            .map_err(|_| invalid_input("Invalid Marker.".into()))?;
        members.retain(|(key, _)| key.as_bytes() > &after[..]);
        members.sort();
        let marker = (members.len() > size).then(|| element("Marker", hex::encode(&members[size - 1].0)));
        let page = query::list(name, members.into_iter().take(size).map(|(_, xml)| xml));
        Ok(Some(element("IsTruncated", marker.is_some()) + &page + &marker.unwrap_or_default()))
    }

    pub fn page_of_tags(&self, tags: &Tags) -> Answer {
        self.page("Tags", tags.keys().cloned().zip(query::tag_members(tags)).collect())
    }
}

/// Role tag keys ignore letter case, and a provider's do not (IAM user guide, "Tags for IAM resources").
#[derive(Clone, Copy)]
pub(super) enum Keys {
    IgnoreCase,
    Exact,
}

impl Keys {
    fn same(self, a: &str, b: &str) -> bool {
        match self {
            Keys::IgnoreCase => a.to_lowercase() == b.to_lowercase(),
            Keys::Exact => a == b,
        }
    }

    pub fn tag(self, request: &Request, tags: &mut Tags) -> Result<()> {
        let mut seen: Vec<&str> = vec![];
        for n in 1.. {
            let Some(key) = request.param(&format!("Tags.member.{n}.Key")) else { break };
            let value = query::required(request, &format!("Tags.member.{n}.Value"))?;
            let fits = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
            constrain("tags", fits, "have a key of 1 to 128 characters and a value of up to 256")?;
            let plain = |c: char| c.is_alphanumeric() || " _.:/=+-@".contains(c);
            let pattern = r"satisfy regular expression pattern: [\p{L}\p{Z}\p{N}_.:/=+\-@]*";
            constrain("tags", key.chars().chain(value.chars()).all(plain), pattern)?;
            require!(!key.starts_with("aws:"), invalid_input, "Tag keys beginning with aws: are reserved.");
            require!(
                !seen.iter().any(|other| self.same(other, key)),
                invalid_input,
                "Duplicate tag keys found."
            );
            seen.push(key);
            let stored = tags.keys().find(|other| self.same(other, key)).cloned();
            tags.insert(stored.unwrap_or(key.into()), value.into());
        }
        within("Tags", 50, tags.len())
    }

    pub fn untag(self, request: &Request, tags: &mut Tags) {
        let keys = numbered(request, "TagKeys.member");
        tags.retain(|stored, _| !keys.iter().any(|key| self.same(stored, key)));
    }
}

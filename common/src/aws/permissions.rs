//! The IAM permissions that a module needs, and the policy that `--iam-policy` prints.

use serde_json::{Value, json};

/// One statement of a module's policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Permission {
    usage: Usage,
    /// What the actions are for, in CamelCase. The docs spell it out as words.
    sid: &'static str,
    actions: &'static [&'static str],
    resources: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Usage {
    Read,
    Write,
    AskedByAws,
}

type Names = &'static [&'static str];

impl Permission {
    /// Calls that check mode makes too.
    pub const fn read(sid: &'static str, actions: Names, resources: Names) -> Self {
        Self { usage: Usage::Read, sid, actions, resources }
    }

    /// Calls that only a real run makes.
    pub const fn write(sid: &'static str, actions: Names, resources: Names) -> Self {
        Self { usage: Usage::Write, sid, actions, resources }
    }

    /// What the module never calls, but AWS asks of the caller of a write, such as `iam:PassRole`.
    /// The statement's Sid starts with `AskedByAws`.
    pub const fn asked_by_aws(sid: &'static str, actions: Names, resources: Names) -> Self {
        Self { usage: Usage::AskedByAws, sid, actions, resources }
    }
}

/// The policy that allows `groups`, or with `read_only` just what check mode needs of them.
pub(crate) fn policy(groups: &[&[Permission]], read_only: bool) -> Value {
    let mut statements = Vec::new();
    for Permission { usage, sid, actions, resources } in groups.iter().copied().flatten() {
        let sid = if *usage == Usage::AskedByAws { format!("AskedByAws{sid}") } else { (*sid).to_owned() };
        let statement = json!({"Sid": sid, "Effect": "Allow", "Action": actions, "Resource": resources});
        if (*usage == Usage::Read || !read_only) && !statements.contains(&statement) {
            statements.push(statement);
        }
    }
    json!({"Version": "2012-10-17", "Statement": statements})
}

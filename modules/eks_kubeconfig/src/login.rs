//! Who a user entry logs in as, and the words of the `token` command that say so.

use crate::yaml::Node;

/// The settings of a user that hold a login of their own.
const STORED_LOGINS: [&str; 9] = [
    "auth-provider",
    "client-certificate",
    "client-certificate-data",
    "client-key",
    "client-key-data",
    "password",
    "token",
    "tokenFile",
    "username",
];

/// The options of a token command that decide its identity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Login {
    pub profile: Option<String>,
    pub role_arn: Option<String>,
}

impl Login {
    /// Reads the `exec` of a user: ours, the AWS CLI's or aws-iam-authenticator's.
    pub fn of(exec: &Node) -> Self {
        let words = words(exec);
        // The AWS CLI writes `--role`, and takes any such abbreviation of `--role-arn`.
        let names_role = |flag: &str| flag == "-r" || (flag.len() >= 4 && "--role-arn".starts_with(flag));
        Self { profile: option(&words, |flag| flag == "--profile"), role_arn: option(&words, names_role) }
    }

    /// The words after the command in a kubeconfig. Users' files hold them, so every release takes them.
    pub fn arguments(&self, cluster: &str, region: &str) -> Vec<String> {
        let mut words = vec!["token", "--cluster-name", cluster, "--region", region];
        for (flag, value) in [("--profile", &self.profile), ("--role-arn", &self.role_arn)] {
            words.extend(value.iter().flat_map(|value| [flag, value]));
        }
        words.into_iter().map(str::to_owned).collect()
    }
}

/// Whether `exec` runs this module's `token`, under whichever path. Another helper's words can start the
/// same way, and may go on with a secret.
pub fn is_ours(exec: &Node) -> bool {
    let is_option =
        |pair: &[&str]| matches!(pair, ["--cluster-name" | "--region" | "--profile" | "--role-arn", _]);
    let words = words(exec);
    words.starts_with(&["token", "--cluster-name"]) && words[1..].chunks(2).all(is_option)
}

/// Whether `exec` makes a token for EKS, with whichever program.
pub fn makes_token(exec: &Node) -> bool {
    let words = words(exec);
    words.contains(&"get-token") || words.first() == Some(&"token")
}

/// The setting or the program with which `user` logs in, unless it is this module's `token` or the AWS
/// CLI's, which makes the same token. Such an entry is never edited or removed.
pub fn foreign(user: &Node) -> Option<&str> {
    if let Some(setting) = STORED_LOGINS.into_iter().find(|key| !user.get(key).is_null()) {
        return Some(setting);
    }
    let exec = user.get("exec");
    let program = exec.get("command").text()?.rsplit(['/', '\\']).next()?;
    let is_aws_cli = program.trim_end_matches(".exe") == "aws" && makes_token(exec);
    (!is_aws_cli && !is_ours(exec)).then_some(program)
}

/// The profile that `exec` names in its `env`, as the AWS CLI's entries do.
pub fn profile_in_env(exec: &Node) -> Option<&str> {
    let variable = |name| exec.get("env").items().iter().rfind(|it| it.get("name").text() == Some(name));
    let (usual, older) = (variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"));
    // Where both are set, botocore and our `token` differ.
    let variable = if is_ours(exec) { usual.or(older) } else { older.or(usual) }?;
    variable.get("value").text().filter(|profile| !profile.is_empty())
}

fn words(exec: &Node) -> Vec<&str> {
    exec.get("args").items().iter().filter_map(Node::text).collect()
}

/// The last value of an option, given as `--flag value` or `--flag=value`.
fn option(words: &[&str], is_flag: impl Fn(&str) -> bool) -> Option<String> {
    let value = words.iter().enumerate().rev().find_map(|(at, word)| match word.split_once('=') {
        Some((flag, value)) => is_flag(flag).then_some(value),
        None => words.get(at + 1).copied().filter(|_| is_flag(word)),
    });
    value.filter(|value| !value.is_empty()).map(str::to_owned)
}

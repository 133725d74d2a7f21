//! The address of the project's repository, without which Ansible Galaxy rejects a collection.

use std::env;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::{output, root};

/// The address that `--repository` gave, or else the CI's, or else that of the git remote `origin`.
pub fn find(given: Option<&str>) -> Result<Option<String>> {
    if let Some(given) = given {
        // Not echoed, since it may hold a token.
        return web_address(given).context("--repository takes an https, http or ssh URL").map(Some);
    }
    let remote =
        || output(Command::new("git").current_dir(root()).args(["remote", "get-url", "origin"])).ok();
    Ok(of_ci(|name| env::var(name).ok()).or_else(remote).as_deref().and_then(web_address))
}

/// What GitHub Actions or GitLab CI says.
fn of_ci(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let set = |name| variable(name).filter(|value| !value.is_empty());
    match (set("GITHUB_SERVER_URL"), set("GITHUB_REPOSITORY")) {
        (Some(server), Some(repository)) => Some(format!("{server}/{repository}")),
        _ => set("CI_PROJECT_URL"),
    }
}

/// The page of a git URL, without any user or token, as it is to be published. A local path has none.
fn web_address(url: &str) -> Option<String> {
    let url = url.trim().split(['?', '#']).next()?;
    let (scheme, (authority, path)) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split_once('/')?),
        // git's short form, `user@host:path`.
        None => ("ssh", url.split_once(':').filter(|(authority, _)| !authority.contains('/'))?),
    };
    let host = authority.rsplit('@').next()?;
    let (scheme, host) = match scheme {
        "http" | "https" => (scheme, host),
        "ssh" | "git" => ("https", host.split(':').next()?),
        _ => return None,
    };
    let path = path.trim_matches('/').trim_end_matches(".git");
    let is_whole = !host.is_empty() && !path.is_empty() && !url.contains(char::is_whitespace);
    is_whole.then(|| format!("{scheme}://{host}/{path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_remote_gives_its_page_and_no_secret() {
        for remote in [
            "https://example.org/team/converge",
            "https://example.org/team/converge.git/\n",
            "https://ci:t0ken@example.org/team/converge.git?private_token=t0ken",
            "git@example.org:team/converge.git",
            "ssh://git@example.org:2222/team/converge.git",
        ] {
            assert_eq!(web_address(remote).as_deref(), Some("https://example.org/team/converge"), "{remote}");
        }
        for local in ["", "/srv/converge", "../a:b", "file:///srv/converge", "https://example.org/"] {
            assert_eq!(web_address(local), None, "{local}");
        }
    }

    #[test]
    fn the_ci_names_the_repository() {
        let of = |variables: &[(&str, &str)]| {
            of_ci(|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into()))
        };
        let github = [("GITHUB_SERVER_URL", "https://example.org"), ("GITHUB_REPOSITORY", "a/b")];
        assert_eq!(of(&github).as_deref(), Some("https://example.org/a/b"));
        assert_eq!(
            of(&[("CI_PROJECT_URL", "https://example.org/c")]).as_deref(),
            Some("https://example.org/c")
        );
        assert_eq!(of(&github[..1]), None);
    }
}

//! Which proxy a request goes through, by the variables as Python reads them.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;

use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exempt: String,
}

impl Proxies {
    pub fn from_env() -> Self {
        // The name in lower case wins, and if it is empty it turns the proxy off.
        let read = |name: &str| {
            let value = std::env::var(name).or_else(|_| std::env::var(name.to_uppercase()));
            value.ok().filter(|value| !value.is_empty())
        };
        Self {
            http: read("http_proxy"),
            https: read("https_proxy"),
            exempt: read("no_proxy").unwrap_or_default(),
        }
    }

    /// The proxy for `url`, if any. One that cannot be used is an error, not a direct connection.
    pub fn choose(&self, url: &Uri) -> Result<Option<Intercept>> {
        let scheme = url.scheme_str().unwrap_or_default();
        let proxy = if scheme == "https" { &self.https } else { &self.http };
        let Some(proxy) = proxy.as_ref().filter(|_| !self.is_exempt(url)) else { return Ok(None) };
        let chosen = Matcher::builder().all(as_url(proxy)).build().intercept(url);
        match chosen.filter(|chosen| matches!(chosen.uri().scheme_str(), Some("http" | "https"))) {
            Some(chosen) => Ok(Some(chosen)),
            // The value is not quoted, since it may hold a password.
            None => Err(Error::invalid(format!(
                "{scheme}_proxy or {}_PROXY is not an http:// or https:// URL",
                scheme.to_uppercase()
            ))),
        }
    }

    fn is_exempt(&self, url: &Uri) -> bool {
        let host = url.host().unwrap_or_default().to_lowercase();
        let with_port =
            url.authority().map(|authority| authority.as_str().to_lowercase()).unwrap_or_default();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        let covers = |entry: &str| {
            let name = entry.trim_start_matches('.').to_lowercase();
            let is_under = |host: &str| host == name || host.ends_with(&format!(".{name}"));
            let range = entry.parse::<IpNet>().ok().or_else(|| entry.parse::<IpAddr>().ok().map(IpNet::from));
            is_under(&host)
                || is_under(&with_port)
                || range.zip(address).is_some_and(|(range, address)| range.contains(&address))
        };
        self.exempt == "*"
            || self.exempt.split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(covers)
    }
}

/// A proxy variable as a strict URL. People leave out the scheme, and do not percent-encode a
/// password, which Python takes to run up to the last `@`.
fn as_url(proxy: &str) -> String {
    let proxy = proxy.trim();
    let (scheme, rest) = proxy.split_once("://").unwrap_or(("http", proxy.trim_start_matches('/')));
    let Some((login, address)) = rest.rsplit_once('@') else { return format!("{scheme}://{rest}") };
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"%:".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("{scheme}://{}@{address}", login.bytes().map(encode).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(proxy: &str, exempt: &str) -> Result<Option<String>> {
        let proxies = Proxies { http: None, https: Some(proxy.into()), exempt: exempt.into() };
        let chosen = proxies.choose(&Uri::from_static("https://eks.corp.example:8443/"))?;
        Ok(chosen.map(|proxy| proxy.uri().to_string()))
    }

    #[test]
    fn a_name_exempts_itself_and_what_is_under_it() {
        for exempt in ["*", "a, .CORP.example", "corp.example", "eks.corp.example:8443"] {
            assert_eq!(route("proxy:1", exempt).unwrap(), None, "{exempt}");
        }
        for exempt in ["", "a,*", "*.corp.example", "orp.example", "corp.example:443"] {
            assert_eq!(route("proxy:1", exempt).unwrap().as_deref(), Some("http://proxy:1/"), "{exempt}");
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_not_passed_over() {
        for proxy in ["socks5://proxy:1", "http://me:pass word@pro xy", "ftp://proxy"] {
            assert!(route(proxy, "").is_err_and(|error| !error.cause.contains("pass word")), "{proxy}");
        }
    }
}

//! Where each service's requests go: to an endpoint that the user set, or else to AWS's own.

use aws_config::{Region, SdkConfig};

use super::env::variable;
use super::partitions::{self, Variant};
use super::profiles::{Profiles, Section, ini, setting};
use super::service::Service;
use crate::text::quote;
use crate::{Error, Result, secrets};

#[derive(Clone, Debug)]
pub(super) struct Endpoints {
    pub region: String,
    variant: Variant,
    /// The `endpoint_url` argument.
    given: Option<String>,
    ignore_configured: bool,
    /// The profile's `services` section, or its name if it does not exist.
    services: Result<Section, String>,
    in_profile: Option<String>,
}

impl Endpoints {
    pub fn new(region: &str, given: Option<String>, profile: &Section, profiles: &Profiles) -> Result<Self> {
        check_region(region)?;
        let is_on =
            |name, key| setting(name, profile, key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        // Before there was a setting for FIPS, it was asked for by regions like `fips-us-east-1`.
        let fips_region = region.strip_prefix("fips-").or_else(|| region.strip_suffix("-fips"));
        let services = |name: &String| {
            profiles.services.get(name).filter(|all| !all.is_empty()).cloned().ok_or_else(|| name.clone())
        };
        Ok(Self {
            region: fips_region.unwrap_or(region).to_owned(),
            variant: Variant {
                fips: fips_region.is_some() || is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
                dual_stack: is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint"),
            },
            given,
            ignore_configured: is_on(
                "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                "ignore_configured_endpoint_urls",
            ),
            services: profile.get("services").map_or(Ok(Section::new()), services),
            in_profile: profile.get("endpoint_url").cloned(),
        })
    }

    pub fn in_region(&self, region: &str) -> Result<Self> {
        check_region(region)?;
        Ok(Self { region: region.to_owned(), ..self.clone() })
    }

    /// As with boto3, the `endpoint_url` argument does not move the calls that fetch credentials.
    pub fn for_credentials(&self) -> Self {
        Self { given: None, ..self.clone() }
    }

    /// What replaces AWS's own endpoint for the service with this id, if anything.
    pub fn custom(&self, id: &str) -> Result<Option<String>> {
        if self.given.is_some() || self.ignore_configured {
            return Ok(self.given.clone());
        }
        let url = match from_variables(id) {
            Some(url) => Some(url),
            None => {
                let services = self.services.as_ref().map_err(|name| {
                    Error::invalid(format!(
                        "the profile's `services` section {} does not exist or is empty",
                        quote(name)
                    ))
                })?;
                let own = services.get(&id.replace(' ', "_").to_lowercase());
                let own = own.and_then(|block| ini::nested(block, "endpoint_url"));
                [own, self.in_profile.as_deref()]
                    .into_iter()
                    .flatten()
                    .find(|url| !url.is_empty())
                    .map(str::to_owned)
            }
        };
        url.as_deref().map(check_url).transpose()?;
        Ok(url)
    }

    pub fn url(&self, service: Service) -> Result<String> {
        Ok(self
            .custom(service.id)?
            .unwrap_or_else(|| partitions::url(service.name, &self.region, self.variant)))
    }

    /// FIPS and dual-stack choose among AWS's own endpoints, so a custom one drops them.
    pub fn variant(&self, is_custom: bool) -> Variant {
        if is_custom { Variant::default() } else { self.variant }
    }

    /// `base`, aimed at the service with this id, for a client of its SDK.
    pub fn sdk_config(&self, base: &SdkConfig, id: &str, region: &str) -> Result<SdkConfig> {
        let url = self.custom(id)?;
        let variant = self.variant(url.is_some());
        let mut config = base.to_builder().region(Region::new(region.to_owned()));
        config.set_endpoint_url(url);
        Ok(config.use_fips(variant.fips).use_dual_stack(variant.dual_stack).build())
    }
}

pub(super) fn from_variables(id: &str) -> Option<String> {
    variable(&[&format!("AWS_ENDPOINT_URL_{}", id.replace(' ', "_").to_uppercase()), "AWS_ENDPOINT_URL"])
}

/// A region becomes part of a host name.
pub(super) fn check_region(region: &str) -> Result<()> {
    if (1..64).contains(&region.len())
        && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        return Ok(());
    }
    Err(Error::invalid(format!("the region {} is not a name like eu-west-1", quote(region))))
}

pub(super) fn check_url(url: &str) -> Result<()> {
    if let Some((login, _)) = url.rsplit_once('@') {
        secrets::register(login.rsplit(':').next().unwrap_or_default());
        return Err(Error::invalid("the endpoint URL must not hold a user name or a password"));
    }
    let parsed = url.parse::<http::Uri>().ok().filter(|uri| uri.host().is_some_and(|host| !host.is_empty()));
    match parsed {
        Some(uri) if matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none() => Ok(()),
        _ => Err(Error::invalid(format!("the endpoint {} is not an http:// or https:// URL", quote(url)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(region: &str, config: &str) -> Endpoints {
        let profiles = Profiles::of(ini::parse(config).unwrap(), Vec::new());
        Endpoints::new(region, None, profiles.select(None).unwrap(), &profiles).unwrap()
    }

    #[test]
    fn fips_and_dual_stack_reach_every_service_that_has_no_custom_endpoint() {
        let endpoints = endpoints(
            "us-east-2",
            "[default]\nuse_fips_endpoint = True\nuse_dualstack_endpoint = true\nservices = ours\n\
             [services ours]\ns3 =\n endpoint_url = http://store\nelastic_load_balancing_v2 =\n endpoint_url = http://lb\n",
        );
        assert_eq!(endpoints.url(Service::EC2).unwrap(), "https://ec2-fips.us-east-2.api.aws");
        assert_eq!(endpoints.url(Service::ELBV2).unwrap(), "http://lb");
        for (id, is_own) in [("EKS", true), ("SSO", true), ("SSO OIDC", true), ("S3", false)] {
            let config = endpoints.sdk_config(&SdkConfig::builder().build(), id, "us-east-2").unwrap();
            assert_eq!([config.use_fips(), config.use_dual_stack()], [Some(is_own); 2], "{id}");
            assert_eq!(config.endpoint_url().is_none(), is_own, "{id}");
        }
    }

    #[test]
    fn a_region_may_ask_for_fips() {
        assert_eq!(
            endpoints("fips-us-east-2", "").url(Service::STS).unwrap(),
            "https://sts-fips.us-east-2.amazonaws.com"
        );
    }

    #[test]
    fn configured_endpoints_may_be_ignored_and_a_missing_section_is_an_error() {
        let ignored = endpoints(
            "eu-west-1",
            "[default]\nendpoint_url = http://a\nignore_configured_endpoint_urls = true",
        );
        assert_eq!(ignored.custom("EKS").unwrap(), None);
        assert!(endpoints("eu-west-1", "[default]\nservices = gone").custom("EKS").is_err());
    }
}

//! AWS's own endpoints, in every partition.

struct Partition {
    /// What the names of its regions start with.
    prefix: &'static str,
    name: &'static str,
    domain: &'static str,
    dual_stack_domain: &'static str,
    /// The region that requests to IAM are signed for.
    iam_region: &'static str,
}

const fn row(columns: [&'static str; 5]) -> Partition {
    let [prefix, name, domain, dual_stack_domain, iam_region] = columns;
    Partition { prefix, name, domain, dual_stack_domain, iam_region }
}

static COMMERCIAL: Partition = row(["", "aws", "amazonaws.com", "api.aws", "us-east-1"]);
static OTHERS: [Partition; 7] = [
    row(["cn-", "aws-cn", "amazonaws.com.cn", "api.amazonwebservices.com.cn", "cn-north-1"]),
    row(["us-gov-", "aws-us-gov", "amazonaws.com", "api.aws", "us-gov-west-1"]),
    row(["eusc-", "aws-eusc", "amazonaws.eu", "api.amazonwebservices.eu", "eusc-de-east-1"]),
    row(["us-iso-", "aws-iso", "c2s.ic.gov", "api.aws.ic.gov", "us-iso-east-1"]),
    row(["us-isob-", "aws-iso-b", "sc2s.sgov.gov", "api.aws.scloud", "us-isob-east-1"]),
    row(["eu-isoe-", "aws-iso-e", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk", "eu-isoe-west-1"]),
    row(["us-isof-", "aws-iso-f", "csp.hci.ic.gov", "api.aws.hci.ic.gov", "us-isof-south-1"]),
];

fn of(region: &str) -> &'static Partition {
    OTHERS.iter().find(|partition| region.starts_with(partition.prefix)).unwrap_or(&COMMERCIAL)
}

/// The partition of a region, as ARNs spell it.
pub fn partition(region: &str) -> &'static str {
    of(region).name
}

/// Which of a service's endpoints is wanted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variant {
    pub fips: bool,
    pub dual_stack: bool,
}

/// The region that a request to AWS's own endpoint is signed for. IAM has one in each partition.
pub(super) fn signing_region<'a>(service: &str, region: &'a str) -> &'a str {
    if service == "iam" { of(region).iam_region } else { region }
}

/// The URL of AWS's own endpoint. `service` is the first label of its usual host.
pub(super) fn url(service: &str, region: &str, variant: Variant) -> String {
    let partition = of(region);
    let Variant { fips, dual_stack } = variant;
    let domain = if dual_stack { partition.dual_stack_domain } else { partition.domain };
    let labels = match (service, partition.name, fips, dual_stack) {
        ("iam", "aws-us-gov", ..) => "iam.us-gov".to_owned(),
        ("iam", "aws", false, false) => "iam".to_owned(),
        ("iam", "aws", true, true) => "iam-fips.global".to_owned(),
        ("iam", "aws" | "aws-cn" | "aws-eusc", false, true) => "iam.global".to_owned(),
        ("iam", "aws-iso" | "aws-iso-b", true, false) => format!("iam-fips.{}", partition.iam_region),
        ("iam", _, true, _) => "iam-fips".to_owned(),
        ("iam", _, false, true) => "iam".to_owned(),
        ("iam", _, false, false) => format!("iam.{}", partition.iam_region),
        // GovCloud's usual endpoints are its FIPS endpoints.
        ("events", "aws-us-gov", ..) | (_, "aws-us-gov", true, false) | (_, _, false, _) => {
            format!("{service}.{region}")
        }
        (_, _, true, _) => format!("{service}-fips.{region}"),
    };
    format!("https://{labels}.{domain}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On each line a service, a region and its signing region, then the usual host, the FIPS one, the
    /// dual-stack one and the one that is both, as botocore's endpoint rules give them.
    const HOSTS: &str = include_str!("partitions.txt");

    #[test]
    fn hosts_are_botocores() {
        for line in HOSTS.lines() {
            let [service, region, signed_for, hosts @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let variants = [(false, false), (true, false), (false, true), (true, true)];
            let urls = variants.map(|(fips, dual_stack)| url(service, region, Variant { fips, dual_stack }));
            assert_eq!(urls.map(|url| url.replace("https://", "")), hosts);
            assert_eq!(signing_region(service, region), *signed_for);
        }
    }
}

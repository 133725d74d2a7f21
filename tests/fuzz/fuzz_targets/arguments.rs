//! Any bytes, as the arguments of each module: they are accepted or refused as invalid, and how they
//! are encoded makes no difference.

#![no_main]

use converge_common::{Common, Error, Kind, Module, input};

const READERS: [fn(&[u8]) -> Result<String, String>; 17] = [
    |input| read::<eks_access_entry::AccessEntry, _>(input, eks_access_entry::Spec::new),
    |input| read::<eks_addon::EksAddon, _>(input, |_, _| Ok(())),
    |input| read::<eks_capability::EksCapability, _>(input, eks_capability::Spec::new),
    |input| read::<eks_cluster::EksCluster, _>(input, |it, common| eks_cluster::Spec::new(it, common, false)),
    |input| read::<eks_cluster_info::ClusterInfo, _>(input, |_, _| Ok(())),
    |input| read::<eks_iam_role::IamRole, _>(input, eks_iam_role::Spec::new),
    |input| read::<eks_identity_provider::IdentityProvider, _>(input, eks_identity_provider::Spec::new),
    |input| read::<eks_karpenter::Karpenter, _>(input, |params, common| params.check(common)),
    |input| read::<eks_kubeconfig::Kubeconfig, _>(input, eks_kubeconfig::Spec::new),
    |input| read::<eks_leftovers::EksLeftovers, _>(input, |_, _| Ok(())),
    |input| read::<eks_nodegroup::EksNodegroup, _>(input, |_, _| Ok(())),
    |input| read::<eks_oidc_provider::OidcProvider, _>(input, |_, _| Ok(())),
    |input| read::<eks_platform::EksPlatform, _>(input, |_, _| Ok(())),
    |input| read::<eks_pod_identity_association::PodIdentityAssociation, _>(input, |_, _| Ok(())),
    |input| read::<eks_upgrade::EksUpgrade, _>(input, |_, _| Ok(())),
    |input| read::<fargate_profile::FargateProfile, _>(input, |_, _| Ok(())),
    |input| read::<s3_state_bucket::StateBucket, _>(input, s3_state_bucket::Spec::new),
];

// The first byte chooses the module.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, input)) = data.split_first() else { return };
    let read = READERS[usize::from(*choice) % READERS.len()];
    let outcome = read(input);
    if let (Ok(_), Ok(text)) = (&outcome, str::from_utf8(input))
        && !text.contains('\0')
    {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert_eq!(read(&utf16), outcome);
    }
});

/// `check` is the module's check of its arguments against each other, where that is public.
fn read<M: Module, S>(
    input: &[u8],
    check: fn(M::Params, &Common) -> Result<S, Error>,
) -> Result<String, String> {
    let outcome = input::parse::<M::Params>(input, M::SIGNATURE).and_then(|given| {
        check(given.params, &given.common)?;
        Ok(format!("{:?} {} {:?}", given.common, given.check, given.warnings))
    });
    outcome.map_err(|error| {
        assert!(matches!(error.kind, Kind::InvalidInput), "{error}");
        error.to_string()
    })
}

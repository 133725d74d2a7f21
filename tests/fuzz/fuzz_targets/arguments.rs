//! Any bytes, as the arguments of each module: they are accepted or refused as invalid, and how they
//! are encoded makes no difference.

#![no_main]

use converge_common::{Kind, Module, args};

const READERS: [fn(&[u8]) -> Result<String, String>; 9] = [
    read::<eks_access_entry::AccessEntry>,
    read::<eks_addon::Addon>,
    read::<eks_cluster::EksCluster>,
    read::<eks_cluster_info::ClusterInfo>,
    read::<eks_kubeconfig::Kubeconfig>,
    read::<eks_nodegroup::Nodegroup>,
    read::<eks_pod_identity_association::PodIdentityAssociation>,
    read::<fargate_profile::FargateProfile>,
    read::<s3_state_bucket::StateBucket>,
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

fn read<M: Module>(input: &[u8]) -> Result<String, String> {
    let outcome = args::parse::<M::Params>(input, M::SIGNATURE)
        .map(|given| format!("{:?} {} {:?}", given.common, given.check, given.warnings));
    outcome.map_err(|error| {
        assert!(matches!(error.kind, Kind::InvalidInput), "{error}");
        error.to_string()
    })
}

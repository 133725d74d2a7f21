fn main() -> std::process::ExitCode {
    converge_common::main::<eks_pod_identity_association::PodIdentityAssociation>()
}

fn main() -> std::process::ExitCode {
    eks_pod_identity_association::run(std::env::args_os().skip(1).collect())
}

fn main() -> std::process::ExitCode {
    eks_identity_provider::run(std::env::args_os().skip(1).collect())
}

fn main() -> std::process::ExitCode {
    eks_oidc_provider::run(std::env::args_os().skip(1).collect())
}

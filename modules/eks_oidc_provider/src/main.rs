fn main() -> std::process::ExitCode {
    converge_common::main::<eks_oidc_provider::OidcProvider>()
}

fn main() -> std::process::ExitCode {
    eks_kubeconfig::run(std::env::args_os().skip(1).collect())
}

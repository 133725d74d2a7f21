fn main() -> std::process::ExitCode {
    eks_karpenter::run(std::env::args_os().skip(1).collect())
}

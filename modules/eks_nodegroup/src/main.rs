fn main() -> std::process::ExitCode {
    eks_nodegroup::run(std::env::args_os().skip(1).collect())
}

fn main() -> std::process::ExitCode {
    eks_cluster_info::run(std::env::args_os().skip(1).collect())
}

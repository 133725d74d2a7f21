fn main() -> std::process::ExitCode {
    eks_capability::run(std::env::args_os().skip(1).collect())
}

fn main() -> std::process::ExitCode {
    eks_platform::run(std::env::args_os().skip(1).collect())
}

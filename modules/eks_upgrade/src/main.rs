fn main() -> std::process::ExitCode {
    eks_upgrade::run(std::env::args_os().skip(1).collect())
}

fn main() -> std::process::ExitCode {
    fargate_profile::run(std::env::args_os().skip(1).collect())
}

fn main() -> std::process::ExitCode {
    s3_state_bucket::run(std::env::args_os().skip(1).collect())
}

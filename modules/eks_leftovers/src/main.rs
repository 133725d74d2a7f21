fn main() -> std::process::ExitCode {
    eks_leftovers::run(std::env::args_os().skip(1).collect())
}

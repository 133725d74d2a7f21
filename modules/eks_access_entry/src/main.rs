fn main() -> std::process::ExitCode {
    eks_access_entry::run(std::env::args_os().skip(1).collect())
}

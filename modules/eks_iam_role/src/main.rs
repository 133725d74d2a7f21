fn main() -> std::process::ExitCode {
    eks_iam_role::run(std::env::args_os().skip(1).collect())
}

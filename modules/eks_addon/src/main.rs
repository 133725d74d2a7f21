fn main() -> std::process::ExitCode {
    eks_addon::run(std::env::args_os().skip(1).collect())
}

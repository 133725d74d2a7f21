fn main() -> std::process::ExitCode {
    converge_common::main::<fargate_profile::FargateProfile>()
}

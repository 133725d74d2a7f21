fn main() -> std::process::ExitCode {
    converge_common::main::<eks_iam_role::IamRole>()
}

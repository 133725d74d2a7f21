fn main() -> std::process::ExitCode {
    converge_common::main::<eks_addon::EksAddon>()
}

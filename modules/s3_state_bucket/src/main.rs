//! The `s3_state_bucket` program.

fn main() -> std::process::ExitCode {
    converge_common::main::<s3_state_bucket::StateBucket>()
}

//! The `spanloom` program.

#[global_allocator]
static ALLOCATOR: spanloom::internal::HugeAligned = spanloom::internal::HugeAligned;

fn main() -> std::process::ExitCode {
    spanloom_cli::run(std::env::args_os()).into()
}

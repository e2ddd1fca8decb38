//! The `spanloom` program.

fn main() -> std::process::ExitCode {
    spanloom_cli::run(std::env::args_os()).into()
}

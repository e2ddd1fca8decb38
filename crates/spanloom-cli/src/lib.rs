//! The `spanloom` command as a library, so that `cargo` and `pip` install the same program. Its API is not stable.
#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod job;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;
use spanloom::ErrorKind;

/// A tokenizer whose every token knows where it came from.
#[derive(Parser)]
#[command(
    name = "spanloom",
    bin_name = "spanloom",
    version,
    after_help = "Example:\n  spanloom show \"We saw a zebra\""
)]
struct Program {
    #[command(subcommand)]
    command: commands::Command,
}

/// Writes a line to standard error. If even that fails there is nobody left to tell.
fn note(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "spanloom: {message}");
}

/// Runs the command and gives its exit code: 0 for success, 1 for a failure, 2 for wrong arguments.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let program = match Program::try_parse_from(arguments) {
        Ok(program) => program,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { 2 } else { 0 };
        }
    };
    match program.command.run() {
        Err(error) if error.kind() != ErrorKind::Io(io::ErrorKind::BrokenPipe) => {
            note(format_args!("error: {error}"));
            1
        }
        _ => 0,
    }
}

//! `spanloom completions`.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;
use spanloom::Result;
use spanloom::internal::files::Output;

use crate::Program;

/// Write the script that lets a shell complete commands and flags
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom completions bash > ~/.local/share/bash-completion/completions/spanloom")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if it cannot write, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Program::command(), "spanloom", &mut script);
        let mut out = Output::stdout();
        out.write_all(&script)?;
        out.finish()
    }
}

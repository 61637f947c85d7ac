use clap::CommandFactory;

use super::{Cli, output};
use crate::model::Result;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bitcohort completions bash > ~/.local/share/bash-completion/completions/bitcohort")]
pub struct Arguments {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        // The generator panics if its output is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "bitcohort", &mut script);
        output::print(&String::from_utf8_lossy(&script))
    }
}

use std::process::ExitCode;

use clap::CommandFactory;

use crate::failure::Outcome;
use crate::session::Session;
use crate::{Cli, output};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silt completions bash > ~/.local/share/bash-completion/completions/silt
  silt completions fish > ~/.config/fish/completions/silt.fish")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, _session: &Session) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "silt", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end()).map(|()| ExitCode::SUCCESS)
}

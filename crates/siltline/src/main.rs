//! The `silt` command: a file per command, and all printing.

mod commands;
mod failure;
mod output;
mod session;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use failure::Failure;
use session::Session;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps Delta Lake tables in step with databases, files and change logs, and purges the rows that must go.
#[derive(Parser)]
#[command(name = "silt", version, max_term_width = 110)]
#[command(after_help = "\
Examples:
  silt demo                                      See it work on a sample project
  silt init --from postgres://me@db/shop         Start a project from a database
  silt load                                      Bring in what changed
  silt query 'SELECT count(*) FROM Shop.orders'

Exit status: 0 done, 1 a job or check failed, 2 wrong usage or definitions.")]
struct Cli {
    /// The project's folder [default: the current one]
    #[arg(short = 'C', long = "project", global = true, value_name = "DIR", help_heading = "Global options")]
    project: Option<PathBuf>,
    /// Print the result as JSON, also on failure
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") => {
            return Failure::usage(error.to_string().trim_start_matches("error: ").trim_end()).show(true);
        }
        Err(error) => error.exit(),
    };
    let session = Session { directory: cli.project.unwrap_or_else(|| ".".into()), json: cli.json };
    cli.command.run(&session).unwrap_or_else(|failure| failure.show(session.json))
}

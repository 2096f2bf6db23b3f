use siltline_jobs::JobKind;

use super::Targets;
use crate::failure::Outcome;
use crate::session::Session;

/// Delete files older than keep_history that nothing needs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silt vacuum
  silt vacuum Sales")]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
}

pub fn run(args: Args, session: &Session) -> Outcome {
    session.job(session.request(JobKind::Vacuum, args.targets.targets))
}

use crate::failure::{Failure, Outcome};
use crate::session::Session;

/// Manage API tokens
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _session: &Session) -> Outcome {
    Err(Failure::usage("this command is not built yet"))
}

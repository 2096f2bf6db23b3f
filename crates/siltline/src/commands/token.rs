use std::process::ExitCode;

use serde_json::json;

use crate::failure::Outcome;
use crate::output::{self, Grid};
use crate::session::Session;

/// Manage bearer tokens for the API
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  TOKEN=$(silt token create etl --label airflow)
  silt token revoke 3")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token, which acts with the user's role. It cannot be shown again
    Create {
        user: String,
        /// What it is for
        #[arg(long, default_value = "", hide_default_value = true)]
        label: String,
    },
    /// List the tokens, without their secrets
    List,
    /// Revoke a token, by its number in the list
    Revoke { id: i64 },
}

pub fn run(args: Args, session: &Session) -> Outcome {
    let accounts = super::user::accounts(session)?;
    let (json, text) = match args.action {
        Action::Create { user, label } => {
            let (token, secret) = accounts.create_token(&user, &label)?;
            (json!({ "id": token.id, "user": token.user, "token": secret }), secret)
        }
        Action::List => {
            let (tokens, mut grid) = (accounts.tokens()?, Grid::new(&[">token", "user", "label", "made"]));
            for token in tokens.iter().cloned() {
                grid.row([token.id.to_string(), token.user, token.label, output::time(token.created_at)]);
            }
            (json!({ "tokens": tokens }), grid.to_string())
        }
        Action::Revoke { id } => {
            accounts.revoke_token(id)?;
            (json!({ "status": "succeeded", "id": id }), format!("Revoked token {id}."))
        }
    };
    if session.json { output::json(&json) } else { output::line(text) }?;
    Ok(ExitCode::SUCCESS)
}

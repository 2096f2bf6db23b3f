use std::process::ExitCode;

use serde_json::json;
use siltline_jobs::Report;

use crate::failure::{Failure, Outcome};
use crate::output::{self, Grid, or_blank};
use crate::session::Session;

/// List past and running jobs, or show one with its stages and timings
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silt jobs
  silt jobs 7")]
pub struct Args {
    /// A job's number
    id: Option<u64>,
    /// How many jobs to list, newest first
    #[arg(long, default_value_t = 20, conflicts_with = "id")]
    limit: usize,
}

pub fn run(args: Args, session: &Session) -> Outcome {
    let engine = session.engine()?;
    match args.id {
        Some(id) => {
            let report = engine
                .job(id)?
                .ok_or_else(|| Failure::usage(format!("there is no job {id}; `silt jobs` lists them")))?;
            if session.json { output::json(&report) } else { output::line(output::report::details(&report)) }
        }
        None => match engine.jobs(args.limit, None)? {
            reports if session.json => output::json(&json!({ "jobs": reports })),
            reports if reports.is_empty() => output::line("No job has run yet."),
            reports => output::line(grid(&reports)),
        },
    }?;
    Ok(ExitCode::SUCCESS)
}

fn grid(reports: &[Report]) -> Grid {
    let mut grid = Grid::new(&[">job", "type", "status", "targets", ">rows changed", "started", ">time", "by", "plan"]);
    for report in reports {
        let changed =
            report.objects.iter().map(|object| object.rows.inserted + object.rows.updated + object.rows.deleted);
        grid.row([
            report.job.to_string(),
            format!("{}{}", report.job_type, if report.dry_run { " (dry run)" } else { "" }),
            report.status.to_string(),
            if report.targets.is_empty() { "all".to_owned() } else { report.targets.join(" ") },
            output::count(changed.sum()),
            output::time(report.started_at.unwrap_or(report.queued_at)),
            or_blank(report.seconds().map(output::seconds)),
            report.started_by.clone(),
            or_blank(report.plan.as_ref()),
        ]);
    }
    grid.without_blank_columns()
}

//! Compaction, vacuum and rollback on request.

use siltline_load::{horizon, upkeep_warning};
use siltline_project::{Object, RewriteEngine, Size};
use siltline_table::{Locked, Maintenance};

use crate::job::Job;
use crate::{JobError, load, spark};

/// Runs `work` on each object in turn, under its lock. `work` says what it did.
fn each_locked(
    job: &Job,
    objects: &[&Object],
    stage: &str,
    work: impl Fn(&Object, &mut Locked) -> Result<String, JobError>,
) {
    job.stage(stage, || {
        for object in objects {
            job.object_stage(object, stage, || {
                let mut locked = job.table(object).lock()?;
                let summary = work(object, &mut locked)?;
                match locked.snapshot() {
                    Some(snapshot) => job.record_state(object, snapshot),
                    None => job.skip(object, "it has not been loaded yet"),
                }
                job.update(object, |report| report.summary = Some(summary));
                Ok(())
            });
        }
    });
}

/// The commit stands whether or not the upkeep after it succeeds.
fn maintain(job: &Job, object: &Object, locked: &mut Locked) {
    if let Err(error) = locked.maintain(Maintenance { horizon: horizon(&job.project, &job.context) }) {
        job.warn(object, upkeep_warning(error));
    }
}

pub(crate) fn compact(job: &Job, objects: &[&Object]) -> Result<(), JobError> {
    let rewriter = spark::rewriter(job);
    each_locked(job, objects, "compaction", |object, locked| {
        let done = locked.compact(object.always_compact, rewriter.as_deref())?;
        maintain(job, object, locked);
        if done.files_removed == 0 {
            return Ok("nothing to compact".to_owned());
        }
        if rewriter.is_some() && done.files_added > 0 {
            job.update(object, |report| report.engine = RewriteEngine::Spark);
        }
        Ok(format!(
            "files: {} into {}; dead rows dropped: {}",
            done.files_removed, done.files_added, done.dead_rows_dropped
        ))
    });
    load::finish(job, objects)
}

pub(crate) fn vacuum(job: &Job, objects: &[&Object]) {
    each_locked(job, objects, "vacuum", |_, locked| {
        let done = locked.vacuum(horizon(&job.project, &job.context))?;
        Ok(format!("files deleted: {} ({})", done.files, Size { bytes: done.bytes }))
    });
}

pub(crate) fn rollback(job: &Job, objects: &[&Object], to: Option<u64>) -> Result<(), JobError> {
    each_locked(job, objects, "rollback", |object, locked| {
        let (restored, _) = locked.rollback(to)?;
        maintain(job, object, locked);
        Ok(format!("restored commit {restored}"))
    });
    load::finish(job, objects)
}

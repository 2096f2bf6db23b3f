//! The purge job: find the rows that must go, rewrite their files, commit, leave a receipt.

mod erase;
mod exclusion;
mod key_set;
mod receipt;
mod rules;
mod scan;
mod window;

use arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};
use siltline_load::{KeepOut, RowFilter, horizon, upkeep_warning};
use siltline_project::{DefinitionError, Object, Purge, RewriteEngine};
use siltline_table::{Locked, Maintenance, Rewriter, Snapshot};

use self::exclusion::Sets;
use self::receipt::Receipt;
use self::rules::Rules;
use self::scan::Findings;
use crate::engine::Workspace;
use crate::job::Job;
use crate::{JobError, JobKind, LoadKind, load, spark};

const STAGE: &str = "purge";

/// An object's `purge` in a report.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PurgeDetail {
    /// Rows outside `window` or failing `retain`.
    pub by_retention: u64,
    /// Further rows that an exclusion set lists.
    pub by_exclusion: u64,
    /// Rows that `hold` saved from either.
    pub held: u64,
    /// Rows that stay because a retention condition is NULL for them.
    pub undecided: u64,
    pub files_rewritten: u64,
    /// Files that lost all their rows.
    pub files_dropped: u64,
    pub erased: bool,
    /// Where the receipt is; `None` in a dry run.
    pub receipt: Option<String>,
}

impl std::fmt::Display for PurgeDetail {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { by_retention, by_exclusion, held, files_rewritten, files_dropped, .. } = self;
        write!(formatter, "{by_retention} by retention, {by_exclusion} by exclusion, {held} held")?;
        write!(formatter, "; files: {files_rewritten} rewritten, {files_dropped} dropped")?;
        if self.erased {
            write!(formatter, "; history erased")?;
        }
        self.receipt.iter().try_for_each(|receipt| write!(formatter, "\n    receipt: {receipt}"))
    }
}

fn with_rules<'a>(objects: &[&'a Object]) -> Vec<(&'a Object, &'a Purge)> {
    objects.iter().filter_map(|object| Some((*object, object.purge.as_ref()?))).collect()
}

/// Refuses a job in which any rule cannot work on the tables as they are stored.
pub(crate) fn validate(workspace: &Workspace, objects: &[&Object]) -> Result<(), JobError> {
    let mut problems = Vec::new();
    for (object, purge) in with_rules(objects) {
        // A table that cannot be read fails on its own, when its turn comes.
        let (Ok(Some(snapshot)), Ok(sets)) = (workspace.table(object).snapshot(), Sets::now(workspace, [purge])) else {
            continue;
        };
        match Rules::bind(workspace, object, purge, snapshot.schema(), &sets) {
            Err(JobError::Definition(error)) => problems.extend(error.problems),
            result => drop(result?),
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(DefinitionError { problems }.into()) }
}

/// For `silt check`; `schema` is what a full load would bring. Gives warnings.
pub(crate) fn check(workspace: &Workspace, object: &Object, schema: &SchemaRef) -> Result<Vec<String>, JobError> {
    let Some(purge) = object.purge.as_ref().filter(|_| !schema.fields().is_empty()) else { return Ok(Vec::new()) };
    let sets = Sets::now(workspace, [purge])?;
    let (loaded, waiting): (Vec<_>, Vec<_>) =
        purge.exclusions.iter().cloned().partition(|exclusion| sets.is_loaded(&exclusion.set));
    Rules::bind(workspace, object, &Purge { exclusions: loaded, ..purge.clone() }, schema, &sets)?;
    Ok(waiting
        .iter()
        .map(|exclusion| format!("the exclusion set {} must be loaded before a purge", exclusion.set))
        .collect())
}

/// Applies the rules in force to arriving rows, with the sets as they now stand.
pub(crate) fn keep_out<'a>(job: &'a Job, object: &'a Object) -> Box<KeepOut<'a>> {
    Box::new(move |stored, schema| {
        let purge: Purge = serde_json::from_value(stored.clone())?;
        let rules = Rules::bind(job, object, &purge, schema, &Sets::now(job, [&purge])?)?;
        Ok(Box::new(rules.with_sets(&job.context)?) as Box<dyn RowFilter>)
    })
}

pub(crate) fn run(job: &Job, objects: &[&Object]) -> Result<(), JobError> {
    let JobKind::Purge { dry_run, erase } = job.request.kind else { return Ok(()) };
    validate(job, objects)?;
    let targets = with_rules(objects);
    let sets = Sets::now(job, targets.iter().map(|(_, purge)| *purge))?;
    let rewriter = spark::rewriter(job);
    let run = Run { job, sets, rewriter: rewriter.as_deref(), dry_run, erase };
    let mut purged = Vec::new();
    job.stage(STAGE, || {
        for (object, purge) in targets {
            if job.object_stage(object, STAGE, || run.purge(object, purge)) == Some(Some(LoadKind::Purge)) {
                purged.push(object);
            }
        }
    });
    if dry_run {
        for object in objects.iter().filter(|object| object.purge.is_none()) {
            job.object_stage(object, STAGE, || {
                Ok(job.stored(object)?.map(|_| job.update(object, |report| report.load = Some(LoadKind::Staging))))
            });
        }
        return Ok(());
    }
    if erase {
        let rebuilt = erase::copies(job, &purged)?;
        purged.retain(|object| !rebuilt.contains(object));
        purged.extend(rebuilt);
    }
    let is_staged =
        |object: &&Object| !purged.contains(object) && job.status_of(object) != Some(crate::ObjectStatus::Skipped);
    load::staging(job, &objects.iter().copied().filter(is_staged).collect::<Vec<_>>())?;
    load::finish(job, &purged)
}

struct Run<'a> {
    job: &'a Job,
    sets: Sets,
    rewriter: Option<&'a dyn Rewriter>,
    dry_run: bool,
    erase: bool,
}

impl Run<'_> {
    /// `None` if the object was never loaded.
    fn purge(&self, object: &Object, purge: &Purge) -> Result<Option<LoadKind>, JobError> {
        let (job, table) = (self.job, self.job.table(object));
        let mut locked = (!self.dry_run).then(|| table.lock()).transpose()?;
        let Some(snapshot) =
            locked.as_ref().map_or_else(|| table.snapshot(), |locked| Ok(locked.snapshot().cloned()))?
        else {
            // A first load that was killed leaves rows too.
            locked.filter(|_| self.erase).map(|mut locked| locked.erase_history()).transpose()?;
            job.skip(object, "it has not been loaded yet");
            return Ok(None);
        };
        let rules = Rules::bind(job, object, purge, snapshot.schema(), &self.sets)?.with_sets(&job.context)?;
        let findings = scan::find(&table, &snapshot, &rules, self.erase)?;
        drop(rules);

        let (mut detail, deleted) = (findings.detail.clone(), findings.deleted());
        let opens_version = deleted > 0 || !purge.exclusions.is_empty() || self.erase;
        if !opens_version {
            detail.files_rewritten = 0;
        }
        if detail.undecided > 0 {
            let rows = if detail.undecided == 1 {
                "1 row stays".to_owned()
            } else {
                format!("{} rows stay", detail.undecided)
            };
            job.warn(object, format_args!("{rows} because a retention condition is NULL there"));
        }
        let kind = if opens_version { LoadKind::Purge } else { LoadKind::Staging };
        job.record_state(object, &snapshot);
        let record = |detail: &PurgeDetail| {
            job.update(object, |report| {
                (report.load, report.purge) = (Some(kind), Some(detail.clone()));
                (report.rows.deleted, report.rows.total) = (deleted, snapshot.row_count() - deleted);
                if self.rewriter.is_some() && detail.files_rewritten > 0 {
                    report.engine = RewriteEngine::Spark;
                }
            });
        };
        let Some(locked) = &mut locked else {
            record(&detail);
            return Ok(Some(kind));
        };

        let mut receipt = Receipt::begin(job, object, &snapshot, Some(purge), &detail)?;
        let after = self
            .commit(locked, object, purge, opens_version.then_some(&findings))
            .inspect_err(|_| receipt.withdraw(&table, &snapshot))?;
        job.record_state(object, &after);
        record(&detail);
        if self.erase {
            erase::past(job, object, locked)?;
            detail.erased = true;
        } else if let Err(error) = locked.maintain(Maintenance { horizon: horizon(&job.project, &job.context) }) {
            job.warn(object, upkeep_warning(error));
        }
        match receipt.complete(&table, &after, job.update(object, |report| report.engine), detail.erased) {
            Ok(url) => detail.receipt = Some(url),
            Err(error) => {
                job.warn(object, format_args!("the purge is done, but its receipt still says `started`: {error}"))
            }
        }
        record(&detail);
        Ok(Some(kind))
    }

    /// Without `findings`, only puts the rules in force.
    fn commit(
        &self,
        locked: &mut Locked,
        object: &Object,
        purge: &Purge,
        findings: Option<&Findings>,
    ) -> Result<Snapshot, JobError> {
        let mut transaction = locked.begin();
        transaction.state.purge_rules = Some(serde_json::to_value(purge).map_err(siltline_table::TableError::from)?);
        if let Some(findings) = findings {
            transaction.deletion_vectors = !object.always_compact;
            transaction.open_version();
            for (path, rows) in &findings.files {
                transaction.delete_rows(path, rows)?;
            }
            if self.erase {
                transaction.drop_the_past(self.rewriter)?;
            } else {
                transaction.rewrite(|file| findings.files.contains_key(&file.path), self.rewriter)?;
            }
        }
        Ok(transaction.commit("DELETE")?)
    }
}

//! The record that a purge leaves in the table's folder: who, when, rules and counts; no row value.

use chrono::{DateTime, Utc};
use serde::Serialize;
use siltline_project::{Object, Purge, RewriteEngine};
use siltline_table::{Snapshot, Table, TableError};

use super::PurgeDetail;
use crate::job::Job;

const RECEIPT_FORMAT: u32 = 1;

/// It is written before the commit and again after it, so that no crash leaves a purge without one.
#[derive(Serialize)]
pub(super) struct Receipt {
    #[serde(skip)]
    path: String,
    format: u32,
    /// `started`, then `completed`.
    status: &'static str,
    object: String,
    job: u64,
    started_by: String,
    time: DateTime<Utc>,
    /// `None` for a view that was rebuilt from erased objects.
    rules: Option<Purge>,
    engine: RewriteEngine,
    erased: bool,
    version: Option<u64>,
    commit: Option<u64>,
    rows: Counts,
}

#[derive(Serialize)]
struct Counts {
    before: u64,
    deleted: u64,
    by_retention: u64,
    by_exclusion: u64,
    held: u64,
    undecided: u64,
    after: u64,
}

impl Receipt {
    pub(super) fn begin(
        job: &Job,
        object: &Object,
        before: &Snapshot,
        rules: Option<&Purge>,
        detail: &PurgeDetail,
    ) -> Result<Self, TableError> {
        let PurgeDetail { by_retention, by_exclusion, held, undecided, .. } = *detail;
        let (time, rows, deleted) = (job.now(), before.row_count(), by_retention + by_exclusion);
        let receipt = Self {
            path: format!(
                "{}/{}-job-{}-after-{}.json",
                Table::RECEIPTS,
                time.format("%Y%m%dT%H%M%SZ"),
                job.id,
                before.commit()
            ),
            format: RECEIPT_FORMAT,
            status: "started",
            object: object.name.to_string(),
            job: job.id,
            started_by: job.request.started_by.clone(),
            time,
            rules: rules.cloned(),
            engine: job.rewrite_engine(),
            erased: false,
            version: None,
            commit: None,
            rows: Counts { before: rows, deleted, by_retention, by_exclusion, held, undecided, after: rows - deleted },
        };
        receipt.write(&job.table(object)).map(|()| receipt)
    }

    fn write(&self, table: &Table) -> Result<(), TableError> {
        table.storage().put(&self.path, serde_json::to_string_pretty(self)? + "\n")
    }

    /// Removes the receipt of a purge that failed, once it is certain that nothing was committed.
    pub(super) fn withdraw(&self, table: &Table, before: &Snapshot) {
        if table.snapshot().is_ok_and(|now| now.is_some_and(|now| now.commit() == before.commit())) {
            let _ = table.storage().delete(&self.path);
        }
    }

    /// Gives the receipt's address.
    pub(super) fn complete(
        &mut self,
        table: &Table,
        after: &Snapshot,
        engine: RewriteEngine,
        erased: bool,
    ) -> Result<String, TableError> {
        (self.status, self.engine, self.erased) = ("completed", engine, erased);
        (self.version, self.commit) = (Some(after.version()), Some(after.commit()));
        self.write(table).map(|()| table.storage().url_of(&self.path))
    }
}

//! Finds, file by file, the rows that the rules delete.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use siltline_change::parallel;
use siltline_table::{DataFile, Snapshot, Table, without_rows};

use super::PurgeDetail;
use super::rules::{Fate, Rules};
use crate::JobError;

#[derive(Default)]
pub(super) struct Findings {
    /// The files that the new version cannot keep, with the positions of their rows to delete.
    pub files: BTreeMap<String, RoaringBitmap>,
    pub detail: PurgeDetail,
}

impl Findings {
    pub(super) fn deleted(&self) -> u64 {
        self.detail.by_retention + self.detail.by_exclusion
    }
}

/// An erase cannot keep a file with any dead row; a purge, one with a dead row that its rules match.
pub(super) fn find(table: &Table, snapshot: &Snapshot, rules: &Rules, erase: bool) -> Result<Findings, JobError> {
    let scans = parallel::map(snapshot.files(), table.context().threads, |file| {
        let (rows, counts) = live_rows(table, file, rules)?;
        let must_go = !rows.is_empty() || (file.dead_count() > 0 && (erase || hides_doomed_rows(table, file, rules)?));
        Ok::<_, JobError>((file, must_go.then_some(rows), counts))
    })?;
    let mut findings = Findings::default();
    for (file, rows, counts) in scans {
        let detail = &mut findings.detail;
        detail.by_retention += counts.by_retention;
        detail.by_exclusion += counts.by_exclusion;
        detail.held += counts.held;
        detail.undecided += counts.undecided;
        if let Some(rows) = rows {
            let is_emptied = counts.by_retention + counts.by_exclusion == file.live_count();
            *if is_emptied { &mut detail.files_dropped } else { &mut detail.files_rewritten } += 1;
            findings.files.insert(file.path.clone(), rows);
        }
    }
    Ok(findings)
}

fn live_rows(table: &Table, file: &DataFile, rules: &Rules) -> Result<(RoaringBitmap, PurgeDetail), JobError> {
    let (mut doomed, mut counts) = (RoaringBitmap::new(), PurgeDetail::default());
    match rules.fate(file) {
        Fate::AllStay => {}
        Fate::AllExpired => {
            doomed.insert_range(0..file.rows as u32);
            counts.by_retention = file.live_count();
        }
        Fate::Open => {
            let dead = table.dead_rows(file)?;
            let mut live = RoaringBitmap::new();
            live.insert_range(0..file.rows as u32);
            let mut positions = (live - &dead).into_iter();
            for batch in without_rows(table.read(file, &rules.columns)?, dead) {
                if table.context().cancel.is_cancelled() {
                    return Err(JobError::Cancelled);
                }
                let batch = batch?;
                let judgement = rules.judge(&batch)?;
                let (here, marks): (Vec<u32>, _) =
                    (positions.by_ref().take(batch.num_rows()).collect(), judgement.doomed());
                doomed.extend(marks.set_indices().map(|row| here[row]));
                counts.by_retention += judgement.by_retention.count_set_bits() as u64;
                counts.by_exclusion += judgement.by_exclusion.count_set_bits() as u64;
                counts.held += judgement.held as u64;
                counts.undecided += judgement.undecided as u64;
            }
        }
    }
    Ok((doomed, counts))
}

/// A replaced row may hold a value that a condition fails on. Its file is then rewritten too.
fn hides_doomed_rows(table: &Table, file: &DataFile, rules: &Rules) -> Result<bool, JobError> {
    if rules.fate(file) == Fate::AllStay {
        return Ok(false);
    }
    for batch in table.read_rows(file, &rules.columns, &table.dead_rows(file)?)? {
        if rules.judge(&batch?).map_or(true, |judgement| judgement.doomed().count_set_bits() > 0) {
            return Ok(true);
        }
    }
    Ok(false)
}

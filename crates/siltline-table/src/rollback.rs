//! Restores an earlier commit as a new one.

use std::collections::HashSet;

use crate::log::Listing;
use crate::transaction::StagedFile;
use crate::{Locked, Result, Snapshot, State, TableError};

impl Locked {
    /// Restores the rows, columns, cursor and purge rules of commit `to`, by default the one before
    /// the last change of rows. Gives that commit's number, and the table as it now is.
    pub fn rollback(&mut self, to: Option<u64>) -> Result<(u64, Snapshot)> {
        let refuse = |reason: String| Err(TableError::Rollback(reason));
        let Some(current) = self.snapshot.clone() else { return refuse("the object was never loaded".into()) };
        let Some(target) = to.or(current.state().rows_changed_at.checked_sub(1)) else {
            return refuse("its rows have not changed since the first load".into());
        };
        if target > current.commit() {
            return refuse(format!("there is no commit {target}; the latest is {}", current.commit()));
        }
        if target < current.state().erased_at {
            return refuse(format!("commit {} erased the history before it", current.state().erased_at));
        }
        let storage = &self.table.storage;
        let objects = storage.list("")?;
        let listing = Listing::of(&objects);
        let vacuumed = || refuse(format!("commit {target} is older than `keep_history`, and has been vacuumed"));
        if listing.oldest().is_none_or(|oldest| target < oldest) {
            return vacuumed();
        }
        let restored = Snapshot::at(storage, &listing, target)?;
        let present: HashSet<&String> = objects.iter().map(|object| &object.path).collect();
        if restored.data_paths().any(|path| !present.contains(&path)) {
            return vacuumed();
        }

        let mut transaction = self.begin();
        let (now, then) = (current.state(), restored.state().clone());
        let mut rollbacks = now.rollbacks.clone();
        rollbacks.retain(|commit| Some(*commit) >= listing.oldest());
        rollbacks.push(transaction.next_commit());
        transaction.state = State {
            highest_version: now.highest_version,
            increment: if then.version == now.version { now.increment } else { then.increment },
            erased_at: now.erased_at,
            rollbacks,
            ..then
        };
        // Dead rows come back to life, and the runs may no longer list them.
        transaction.runs.clear();
        transaction.files = restored.files().iter().cloned().map(StagedFile::stored).collect();
        transaction.schema = restored.schema().clone();
        transaction.deletion_vectors = restored.allows_deletion_vectors();
        transaction.rows_changed = true;
        Ok((target, transaction.commit("RESTORE")?))
    }
}

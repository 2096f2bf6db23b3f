//! A table as one commit left it, worked out by replaying the log.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use xxhash_rust::xxh3::Xxh3;

use super::actions::{self, Action, Add, ApplicationVersion, Domain, Metadata, Protocol};
use super::checkpoint::{self, Pointer};
use super::{Listing, commit_path};
use crate::error::optional;
use crate::state::DOMAIN;
use crate::{DataFile, FORMAT_VERSION, Result, State, Storage, TableError};

#[derive(Debug, Clone)]
pub struct Snapshot {
    commit: u64,
    schema: SchemaRef,
    files: Vec<DataFile>,
    state: State,
    pub(crate) header: Header,
    /// Commits replayed on top of a checkpoint, or of nothing.
    pub(crate) commits_since_checkpoint: u64,
}

/// Everything in a snapshot but its files.
#[derive(Debug, Clone, Default)]
pub(crate) struct Header {
    pub protocol: Protocol,
    pub metadata: Metadata,
    domains: BTreeMap<String, Domain>,
    applications: BTreeMap<String, ApplicationVersion>,
}

impl Snapshot {
    /// The Delta log version.
    pub fn commit(&self) -> u64 {
        self.commit
    }

    /// The Parquet version.
    pub fn version(&self) -> u64 {
        self.state.version
    }

    /// Differs between a table and one made again in its place.
    pub fn table_id(&self) -> &str {
        &self.header.metadata.id
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Oldest first.
    pub fn files(&self) -> &[DataFile] {
        &self.files
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn row_count(&self) -> u64 {
        self.files.iter().map(DataFile::live_count).sum()
    }

    pub fn size_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size_bytes).sum()
    }

    /// False for a table kept under `always_compact`.
    pub fn allows_deletion_vectors(&self) -> bool {
        self.header.protocol.declares(actions::DELETION_VECTORS)
    }

    /// Reads the newest checkpoint and the commits after it, without listing the log.
    pub(crate) fn latest(storage: &Storage) -> Result<Option<Self>> {
        if let Some(pointer) = Pointer::last(storage)?
            && let Ok(start) = Replay::from_checkpoint(storage, pointer)
        {
            // A commit past the one that is missing means a hole, or a writer at work: the listing tells.
            let replay = start.through(storage, u64::MAX)?;
            if !storage.exists(&commit_path(replay.next_commit + 1))? {
                return replay.finish(storage);
            }
        }
        let listing = Listing::read(storage)?;
        let newest =
            listing.commits.last().map(|(commit, _)| *commit).max(listing.checkpoints.last().map(|last| last.version));
        newest.map(|commit| Self::at(storage, &listing, commit)).transpose()
    }

    pub(crate) fn at(storage: &Storage, listing: &Listing, commit: u64) -> Result<Self> {
        let checkpoints = listing.checkpoints.iter().rev().filter(|pointer| pointer.version <= commit);
        let start = checkpoints.filter_map(|pointer| Replay::from_checkpoint(storage, *pointer).ok()).next();
        let replay = start.unwrap_or_default().through(storage, commit)?;
        let missing = replay.next_commit;
        let snapshot = if missing > commit { replay.finish(storage)? } else { None };
        snapshot.ok_or_else(|| damaged(storage, format!("commit {missing} is missing")))
    }

    /// The snapshot that follows `base` by a commit of these actions.
    pub(crate) fn after(base: Option<&Self>, actions: Vec<Action>, storage: &Storage) -> Result<Self> {
        let mut replay = Replay::default();
        if let Some(base) = base {
            replay.apply(base.actions());
            replay.next_commit = base.commit + 1;
            replay.commits_since_checkpoint = base.commits_since_checkpoint;
        }
        replay.apply_commit(actions);
        replay.finish(storage)?.ok_or_else(|| damaged(storage, "it is empty"))
    }

    /// The actions that make this snapshot from nothing.
    pub(crate) fn actions(&self) -> Vec<Action> {
        let header = self.header.clone();
        let mut actions = vec![
            Action { protocol: Some(header.protocol), ..Action::default() },
            Action { meta_data: Some(header.metadata), ..Action::default() },
        ];
        actions.extend(
            header.domains.into_values().map(|domain| Action { domain_metadata: Some(domain), ..Action::default() }),
        );
        actions.extend(header.applications.into_values().map(|txn| Action { txn: Some(txn), ..Action::default() }));
        actions.extend(self.files.iter().map(|file| Action { add: Some(file.to_add(false)), ..Action::default() }));
        actions
    }

    /// Stands for a set of files, their dead rows and their columns, whatever their order.
    pub(crate) fn fingerprint<'a>(schema_json: &str, files: impl Iterator<Item = &'a DataFile>) -> String {
        let of_file = |file: &DataFile| {
            let mut hasher = Xxh3::new();
            hasher.update(file.path.as_bytes());
            hasher.update(file.dead_rows_id().as_bytes());
            hasher.digest()
        };
        let sum = files.map(of_file).fold(xxhash_rust::xxh3::xxh3_64(schema_json.as_bytes()), u64::wrapping_add);
        format!("{sum:016x}")
    }
}

fn damaged(storage: &Storage, reason: impl ToString) -> TableError {
    TableError::DamagedLog { url: storage.url_of(super::FOLDER), reason: reason.to_string() }
}

#[derive(Default)]
struct Replay {
    header: Header,
    files: HashMap<String, Add>,
    next_commit: u64,
    commits_since_checkpoint: u64,
}

impl Replay {
    fn from_checkpoint(storage: &Storage, pointer: Pointer) -> Result<Self> {
        let mut replay = Self { next_commit: pointer.version + 1, ..Self::default() };
        replay.apply(checkpoint::read(storage, pointer)?);
        Ok(replay)
    }

    /// Applies commits up to `last`, or until one is missing.
    fn through(mut self, storage: &Storage, last: u64) -> Result<Self> {
        while self.next_commit <= last {
            let Some(lines) = optional(storage.get(&commit_path(self.next_commit)))? else { break };
            let failed = |reason: String| damaged(storage, format!("commit {}: {reason}", self.next_commit));
            let actions = actions::from_lines(&lines).map_err(|error| failed(error.to_string()))?;
            if actions.is_empty() {
                return Err(failed("it is empty".into()));
            }
            self.apply_commit(actions);
        }
        Ok(self)
    }

    fn apply_commit(&mut self, actions: Vec<Action>) {
        self.apply(actions);
        self.next_commit += 1;
        self.commits_since_checkpoint += 1;
    }

    fn apply(&mut self, actions: Vec<Action>) {
        // A file whose deletion vector changes is removed and added in one commit, in any order.
        for remove in actions.iter().filter_map(|action| action.remove.as_ref()) {
            self.files.remove(&remove.path);
        }
        for action in actions {
            if let Some(add) = action.add {
                self.files.insert(add.path.clone(), add);
            } else if let Some(protocol) = action.protocol {
                self.header.protocol = protocol;
            } else if let Some(metadata) = action.meta_data {
                self.header.metadata = metadata;
            } else if let Some(txn) = action.txn {
                self.header.applications.insert(txn.app_id.clone(), txn);
            } else if let Some(domain) = action.domain_metadata {
                self.header.domains.remove(&domain.domain);
                if !domain.removed {
                    self.header.domains.insert(domain.domain.clone(), domain);
                }
            }
        }
    }

    fn finish(self, storage: &Storage) -> Result<Option<Snapshot>> {
        let Some(commit) = self.next_commit.checked_sub(1) else { return Ok(None) };
        let unsupported = |what: String| TableError::Unsupported { url: storage.url_of(""), what };
        let state = match self.header.domains.get(DOMAIN) {
            Some(domain) => parse_state(storage, &domain.configuration)?,
            None => State::default(),
        };
        if let Some(what) = self.header.protocol.unsupported_for_reading() {
            return Err(unsupported(what));
        }
        if !self.header.metadata.partition_columns.is_empty() {
            return Err(unsupported("partition columns".into()));
        }
        let schema =
            serde_json::from_str(&self.header.metadata.schema_string).map_err(|error| damaged(storage, error))?;
        let schema = super::schema::from_json(&schema).ok_or_else(|| unsupported("an unknown column type".into()))?;
        let mut adds: Vec<Add> = self.files.into_values().collect();
        adds.sort_unstable_by(|left, right| {
            (left.modification_time, &left.path).cmp(&(right.modification_time, &right.path))
        });
        Ok(Some(Snapshot {
            commit,
            schema: Arc::new(schema),
            files: adds.into_iter().map(|add| DataFile::from_add(add, storage)).collect::<Result<_>>()?,
            state,
            header: self.header,
            commits_since_checkpoint: self.commits_since_checkpoint,
        }))
    }
}

/// Looks at the version alone first, as the rest of a newer format may not parse.
fn parse_state(storage: &Storage, json: &str) -> Result<State> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = serde_json::from_str(json).map_err(|error| damaged(storage, error))?;
    if format > FORMAT_VERSION {
        return Err(TableError::NewerFormat { url: storage.url_of(""), found: format });
    }
    serde_json::from_str(json).map_err(|error| damaged(storage, error))
}

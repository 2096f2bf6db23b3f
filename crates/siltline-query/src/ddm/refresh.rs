//! Stage 3: brings an object's DDM in line with its rows, its parents and its definition.

use std::collections::HashSet;

use siltline_change::parallel;
use siltline_project::Object;

use super::column::Recipe;
use super::links::{BYTES_PER_ROW, Link};
use super::{DdmColumn, Folders};
use crate::Catalog;
use crate::error::{QueryError, Result};
use crate::model::{Audience, Reading};

/// Fewer rows than this are not worth another pass over the parent on another thread.
const ROWS_PER_THREAD: u64 = 500_000;

/// How closely the files that are already there are looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// By name and size, which costs next to nothing.
    Names,
    /// By checksum too.
    Contents,
}

impl Catalog {
    /// Checks an object's formulas, load filter and joins against its columns. If it is `optimized`,
    /// writes the DDM that it lacks; all its other DDM is removed. Gives warnings.
    pub fn refresh_ddm(&self, object: &Object, scrutiny: Scrutiny) -> Result<Vec<String>> {
        // Without the lock, values could be written back after an erase.
        let table = self.table(&object.name);
        let _locked = if object.optimized { Some(table.lock()?) } else { None };
        let reading = Reading::new(self, Audience::Queries)?;
        if reading.open(object)?.is_none() {
            return Ok(Vec::new());
        }
        let (mut node, stored) = reading.node(object)?;
        let checked = node.check();
        let mut columns = Vec::new();
        if object.optimized && checked.is_ok() {
            columns.extend(DdmColumn::keys(&stored));
            columns.extend(node.storable_columns(&stored)?);
            columns.extend(reading.links(object)?);
        }
        let files = 0..stored.files().len();
        let wanted: HashSet<u128> =
            columns.iter().flat_map(|column| files.clone().map(|file| column.id(file))).collect();
        for shelf in [&stored.ddm.snapshot, &stored.ddm.joins] {
            shelf.sweep(|id| wanted.contains(&id))?;
        }
        checked?;
        let mut warnings = Vec::new();
        for column in &columns {
            match self.complete(column, scrutiny) {
                Err(QueryError::Failed(reason)) if matches!(column.recipe, Recipe::Evaluate(_)) => {
                    warnings.push(format!("{column} is not stored, as it fails on a row: {reason}"));
                }
                written => written?,
            }
        }
        Ok(warnings)
    }

    /// Deletes an object's own DDM.
    pub fn remove_ddm(&self, object: &Object) -> Result<()> {
        let Folders { snapshot, joins } = Folders::of(&self.storage, &object.name);
        [snapshot, joins].iter().try_for_each(|shelf| shelf.sweep(|_| false))
    }

    /// Deletes all DDM that was made from an object's rows: its own, and its children's links.
    pub fn erase_ddm(&self, object: &Object) -> Result<()> {
        self.remove_ddm(object)?;
        let mut children = self.project.objects().filter(|child| self.is_child_of(child, object));
        children.try_for_each(|child| Folders::of(&self.storage, &child.name).joins.sweep(|_| false))
    }

    /// Whether `child` has a join to `parent`, or to an alias of it.
    pub fn is_child_of(&self, child: &Object, parent: &Object) -> bool {
        let mut parents = child.joins.iter().filter_map(|join| self.project.get(&join.parent));
        parents.any(|joined| self.project.resolve_alias(joined).name == parent.name)
    }

    fn complete(&self, column: &DdmColumn, scrutiny: Scrutiny) -> Result<()> {
        let threads = self.context.threads;
        let is_there = parallel::map(0..column.stored.files().len(), threads, |file| {
            self.check_cancelled().map(|()| match scrutiny {
                Scrutiny::Names => column.shelf().has(column.id(file)),
                Scrutiny::Contents => column.read(file).is_some(),
            })
        })?;
        let missing: Vec<usize> = (0..is_there.len()).filter(|&file| !is_there[file]).collect();
        if let Recipe::Link(link) = &column.recipe {
            self.write_links(column, link, &missing)?;
        } else {
            parallel::map(&missing, threads, |&file| {
                self.check_cancelled()?;
                column.write(file, column.compute(file)?)
            })?;
        }
        Ok(())
    }

    fn write_links(&self, column: &DdmColumn, link: &Link, missing: &[usize]) -> Result<()> {
        let (threads, rows_of) = (self.context.threads.max(1), |file: usize| column.stored.files()[file].rows);
        let share = (missing.iter().copied().map(rows_of).sum::<u64>() / threads as u64).max(ROWS_PER_THREAD);
        let most_rows = share.min((self.context.memory_bytes / threads / BYTES_PER_ROW) as u64);
        let (mut groups, mut rows): (Vec<Vec<usize>>, u64) = (Vec::new(), 0);
        for &file in missing {
            match groups.last_mut().filter(|_| rows < most_rows) {
                Some(group) => group.push(file),
                None => {
                    groups.push(vec![file]);
                    rows = 0;
                }
            }
            rows += rows_of(file);
        }
        let write = |files: Vec<usize>| {
            let links = link.resolve(&column.stored, &files)?;
            files.into_iter().zip(links).try_for_each(|(file, links)| column.write(file, links))
        };
        parallel::map(groups, threads, write).map(drop)
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.context.cancel.is_cancelled() { Err(QueryError::Cancelled) } else { Ok(()) }
    }
}

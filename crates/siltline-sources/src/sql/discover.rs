//! Finds a database's tables with their keys, joins and likely cursors.

use std::collections::BTreeMap;
use std::sync::Arc;

use siltline_change::cursor::watermark::MarkKind;
use siltline_change::{Context, SourceError};

use super::Result;
use super::connection::{Column, TextRow};
use super::database::Database;
use super::session::Session;
use crate::discovery::{Discovery, FoundCursor, FoundJoin, FoundTable, Location};

/// Parts of the names of columns that change with their row, the most telling first.
const CHANGE_WORDS: [&str; 7] = ["updat", "modif", "chang", "edited", "mtime", "lastmod", "revised"];

/// Rows as `CatalogQueries` describes them.
#[derive(Default)]
pub struct Catalog {
    pub tables: Vec<TextRow>,
    pub indexes: Vec<TextRow>,
    pub foreign_keys: Vec<TextRow>,
}

type TableName = (Option<String>, String);
/// The rows of each index or constraint, by table.
type Grouped<'a> = BTreeMap<TableName, BTreeMap<String, Vec<&'a TextRow>>>;

pub fn discover(database: &Arc<Database>, context: &Context) -> Result<Discovery> {
    database.session(context).and_then(survey).map_err(|error| database.explain(error))
}

fn survey(mut session: Session) -> Result<Discovery> {
    let catalog = match session.dialect.catalog() {
        Some(queries) => Catalog {
            tables: session.connection.texts(queries.tables)?,
            indexes: session.connection.texts(queries.indexes)?,
            foreign_keys: session.connection.texts(queries.foreign_keys)?,
        },
        None => session.connection.catalog()?,
    };
    let indexes = grouped(&catalog.indexes);
    let mut discovery = Discovery::default();
    for name in catalog.tables.iter().map(|row| table_name(row, 0)) {
        let own_indexes: Vec<_> = indexes.get(&name).into_iter().flat_map(BTreeMap::values).collect();
        match examine(&mut session, &name, &own_indexes) {
            Ok(table) => discovery.tables.push(table),
            Err(SourceError::Definition(why)) => discovery.warnings.push(format!("left out `{}`: {why}", name.1)),
            Err(other) => return Err(other),
        }
        // Lets go of the table's lock, and of any error.
        session.renew()?;
    }
    add_joins(&mut discovery.tables, &grouped(&catalog.foreign_keys));
    Ok(discovery)
}

fn table_name(row: &TextRow, at: usize) -> TableName {
    (row.get(at).map(str::trim_end).filter(|schema| !schema.is_empty()).map(str::to_owned), row.text(at + 1))
}

fn grouped(rows: &[TextRow]) -> Grouped<'_> {
    let mut groups = Grouped::new();
    for row in rows {
        groups.entry(table_name(row, 0)).or_default().entry(row.text(2)).or_default().push(row);
    }
    groups
}

fn examine(session: &mut Session, (schema, name): &TableName, indexes: &[&Vec<&TextRow>]) -> Result<FoundTable> {
    let parts: Vec<&str> = schema.iter().chain([name]).map(String::as_str).collect();
    let quoted = parts.iter().map(|part| session.dialect.quote(part)).collect::<Vec<_>>().join(".");
    let sql = format!("SELECT * FROM {quoted}");
    let columns = session.connection.describe(&sql)?;
    session.connection.check_access(&sql)?;

    let rank = |index: &[&TextRow]| index.iter().map(|row| row.get(4).and(row.number(3))).min().flatten().unwrap_or(0);
    let key = indexes.iter().filter(|index| rank(index) > 0).min_by_key(|index| (-rank(index), index.len()));
    let key: Vec<String> = key.iter().flat_map(|index| index.iter().map(|row| row.text(4))).collect();
    let mut notes = Vec::new();
    let cursor = if key.is_empty() {
        notes.push("It has no primary key, so there is no cursor and every load reads it in full.".to_owned());
        None
    } else {
        likely_cursor(session, &columns, &sql)?
            .map(|column| FoundCursor { indexed: indexes.iter().any(|index| index[0].get(4) == Some(&column)), column })
    };
    if cursor.is_none() && !key.is_empty() {
        notes.push(
            "No column looks like a time of change, so there is no cursor and every load reads it in full.".into(),
        );
    }
    let needs_quotes = parts.iter().any(|part| part.contains(['.', '"', '`', '[']));
    let location = Location::Table(if needs_quotes { quoted } else { parts.join(".") });
    Ok(FoundTable { schema: schema.clone(), name: name.clone(), location, key, cursor, joins: Vec::new(), notes })
}

/// A creation time or a rising id would miss updates, so neither is offered.
fn likely_cursor(session: &mut Session, columns: &[Column], sql: &str) -> Result<Option<String>> {
    for word in CHANGE_WORDS {
        for column in columns {
            let name = column.name.to_lowercase().replace("exchange", "");
            if !name.contains(word) || name.ends_with("by") || name.contains("password") {
                continue;
            }
            let names_a_time = ["_at", "time", "date"].iter().any(|end| name.replace("update", "").ends_with(end));
            match session.dialect.cursor_kind(&mut *session.connection, column, sql)? {
                Some(MarkKind::Integer) if !names_a_time => {}
                Some(_) => return Ok(Some(column.name.clone())),
                None => {}
            }
        }
    }
    Ok(None)
}

/// Keeps the foreign keys that point at their parent's whole key.
fn add_joins(tables: &mut [FoundTable], foreign_keys: &Grouped<'_>) {
    // SQLite repeats a parent's name as the constraint spells it.
    let folded = |(schema, name): TableName| (schema, name.to_lowercase());
    let keys: BTreeMap<TableName, (String, Vec<String>)> = tables
        .iter()
        .map(|table| (folded((table.schema.clone(), table.name.clone())), (table.name.clone(), table.key.clone())))
        .collect();
    for table in tables {
        let constraints = foreign_keys.get(&(table.schema.clone(), table.name.clone()));
        for rows in constraints.into_iter().flat_map(BTreeMap::values) {
            let parent = folded(table_name(rows[0], 4));
            let Some((parent_name, key)) = keys.get(&parent).filter(|(_, key)| key.len() == rows.len()) else {
                continue;
            };
            let pair = |(row, implied): (&&TextRow, &String)| {
                let named = row.get(6).unwrap_or(implied);
                Some((row.text(3), key.iter().find(|column| column.eq_ignore_ascii_case(named))?.clone()))
            };
            if let Some(on) = rows.iter().zip(key).map(pair).collect() {
                table.joins.push(FoundJoin { parent_schema: parent.0, parent_name: parent_name.clone(), on });
            }
        }
    }
}

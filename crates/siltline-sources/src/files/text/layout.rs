//! Finds the table in a CSV file or a sheet: what stands above it, its header and its columns.

use std::cmp::Ordering;
use std::collections::HashSet;

use siltline_change::SourceError;

use super::cells::Span;
use super::moment::Meanings;
use super::number::{Mark, Number};
use super::reading::is_usual_marker;
use crate::files::notes::{Notes, some_of};

/// How many filled rows the layout is told from.
pub const LAYOUT_ROWS: usize = 100;
pub const MAX_COLUMNS: usize = 20_000;
/// How many rows below a possible header show whether its columns are typed.
const ROWS_COMPARED: usize = 5;
/// How far down a header may stand if the notes above it are as wide as it is.
const NOTE_ROWS: usize = 10;

/// A row that is not blank.
#[derive(Debug, Clone, Default)]
pub struct Row {
    /// Without outer spaces.
    pub cells: Vec<String>,
    /// Counted from 1.
    pub line: u64,
    pub after_blank: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Word,
    /// A number that may as well head a column.
    Year,
    Number,
    Moment,
    /// Such as `NA`.
    Marker,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn kind(&self, column: usize) -> Option<Kind> {
        let cell = self.cells.get(column).filter(|cell| !cell.is_empty())?;
        Some(if cell.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year)) {
            Kind::Year
        } else if [Mark::Point, Mark::Comma].iter().any(|mark| Number::parse(cell.as_bytes(), *mark).is_some()) {
            Kind::Number
        } else if Meanings::of(cell.as_bytes()).any().is_some() {
            Kind::Moment
        } else if is_usual_marker(cell.as_bytes()) {
            Kind::Marker
        } else {
            Kind::Word
        })
    }

    fn kinds(&self) -> impl Iterator<Item = (usize, Kind)> {
        (0..self.cells.len()).filter_map(|column| Some((column, self.kind(column)?)))
    }

    fn could_be_header(&self) -> bool {
        self.kinds().all(|(_, kind)| matches!(kind, Kind::Word | Kind::Year))
            && self.kinds().any(|(_, kind)| kind == Kind::Word)
    }
}

/// The kind of a column's first values, if they are all numbers or all moments.
fn typed_kind(rows: &[Row], column: usize) -> Option<Kind> {
    let kinds = rows.iter().take(ROWS_COMPARED).filter_map(|row| row.kind(column)).filter(|kind| *kind != Kind::Marker);
    let mut kinds = kinds.map(|kind| if kind == Kind::Year { Kind::Number } else { kind });
    let first = kinds.next().filter(|kind| *kind != Kind::Word)?;
    kinds.all(|kind| kind == first).then_some(first)
}

/// Whether the first row has a word above numbers or dates.
fn heads_typed_column(rows: &[Row]) -> bool {
    rows[0].kinds().any(|(column, kind)| kind == Kind::Word && typed_kind(&rows[1..], column).is_some())
}

pub struct LayoutRules<'a> {
    /// The `header` setting.
    pub header: Option<bool>,
    /// `skip_rows` has said where the table starts.
    pub starts_at_top: bool,
    /// Whether the table has a column of this name.
    pub expects: &'a dyn Fn(&str) -> bool,
}

impl LayoutRules<'_> {
    /// The row with which the table starts.
    pub fn first_row(&self, rows: &[Row]) -> usize {
        if self.starts_at_top || self.header == Some(false) || rows.is_empty() {
            return 0;
        }
        let (mut first, mut most_filled) = (0, rows[0].filled());
        let mut is_known = self.expected(&rows[0]) > 0;
        for (at, row) in rows.iter().enumerate().skip(1) {
            let (filled, above) = (row.filled(), &rows[first]);
            let is_comment = above.cells.first().is_some_and(|cell| cell.starts_with('#'));
            let is_first_typed = || heads_typed_column(&rows[at..]) && !heads_typed_column(&rows[first..at]);
            let displaces = match filled.cmp(&most_filled) {
                Ordering::Greater => {
                    (is_comment && above.cells.len() != row.cells.len())
                        || (row.after_blank && above.filled() * 2 <= filled)
                        || (above.filled() == 1 && filled > 2)
                        || is_first_typed()
                        || self.expected(row) > self.expected(above)
                }
                // Notes such as `Exported,today` may have as many cells as the table.
                Ordering::Equal if !is_known && at < NOTE_ROWS => {
                    self.expected(row) > 0 || ((row.after_blank || is_comment) && is_first_typed())
                }
                _ => false,
            };
            if displaces && row.could_be_header() {
                (first, is_known) = (at, self.expected(row) > 0);
            }
            most_filled = most_filled.max(filled);
        }
        first
    }

    fn expected(&self, row: &Row) -> usize {
        row.cells.iter().filter(|cell| !cell.is_empty() && (self.expects)(cell)).count()
    }

    /// Whether the first row has numbers above numbers or dates above dates, and no sign of being a header.
    fn looks_like_data(&self, rows: &[Row]) -> bool {
        let is_value = |(column, kind): (usize, Kind)| {
            matches!(kind, Kind::Number | Kind::Moment)
                && (rows.len() == 1 || typed_kind(&rows[1..], column) == Some(kind))
        };
        rows[0].kinds().any(is_value) && !heads_typed_column(rows) && self.expected(&rows[0]) == 0
    }
}

#[derive(Debug, Clone)]
pub struct Layout {
    /// The index of the first row of values.
    pub body: usize,
    /// The empty columns left of the table.
    pub margin: usize,
    /// At least one, and distinct whatever their letter case.
    pub names: Vec<String>,
}

impl Layout {
    /// `rows` is not empty. `unit` is what messages call a row: `line` or `row`.
    pub fn find(
        rows: &[Row],
        rules: &LayoutRules<'_>,
        file: &str,
        unit: &str,
        notes: &Notes,
    ) -> Result<Self, SourceError> {
        let first = rules.first_row(rows);
        let (table, header) = (&rows[first..], &rows[first]);
        if header.cells.len() > MAX_COLUMNS {
            let count = header.cells.len();
            return Err(SourceError::Input(format!("{file} has {count} columns, and the limit is {MAX_COLUMNS}")));
        }
        if rules.header.is_none() && rules.looks_like_data(table) {
            return Err(SourceError::Input(format!(
                "{file}, {unit} {}: this looks like values, not like column names; add a header, or set \
                 `csv = {{ header = false }}` if the file has none, or `header = true` if these are the names",
                header.line
            )));
        }
        if first > 0 {
            let message = format!(
                "the header was found in {unit} {}, and what stands above it was passed over; \
                 `csv = {{ skip_rows = … }}` sets where the table starts",
                header.line
            );
            notes.add("title", file, message);
        }
        let has_header = rules.header != Some(false);
        let is_used = |column: &usize| !has_header || table.iter().any(|row| row.kind(*column).is_some());
        let margin = (0..header.cells.len()).find(is_used).unwrap_or(0);
        let end = (0..header.cells.len()).rfind(is_used).map_or(1, |last| last + 1);
        let names = match has_header {
            true => distinct_names(&header.cells[margin..end], file, notes),
            false => (1..=end).map(|number| format!("column_{number}")).collect(),
        };
        Ok(Self { body: first + usize::from(has_header), margin, names })
    }

    /// Cuts the row that starts at `spans[first]` to the table's columns. `Ok(false)` is a blank
    /// row, and an error gives the number of cells of one that does not fit; neither is changed.
    pub fn fit(&self, data: &[u8], spans: &mut Vec<Span>, first: usize) -> Result<bool, usize> {
        // Ctrl-Z ends files that were written under DOS.
        let is_blank = |span: &Span| matches!(span.of(data).trimmed(), [] | [0x1a]);
        let (row, end) = (&spans[first..], self.margin + self.names.len());
        let is_empty_string = self.names.len() == 1 && row.len() == 1 && row[0].form() == super::Form::Quoted;
        if row.iter().all(is_blank) && !is_empty_string {
            return Ok(false);
        }
        if row.len() < end || !row[..self.margin].iter().chain(&row[end..]).all(is_blank) {
            return Err(row.len());
        }
        spans.truncate(first + end);
        spans.drain(first..first + self.margin);
        Ok(true)
    }
}

fn distinct_names(written: &[String], file: &str, notes: &Notes) -> Vec<String> {
    let mut reserved: HashSet<String> = written.iter().map(|name| name.to_lowercase()).collect();
    let (mut used, mut renamed) = (HashSet::new(), Vec::new());
    let mut names = written.to_vec();
    for (at, name) in names.iter_mut().enumerate() {
        if !name.is_empty() && used.insert(name.to_lowercase()) {
            continue;
        }
        let (stem, first) = if name.is_empty() { ("column", at + 1) } else { (name.as_str(), 2) };
        let mut candidates = (first..).map(|number| format!("{stem}_{number}"));
        let new = candidates.find(|new| reserved.insert(new.to_lowercase())).unwrap_or_default();
        renamed.push(match name.is_empty() {
            true => format!("column {} has no name and is called `{new}`", at + 1),
            false => format!("`{name}` heads more than one column, so column {} is called `{new}`", at + 1),
        });
        *name = new;
    }
    if !renamed.is_empty() {
        notes.add("names", file, some_of(&renamed, "; "));
    }
    names
}

//! Spreadsheets: xlsx, xlsb, xls and ods.

mod book;

use std::ops::Range;
use std::sync::Arc;

use siltline_change::types::find_name;
use siltline_change::{BadRow, Changes, Order, Origin, SourceError};
use xxhash_rust::xxh3::Xxh3;

use super::input::{Input, Opened};
use super::notes::some_of;
use super::text::{BATCH_ROWS, Habit, LAYOUT_ROWS, Layout, MAX_COLUMNS, Row, Span, Tabular};
use crate::stores::RangedFile;
use book::{Book, Filled, cell_name};

/// Keeps a batch of a wide sheet small.
const BATCH_CELLS: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SheetChoice {
    /// The file has to be a workbook with this sheet.
    Named(String),
    /// This sheet, if the file is a workbook.
    InWorkbooks(String),
    /// This sheet if there is one, or else the first.
    Preferred(String),
    /// The first visible sheet that has cells, other than the one of updates.
    First { except: Option<String> },
}

impl SheetChoice {
    pub const FIRST: Self = Self::First { except: None };

    /// For a file that is no workbook.
    pub fn refuse_unless_optional(&self, file: &str) -> Result<(), SourceError> {
        match self {
            Self::Named(sheet) => {
                Err(SourceError::Input(format!("{file} is not a workbook, so it has no sheet `{sheet}`")))
            }
            _ => Ok(()),
        }
    }

    /// `None` if every sheet that could be meant is empty.
    fn choose(&self, book: &mut Book<'_>, input: &Input) -> Result<Option<String>, SourceError> {
        let sheets = book.worksheets();
        let find = |wanted: &str| find_name(sheets.iter().map(|(name, _)| name.trim()), wanted.trim());
        let except = match self {
            Self::Named(wanted) | Self::InWorkbooks(wanted) | Self::Preferred(wanted) if find(wanted).is_some() => {
                return Ok(find(wanted).map(|found| sheets[found].0.clone()));
            }
            Self::Named(wanted) | Self::InWorkbooks(wanted) => {
                let names: Vec<_> = sheets.iter().map(|(name, _)| format!("`{name}`")).collect();
                let message =
                    format!("{} has no sheet `{wanted}`; its sheets are {}", input.name, some_of(&names, ", "));
                return Err(SourceError::Input(message));
            }
            Self::Preferred(_) => None,
            Self::First { except } => except.as_deref().and_then(find),
        };
        let mut filled = filled_sheets(book)?;
        filled.retain(|name| except.is_none_or(|except| sheets[except].0 != *name));
        if let [first, others @ ..] = &filled[..]
            && !others.is_empty()
        {
            let others: Vec<_> = others.iter().map(|name| format!("`{name}`")).collect();
            let message =
                format!("the sheet `{first}` was read, and not {}; `sheet` chooses one", some_of(&others, ", "));
            input.session.notes.add("sheet", &input.name, message);
        }
        Ok(filled.into_iter().next())
    }
}

fn filled_sheets(book: &mut Book<'_>) -> Result<Vec<String>, SourceError> {
    let mut filled = Vec::new();
    for (name, is_visible) in book.worksheets() {
        if is_visible && !book.is_empty(&name)? {
            filled.push(name);
        }
    }
    Ok(filled)
}

/// The visible sheets that have cells.
pub fn sheets(input: &Input, file: &RangedFile) -> Result<Vec<String>, SourceError> {
    filled_sheets(&mut Book::open(input, file)?)
}

/// `None` if the sheet is empty.
pub fn open(input: &Input, file: RangedFile) -> Result<Option<Opened>, SourceError> {
    let mut book = Book::open(input, &file)?;
    let Some(sheet) = input.sheet.choose(&mut book, input)? else { return Ok(None) };
    let filled = book.read(&sheet)?;
    let (name, session): (Arc<str>, _) = (format!("{}, sheet `{sheet}`", input.name).into(), &input.session);
    note_cells_without_values(input, &name, &filled);

    let skipped = session.csv.skip_rows.unwrap_or(0);
    let mut rows = filled_rows(&filled);
    rows.retain(|row| filled.places[row.start].0 as usize >= skipped);
    if rows.is_empty() && filled.errors.is_empty() && filled.uncalculated.is_empty() {
        return Ok(None);
    } else if rows.is_empty() {
        return Err(SourceError::Input(format!(
            "{name} has no values: its cells show an error or have formulas without a result; correct and save it"
        )));
    }
    let expects = |column: &str| session.typing.expects(column);
    let layout =
        Layout::find(&first_rows(&filled, &rows), &session.layout_rules(&expects), &name, "row", &session.notes)?;
    rows.drain(..layout.body);
    let tabular = Tabular::new(session.typing.file(Arc::clone(&name), Habit::Unknown, &session.notes), &layout.names);
    let sheet = Sheet { filled, rows, layout, tabular, name, part: input.part };

    let size = (BATCH_CELLS / sheet.layout.names.len()).clamp(1, BATCH_ROWS);
    let count = sheet.rows.len();
    let batches = (0..count).step_by(size).map(move |first| first..count.min(first + size));
    batches.clone().all(|batch| sheet.tabular.study(&sheet.filled.grid.data, &sheet.lay_out(batch).spans));
    let (schema, digest) = (sheet.tabular.schema(), Some(sheet.digest()));
    Ok(Some(Opened { schema, digest, streams: vec![Box::new(batches.map(move |batch| sheet.changes(batch)))] }))
}

fn note_cells_without_values(input: &Input, name: &str, filled: &Filled) {
    let kinds = [
        ("errors", &filled.errors, "show an error such as #DIV/0! or #N/A"),
        ("formulas", &filled.uncalculated, "have formulas without a result (open and save the workbook to get one)"),
    ];
    for (kind, places, problem) in kinds.into_iter().filter(|(_, places, _)| !places.is_empty()) {
        let cells: Vec<_> = places.iter().copied().map(cell_name).collect();
        input.session.notes.add(kind, name, format!("these cells {problem} and are NULL: {}", some_of(&cells, ", ")));
    }
}

/// The indices of the cells of each row that has more than spaces.
fn filled_rows(filled: &Filled) -> Vec<Range<usize>> {
    let mut end = 0;
    let rows = filled.places.chunk_by(|left, right| left.0 == right.0).map(|row| {
        end += row.len();
        end - row.len()..end
    });
    rows.filter(|row| row.clone().any(|cell| !filled.grid.cells().get(cell).trimmed().is_empty())).collect()
}

fn first_rows(filled: &Filled, rows: &[Range<usize>]) -> Vec<Row> {
    let rows = &rows[..rows.len().min(LAYOUT_ROWS)];
    let width =
        rows.iter().map(|row| filled.places[row.end - 1].1 as usize + 1).max().unwrap_or(0).min(MAX_COLUMNS + 1);
    let mut previous = 0;
    let to_row = |row: &Range<usize>| {
        let mut cells = vec![String::new(); width];
        for cell in row.clone() {
            if let Some(text) = cells.get_mut(filled.places[cell].1 as usize) {
                *text = String::from_utf8_lossy(filled.grid.cells().get(cell).trimmed()).into_owned();
            }
        }
        let line = u64::from(filled.places[row.start].0) + 1;
        Row { cells, line, after_blank: line > std::mem::replace(&mut previous, line) + 1 }
    };
    rows.iter().map(to_row).collect()
}

struct Sheet {
    filled: Filled,
    /// The rows of values.
    rows: Vec<Range<usize>>,
    layout: Layout,
    tabular: Tabular,
    name: Arc<str>,
    part: usize,
}

#[derive(Default)]
struct Batch {
    spans: Vec<Span>,
    /// The number that the sheet shows for each row.
    numbers: Vec<u64>,
    bad_rows: Vec<BadRow>,
}

impl Sheet {
    fn lay_out(&self, rows: Range<usize>) -> Batch {
        let (Filled { grid, places, .. }, width) = (&self.filled, self.layout.names.len());
        let mut batch = Batch::default();
        for row in &self.rows[rows] {
            let (first, number, mut outside) = (batch.spans.len(), u64::from(places[row.start].0) + 1, None);
            batch.spans.resize(first + width, Span::default());
            for cell in row.clone() {
                match (places[cell].1 as usize).checked_sub(self.layout.margin).filter(|column| *column < width) {
                    Some(column) => batch.spans[first + column] = grid.spans[cell],
                    None if grid.cells().get(cell).trimmed().is_empty() => {}
                    None => outside = Some(places[cell]),
                }
            }
            let Some(place) = outside else {
                batch.numbers.push(number);
                continue;
            };
            let cells = batch.spans.drain(first..).map(|span| span.of(&grid.data));
            batch.bad_rows.push(BadRow {
                location: format!("{}, row {number}", self.name),
                column: None,
                reason: format!(
                    "the cell {} is in a column without a name; name the column, or clear the cell",
                    cell_name(place)
                ),
                values: self
                    .tabular
                    .misaligned_values(cells.map(|cell| (!cell.is_absent()).then(|| cell.text())).collect()),
            });
        }
        batch
    }

    fn changes(&self, rows: Range<usize>) -> Result<Changes, SourceError> {
        let order = Order::in_part(self.part, rows.start as u64);
        let (Batch { spans, numbers, bad_rows }, name) = (self.lay_out(rows), Arc::clone(&self.name));
        let typed = self.tabular.convert(&self.filled.grid.data, &spans)?;
        let mut changes =
            typed.finish(numbers.len(), order, Origin::new(move |row| format!("{name}, row {}", numbers[row])))?;
        changes.bad_rows.extend(bad_rows);
        Ok(changes)
    }

    fn digest(&self) -> u128 {
        let mut hasher = Xxh3::new();
        self.layout.names.iter().for_each(|name| hasher.update(format!("{name}\0").as_bytes()));
        for row in &self.rows {
            hasher.update(&(row.len() as u64).to_le_bytes());
            for cell in row.clone() {
                let bytes = self.filled.grid.cells().get(cell).bytes;
                hasher.update(&(u64::from(self.filled.places[cell].1) << 32 | bytes.len() as u64).to_le_bytes());
                hasher.update(bytes);
            }
        }
        hasher.digest128()
    }
}

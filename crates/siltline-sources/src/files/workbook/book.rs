//! Opens a workbook within limits, and reads a sheet's filled cells as text.

use std::io::BufReader;

use calamine::{Data, DataRef, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx};
use chrono::NaiveTime;
use siltline_change::SourceError;

use crate::files::input::Input;
use crate::files::text::{Form, Grid};
use crate::stores::{RangeReader, RangedFile, read_error};

const FORMAT: &str = "a workbook";
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_CELLS: usize = 30_000_000;
/// Cells can share one long string, so a small workbook may hold any amount of text.
const MAX_TEXT_BYTES: usize = 500 << 20;

pub struct Book<'a> {
    input: &'a Input,
    sheets: Sheets<BufReader<RangeReader>>,
}

/// A sheet's filled cells.
#[derive(Default)]
pub struct Filled {
    pub grid: Grid,
    /// The row and column of each cell, from 0.
    pub places: Vec<(u32, u32)>,
    /// Cells that show an error such as `#DIV/0!`.
    pub errors: Vec<(u32, u32)>,
    /// Formulas that no spreadsheet program has worked out yet.
    pub uncalculated: Vec<(u32, u32)>,
}

impl<'a> Book<'a> {
    pub fn open(input: &'a Input, file: &RangedFile) -> Result<Self, SourceError> {
        let content = || BufReader::new(file.reader(0..file.size()));
        let start = file.read_range(0..2).map_err(|error| read_error(&input.name, error))?;
        let archive = (start == b"PK").then(|| input.decode(FORMAT, || zip::ZipArchive::new(content()))).transpose()?;
        let unpacked = archive.as_ref().and_then(|archive| archive.decompressed_size()).unwrap_or(file.size().into());
        if unpacked > MAX_UNPACKED_BYTES.into() {
            return Err(too_large(input, "unpacks to more than 1 GB"));
        }
        let has = |name: &str| archive.as_ref().is_some_and(|archive| archive.index_for_name(name).is_some());
        let read = |open: &dyn Fn() -> Result<Sheets<_>, calamine::Error>| input.decode(FORMAT, open);
        let sheets = if archive.is_none() {
            if matches!(
                input.decode(FORMAT, || Ok::<_, calamine::Error>(Xlsx::new(content()))),
                Ok(Err(calamine::XlsxError::Password))
            ) {
                return Err(SourceError::Input(format!(
                    "{} is protected by a password; save it without one",
                    input.name
                )));
            }
            read(&|| Ok(Sheets::Xls(Xls::new(content())?)))
        } else if has("content.xml") {
            read(&|| Ok(Sheets::Ods(Ods::new(content())?)))
        } else if has("xl/workbook.bin") {
            read(&|| Ok(Sheets::Xlsb(Xlsb::new(content())?)))
        } else if has("[Content_Types].xml") || has("xl/workbook.xml") {
            read(&|| Ok(Sheets::Xlsx(Xlsx::new(content())?)))
        } else {
            Err(SourceError::Input(format!(
                "{} is a ZIP archive; unpack it, or pack its file with gzip or zstd",
                input.name
            )))
        };
        Ok(Self { input, sheets: sheets? })
    }

    /// The names of the sheets that hold cells, and whether each is visible.
    pub fn worksheets(&self) -> Vec<(String, bool)> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }

    pub fn is_empty(&mut self, sheet: &str) -> Result<bool, SourceError> {
        Ok(self.read_until(sheet, |filled| filled.count() > 0)?.count() == 0)
    }

    pub fn read(&mut self, sheet: &str) -> Result<Filled, SourceError> {
        let is_too_large = |filled: &Filled| filled.count() > MAX_CELLS || filled.grid.data.len() > MAX_TEXT_BYTES;
        let mut filled = self.read_until(sheet, is_too_large)?;
        if is_too_large(&filled) {
            return Err(too_large(self.input, "has a sheet with more than 30 million cells or 500 MB of text"));
        }
        if !filled.places.is_sorted() {
            let mut cells: Vec<_> = filled.places.iter().copied().zip(filled.grid.spans.iter().copied()).collect();
            cells.sort_by_key(|(place, _)| *place);
            (filled.places, filled.grid.spans) = cells.into_iter().unzip();
        }
        Ok(filled)
    }

    /// Goes cell by cell where the format allows, as a sheet's whole rectangle may be vast and all but empty.
    fn read_until(&mut self, sheet: &str, is_enough: impl Fn(&Filled) -> bool) -> Result<Filled, SourceError> {
        self.input.decode(FORMAT, || -> Result<Filled, calamine::Error> {
            let mut filled = Filled::default();
            match &mut self.sheets {
                Sheets::Xlsx(book) => {
                    let mut cells = book.worksheet_cells_reader(sheet)?;
                    while !is_enough(&filled)
                        && let Some(cell) = cells.next_cell_with_formula_metadata()?
                    {
                        if cell.formula.is_some() && cell.value == DataRef::Empty {
                            filled.uncalculated.push(cell.pos);
                        }
                        filled.push(cell.pos, &cell.value.into());
                    }
                }
                Sheets::Xlsb(book) => {
                    let mut cells = book.worksheet_cells_reader(sheet)?;
                    while !is_enough(&filled)
                        && let Some(cell) = cells.next_cell()?
                    {
                        filled.push(cell.get_position(), &cell.get_value().clone().into());
                    }
                }
                other => {
                    let range = other.worksheet_range(sheet)?;
                    let (top, left) = range.start().unwrap_or_default();
                    let mut cells = range.used_cells();
                    while !is_enough(&filled)
                        && let Some((row, column, value)) = cells.next()
                    {
                        filled.push((top + row as u32, left + column as u32), value);
                    }
                }
            }
            Ok(filled)
        })
    }
}

fn too_large(input: &Input, what: &str) -> SourceError {
    SourceError::Input(format!("{} {what}, which is the limit for workbooks; save it as CSV", input.name))
}

impl Filled {
    fn count(&self) -> usize {
        self.places.len() + self.errors.len() + self.uncalculated.len()
    }

    fn push(&mut self, place: (u32, u32), value: &Data) {
        match value {
            Data::Empty => return,
            Data::String(text) if text.is_empty() => return,
            Data::Error(_) => return self.errors.push(place),
            Data::String(text) => self.grid.push(text, Form::Bare),
            Data::Bool(value) => self.grid.push(if *value { "TRUE" } else { "FALSE" }, Form::Bare),
            Data::Int(number) => self.grid.push(&number.to_string(), Form::Number),
            Data::Float(number) => self.grid.push(&number_text(*number), Form::Number),
            Data::DateTime(moment) => self.grid.push(&moment_text(moment), Form::Bare),
            Data::DateTimeIso(text) => self.grid.push(text.trim_end_matches("T00:00:00"), Form::Bare),
            Data::DurationIso(text) => {
                self.grid.push(&iso_duration_text(text).unwrap_or_else(|| text.clone()), Form::Bare)
            }
        }
        self.places.push(place);
    }
}

/// The shortest digits that give the same double.
fn number_text(number: f64) -> String {
    if number == 0.0 || (1e-7..1e18).contains(&number.abs()) { number.to_string() } else { format!("{number:e}") }
}

fn moment_text(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        return duration_text(days * 86_400.0);
    }
    match moment.as_datetime() {
        Some(time) if time.time() == NaiveTime::MIN => time.date().to_string(),
        Some(time) => time.to_string(),
        None => number_text(days),
    }
}

/// Delta has no type for a time of day or a duration, so both are text such as `26:30:00`.
fn duration_text(seconds: f64) -> String {
    let (sign, millis) = (if seconds < 0.0 { "-" } else { "" }, (seconds.abs() * 1000.0).round() as u64);
    let clock = format!("{sign}{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    if millis.is_multiple_of(1000) { clock } else { format!("{clock}.{:03}", millis % 1000) }
}

fn iso_duration_text(text: &str) -> Option<String> {
    let (hours, rest) = text.strip_prefix("PT")?.split_once('H')?;
    let (minutes, seconds) = rest.strip_suffix('S')?.split_once('M')?;
    let [hours, minutes, seconds] = [hours, minutes, seconds].map(|part| part.parse::<f64>().ok());
    Some(duration_text((hours? * 60.0 + minutes?) * 60.0 + seconds?))
}

/// Such as `C7`.
pub fn cell_name((row, column): (u32, u32)) -> String {
    let columns = std::iter::successors(Some(column), |column| (column / 26).checked_sub(1));
    let letters: Vec<char> = columns.map(|column| char::from(b'A' + (column % 26) as u8)).collect();
    format!("{}{}", letters.iter().rev().collect::<String>(), u64::from(row) + 1)
}

//! Reads the rows of a CSV file, or of a range of one, a batch at a time.

use std::sync::Arc;

use encoding_rs::UTF_8;
use siltline_change::SourceError;

use super::dialect::Dialect;
use super::scan::{Flaw, Scanner, unescape};
use crate::files::encoding::not_text;
use crate::files::text::{BATCH_ROWS, Layout, MAX_COLUMNS, Span};
use crate::files::window::{Window, count_lines};
use crate::stores::read_error;

pub const MAX_ROW_BYTES: usize = 32 << 20;

/// How one file is written.
#[derive(Debug)]
pub struct Shape {
    pub name: Arc<str>,
    pub dialect: Dialect,
    pub layout: Layout,
}

/// A row whose fields do not line up with the columns.
pub struct Misshapen {
    pub line: u64,
    pub reason: String,
    pub cells: Vec<Option<String>>,
}

/// Why reading cannot go on. Lines count from the start of the stream, which is 0.
pub enum Fault {
    NotUtf8 { line: u64 },
    TooLong { line: u64 },
    Unclosed { line: u64 },
    Other(SourceError),
}

impl Fault {
    pub fn explain(self, name: &str, first_line: u64) -> SourceError {
        let at = |line| format!("{name}, line {}", first_line + line);
        match self {
            Self::NotUtf8 { line } => not_text(&at(line), UTF_8),
            Self::TooLong { line } => SourceError::Input(format!(
                "{}: this row is longer than the limit of {} MB; look for a quote that is never closed",
                at(line),
                MAX_ROW_BYTES >> 20
            )),
            Self::Unclosed { line } => SourceError::Input(format!(
                "{}: a quote in this row is never closed; close it, or send the file again if it was cut short",
                at(line)
            )),
            Self::Other(error) => error,
        }
    }
}

pub struct Records {
    shape: Arc<Shape>,
    window: Window,
    /// No row that starts at or after this offset of the window is read.
    stop: u64,
    /// The lines read so far.
    pub line: u64,
    /// The length of the current batch's text.
    length: usize,
    pub spans: Vec<Span>,
    /// Where each row of the current batch starts.
    pub lines: Vec<u64>,
    pub misshapen: Vec<Misshapen>,
}

impl Records {
    /// `window` is at the start of a row.
    pub fn new(shape: Arc<Shape>, window: Window, stop: u64) -> Self {
        Self { shape, window, stop, line: 0, length: 0, spans: Vec::new(), lines: Vec::new(), misshapen: Vec::new() }
    }

    /// The text that the current batch's spans point into.
    pub fn text(&self) -> &[u8] {
        self.window.consumed(self.length)
    }

    pub fn offset(&self) -> u64 {
        self.window.offset()
    }

    pub fn is_finished(&self) -> bool {
        self.offset() >= self.stop || (self.window.is_at_end() && self.window.unread().is_empty())
    }

    /// Moves to the next batch, which may be empty, and tells whether there was one.
    pub fn advance(&mut self) -> Result<bool, Fault> {
        let failed = |shape: &Shape, error| Fault::Other(read_error(&shape.name, error));
        (self.length, self.lines, self.misshapen) = (0, Vec::with_capacity(self.lines.len()), Vec::new());
        self.spans.clear();
        if self.offset() < self.stop {
            self.window.top_up().map_err(|error| failed(&self.shape, error))?;
        }
        if self.is_finished() {
            return Ok(false);
        }
        let first_line = self.line;
        let has_escapes = loop {
            let has_escapes = self.scan()?;
            if self.length > 0 {
                break has_escapes;
            }
            if self.window.unread().len() >= MAX_ROW_BYTES {
                return Err(Fault::TooLong { line: self.line });
            }
            self.window.fill().map_err(|error| failed(&self.shape, error))?;
        };
        self.window.consume(self.length);
        if let Err(error) = simdutf8::compat::from_utf8(self.text()) {
            return Err(Fault::NotUtf8 { line: first_line + count_lines(&self.text()[..error.valid_up_to()]) });
        }
        if has_escapes {
            unescape(self.window.consumed_mut(self.length), &mut self.spans, &self.shape.dialect);
        }
        Ok(true)
    }

    /// Takes the whole rows that the window holds, and tells whether any has escapes.
    fn scan(&mut self) -> Result<bool, Fault> {
        let (text, layout) = (self.window.unread(), &self.shape.layout);
        let stop = usize::try_from(self.stop - self.window.offset()).unwrap_or(usize::MAX);
        let width = if layout.margin == 0 { layout.names.len() } else { 0 };
        let mut scanner = Scanner::new(text, &self.shape.dialect, self.window.is_at_end());
        while self.lines.len() + self.misshapen.len() < BATCH_ROWS && scanner.position < stop {
            let first = self.spans.len();
            let Some(record) = scanner.row(&mut self.spans) else { break };
            let line = self.line;
            self.line += record.lines;
            let starts_filled = self.spans[first].of(text).bytes.first().is_some_and(u8::is_ascii_graphic);
            let fitted = match record.flaw {
                None if starts_filled && self.spans.len() - first == width => Ok(true),
                None => layout.fit(text, &mut self.spans, first).map_err(|count| wrong_count(count, &self.shape)),
                Some(Flaw::UnclosedQuote) => return Err(Fault::Unclosed { line }),
                Some(Flaw::StrayQuote) => Err(STRAY_QUOTE.to_owned()),
            };
            match fitted {
                Ok(true) => self.lines.push(line),
                Ok(false) => self.spans.truncate(first),
                Err(reason) => {
                    let cells = self.spans.drain(first..).take(MAX_COLUMNS).map(|span| span.of(text));
                    let cells = cells.map(|cell| (!cell.is_absent()).then(|| cell.text())).collect();
                    self.misshapen.push(Misshapen { line, reason, cells });
                }
            }
        }
        self.length = scanner.position;
        Ok(scanner.has_escapes)
    }
}

pub const STRAY_QUOTE: &str = "text follows a closing quote; inside quotes, a quote has to be written twice";

fn wrong_count(count: usize, shape: &Shape) -> String {
    let wanted = shape.layout.margin + shape.layout.names.len();
    let delimiter = String::from_utf8_lossy(&shape.dialect.delimiter).escape_debug().to_string();
    let fields = if count == 1 { "1 field".to_owned() } else { format!("{count} fields") };
    if count < wanted {
        format!(
            "the row has {fields} and the table has {wanted}; add the missing ones, or send the file again if it was cut short"
        )
    } else if count > wanted {
        format!(
            "the row has {fields} and the table has {wanted}; put values that hold `{delimiter}` in quotes, or set \
             `csv = {{ delimiter = \"…\" }}`"
        )
    } else {
        "the row has a value in a column without a name; give that column a name in the header".to_owned()
    }
}

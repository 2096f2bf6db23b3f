//! Text in aligned columns.

use std::fmt;

struct Column {
    heading: String,
    is_number: bool,
    width: usize,
}

#[derive(Default)]
pub struct Grid {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

/// Spells out control characters.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_debug()) } else { shown.push(letter) }
    }
    shown
}

impl Grid {
    /// A heading that starts with `>` is of a column of numbers, which are set to the right.
    pub fn new(headings: &[&str]) -> Self {
        let mut grid = Self::default();
        headings.iter().for_each(|heading| grid.column(heading.trim_start_matches('>'), heading.starts_with('>')));
        grid
    }

    pub fn column(&mut self, heading: &str, is_number: bool) {
        let heading = printable(heading);
        self.columns.push(Column { width: heading.chars().count(), heading, is_number });
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<String> = cells.into_iter().map(|cell| printable(&cell)).collect();
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            column.width = column.width.max(cell.chars().count());
        }
        self.rows.push(cells);
    }

    /// Leaves out the columns in which no row has anything.
    pub fn without_blank_columns(mut self) -> Self {
        for index in (1..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[index].is_empty()) {
                self.columns.remove(index);
                self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        self
    }

    pub fn heading_lines(&self) -> [String; 2] {
        let rules: Vec<String> = self.columns.iter().map(|column| "-".repeat(column.width)).collect();
        [self.line(self.columns.iter().map(|column| &column.heading)), self.line(&rules)]
    }

    /// The rows so far, which are then forgotten, so that a long result can be printed in parts.
    pub fn take_lines(&mut self) -> Vec<String> {
        std::mem::take(&mut self.rows).iter().map(|row| self.line(row)).collect()
    }

    fn line<'a>(&self, cells: impl IntoIterator<Item = &'a String>) -> String {
        let padded = self.columns.iter().zip(cells).map(|(column, cell)| {
            let padding = " ".repeat(column.width.saturating_sub(cell.chars().count()));
            if column.is_number { padding + cell } else { format!("{cell}{padding}") }
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> =
            self.heading_lines().into_iter().chain(self.rows.iter().map(|row| self.line(row))).collect();
        formatter.write_str(&lines.join("\n"))
    }
}

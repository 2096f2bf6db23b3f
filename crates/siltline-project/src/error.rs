//! What is wrong with the definitions, and where.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Location {
    /// Relative to the project.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    pub column: usize,
    /// The line's text; empty where it might hold a secret.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub location: Option<Location>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Location { file, line, text, .. }) = &self.location else {
            return formatter.write_str(&self.message);
        };
        write!(formatter, "{file}, line {line}: {}", self.message)?;
        if !text.is_empty() {
            write!(formatter, "\n  {line:>4} | {text}")?;
        }
        Ok(())
    }
}

/// One or more problems that only a change of the definitions, or of the command, can cure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct DefinitionError {
    pub problems: Vec<Problem>,
}

impl DefinitionError {
    /// A problem that belongs to no line.
    pub fn new(message: impl Into<String>) -> Self {
        Problem { location: None, message: message.into() }.into()
    }

    /// An error if there is any problem.
    pub fn unless_empty(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self { problems }) }
    }
}

impl From<Problem> for DefinitionError {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem] }
    }
}

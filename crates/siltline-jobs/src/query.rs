//! Read-only SQL.

#[derive(Default)]
pub(crate) struct Cache {}

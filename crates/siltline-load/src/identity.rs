//! The settings that stored rows and their cursor depend on.

use siltline_change::types::same_name;
use siltline_project::Object;
use siltline_table::{Identity, Snapshot};

use crate::{LoadError, Result};

/// `key` is the object's, as the table spells it.
pub(crate) fn of(object: &Object, key: Vec<String>) -> Identity {
    let strategy = object.strategy().map(|strategy| strategy.to_string());
    Identity { key, strategy, column: object.cursor_column().map(str::to_owned) }
}

/// Fails if the stored rows were loaded under another key, strategy or cursor column.
pub(crate) fn check(object: &Object, snapshot: &Snapshot) -> Result<()> {
    let (was, now) = (&snapshot.state().identity, of(object, Vec::new()));
    check_key(object, snapshot)?;
    unchanged(object, "`strategy`", was.strategy.as_slice(), now.strategy.as_slice())?;
    unchanged(object, "cursor `column`", was.column.as_slice(), now.column.as_slice())
}

pub(crate) fn check_key(object: &Object, snapshot: &Snapshot) -> Result<()> {
    unchanged(object, "`key`", &snapshot.state().identity.key, &object.key)
}

fn unchanged(object: &Object, setting: &'static str, was: &[String], now: &[String]) -> Result<()> {
    if was.len() == now.len() && was.iter().all(|old| now.iter().any(|new| same_name(old, new))) {
        return Ok(());
    }
    let show = |names: &[String]| if names.is_empty() { "none".into() } else { format!("({})", names.join(", ")) };
    Err(LoadError::Redefined { object: object.name.to_string(), setting, was: show(was), now: show(now) })
}

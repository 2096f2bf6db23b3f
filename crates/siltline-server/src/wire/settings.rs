//! A session's run-time settings, as `SET` and `SHOW` see them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::error::{INVALID_PARAMETER_VALUE, LIMIT_EXCEEDED, Result, failure};

const MOST_SETTINGS: usize = 200;

/// Told to each client as it connects. They describe what the server does, so they never change.
pub(super) const REPORTED: &[(&str, &str)] = &[
    ("server_version", "15.0"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("is_superuser", "off"),
];

const FIXED: &[(&str, &str)] = &[
    ("server_version_num", "150000"),
    ("transaction_isolation", "read committed"),
    ("default_transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("default_table_access_method", "heap"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
    ("search_path", "public"),
    ("lc_collate", "C"),
];

const DEFAULTS: &[(&str, &str)] =
    &[("application_name", ""), ("statement_timeout", "0"), ("extra_float_digits", "1"), ("jit", "off")];

#[derive(Debug, Clone)]
pub(super) struct Settings {
    pub user: String,
    pub database: String,
    pub process_id: i32,
    changed: BTreeMap<String, String>,
}

fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
}

fn fixed(name: &str) -> Option<&'static str> {
    look_up(REPORTED, name).or_else(|| look_up(FIXED, name))
}

impl Settings {
    pub fn new(user: String, database: String, process_id: i32) -> Self {
        Self { user, database, process_id, changed: BTreeMap::new() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let changed = || self.changed.get(&name.to_lowercase()).map(String::as_str);
        fixed(name).or_else(changed).or_else(|| look_up(DEFAULTS, name))
    }

    /// Drivers set many things as they connect, and would give up on an error. So a setting that
    /// cannot change gives a warning, which this returns.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<Option<String>> {
        let Some(value) = value else {
            self.changed.remove(name);
            return Ok(None);
        };
        if let Some(kept) = fixed(name) {
            let agrees = kept.to_lowercase().starts_with(&value.to_lowercase().replace('-', ""));
            return Ok((!agrees).then(|| format!("{name} cannot be changed, and stays `{kept}`")));
        }
        if name == "statement_timeout" && duration_of(value).is_none() {
            return Err(failure(
                INVALID_PARAMETER_VALUE,
                "statement_timeout takes a time such as 500, '30s' or '5min'",
            ));
        }
        if self.changed.len() >= MOST_SETTINGS && !self.changed.contains_key(name) {
            return Err(failure(LIMIT_EXCEEDED, format!("a session holds at most {MOST_SETTINGS} settings")));
        }
        self.changed.insert(name.to_owned(), value.to_owned());
        Ok(None)
    }

    pub fn reset(&mut self) {
        self.changed.clear();
    }

    pub fn statement_timeout(&self) -> Option<Duration> {
        self.get("statement_timeout").and_then(duration_of).filter(|limit| !limit.is_zero())
    }
}

fn duration_of(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at(text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len()));
    let unit_ms = match unit.trim() {
        "" | "ms" => 1,
        "s" => 1_000,
        "min" => 60_000,
        "h" => 3_600_000,
        _ => return None,
    };
    count.parse::<u64>().ok()?.checked_mul(unit_ms).map(Duration::from_millis)
}

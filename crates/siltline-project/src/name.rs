//! Names keep their spelling, and match without regard to case unless that is ambiguous.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `Schema.object`, spelled as it is defined. Neither part holds a dot or a path separator.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectName {
    pub schema: String,
    pub object: String,
}

impl ObjectName {
    pub fn new(schema: impl Into<String>, object: impl Into<String>) -> Self {
        Self { schema: schema.into(), object: object.into() }
    }

    /// Why `part` cannot name a schema or an object, if it cannot. Names become folders.
    pub fn objection(part: &str) -> Option<String> {
        if part.is_empty() || part.trim() != part {
            return Some(format!("the name `{part}` must not be empty, nor begin or end with a space"));
        }
        let unfit = part.chars().find(|&letter| letter.is_control() || r#"./\:*?"<>|"#.contains(letter))?;
        Some(format!("the name `{}` must not hold {unfit:?}", part.escape_debug()))
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.schema, self.object)
    }
}

impl From<ObjectName> for String {
    fn from(name: ObjectName) -> Self {
        name.to_string()
    }
}

impl TryFrom<String> for ObjectName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (schema, object) = text.split_once('.').ok_or_else(|| format!("`{text}` is not `Schema.object`"))?;
        Ok(Self::new(schema, object))
    }
}

/// Whether two names are the same but for letter case.
pub fn same_name(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

/// The candidate that `wanted` is most likely a misspelling of.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let by_edits = strsim::normalized_damerau_levenshtein(&wanted, &candidate);
        let is_part =
            wanted.len().min(candidate.len()) > 2 && (candidate.contains(&wanted) || wanted.contains(&candidate));
        if is_part { 0.5 + by_edits / 2.0 } else { by_edits }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, name)| name)
}

/// Says that there is no such `what`, and what there is instead.
pub(crate) fn unknown(what: &str, wanted: &str, candidates: &[&str]) -> String {
    const MOST_LISTED: usize = 30;
    match nearest(wanted, candidates.iter().copied()) {
        Some(name) => format!("unknown {what} `{wanted}`; did you mean `{name}`?"),
        None if candidates.is_empty() => format!("unknown {what} `{wanted}`; none is defined"),
        None if candidates.len() > MOST_LISTED => format!("unknown {what} `{wanted}`"),
        None => format!("unknown {what} `{wanted}`; choose from `{}`", candidates.join("`, `")),
    }
}

/// The item spelled exactly `wanted`, or else the only one that differs just in case.
pub(crate) fn find<T>(
    what: &str,
    wanted: &str,
    items: impl Iterator<Item = T> + Clone,
    name_of: impl Fn(&T) -> String,
) -> Result<T, String> {
    if let Some(exact) = items.clone().find(|item| name_of(item) == wanted) {
        return Ok(exact);
    }
    let mut alike = items.clone().filter(|item| same_name(&name_of(item), wanted));
    match (alike.next(), alike.next()) {
        (Some(only), None) => Ok(only),
        (Some(first), Some(second)) => {
            Err(format!("`{wanted}` could be `{}` or `{}`; spell it exactly", name_of(&first), name_of(&second)))
        }
        _ => {
            let names: Vec<String> = items.map(|item| name_of(&item)).collect();
            Err(unknown(what, wanted, &names.iter().map(String::as_str).collect::<Vec<_>>()))
        }
    }
}

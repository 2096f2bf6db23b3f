//! The functions that catalog queries call.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use serde_json::Value as Json;

use super::contents::{Facts, PG_CLASS_OID};
use crate::pages::format::size;
use crate::queries::quoted;
use crate::wire::parameters::array_items;
use crate::wire::settings::Settings;
use crate::wire::types::{PgType, Scalar};

/// A query without tables is still the catalog's if it calls one of these.
pub(super) const OF_SESSION: &[&str] = &[
    "version",
    "current_user",
    "session_user",
    "current_schema",
    "current_schemas",
    "current_catalog",
    "current_database",
    "current_setting",
    "set_config",
    "pg_backend_pid",
];

const OTHERS: &[&str] = &[
    "array_at",
    "array_json",
    "array_length",
    "array_of",
    "array_to_string",
    "array_upper",
    "col_description",
    "format_type",
    "like",
    "obj_description",
    "pg_encoding_to_char",
    "pg_get_constraintdef",
    "pg_get_expr",
    "pg_get_indexdef",
    "pg_get_serial_sequence",
    "pg_get_userbyid",
    "pg_get_viewdef",
    "pg_partition_ancestors",
    "pg_relation_size",
    "pg_size_pretty",
    "pg_table_size",
    "pg_total_relation_size",
    "quote_ident",
    "regclass",
    "regexp",
    "regnamespace",
    "regtype",
    "shobj_description",
    "to_regclass",
    "to_regtype",
];

/// Every user may read every object, and an object's name alone finds it.
const ALWAYS_TRUE: &[&str] = &[
    "has_any_column_privilege",
    "has_column_privilege",
    "has_database_privilege",
    "has_schema_privilege",
    "has_table_privilege",
    "pg_collation_is_visible",
    "pg_function_is_visible",
    "pg_has_role",
    "pg_table_is_visible",
    "pg_type_is_visible",
];

pub(super) fn always_holds(name: &str) -> bool {
    ALWAYS_TRUE.contains(&name)
}

pub(super) fn register(database: &Connection, facts: Facts, settings: &Settings) -> rusqlite::Result<()> {
    let shared = Arc::new((facts, settings.clone()));
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    let built_in = [("like", 2), ("like", 3)];
    for (name, count) in [OF_SESSION, OTHERS, ALWAYS_TRUE].concat().into_iter().map(|name| (name, -1)).chain(built_in) {
        let shared = Arc::clone(&shared);
        database.create_scalar_function(name, count, flags, move |context| match name {
            "like" | "regexp" => matches(name, context),
            _ => Ok(call(name, &Arguments(context), &shared.0, &shared.1).unwrap_or(Value::Null)),
        })?;
    }
    Ok(())
}

struct Arguments<'a>(&'a Context<'a>);

impl Arguments<'_> {
    fn raw(&self, index: usize) -> ValueRef<'_> {
        if index < self.0.len() { self.0.get_raw(index) } else { ValueRef::Null }
    }

    fn text(&self, index: usize) -> Option<&str> {
        self.raw(index).as_str().ok()
    }

    fn number(&self, index: usize) -> Option<i64> {
        self.raw(index).as_i64().ok().or_else(|| self.text(index)?.parse().ok())
    }

    /// One of our own arrays, or one that is spelled `{a,b}`.
    fn array(&self, index: usize) -> Option<Vec<Json>> {
        match self.raw(index) {
            ValueRef::Blob(json) => serde_json::from_slice(json).ok(),
            _ => Some(array_items(self.text(index)?)?.into_iter().map(Json::from).collect()),
        }
    }
}

pub(super) fn array(items: impl Into<Json>) -> Value {
    Value::Blob(items.into().to_string().into_bytes())
}

pub(super) fn item_text(item: &Json) -> Option<String> {
    match item {
        Json::Null => None,
        Json::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// `None` is NULL.
fn call(name: &str, arguments: &Arguments<'_>, facts: &Facts, settings: &Settings) -> Option<Value> {
    let text = |text: &str| Value::Text(text.to_owned());
    let oid = arguments.number(0);
    Some(match name {
        "version" => text(concat!("PostgreSQL 15.0 (Siltline ", env!("CARGO_PKG_VERSION"), ")")),
        "current_user" | "session_user" | "pg_get_userbyid" => text(&settings.user),
        "current_catalog" | "current_database" => text(&settings.database),
        "current_schema" => text("public"),
        "current_schemas" => array(vec!["pg_catalog", "public"]),
        "current_setting" | "set_config" => text(settings.get(arguments.text(0)?)?),
        "pg_backend_pid" => settings.process_id.into(),
        "pg_encoding_to_char" => text("UTF8"),
        "quote_ident" => quote(arguments.text(0)?).into(),

        "array_of" => array(Vec::from_iter((0..arguments.0.len()).map(|index| match arguments.raw(index) {
            ValueRef::Integer(number) => Json::from(number),
            _ => Json::from(arguments.text(index)),
        }))),
        "array_json" => Json::from(arguments.array(0)?).to_string().into(),
        "array_length" | "array_upper" => i64::try_from(arguments.array(0)?.len()).ok()?.into(),
        "array_at" => {
            let items = arguments.array(0)?;
            let item = items.get(usize::try_from(arguments.number(1)?).ok()?.checked_sub(1)?)?;
            item.as_i64().map_or_else(|| item_text(item).into(), Value::Integer)
        }
        "array_to_string" => {
            let (items, separator) = (arguments.array(0)?, arguments.text(1).filter(|text| text.len() < 100)?);
            items.iter().filter_map(item_text).collect::<Vec<_>>().join(separator).into()
        }

        "format_type" => {
            let modifier = arguments.number(1).and_then(|modifier| modifier.try_into().ok());
            PgType::from_oid(oid?.try_into().ok()?)?.sql_name(modifier.unwrap_or(-1)).into()
        }
        // A cast to one of these turns a stored oid into its name, and a name into its oid.
        "regtype" | "to_regtype" => match arguments.raw(0) {
            ValueRef::Integer(oid) => PgType::from_oid(oid.try_into().ok()?)?.sql_name(-1).into(),
            _ => {
                let (wanted, mut known) = (arguments.text(0)?, Scalar::ALL.into_iter().map(Scalar::facts));
                known.find(|known| wanted == known.name || wanted == known.sql_name)?.oid.into()
            }
        },
        "regclass" | "to_regclass" | "regnamespace" => match arguments.raw(0) {
            ValueRef::Integer(oid) => text(facts.names.get(&oid)?),
            _ => oid.or_else(|| oid_of(arguments.text(0)?, facts))?.into(),
        },
        "pg_partition_ancestors" => oid?.into(),
        "pg_get_constraintdef" | "pg_get_indexdef" => text(facts.definitions.get(&oid?)?),
        "obj_description" => text(facts.comments.get(&(oid?, 0))?),
        "col_description" => text(facts.comments.get(&(oid?, arguments.number(1)?))?),
        "pg_table_size" | "pg_relation_size" | "pg_total_relation_size" => (*facts.sizes.get(&oid?)?).into(),
        "pg_size_pretty" => size(arguments.number(0)?.try_into().ok()?).into(),
        _ if always_holds(name) => true.into(),
        _ => return None,
    })
}

fn oid_of(name: &str, facts: &Facts) -> Option<i64> {
    let plain = |name: &str| name.replace('"', "").to_lowercase();
    let wanted = plain(name);
    let is_it = |own: String| own == wanted || own.split_once('.').is_some_and(|(_, object)| object == wanted);
    match wanted.trim_start_matches("pg_catalog.") {
        "pg_class" => Some(PG_CLASS_OID),
        _ => facts.names.iter().find(|(_, own)| is_it(plain(own))).map(|(oid, _)| *oid),
    }
}

/// PostgreSQL also quotes a name for its capitals.
pub(super) fn quote(name: &str) -> String {
    match quoted(name) {
        bare if bare == name && name.contains(char::is_uppercase) => format!("\"{name}\""),
        written => written,
    }
}

/// `LIKE` and `~` ignore case, as names do: psql turns `\d Sales.orders` into a pattern for `sales`.
fn matches(operator: &str, context: &Context<'_>) -> rusqlite::Result<Value> {
    let arguments = Arguments(context);
    let (Some(pattern), Some(text)) = (arguments.text(0), arguments.text(1)) else { return Ok(Value::Null) };
    let escape = arguments.text(2).map_or(Some('\\'), |escape| escape.chars().next());
    let regex: Arc<Regex> = context.get_or_create_aux(0, |_| {
        let pattern = if operator == "like" { like_as_regex(pattern, escape) } else { pattern.to_owned() };
        RegexBuilder::new(&pattern).case_insensitive(true).dot_matches_new_line(true).build()
    })?;
    Ok(regex.is_match(text).into())
}

fn like_as_regex(pattern: &str, escape: Option<char>) -> String {
    let (mut regex, mut letters) = (String::from("^"), pattern.chars());
    while let Some(letter) = letters.next() {
        regex += &match letter {
            _ if Some(letter) == escape => regex::escape(&String::from_iter(letters.next())),
            '%' => ".*".into(),
            '_' => ".".into(),
            _ => regex::escape(&letter.to_string()),
        };
    }
    regex + "$"
}

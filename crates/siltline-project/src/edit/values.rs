//! Brings a TOML document to a JSON value's content with as few changes as will do.

use serde_json::Value as Json;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

pub(super) fn to_json(item: &Item) -> Json {
    match item {
        Item::None => Json::Null,
        Item::Value(value) => value_to_json(value),
        Item::Table(table) => table_to_json(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| table_to_json(table)).collect(),
    }
}

fn table_to_json(table: &dyn TableLike) -> Json {
    table.iter().map(|(name, item)| (name, to_json(item))).collect()
}

fn value_to_json(value: &Value) -> Json {
    match value {
        Value::String(text) => text.value().as_str().into(),
        Value::Integer(number) => (*number.value()).into(),
        Value::Float(number) => (*number.value()).into(),
        Value::Boolean(flag) => (*flag.value()).into(),
        Value::Datetime(time) => time.value().to_string().into(),
        Value::Array(items) => items.iter().map(value_to_json).collect(),
        Value::InlineTable(table) => table_to_json(table),
    }
}

/// TOML has no null, so nulls are left out.
fn from_json(json: &Json) -> Option<Value> {
    Some(match json {
        Json::Null => return None,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().map(Value::from).or_else(|| number.as_f64().map(Value::from))?,
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().filter_map(from_json).collect(),
        Json::Object(members) => {
            let members = members.iter().filter_map(|(name, member)| Some((name, from_json(member)?)));
            members.collect::<InlineTable>().into()
        }
    })
}

pub(super) fn update_document(document: &mut DocumentMut, wanted: &Json) {
    let mut loose_comments = Vec::new();
    update_table(document.as_table_mut(), wanted, Some(0), &mut loose_comments);
    loose_comments.sort();
    for (position, comment) in loose_comments.into_iter().rev() {
        let mut following: Vec<isize> = Vec::new();
        each_table(document.as_item_mut(), &mut |table| following.extend(table.position().filter(|at| *at > position)));
        match following.into_iter().min() {
            Some(next) => each_table(document.as_item_mut(), &mut |table| {
                if table.position() == Some(next) {
                    let prefix = format!("{comment}{}", prefix_of(table).trim_start_matches('\n'));
                    table.decor_mut().set_prefix(prefix);
                }
            }),
            None => {
                let trailing = format!("{comment}{}", document.trailing().as_str().unwrap_or_default());
                document.set_trailing(trailing);
            }
        }
    }
}

/// Visits the tables that have a `[header]`.
fn each_table(item: &mut Item, visit: &mut dyn FnMut(&mut Table)) {
    let tables: Vec<&mut Table> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => return,
    };
    for table in tables {
        if !table.is_implicit() {
            visit(table);
        }
        table.iter_mut().for_each(|(_, child)| each_table(child, visit));
    }
}

fn prefix_of(table: &Table) -> &str {
    table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

/// `depth` is `None` within an inline table. A comment that a blank line parts from a removed
/// section is not about that section: it goes to `loose`, with the section's position.
fn update_table(table: &mut dyn TableLike, wanted: &Json, depth: Option<usize>, loose: &mut Vec<(isize, String)>) {
    let names: Vec<String> = table.iter().map(|(name, _)| name.to_owned()).collect();
    for mut removed in names.iter().filter(|name| wanted[name].is_null()).filter_map(|name| table.remove(name)) {
        each_table(&mut removed, &mut |section| {
            let above = prefix_of(section).rsplit_once("\n\n").filter(|(above, _)| above.contains('#'));
            loose.extend(section.position().zip(above.map(|(above, _)| format!("{above}\n\n"))));
        });
    }
    let below = depth.map(|depth| depth + 1);
    for (name, json) in wanted.as_object().into_iter().flatten().filter(|(_, json)| !json.is_null()) {
        let is_section = json.is_object() && matches!((depth, name.as_str()), (Some(0 | 1), _) | (Some(2), "purge"));
        if is_section && !table.contains_key(name) {
            let mut section = Table::new();
            section.set_implicit(depth == Some(0));
            table.insert(name, Item::Table(section));
        }
        match (table.get_mut(name), json) {
            (Some(item), _) if to_json(item) == *json => {}
            (Some(Item::Table(section)), Json::Object(_)) => update_table(section, json, below, loose),
            (Some(Item::ArrayOfTables(sections)), Json::Array(items))
                if !items.is_empty() && items.iter().all(Json::is_object) =>
            {
                (items.len()..sections.len()).rev().for_each(|index| drop(sections.remove(index)));
                (sections.len()..items.len()).for_each(|_| sections.push(Table::new()));
                sections.iter_mut().zip(items).for_each(|(section, item)| update_table(section, item, None, loose));
            }
            (Some(Item::Value(Value::InlineTable(inline))), Json::Object(_)) => {
                let is_one_line = !spans_lines(inline);
                update_table(inline, json, None, loose);
                if is_one_line {
                    inline.fmt();
                }
            }
            (Some(Item::Value(value)), _) => {
                if let Some(mut replacement) = from_json(json) {
                    *replacement.decor_mut() = value.decor().clone();
                    *value = replacement;
                }
            }
            _ => drop(from_json(json).map(|value| table.insert(name, Item::Value(value)))),
        }
    }
}

fn spans_lines(inline: &InlineTable) -> bool {
    let mut prefixes = inline.iter().filter_map(|(name, _)| inline.key(name)?.leaf_decor().prefix()?.as_str());
    prefixes.any(|prefix| prefix.contains('\n'))
}

//! Rewrites a PostgreSQL catalog query for SQLite.

use crate::wire::tokens::{Token, any_position};

/// Before `(` these are not the names of functions.
const KEYWORDS: &[&str] = &[
    "and", "as", "between", "by", "case", "distinct", "else", "from", "having", "in", "join", "like", "ilike", "not",
    "on", "or", "select", "then", "union", "using", "values", "when", "where",
];
const AFTER_FROM: &[&str] = &["where", "group", "having", "order", "limit", "union"];
const TYPE_NAME_WORDS: &[&str] = &["varying", "precision"];
pub(super) const BARE_FUNCTIONS: &[&str] = &["current_user", "session_user", "current_schema", "current_catalog"];

pub(super) fn to_sqlite(tokens: &[Token]) -> String {
    let tokens = without_catalog_names(tokens);
    let selects = tokens.split_inclusive(|token| token.is("union"));
    selects.map(select).collect::<Vec<_>>().join(" ")
}

/// SQLite holds all the catalog in one schema.
pub(super) fn without_catalog_names(mut tokens: &[Token]) -> Vec<Token> {
    let mut kept = Vec::new();
    while let [first, rest @ ..] = tokens {
        tokens = match rest {
            [dot, rest @ ..] if dot.is(".") && matches!(first.name(), Some("pg_catalog" | "information_schema")) => {
                rest
            }
            _ => {
                kept.push(first.clone());
                rest
            }
        };
    }
    kept
}

/// SQLite has no `unnest` among the selected values, so the array is joined in as a table.
fn select(tokens: &[Token]) -> String {
    let from = tokens.iter().position(|token| token.is("from")).unwrap_or(tokens.len());
    // The array is written out twice, which would multiply if such arrays were nested.
    let is_plain = |array| !any_position(array, &mut |tokens, index| tokens[index].is("unnest"));
    let unnested = tokens[..from].windows(2).find_map(|pair| match pair {
        [name, Token::Parentheses(array)] if name.is("unnest") && is_plain(array) => Some(to_sqlite(array)),
        _ => None,
    });
    let Some(array) = unnested else { return sequence(tokens, false) };
    let end = from + tokens[from..].iter().position(|token| token.is_any(AFTER_FROM)).unwrap_or(tokens.len() - from);
    let (values, tables) = (sequence(&tokens[..from], true), sequence(&tokens[from..end], false));
    let joiner = if tables.is_empty() { "FROM" } else { "," };
    format!("{values} {tables} {joiner} json_each(array_json({array})) unnested {}", sequence(&tokens[end..], false))
}

fn items_of(array: &[Token]) -> String {
    match array.first() {
        Some(first) if first.is("select") => to_sqlite(array),
        _ => format!("SELECT value FROM json_each(array_json({}))", to_sqlite(array)),
    }
}

fn sequence(mut tokens: &[Token], unnesting: bool) -> String {
    use Token::{Brackets, Parentheses, Word};
    let mut pieces: Vec<String> = Vec::new();
    while let [first, after @ ..] = tokens {
        let (piece, rest) = match after {
            [Parentheses(operator), rest @ ..] if first.is("operator") => (to_sqlite(operator), rest),
            [_, rest @ ..] if first.is("collate") => (String::new(), rest),
            [any, Parentheses(array), rest @ ..] if first.is("=") && any.is("any") => {
                (format!("IN ({})", items_of(array)), rest)
            }
            [all, Parentheses(array), rest @ ..] if first.is_any(&["<>", "!="]) && all.is("all") => {
                (format!("NOT IN ({})", items_of(array)), rest)
            }
            [Brackets(items), rest @ ..] if first.is("array") => (format!("array_of({})", to_sqlite(items)), rest),
            [Parentheses(array), rest @ ..] if first.is("unnest") && unnesting => {
                (format!("array_at({}, unnested.key + 1)", to_sqlite(array)), rest)
            }
            [Parentheses(array), Word(alias), rest @ ..] | [Parentheses(array), _, Word(alias), rest @ ..]
                if first.is("unnest") =>
            {
                (format!("(SELECT value AS {alias} FROM ({})) {alias}", items_of(array)), rest)
            }
            [Parentheses(arguments), rest @ ..] if matches!(first, Word(_)) && !first.is_any(KEYWORDS) => {
                (call(first.name().unwrap_or_default(), arguments), rest)
            }
            [part, rest @ ..] if first.is(".") => {
                (format!("{}.{}", pieces.pop().unwrap_or_default(), plain(part)), rest)
            }
            [_, ..] if first.is("::") => {
                let (type_name, rest) = split_type(after);
                (cast(pieces.pop().unwrap_or_default(), type_name), rest)
            }
            _ => match first {
                Brackets(index) => {
                    (format!("array_at({}, {})", pieces.pop().unwrap_or_default(), to_sqlite(index)), after)
                }
                Word(name) if first.is_any(BARE_FUNCTIONS) => (format!("{name}()"), after),
                _ => (plain(first), after),
            },
        };
        pieces.push(piece);
        tokens = rest;
    }
    pieces.join(" ")
}

fn plain(token: &Token) -> String {
    match token {
        _ if token.is_any(&["~", "~*"]) => "REGEXP".into(),
        _ if token.is_any(&["!~", "!~*"]) => "NOT REGEXP".into(),
        _ if token.is("ilike") => "LIKE".into(),
        Token::Word(text) | Token::Number(text) | Token::Symbol(text) => text.clone(),
        // In double quotes SQLite would take an unknown column for a string.
        Token::QuotedName(name) => format!("`{}`", name.replace('`', "``")),
        Token::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Token::Parameter(number) => format!("?{number}"),
        Token::Parentheses(inner) | Token::Brackets(inner) => format!("({})", to_sqlite(inner)),
    }
}

fn call(name: &str, arguments: &[Token]) -> String {
    if let ("cast", Some(split)) = (name, arguments.iter().rposition(|token| token.is("as"))) {
        let type_name = without_catalog_names(&arguments[split + 1..]);
        return cast(format!("({})", to_sqlite(&arguments[..split])), &type_name);
    }
    let arguments = to_sqlite(arguments);
    match name {
        "array" => {
            format!("(WITH items(item) AS ({arguments}) SELECT CAST(json_group_array(item) AS blob) FROM items)")
        }
        "array_agg" => format!("CAST(json_group_array({arguments}) AS blob)"),
        "generate_subscripts" => "(unnested.key + 1)".into(),
        "bool_and" => format!("min({arguments})"),
        "bool_or" => format!("max({arguments})"),
        "json_build_object" => format!("json_object({arguments})"),
        _ => format!("{name}({arguments})"),
    }
}

/// Splits a type, such as `character varying(20)[]`, from what follows it.
fn split_type(tokens: &[Token]) -> (&[Token], &[Token]) {
    let belongs =
        |token: &&Token| matches!(token, Token::Parentheses(_) | Token::Brackets(_)) || token.is_any(TYPE_NAME_WORDS);
    tokens.split_at(1 + tokens[1..].iter().take_while(belongs).count())
}

fn cast(value: String, type_name: &[Token]) -> String {
    if value == "end" || matches!(type_name.last(), Some(Token::Brackets(_))) {
        return value;
    }
    match type_name.first().and_then(Token::name).unwrap_or_default() {
        name @ ("regclass" | "regtype" | "regnamespace") => format!("{name}({value})"),
        "int" | "int2" | "int4" | "int8" | "smallint" | "integer" | "bigint" | "oid" => {
            format!("CAST({value} AS integer)")
        }
        "text" | "varchar" | "char" | "character" | "name" => format!("CAST({value} AS text)"),
        _ => value,
    }
}

/// The selected values of the outermost query, each with its alias.
pub(super) fn selected(tokens: &[Token]) -> Vec<&[Token]> {
    let start = tokens.iter().position(|token| token.is("select")).map_or(tokens.len(), |select| select + 1);
    let list = tokens[start..].split(|token| token.is("from") || token.is_any(AFTER_FROM)).next().unwrap_or_default();
    list.split(|token| token.is(",")).collect()
}

/// SQLite gives conditions as numbers, so their type has to be told from how they are written.
pub(super) fn is_condition(value: &[Token]) -> bool {
    const SIGNS: &[&str] = &[
        "true", "false", "not", "and", "or", "is", "in", "like", "exists", "=", "<>", "!=", "<", ">", "<=", ">=", "~",
        "!~", "bool_and", "bool_or", "bool", "boolean",
    ];
    let is_test = |token: &Token| token.name().is_some_and(super::functions::always_holds);
    match value {
        [Token::Parentheses(inner), ..]
            if !inner.first().is_some_and(|first| first.is("select")) && is_condition(inner) =>
        {
            true
        }
        _ if value.iter().any(|token| token.is("case")) => {
            value.windows(2).any(|pair| pair[0].is("then") && pair[1].is_any(&["true", "false"]))
        }
        _ => value.iter().any(|token| token.is_any(SIGNS) || is_test(token)),
    }
}

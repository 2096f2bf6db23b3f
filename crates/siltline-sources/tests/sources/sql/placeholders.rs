use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use siltline_change::placeholder::Syntax::{self, *};
use siltline_change::placeholder::{Template, tokens};

const ALL: [Syntax; 7] = [Standard, Postgres, MySql, Sqlite, SqlServer, Oracle, Spark];

#[test]
fn only_bare_question_marks_are_filled() {
    for (syntax, sql, filled) in [
        (Standard, "a > ? OR b > ?", "a > X OR b > X"),
        (Standard, "'it''s ?' \"?\" `?` /* ? */ -- ?\n?", "'it''s ?' \"?\" `?` /* ? */ -- ?\nX"),
        (Standard, r"'\' ?", r"'\' X"),
        (Standard, "doc ?? 'a' AND t > ?; -- done?\n;", "doc ? 'a' AND t > X"),
        (Postgres, "$$?$$ $a$ $$ ? $a$ a$b$ ? $1", "$$?$$ $a$ $$ ? $a$ a$b$ X $1"),
        (Postgres, r"E'\'?' date'\' x[?] /* /* */ ? */ 1", r"E'\'?' date'\' x[X] /* /* */ ? */ 1"),
        (MySql, "'\\'?' 1--? # ?\n?", "'\\'?' 1--X # ?\nX"),
        (Sqlite, "[why?] /* /* */ ?", "[why?] /* /* */ X"),
        (SqlServer, "[a]]?] > ?", "[a]]?] > X"),
        (Oracle, "q'[it's ?]' ?", "q'[it's ?]' X"),
        (Spark, r"r'\' ? '\'?'", r"r'\' X '\'?'"),
    ] {
        let template = Template::parse(sql, syntax);
        assert_eq!(template.fill("X"), filled);
        assert_eq!(template.placeholders(), filled.matches('X').count());
        assert!(!template.has_several_statements(), "{sql}");
    }
    assert!(Template::parse("SELECT 1; SELECT 2", Standard).has_several_statements());
}

#[test]
fn the_compared_column_is_named_only_when_it_is_plain() {
    for (sql, column) in [
        ("t.updated_at > ?", Some("updated_at")),
        ("\"Last change\">=? OR \"Last change\" > ?", Some("Last change")),
        ("a > ? OR b > ?", None),
        ("date(a) > ?", None),
        ("a <> ?", None),
        ("a > 1", None),
    ] {
        assert_eq!(Template::parse(sql, Standard).compared_column(), column, "{sql}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_scanned_whole(sql in r#"[?'"`\[\]$;#*/\\eqré> \n-]{0,24}"#) {
        for syntax in ALL {
            prop_assert_eq!(&tokens(&sql, syntax).map(|(_, text)| text).collect::<String>(), &sql);
            let template = Template::parse(&sql, syntax);
            template.compared_column();
            prop_assert!(sql.contains("??") || sql.starts_with(&template.fill("?")));
        }
    }
}

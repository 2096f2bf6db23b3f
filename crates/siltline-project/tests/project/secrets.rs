//! Variables, and keeping secrets out of messages.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use siltline_project::{Environment, Project, Redactor};

use crate::load_in;

const SHOP: &str = "[sources.shop]\nurl = 'postgres://loader:${PW}@${HOST:-db}/shop'\n[sources.files]\nurl = 'data'\n";

fn url(project: &Project) -> &str {
    project.source("shop").unwrap().connection().unwrap().url.expose()
}

#[test]
fn a_password_with_reserved_signs_is_encoded_and_masked_in_both_spellings() {
    let project = load_in(SHOP, "", &[("PW", "p@ss/w:rd#1")]).unwrap();
    assert_eq!(url(&project), "postgres://loader:p%40ss%2Fw%3Ard%231@db/shop");
    assert_eq!(project.redact(&format!("{} p@ss/w:rd#1", url(&project))), "postgres://loader:***@db/shop ***");
    assert!(!format!("{project:?}").contains("rd#1") && !format!("{project:?}").contains("rd%231"));
}

#[test]
fn a_missing_variable_fails_only_its_source() {
    let project = load_in(SHOP, "[tables.t]\nsource = 'shop'\ntable = 't'", &[]).unwrap();
    let error = project.source("shop").unwrap().connection().unwrap_err().to_string();
    assert!(error.starts_with("silt.toml, line 2: the variable PW is not set"), "{error}");
    assert!(project.source("files").unwrap().connection().is_ok());
}

#[test]
fn dotenv_values_are_literal_and_yield_to_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let dotenv =
        "\u{feff}# note\r\nexport PW=a$b\\c # note\r\nHOST=file\r\nQUOTED = \"x # \"y\" # note\r\nKEY='one\r\ntwo'\r\n";
    std::fs::write(folder.path().join(".env"), dotenv).unwrap();
    let environment: Environment = [("HOST", "process")].into_iter().collect();
    let project = Project::load_with(folder.path(), &environment, &[("silt.toml", SHOP)]).unwrap();
    assert_eq!(url(&project), "postgres://loader:a%24b%5Cc@process/shop");
    assert_eq!(
        [project.environment.get("QUOTED"), project.environment.get("KEY")],
        [Some("x # \"y"), Some("one\ntwo")]
    );
}

#[test]
fn secrets_are_found_wherever_they_are_written() {
    let settings = r#"
        [sources.a]
        url = "odbc:Driver={X};UID=me;PWD={semi;colon};Port=1"
        [sources.b]
        url = "sqlserver://host/db?user=me&password=in-query&encrypt=true"
        [sources.c]
        url = "kafka://broker:9092"
        options = { sasl.password = "in-option", "ssl.key.location" = "client.pem", "linger.ms" = 5 }
        [plans.p]
        on_failure = "https://hooks.example.com/T0/in-hook"
    "#;
    let project = load_in(settings, "", &[]).unwrap();
    let text = "semi;colon in-query in-option https://hooks.example.com/T0/in-hook client.pem broker true";
    assert_eq!(project.redact(text), "*** *** *** *** client.pem broker true");
    assert_eq!(project.source("a").unwrap().shown_url, "odbc:Driver={X};UID=me;PWD={***};Port=1");
    assert_eq!(project.source("c").unwrap().connection().unwrap().option("linger.ms"), Some("5"));
}

#[test]
fn a_short_password_does_not_garble_other_words() {
    assert_eq!(Redactor::for_url("mysql://u:a@h/d").redact("table at mysql://u:a@h/d"), "table at mysql://u:***@h/d");
}

#[test]
fn a_broken_line_that_may_hold_a_secret_is_not_shown() {
    for line in [
        "url = 'postgres://me:hunter2@db/shop",
        "uri = 'odbc:PWD=hunter2'",
        "password = 'hunter2'",
        "options = 'hunter2@'",
    ] {
        let error = load_in(&format!("[sources.a]\n{line}"), "", &[]).unwrap_err().to_string();
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_password_is_masked_in_its_url(password in "[!-~é]{8,20}") {
        let project = load_in(SHOP, "", &[("PW", &password)]).unwrap();
        prop_assert_eq!(project.redact(url(&project)), "postgres://loader:***@db/shop");
    }

    #[test]
    fn no_address_panics(address in "([a-z]{1,3}|pwd=|://|[:@/;&?={}$é]|\\$\\{){0,12}") {
        let loaded = load_in(&format!("[sources.a]\nurl = '{address}'"), "", &[]);
        prop_assert!(loaded.map_or_else(|error| error.to_string().contains("line 2"), |project| project.sources.len() == 1));
    }
}

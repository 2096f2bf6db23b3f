//! Finding a script's inputs. Work on Spark itself is tested through the binary.

use std::path::Path;

use serde_json::Value;
use siltline_project::{Environment, ObjectKind, Project};
use siltline_spark::reads;

fn project(language: &str, script: &str) -> Project {
    let table = |name: &str| format!("[tables.\"{name}\"]\nsource = \"files\"\npath = \"a.csv\"\n");
    let view = format!("[views.v]\nlanguage = \"{language}\"\nscript = {}\n", Value::from(script));
    let schema = [table("a"), table("b"), table("c d"), view].concat();
    let files = [("silt.toml", "[sources.files]\nurl = \"data\"\n".to_owned()), ("schemas/S.toml", schema)];
    let files = files.each_ref().map(|(name, text)| (*name, text.as_str()));
    Project::load_with(Path::new("/nowhere"), &Environment::default(), &files).unwrap()
}

fn inputs(language: &str, script: &str) -> Vec<String> {
    let project = project(language, script);
    reads(&project, project.object("S.v").unwrap())
}

#[test]
fn python_inputs_come_from_strings() {
    let cases: [(&str, &[&str]); 10] = [
        ("read('s.A').join(read ( \"b\" ))", &["S.a", "S.b"]),
        ("read('S.missing')", &["S.missing"]),
        ("read('S.v')", &["S.v"]),
        ("lit('S.v'); col('a'); S.b", &[]),
        ("# it's read('S.a')\nx = '#'; read('S.b')", &["S.b"]),
        ("file.read('x'); thread('y'); read('S.' + name)", &[]),
        ("for name in ['S.a', 'S.c d']: read(name)", &["S.a", "S.c d"]),
        ("spark.sql(f\"\"\"SELECT \"x\", 'S.b' FROM {y}, S.`c d`\"\"\")", &["S.c d"]),
        (r#"spark.sql("SELECT \"S.b\" FROM\nS.a")"#, &["S.a"]),
        (r#"spark.sql("SELECT 1 -- one\nFROM S.a")"#, &["S.a"]),
    ];
    for (script, expected) in cases {
        assert_eq!(inputs("pyspark", script), expected, "{script}");
    }
}

#[test]
fn sql_inputs_skip_quotes_comments_and_fields() {
    let sql = "SELECT 'S.b', x.S.b, S.a.id /* S.b */ FROM s . A JOIN `S`.`c d` -- S.b";
    assert_eq!(inputs("sparksql", sql), ["S.a", "S.c d"]);
    assert_eq!(inputs("sparksql", "SELECT * FROM S.v"), ["S.v"]);
}

#[test]
fn no_script_makes_the_scanners_panic() {
    const PIECES: [&str; 12] = ["'", "\"", "'''", "\\", "#", "\n", "read(", ")", "S.a", "`", "é", "/*"];
    let mut project = project("pyspark", "x");
    for mut number in 0..PIECES.len().pow(4) {
        let mut script = String::new();
        for _ in 0..4 {
            script += PIECES[number % PIECES.len()];
            number /= PIECES.len();
        }
        let mut objects = project.schemas[0].objects.iter_mut().map(|object| &mut object.kind);
        if let Some(ObjectKind::View(view)) = objects.find(|kind| matches!(kind, ObjectKind::View(_))) {
            view.script.text = script.clone();
        }
        let found = reads(&project, project.object("S.v").unwrap());
        assert!(found.is_empty() || script.contains(['\'', '"']), "{script}");
    }
}

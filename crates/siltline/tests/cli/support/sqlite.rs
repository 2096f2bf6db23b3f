//! Projects on a SQLite database.

use super::Project;

/// A project on a SQLite database, loaded once. `schema` names the source `db`.
pub fn loaded(sql: &str, schema: &str) -> Project {
    let project = Project::new("[sources.db]\nurl = \"sqlite:shop.db\"\n", schema);
    execute(&project, sql);
    project.silt(&["load"]).ok();
    project
}

pub fn execute(project: &Project, sql: &str) {
    rusqlite::Connection::open(project.path("shop.db")).unwrap().execute_batch(sql).unwrap();
}

/// A table with the key `id`, and further settings.
pub fn table(name: &str, settings: &str) -> String {
    format!("[tables.{name}]\nsource = \"db\"\ntable = \"{name}\"\nkey = [\"id\"]\n{settings}\n")
}

pub const BY_REVISION: &str = "incremental = { strategy = \"max_value\", column = \"revision\" }\n";

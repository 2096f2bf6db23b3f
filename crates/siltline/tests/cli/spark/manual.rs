//! The commands on the manual's page on Spark.

use super::support::{applications, project};
use crate::support::manual::exactly;

#[test]
fn a_purge_and_a_compaction_run_as_written() {
    let project = project("", "", "");
    let invoices = "source = 'files'\npath = 'all.csv'\nkey = ['id']\nincremental = { update_file = 'new.csv' }";
    project.write("schemas/Sales.toml", format!("[tables.invoices]\n{invoices}\npurge = {{ retain = 'id > 1' }}"));
    project.write("data/all.csv", "id\n1\n2\n");
    project.write("data/new.csv", "id\n3\n");
    project.shell("silt load; silt load");
    let [script] = exactly("docs/spark.md", "sh");
    project.shell(&script);
    assert_eq!(applications(&project).len(), 2);
    assert_eq!(project.rows("SELECT id FROM Sales.invoices ORDER BY id"), ["2", "3"]);
}

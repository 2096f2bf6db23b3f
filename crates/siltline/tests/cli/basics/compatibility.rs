//! Every later release must carry on from what an earlier one wrote.
//!
//! `release-0.1` is a project as that release left it, without its sources: `S.t` after a full load,
//! a purge and an upsert, a folder table and an incremental view. Never write it anew; add another.

use std::process::Command;

use super::*;
use crate::support::run;

#[test]
fn a_project_written_by_release_0_1_carries_on() {
    let project = Project::empty();
    let fixture = "tests/cli/basics/release-0.1/.";
    run(Command::new("cp").arg("-R").arg(fixture).arg(project.dir.path()));
    let names = |object| project.rows(&format!("SELECT id, name FROM {object} ORDER BY id"));
    assert_eq!(names("S.t"), ["1,a", "2,B", "4,d"]);
    assert_eq!(counts(&project.silt(&["--json", "jobs", "2"]).ok().object("S.t"), ["deleted"]), [1]);

    sqlite(
        &project,
        "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, at TIMESTAMP);
         INSERT INTO t VALUES (1, 'behind the cursor', '2024-01-01 10:00:00'), (2, 'B', '2024-02-01 10:00:00'),
                              (3, 'unwanted', '2024-03-01 10:00:00'), (4, 'D', '2024-03-02 10:00:00')",
    );
    project.write("data/drops/2024-01-02.csv", "n\n2\n");
    let outcome = project.silt(&["--json", "load"]).ok();
    assert_eq!(counts(&outcome.object("S.t"), ["inserted", "updated", "unchanged", "kept_out"]), [0, 1, 1, 1]);
    assert_eq!(outcome.object("S.names")["load"], "incremental");
    assert_eq!([names("S.t"), names("S.names")], [["1,a", "2,B", "4,D"]; 2]);
    assert_eq!(project.rows("SELECT n FROM S.drops ORDER BY n"), ["1", "2"]);
}

//! A short run of `bench/suites/faults.py`: every kind of job under kills, races and a full disk.

use std::process::Command;

use crate::support::{run, silt_binary, tool};

#[test]
fn no_fault_loses_or_doubles_a_row() {
    let work = tempfile::tempdir().unwrap();
    let mut harness = Command::new(tool("python"));
    harness.args(["-B", "-m", "harness", "faults", "--case", "local", "--scale", "0.02", "--silt"]).arg(silt_binary());
    let output = run(harness.env("PYTHONPATH", "../../bench").env("SILT_TEST_TOOLS", work.path()));
    let kills = output.lines().find_map(|line| line.trim().strip_prefix("kills: ")?.parse::<u32>().ok());
    assert!(kills >= Some(20), "{output}");
}

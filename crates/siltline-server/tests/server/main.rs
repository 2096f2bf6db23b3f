//! Tests of the server that need to set its clock, and of the edits that it makes.
//! The tests of `silt serve` as a process are with those of the binary.

mod accounts;
mod editing;
mod scheduler;

use std::path::Path;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, TimeDelta, Utc};
use siltline_jobs::Clock;

#[derive(Debug)]
struct TestClock(Mutex<DateTime<Utc>>);

impl TestClock {
    fn at(time: &str) -> Arc<Self> {
        Arc::new(Self(Mutex::new(time.parse().unwrap())))
    }

    fn advance(&self, by: TimeDelta) {
        *self.0.lock().unwrap() += by;
    }
}

impl Clock for TestClock {
    fn now(&self) -> DateTime<Utc> {
        *self.0.lock().unwrap()
    }
}

fn write(directory: &Path, file: &str, text: &str) {
    let path = directory.join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    // In one step, as a server may be reading.
    std::fs::write(directory.join("scratch"), text).unwrap();
    std::fs::rename(directory.join("scratch"), path).unwrap();
}

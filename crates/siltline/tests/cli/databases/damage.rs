//! Answers that are cut or damaged on their way, for the protocols that we read ourselves.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::server::Db;
use super::{ids, keyed, project_at};
use crate::support::Relay;

/// `numbers` is a table of the numbers 1 to 9, in the column `seq`.
fn is_no_panic_and_no_short_table(db: &Db, numbers: &str) {
    db.create("t", "id INT PRIMARY KEY, name TEXT, price DECIMAL(8,2), at STAMP, span TIME, ratio DOUBLE PRECISION");
    db.run(&format!("INSERT INTO t SELECT seq, 'name', 1.5, '2024-06-09 10:00:00.5', '10:00', 0.5 FROM {numbers}"));
    let through = |relay: &Relay| {
        let url = db.url.replace(&db.port().to_string(), &relay.port.to_string());
        project_at(&url, "retries = 0\ntimeout = \"1s\"", &keyed("t", ""))
    };
    let whole = Relay::breaking(db.port(), usize::MAX);
    through(&whole).silt(&["load"]);
    let (length, mut random, mut failures) = (whole.bytes_answered(), StdRng::seed_from_u64(1), 0);
    for _ in 0..40 {
        let (at, mask) = (random.random_range(1..length), random.random_range(1..=u8::MAX));
        let cut = Relay::breaking(db.port(), at);
        let project = through(&cut);
        if project.silt(&["load"]).code == Some(0) {
            assert_eq!(ids(&project, "t"), "1 2 3 4 5 6 7 8 9", "cut at {at}");
        }
        let damaging = Relay::damaging(db.port(), at, mask);
        let outcome = through(&damaging).silt(&["load"]);
        assert!(matches!(outcome.code, Some(0 | 1)), "{mask} at {at}: {outcome:?}");
        failures += usize::from(outcome.code == Some(1));
    }
    assert!(failures > 0);
}

#[test]
fn mariadb() {
    is_no_panic_and_no_short_table(&Db::mariadb(), "seq_1_to_9");
}

#[test]
fn postgres() {
    is_no_panic_and_no_short_table(&Db::postgres(), "generate_series(1, 9) seq");
}

//! `silt load --follow`.

use rustix::process::Signal;

use super::bus::{Bus, Follower, Writer};
use super::events::*;
use crate::support::wait_until;

const ROWS: &str = "SELECT id, body FROM S.t ORDER BY id";

#[test]
fn views_and_formulas_keep_up_until_a_signal_ends_it_cleanly() {
    let bus = Bus::start(2);
    let derived = "optimized = true\nformulas = { loud = 'upper(body)' }\n\
        [views.words]\nscript = 'SELECT loud FROM S.t'\n[views.total]\nscript = 'SELECT count(*) AS n FROM S.words'";
    let project = bus.project("", derived);
    bus.send(0, &[create(1, "a")]);
    let mut follower = Follower::start(&project, "S.t");
    follower.wait_for("SELECT n FROM S.total", &["1"]);
    bus.send(1, &[create(2, "b"), create(4, "d")]);
    bus.send(0, &[delete(1)]);
    follower.wait_for("SELECT loud FROM S.words ORDER BY 1", &["B", "D"]);
    follower.wait_for("SELECT n FROM S.total", &["2"]);

    follower.process.signal(Signal::TERM);
    let outcome = follower.wait().ok();
    assert_eq!(outcome.json()["status"], "succeeded");
    assert_eq!(outcome.object("S.t")["rows"]["inserted"], 3);
}

#[test]
fn a_broker_restart_is_ridden_out() {
    let mut bus = Bus::start(1);
    let project = bus.project("timeout = '2s'", "");
    bus.send(0, &[create(1, "a")]);
    let mut follower = Follower::start(&project, "S");
    follower.wait_for(ROWS, &["1,a"]);
    bus.cluster.broker_down(1).unwrap();
    wait_until("a warning", || {
        follower.assert_running();
        follower.messages().contains("trying again")
    });
    bus.cluster.broker_up(1).unwrap();
    // Child processes inherit the mock's end of the old writer's connection, so it never sees it close.
    bus.writer = Writer::new(&bus.cluster.bootstrap_servers());
    bus.send(0, &[create(2, "b")]);
    follower.wait_for(ROWS, &["1,a", "2,b"]);

    bus.cluster.broker_down(1).unwrap();
    follower.process.signal(Signal::INT);
    follower.wait().ok();
}

#[test]
fn a_bad_message_ends_it_with_a_failure() {
    let saved = Saved::new("", "");
    saved.append(&[create(1, "a")]);
    let mut follower = Follower::start(&saved, "S");
    follower.wait_for(ROWS, &["1,a"]);
    saved.append(&[create(2, "b")]);
    follower.wait_for(ROWS, &["1,a", "2,b"]);
    saved.append_text("broken\n");
    follower.wait().fails(1, &["events.jsonl, line 3"]);
}

use std::net::IpAddr;
use std::sync::Arc;

use chrono::TimeDelta;
use siltline_server::{Accounts, ProblemKind, Role};
use tempfile::TempDir;

use crate::TestClock;

const PASSWORD: &str = "correct horse";

fn with_ann() -> (Accounts, Arc<TestClock>, TempDir) {
    let (directory, clock) = (tempfile::tempdir().unwrap(), TestClock::at("2026-04-01T10:00:00Z"));
    let accounts = Accounts::open(directory.path(), clock.clone()).unwrap();
    accounts.add_user("ann", Role::SuperUser, PASSWORD).unwrap();
    (accounts, clock, directory)
}

fn address(last: u8) -> IpAddr {
    [127, 0, 0, last].into()
}

#[test]
fn guessing_waits_longer_each_time_and_locks_out_nobody_else() {
    let (accounts, clock, _directory) = with_ann();
    let attempt = |password, from| accounts.sign_in("ann", password, address(from)).map(drop).map_err(|own| own.kind);
    for _ in 0..5 {
        assert_eq!(attempt("guess", 1), Err(ProblemKind::NotSignedIn));
    }
    assert_eq!(attempt(PASSWORD, 1), Err(ProblemKind::Throttled));
    assert_eq!(attempt(PASSWORD, 2), Ok(()));

    clock.advance(TimeDelta::seconds(15));
    assert_eq!(attempt("guess", 1), Err(ProblemKind::NotSignedIn));
    clock.advance(TimeDelta::seconds(15));
    assert_eq!(attempt(PASSWORD, 1), Err(ProblemKind::Throttled));
    clock.advance(TimeDelta::seconds(15));
    assert_eq!(attempt(PASSWORD, 1), Ok(()));
    assert_eq!(attempt("guess", 1), Err(ProblemKind::NotSignedIn));
}

#[test]
fn trying_many_names_is_throttled_too() {
    let (accounts, _clock, _directory) = with_ann();
    let refusals: Vec<_> = (0..51).map(|n| accounts.sign_in(&format!("u{n}"), "x", address(1)).unwrap_err()).collect();
    assert_eq!(refusals[49].message, "wrong user name or password");
    assert_eq!(refusals[50].kind, ProblemKind::Throttled);
}

#[test]
fn a_session_ends_with_time_or_a_new_password() {
    let (accounts, clock, _directory) = with_ann();
    let ann = accounts.user("ANN").unwrap();
    let first = accounts.start_session(&ann).unwrap();
    clock.advance(TimeDelta::hours(11));
    let second = accounts.start_session(&ann).unwrap();
    assert_eq!(accounts.user_of_session(&first).unwrap(), Some(ann.clone()));
    clock.advance(TimeDelta::hours(1));
    assert_eq!(accounts.user_of_session(&first).unwrap(), None);
    assert_eq!(accounts.user_of_session(&second).unwrap(), Some(ann));
    accounts.set_password("Ann", "another password").unwrap();
    assert_eq!(accounts.user_of_session(&second).unwrap(), None);
}

#[test]
fn only_hashes_are_stored() {
    let (accounts, _clock, directory) = with_ann();
    let session = accounts.start_session(&accounts.user("ann").unwrap()).unwrap();
    let (_, token) = accounts.create_token("ann", "").unwrap();
    let stored = std::fs::read(directory.path().join(".silt/server.db")).unwrap();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("$argon2id$"));
    assert!([PASSWORD, &session, &token].iter().all(|secret| !stored.contains(secret)));
}

#[test]
fn the_last_administrator_stays_and_a_removed_user_leaves_no_token() {
    let (accounts, _clock, _directory) = with_ann();
    assert_eq!(accounts.remove_user("ann").unwrap_err().kind, ProblemKind::Conflict);
    assert_eq!(accounts.set_role("ann", Role::Viewer).unwrap_err().kind, ProblemKind::Conflict);
    let (_, token) = accounts.create_token("ann", "").unwrap();
    accounts.add_user("bob", Role::SuperRole, PASSWORD).unwrap();
    accounts.remove_user("ann").unwrap();
    accounts.add_user("ann", Role::Viewer, PASSWORD).unwrap();
    assert_eq!(accounts.user_of_token(&token).unwrap(), None);
}

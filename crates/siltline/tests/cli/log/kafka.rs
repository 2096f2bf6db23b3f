//! Offsets, and what can go wrong with them.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::bus::{Bus, RETAINED_BYTES, TOPIC, table_of};
use super::events::*;
use crate::support::Postgres;

#[test]
fn each_event_applies_once_and_the_offsets_are_mirrored() {
    let bus = Bus::start(2);
    let project = bus.project("", "");
    bus.send(0, &[create(1, "a"), update(1, "b")]);
    bus.send(1, &[create(2, "c")]);
    assert_eq!(project.load("S.t")["cursor"], "shop.public.t 0:2 1:1");
    bus.send(1, &[delete(2), tombstone(2), create(4, "d")]);
    project.silt(&["status"]).ok().says(&["3 messages"]);
    project.silt(&["check"]).ok();
    let report = project.load("S.t");
    assert_eq!((&report["rows"]["inserted"], &report["rows"]["deleted"]), (&1.into(), &1.into()));
    assert_eq!(table(&project), ["1,b", "4,d"]);
    assert_eq!(project.load("S.t")["commit"], report["commit"]);

    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bus.cluster.bootstrap_servers()).set("group.id", "siltline.S.t");
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(TOPIC, 0, 1);
    let group =
        config.create::<BaseConsumer>().unwrap().committed_offsets(partitions, Duration::from_secs(60)).unwrap();
    assert_eq!(group.elements().iter().map(|at| at.offset()).collect::<Vec<_>>(), [2, 4].map(Offset::Offset));

    project.silt(&["rollback", "S.t"]).ok();
    assert_eq!(table(&project), ["1,b", "2,c"]);
    project.load("S.t");
    assert_eq!(table(&project), ["1,b", "4,d"]);
}

#[test]
fn nothing_moves_past_an_undecodable_message_unless_it_is_rejected() {
    let bus = Bus::start(1);
    let project = bus.project("", "");
    bus.send(0, &[create(1, "a")]);
    project.load("S.t");
    bus.send_bytes(b"", b"{\"op\": ");
    bus.send_bytes(b"", b"\0\0\0\0\x01avro");
    bus.send(0, &[create(2, "b")]);
    for _ in 0..2 {
        project.silt(&["load"]).fails(1, &["topic shop.public.t, partition 0, offset 1", "not valid JSON"]);
    }
    assert_eq!(table(&project), ["1,a"]);
    project.write("schemas/S.toml", table_of("t", TOPIC, "on_bad_row = 'reject'"));
    assert_eq!(project.load("S.t")["rows"]["rejected"], 2);
    assert_eq!(table(&project), ["1,a", "2,b"]);
}

#[test]
fn lost_offsets_are_an_error_and_a_rebuild_needs_force() {
    let bus = Bus::start(1);
    let project = bus.project("", "");
    bus.send(0, &[create(0, "a")]);
    project.load("S.t");
    let body = "x".repeat(RETAINED_BYTES / 10);
    (1..=12).for_each(|id| bus.send(0, &[create(id, &body)]));
    project.silt(&["load"]).fails(1, &["no longer holds offset 1", "partition 0", "--full"]);
    project.silt(&["load", "--full"]).fails(1, &["lost its start", "--force"]);
    assert_eq!(table(&project), ["0,a"]);
    project.silt(&["load", "--full", "--force"]).ok();
    assert_eq!(project.rows("SELECT min(id) > 1, max(id) FROM S.t"), ["true,12"]);
}

#[test]
fn a_recreated_topic_is_an_error_however_long_it_has_grown() {
    for own_source in ["", "source = 'files'\npath = 'rows.csv'"] {
        let (old, files) = (Bus::start(1), "[sources.files]\nurl = 'data'");
        let project = old.project(files, own_source);
        project.write("data/rows.csv", "id,body\n1,a\n2,b\n");
        old.send(0, &[create(1, "a"), create(2, "b")]);
        project.load("S.t");

        let new = Bus::start(1);
        project.write("silt.toml", new.settings(files));
        for id in 7..10 {
            new.send(0, &[create(id, "new")]);
            project.silt(&["load"]).fails(1, &["recreated", "--full"]);
        }
        assert_eq!(table(&project), ["1,a", "2,b"]);
        project.silt(&["load", "--full"]).ok();
        project.load("S.t");
    }
}

#[test]
fn wrong_settings_are_named_and_secrets_are_not() {
    let bus = Bus::start(1);
    let fails = |options: &str, words: &[&str]| {
        let outcome = bus.project(options, "").silt(&["load"]);
        assert!(outcome.code != Some(0) && !outcome.stderr.contains("hunter2"), "{outcome:?}");
        outcome.says(words);
    };
    fails("options = { 'sasl.pasword' = 'hunter2' }", &["sasl.pasword"]);
    fails("options = { 'isolation.level' = 'read_uncommitted' }", &["always `read_committed`"]);
    // The mock speaks neither TLS nor SASL; that both are tried is all that it can show.
    fails("timeout = '1s'\noptions = { 'security.protocol' = 'ssl' }", &["cannot reach", "ssl://"]);
    let login = "'sasl.mechanism' = 'SCRAM-SHA-256', 'sasl.username' = 'u', 'sasl.password' = 'hunter2'";
    fails(&format!("timeout = '1s'\noptions = {{ 'security.protocol' = 'sasl_plaintext', {login} }}"), &["SASL"]);

    bus.cluster.topic_error(TOPIC, RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED).unwrap();
    fails("", &["refused", "grants"]);
    bus.cluster.topic_error(TOPIC, RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    fails("", &["has no topic shop.public.t"]);
    bus.cluster.broker_down(1).unwrap();
    fails("timeout = '1s'", &["cannot reach Kafka at 127.0.0.1"]);
}

#[test]
fn events_from_before_the_full_load_end_in_its_rows() {
    let (postgres, bus) = (Postgres::start(), Bus::start(1));
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES (2, 'moved'), (5, 'new')");
    let project = bus.project(&format!("[sources.db]\nurl = '{}'", postgres.url()), "source = 'db'\ntable = 't'");
    let before = chrono::Utc::now().timestamp_millis() - 1000;
    project.load("S.t");
    // The connector lags: 5 has moved to a key that was freed, and has been used again; 7 is gone.
    let ([delete_5, create_2], gone) = (key_change(5, 2), update(7, PLACEHOLDER));
    let mut events = [delete(2), delete_5, create_2, create(5, "new"), gone, delete(7)];
    events.iter_mut().for_each(|event| event["value"]["source"]["ts_ms"] = before.into());
    for events in events.chunks(5) {
        bus.send(0, events);
        project.load("S.t");
        assert_eq!(table(&project), ["2,moved", "5,new"]);
    }
}

//! Avro messages, and a schema registry on loopback for them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::bus::{Bus, TOPIC};
use super::events::table;

/// `reader:hunter2` in base64.
const LOGIN: &str = "Basic cmVhZGVyOmh1bnRlcjI=";

/// Anyone may register a schema, and only `reader` may fetch one.
pub struct Registry {
    pub port: u16,
    schemas: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self { port: listener.local_addr().unwrap().port(), schemas: Arc::default() };
        let schemas = Arc::clone(&registry.schemas);
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream, &schemas))));
        registry
    }

    pub fn options(&self, password: &str) -> String {
        format!("options = {{ 'schema.registry.url' = 'http://reader:{password}@127.0.0.1:{}' }}", self.port)
    }
}

fn answer(mut stream: TcpStream, schemas: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let mut schemas = schemas.lock().unwrap();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (status, reply) = match path.strip_prefix("/schemas/ids/") {
        Some(_) if header("authorization") != Some(LOGIN) => (401, json!({"error_code": 401})),
        Some(id) => match schemas.get(id.parse::<usize>().unwrap().wrapping_sub(1)) {
            Some(schema) => (200, json!({"schema": schema})),
            None => (404, json!({"error_code": 40403, "message": "Schema not found"})),
        },
        None => {
            schemas.push(serde_json::from_slice::<Value>(&body)?["schema"].as_str().unwrap().to_owned());
            (200, json!({"id": schemas.len()}))
        }
    };
    let reply = reply.to_string();
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{reply}", reply.len())
}

/// A registry whose schema 1 is an envelope of rows with an `id`, a `price` and `tags`.
fn registry() -> Registry {
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let row = json!({"type": "record", "name": "Value", "fields": [
        {"name": "id", "type": "int"},
        {"name": "price", "type": ["null", price]},
        {"name": "tags", "type": {"type": "array", "items": "string"}},
    ]});
    let envelope = json!({"type": "record", "name": "Envelope", "namespace": "shop", "fields": [
        {"name": "before", "type": ["null", row]},
        {"name": "after", "type": ["null", "shop.Value"]},
        {"name": "op", "type": "string"},
    ]});
    let registry = Registry::start();
    registry.schemas.lock().unwrap().push(envelope.to_string());
    registry
}

/// c(3, -1.50, [a]) under schema 1; its array is in a block that states its size.
const CREATE: &[u8] = b"\0\0\0\0\x01\x00\x02\x06\x02\x04\xff\x6a\x01\x04\x02a\x00\x02c";

#[test]
fn the_registry_is_asked_with_a_login_and_its_refusals_are_told() {
    let (bus, registry) = (Bus::start(1), registry());
    bus.send_bytes(b"", CREATE);
    bus.project("", "").silt(&["load"]).fails(1, &["offset 0", "schema.registry.url"]);
    let refused = bus.project(&registry.options("hunter3"), "on_bad_row = 'reject'").silt(&["load"]).says(&["401"]);
    assert!(refused.code != Some(0) && !refused.stderr.contains("hunter3"), "{refused:?}");

    let project = bus.project(&registry.options("hunter2"), "");
    project.load("S.t");
    assert_eq!(table(&project), ["3,-1.50,{a}"]);
    bus.send_bytes(b"", b"\0\0\0\0\x09\x00");
    project.silt(&["load"]).fails(1, &["partition 0, offset 1", "does not know this message's schema, 9"]);
}

#[test]
fn damaged_messages_are_bad_rows_and_never_a_panic() {
    let (bus, registry, mut random) = (Bus::start(1), registry(), StdRng::seed_from_u64(7));
    for _ in 0..3000 {
        let mut message = CREATE.to_vec();
        let (place, byte) = (random.random_range(5..message.len()), random.random());
        match random.random_range(0..3) {
            0 => message[place] = byte,
            1 => message.truncate(place - random.random_range(0..4)),
            _ => {
                drop(message.splice(place..place, [0xff; 9].into_iter().take(random.random_range(0..10)).chain([byte])))
            }
        }
        bus.writer.write(TOPIC, Some(0), &message, &message, &[]);
    }
    bus.send_bytes(b"", CREATE);
    let project = bus.project(&registry.options("hunter2"), "on_bad_row = 'reject'");
    let report = project.load("S.t");
    assert_eq!(report["cursor"], "shop.public.t 0:3001");
    assert!(report["rows"]["rejected"].as_u64() > Some(2000), "{report}");
    assert_eq!(project.rows("SELECT price FROM S.t WHERE id = 3"), ["-1.50"]);
}

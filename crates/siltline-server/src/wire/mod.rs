//! Read-only SQL over the PostgreSQL wire protocol, with a thread for each connection.

mod catalog;
mod command;
mod connection;
mod error;
mod extended;
mod numeric;
mod parameters;
mod results;
mod session;
mod settings;
mod startup;
mod tokens;
mod types;
mod values;

use std::collections::HashMap;
use std::net::{IpAddr, Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use siltline_jobs::{Cancel, STACK_BYTES};

use self::connection::Connection;
use self::error::{Result, WireError};
use self::session::Session;
use crate::app::App;
use crate::lock;

const MOST_SESSIONS: usize = 200;
/// Beyond the sessions there is room to say "too many", and for requests to cancel.
const MOST_CONNECTIONS: usize = MOST_SESSIONS + 50;

/// The open connections, by the process id that each client is told.
#[derive(Debug, Default)]
pub(crate) struct Clients(Mutex<HashMap<i32, Client>>);

#[derive(Debug)]
struct Client {
    socket: TcpStream,
    /// What a request to cancel must quote. Set once the client has signed in.
    secret: Option<i32>,
    running: Cancel,
}

impl Clients {
    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn disconnect_all(&self) {
        for client in lock(&self.0).values() {
            client.running.cancel();
            // It fails only if the client has gone already.
            let _ = client.socket.shutdown(Shutdown::Both);
        }
    }

    fn admit(&self, socket: TcpStream) -> Option<i32> {
        let mut clients = lock(&self.0);
        let id = (1..=MOST_CONNECTIONS as i32).find(|id| !clients.contains_key(id))?;
        clients.insert(id, Client { socket, secret: None, running: Cancel::default() });
        Some(id)
    }

    fn update(&self, id: i32, change: impl FnOnce(&mut Client)) {
        lock(&self.0).get_mut(&id).map(change);
    }
}

/// A place among the clients, given up however its thread ends.
struct Seat {
    app: Arc<App>,
    id: i32,
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.app.sql_clients.0).remove(&self.id);
    }
}

pub(crate) async fn listen(app: Arc<App>, listener: tokio::net::TcpListener) {
    loop {
        let accepted = listener.accept().await;
        let started = accepted.and_then(|(socket, peer)| start(&app, socket.into_std()?, peer.ip()));
        if started.is_err() {
            // Most likely the process is out of file handles or threads, for now.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

fn start(app: &Arc<App>, socket: TcpStream, address: IpAddr) -> std::io::Result<()> {
    socket.set_nonblocking(false)?;
    let Some(id) = app.sql_clients.admit(socket.try_clone()?) else { return Ok(()) };
    let seat = Seat { app: Arc::clone(app), id };
    std::thread::Builder::new().name("sql-client".into()).stack_size(STACK_BYTES).spawn(move || {
        let Ok(mut connection) = Connection::new(socket) else { return };
        if let Err(WireError::Fatal(state, message) | WireError::Statement(state, message)) =
            converse(&seat, &mut connection, address)
        {
            // The connection is ending, whether or not the client hears why.
            let _ = connection.send_error("FATAL", state, &message).and_then(|()| connection.flush());
        }
    })?;
    Ok(())
}

fn converse(seat: &Seat, connection: &mut Connection, address: IpAddr) -> Result<()> {
    match startup::sign_in(&seat.app, connection, seat.id, address)? {
        Some(signed_in) => Session::new(&seat.app, connection, signed_in).run(),
        None => Ok(()),
    }
}

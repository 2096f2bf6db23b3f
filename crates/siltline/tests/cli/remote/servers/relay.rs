//! A TCP relay on loopback that breaks or stalls the connections through it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::spawn;

use crate::support::wait_until;

#[derive(Default)]
struct State {
    stalled: AtomicBool,
    closed: AtomicBool,
    connections: AtomicUsize,
    breaks: AtomicUsize,
}

pub struct Relay {
    pub port: u16,
    state: Arc<State>,
}

impl Relay {
    /// Passes no answer on until [`Self::resume`].
    pub fn stalled(target: u16) -> Self {
        let relay = Self::breaking(target, usize::MAX);
        relay.state.stalled.store(true, SeqCst);
        relay
    }

    /// Breaks each connection once it has brought the client `limit` bytes.
    pub fn breaking(target: u16, limit: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&relay.state);
        spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.closed.load(SeqCst)) {
                state.connections.fetch_add(1, SeqCst);
                let (server, state) = (TcpStream::connect(("127.0.0.1", target)).unwrap(), Arc::clone(&state));
                let (from_client, to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
                spawn(move || pass_on(from_client, to_server, usize::MAX, &State::default()));
                spawn(move || pass_on(server, client, limit, &state));
            }
        });
        relay
    }

    pub fn resume(&self) {
        self.state.stalled.store(false, SeqCst);
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    pub fn breaks(&self) -> usize {
        self.state.breaks.load(SeqCst)
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, mut allowance: usize, state: &State) {
    let mut buffer = [0; 16 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        wait_until("the relay to resume", || !state.stalled.load(SeqCst));
        if to.write_all(&buffer[..count.min(allowance)]).is_err() {
            break;
        }
        allowance = allowance.saturating_sub(count);
        if allowance == 0 {
            state.breaks.fetch_add(1, SeqCst);
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.resume();
        self.state.closed.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

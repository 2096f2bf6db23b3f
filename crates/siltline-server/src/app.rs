//! What all of the server's threads share.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use siltline_jobs::project::Object;
use siltline_jobs::{Clock, Engine, ObjectState};

use crate::accounts::{Accounts, User};
use crate::definitions::Definitions;
use crate::followers::Followers;
use crate::metrics::Counters;
use crate::problem::{ProblemKind, Result};
use crate::queries::Slots;
use crate::queue::Queue;
use crate::server::Options;
use crate::store::Store;
use crate::{lock, wire};

pub(crate) struct App {
    pub engine: Engine,
    pub clock: Arc<dyn Clock>,
    pub options: Options,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub store: Store,
    pub accounts: Accounts,
    pub definitions: Definitions,
    pub queue: Queue,
    pub followers: Followers,
    pub sql_clients: wire::Clients,
    pub counters: Counters,
    pub http_queries: Slots,
    /// Held for a pass of the scheduler.
    pub scheduling: Mutex<()>,
    pub tables_changed: Bell,
    pub stopping: Bell,
    is_stopping: AtomicBool,
    standing_messages: Mutex<HashMap<&'static str, String>>,
}

/// Ends a thread's wait. A ring is kept until someone waits.
#[derive(Default)]
pub(crate) struct Bell {
    has_rung: Mutex<bool>,
    waiters: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *lock(&self.has_rung) = true;
        self.waiters.notify_all();
    }

    pub fn wait(&self, at_most: Duration) {
        let waited = self.waiters.wait_timeout_while(lock(&self.has_rung), at_most, |has_rung| !*has_rung);
        if let Ok((mut has_rung, _)) = waited {
            *has_rung = false;
        }
    }
}

impl App {
    pub fn new(engine: Engine, store: Store, options: Options, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let clock = Arc::clone(engine.clock());
        Self {
            accounts: Accounts::in_store(store.clone(), Arc::clone(&clock)),
            engine,
            clock,
            options,
            tls,
            store,
            definitions: Definitions::default(),
            queue: Queue::default(),
            followers: Followers::default(),
            sql_clients: wire::Clients::default(),
            counters: Counters::default(),
            http_queries: Slots::default(),
            scheduling: Mutex::default(),
            tables_changed: Bell::default(),
            stopping: Bell::default(),
            is_stopping: AtomicBool::new(false),
            standing_messages: Mutex::default(),
        }
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        self.stopping.ring();
        self.tables_changed.ring();
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    pub fn log(&self, line: &str) {
        (self.options.log)(line);
    }

    /// Logs a fault that is met again and again only when it changes. `None` says that it is over.
    pub fn log_once(&self, topic: &'static str, fault: Option<String>) {
        let mut standing = lock(&self.standing_messages);
        match fault {
            Some(fault) if standing.get(topic) == Some(&fault) => {}
            Some(fault) => {
                self.log(&fault);
                standing.insert(topic, fault);
            }
            None => drop(standing.remove(topic)),
        }
    }

    pub fn sign_in(&self, name: &str, password: &str, address: IpAddr) -> Result<User> {
        self.accounts.sign_in(name, password, address).inspect_err(|problem| {
            self.counters.add("siltline_sign_in_failures_total", &[], 1.0);
            // The name is left out, as it is often a password typed into the wrong field.
            if problem.kind == ProblemKind::NotSignedIn {
                self.log(&format!("failed sign-in from {address}"));
            }
        })
    }

    /// Brings the optimized objects in memory up to date.
    pub fn warm(&self) {
        let fault = self.engine.warm().err();
        self.log_once("cache", fault.map(|error| format!("cannot keep optimized objects in memory: {error}")));
    }

    /// The state of the objects of these targets; of all, if there is none.
    pub fn status(&self, targets: &[String]) -> Result<Vec<ObjectState>> {
        Ok(self.engine.status(targets)?)
    }

    pub fn status_of(&self, object: &Object) -> Result<ObjectState> {
        let state = self.status(&[object.name.to_string()])?.pop();
        state.ok_or_else(|| ProblemKind::NotFound.because(format!("there is no object {}", object.name)))
    }
}

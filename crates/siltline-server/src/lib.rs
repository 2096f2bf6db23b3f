//! `silt serve`: the scheduler, the REST API, the web pages and SQL access, over one [`Engine`].
//!
//! Only the sockets are asynchronous. Every request is handled by a plain function on a thread
//! that may block.
//!
//! [`Engine`]: siltline_jobs::Engine

mod accounts;
mod api;
mod app;
mod definitions;
mod followers;
mod http;
mod metrics;
mod pages;
mod problem;
mod queries;
mod queue;
mod scheduler;
mod server;
mod store;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use accounts::secrets::random_password;
pub use accounts::{Accounts, Role, Token, User};
pub use http::routes::route_list;
pub use problem::{Problem, ProblemKind};
pub use server::{Options, Server, TlsFiles};

/// For the body of an HTTP request, and for a message of the PostgreSQL protocol.
const LARGEST_REQUEST_BYTES: usize = 1 << 20;

/// A request that panicked must not take all later ones with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

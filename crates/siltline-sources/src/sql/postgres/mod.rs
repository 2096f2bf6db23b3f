//! PostgreSQL, over its own protocol.

mod copy;
mod dialect;
mod types;

use std::cell::Cell;
use std::error::Error as _;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use chrono_tz::Tz;
use futures::future::try_join;
use futures::{FutureExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use siltline_change::SourceError;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

pub use dialect::Postgres;

use super::Result;
use super::address::Address;
use super::connection::{Column, Connection, Ranges, TextRow};
use super::dialect::{Dialect, subquery};
use super::patience::{Patience, connection_runtime};
use super::rows::Rows;
use super::tls::{Tls, TlsMode};

/// Below this many pages a range does not pay for its connection.
const RANGE_PAGES: i64 = 512;
const KEEPALIVE: Duration = Duration::from_secs(60);
const GOODBYE: Duration = Duration::from_secs(1);

struct Native {
    client: Client,
    tls: MakeRustlsConnect,
    patience: Patience,
    /// Goes out with the next statement, which saves a round trip.
    unsent_begin: Cell<Option<String>>,
    /// After `client`: the server hears goodbye only once that is gone.
    link: Link,
}

struct Link {
    runtime: Runtime,
    /// `None` if a statement may still be running, so that it is no use waiting for the task.
    task: Option<JoinHandle<Result<(), tokio_postgres::Error>>>,
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            self.runtime.block_on(async { drop(tokio::time::timeout(GOODBYE, task).await) });
        }
    }
}

pub fn connect(
    address: &siltline_project::Connection,
    directory: &Path,
    patience: Patience,
) -> Result<Box<dyn Connection>> {
    let mut address = Address::new(address);
    let settings = Tls::take(&mut address, directory)?;
    let mut config = config_of(&address)?;
    let tls = MakeRustlsConnect::new(settings.client_config()?);
    let runtime = connection_runtime()?;
    let (client, connection) = patience.for_connecting().wait(&runtime, async {
        let mut attempt = async |encrypted: bool| {
            let wanted = if settings.mode == TlsMode::Prefer { SslMode::Prefer } else { SslMode::Require };
            config.ssl_mode(if encrypted { wanted } else { SslMode::Disable }).connect(tls.clone()).await
        };
        let outcome = match (attempt(settings.tries()[0]).await, settings.tries().get(1)) {
            (Err(first), Some(other)) if depends_on_tls(&first) => attempt(*other).await.map_err(|_| first),
            (outcome, _) => outcome,
        };
        outcome.map_err(|error| fault_in(&error, &format!("cannot connect to {}: ", place(&address))))
    })?;
    let task = Some(runtime.spawn(connection));
    Ok(Box::new(Native { client, tls, patience, unsent_begin: Cell::default(), link: Link { runtime, task } }))
}

fn place(address: &Address) -> &str {
    address.base.rsplit_once('@').or(address.base.split_once("://")).map_or("PostgreSQL", |(_, place)| place)
}

fn config_of(address: &Address) -> Result<Config> {
    let option = |(name, value): (&String, &String)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
    let options = address.options.iter().map(option).collect::<Vec<_>>().join("&");
    let rest = address.base.split_once("://").map_or("", |(_, rest)| rest);
    let mut config: Config = format!("postgres://{rest}?{options}").parse().map_err(fault)?;
    if config.get_application_name().is_none() {
        config.application_name(dialect::APPLICATION);
    }
    if !address.options.contains_key("keepalives_idle") {
        config.keepalives_idle(KEEPALIVE);
    }
    Ok(config)
}

/// Whether the handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn depends_on_tls(error: &tokio_postgres::Error) -> bool {
    error.code().is_some_and(|code| code.code() == "28000") || error.to_string().contains("TLS")
}

fn fault(error: tokio_postgres::Error) -> SourceError {
    fault_in(&error, "")
}

fn fault_in(error: &tokio_postgres::Error, prefix: &str) -> SourceError {
    let Some(answer) = error.as_db_error() else {
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        let message = format!("{prefix}{error}{cause}");
        let is_network = error.source().is_some_and(|cause| cause.is::<std::io::Error>()) && !depends_on_tls(error);
        return if is_network || error.is_closed() {
            SourceError::Unavailable(message)
        } else {
            SourceError::Definition(message)
        };
    };
    let advice = match answer.code().code() {
        "28P01" => Some("check the user and password in the source's `url`"),
        "42501" => Some("grant the role SELECT on it, and USAGE on its schema"),
        "25006" => Some("sources are only ever read"),
        _ => answer.hint(),
    };
    let message =
        format!("{prefix}{}{}", answer.message(), advice.map(|advice| format!("; {advice}")).unwrap_or_default());
    // Lost connections, conflicts, exhausted resources, shutdowns and lock timeouts pass.
    match ["08", "40", "53", "57P", "55P03", "72"].iter().any(|class| answer.code().code().starts_with(class)) {
        true => SourceError::Unavailable(message),
        false => SourceError::Definition(message),
    }
}

impl Native {
    fn wait<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        // Statements are sent in the order in which they are first polled.
        let begin = async {
            let Some(statements) = self.unsent_begin.take() else { return Ok(()) };
            self.client.batch_execute(&statements).await
        };
        self.patience.wait(&self.link.runtime, async { Ok(try_join(begin, work).await.map_err(fault)?.1) })
    }

    /// Sends what is queued and takes in what has come, without waiting for more.
    fn exchange(&self) -> Result<()> {
        self.link.runtime.block_on(async {
            // Once to poll the socket, and once for the connection's task to act on that.
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        });
        match self.client.is_closed() {
            true => Err(SourceError::Unavailable("the connection was lost".to_owned())),
            false => Ok(()),
        }
    }

    /// After giving up on a statement, asks the server to stop working on it.
    fn stopping_on_error<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if matches!(outcome, Err(ref error) if !matches!(error, SourceError::Definition(_))) {
            self.link.task = None;
            let token = self.client.cancel_token();
            let request = async { drop(tokio::time::timeout(GOODBYE, token.cancel_query(self.tls.clone())).await) };
            self.link.runtime.block_on(request);
        }
        outcome
    }

    fn copy(&self, sql: &str, columns: &[Column], rows: &mut Rows) -> Result<()> {
        let (select, wires) = types::selection(sql, columns);
        let mut messages =
            pin!(self.wait(self.client.copy_out(&format!("COPY ({select}) TO STDOUT (FORMAT binary)")))?);
        let mut decoder = copy::Decoder::new(wires);
        while self.patience.wait(&self.link.runtime, async {
            while let Some(message) = messages.try_next().await.map_err(fault)? {
                if decoder.decode(&message, rows)? {
                    return Ok(true);
                }
            }
            Ok(false)
        })? {
            rows.flush()?;
        }
        Ok(())
    }
}

impl Connection for Native {
    fn dialect(&self) -> &'static dyn Dialect {
        &Postgres
    }

    fn texts(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let outcome = self.wait(self.client.simple_query(sql));
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some(TextRow((0..row.len()).map(|index| row.try_get(index).ok()?.map(str::to_owned)).collect()))
            }
            _ => None,
        };
        Ok(self.stopping_on_error(outcome)?.into_iter().filter_map(row).collect())
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>> {
        let outcome = self.wait(self.client.prepare(sql));
        Ok(self.stopping_on_error(outcome)?.columns().iter().map(types::column).collect())
    }

    fn begin(&mut self, zone: Option<Tz>) -> Result<()> {
        self.unsent_begin.set(Some(Postgres.begin(zone).join("; ")));
        self.exchange()
    }

    /// Does not wait for the answer: if this fails, so does the next statement.
    fn rollback(&mut self) -> Result<()> {
        if self.unsent_begin.take().is_none() {
            self.client.batch_execute("ROLLBACK").now_or_never();
        }
        self.exchange()
    }

    fn check_access(&mut self, sql: &str) -> Result<()> {
        self.texts(&format!("SELECT * FROM {} LIMIT 0", subquery(sql))).map(drop)
    }

    fn read(&mut self, sql: &str, columns: &[Column], rows: &mut Rows) -> Result<()> {
        let outcome = self.copy(sql, columns, rows);
        self.stopping_on_error(outcome)
    }

    /// Ranges of pages, which PostgreSQL scans directly from version 14 on.
    fn ranges(&mut self, table: &str, wanted: usize) -> Result<Option<Ranges>> {
        let row = self.first_row(&format!(
            "SELECT pg_relation_size(oid) / current_setting('block_size')::int, pg_export_snapshot() FROM pg_class \
             WHERE oid = to_regclass('{}') AND relkind IN ('r', 'm') AND NOT relhassubclass \
             AND has_table_privilege(oid, 'SELECT') AND current_setting('server_version_num')::int >= 140000 \
             AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')",
            table.replace('\'', "''")
        ))?;
        let pages = row.number(0).unwrap_or(0);
        let count = (pages / RANGE_PAGES).min(wanted as i64);
        let condition = |index: i64| {
            let from = format!("ctid >= '({},0)'", pages * index / count);
            if index + 1 == count { from } else { format!("{from} AND ctid < '({},0)'", pages * (index + 1) / count) }
        };
        let join = format!("SET TRANSACTION SNAPSHOT '{}'", row.text(1));
        Ok((count > 1).then(|| Ranges { join, conditions: (0..count).map(condition).collect() }))
    }
}

//! MySQL and MariaDB, over their own protocol.

mod dialect;
mod types;

use std::path::Path;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, Row, SslOpts};
use siltline_change::SourceError;
use tokio::runtime::Runtime;

pub use dialect::MySql;

use super::Result;
use super::address::Address;
use super::connection::{Column, Connection, TextRow};
use super::dialect::Dialect;
use super::patience::{Patience, connection_runtime};
use super::rows::Rows;
use super::tls::{Tls, TlsMode};

const KEEPALIVE: Duration = Duration::from_secs(60);
const GOODBYE: Duration = Duration::from_secs(1);
/// The protocol's own limit, so that no row is too large for us.
const LARGEST_PACKET: usize = 1 << 30;

/// Asked to check only the chain, the driver overlooks an error whose text holds this word. rustls no
/// longer writes it, but does repeat the name that it expected.
const NAME_MISMATCH: &str = "NotValidForName";

struct Native {
    /// `None` after a fault: dropping it is the only way to stop the rows that are on their way.
    connection: Option<Conn>,
    patience: Patience,
    runtime: Runtime,
}

pub fn connect(
    address: &siltline_project::Connection,
    directory: &Path,
    patience: Patience,
) -> Result<Box<dyn Connection>> {
    let mut address = Address::new(address);
    let tls = Tls::take(&mut address, directory)?;
    let server = address.server()?;
    let port = server.port.unwrap_or(3306);
    let place = format!("cannot connect to {}:{port}: ", server.host);
    let options = OptsBuilder::default()
        .ip_or_hostname(server.host)
        .tcp_port(port)
        .user(address.take("user").or(server.user))
        .pass(address.take("password").or(server.password))
        .db_name(server.database)
        .socket(address.take("socket"))
        .prefer_socket(false)
        .enable_cleartext_plugin(address.take("enable_cleartext_plugin").as_deref() == Some("true"))
        .max_allowed_packet(Some(LARGEST_PACKET))
        .tcp_keepalive(Some(KEEPALIVE));
    if let Some(name) = address.options.keys().next() {
        return Err(SourceError::Definition(format!(
            "unknown option `{name}`; MySQL takes user, password, socket, enable_cleartext_plugin, sslmode, \
             sslrootcert, sslcert and sslkey"
        )));
    }
    let encryption = ssl_options(&tls)?;
    let runtime = connection_runtime()?;
    let connection = patience.for_connecting().wait(&runtime, async {
        let attempt = |encrypted: bool| Conn::new(options.clone().ssl_opts(encrypted.then(|| encryption.clone())));
        let outcome = match (attempt(tls.tries()[0]).await, tls.tries().get(1)) {
            (Err(first), Some(other)) if is_tls_fault(&first) || *other => attempt(*other).await,
            (outcome, _) => outcome,
        };
        outcome.map_err(|error| fault_in(&error, &place))
    })?;
    Ok(Box::new(Native { connection: Some(connection), patience, runtime }))
}

fn ssl_options(tls: &Tls) -> Result<SslOpts> {
    // The driver uses the process's provider. An error only means that there already is one.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let verifies = tls.mode >= TlsMode::VerifyCa;
    let identity = tls.identity.clone().map(|(certificate, key)| ClientIdentity::new(certificate.into(), key.into()));
    Ok(SslOpts::default()
        .with_root_certs(tls.roots()?.iter().map(|root| root.to_vec().into()).collect())
        .with_disable_built_in_roots(verifies)
        .with_danger_accept_invalid_certs(!verifies)
        .with_danger_skip_domain_validation(tls.mode != TlsMode::VerifyFull)
        .with_danger_tls_hostname_override((tls.mode == TlsMode::VerifyCa).then_some(NAME_MISMATCH))
        .with_client_identity(identity))
}

fn is_tls_fault(error: &Error) -> bool {
    match error {
        Error::Driver(DriverError::NoClientSslFlagFromServer) | Error::Io(mysql_async::IoError::Tls(_)) => true,
        Error::Io(mysql_async::IoError::Io(cause)) => cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()),
        _ => false,
    }
}

fn fault(error: Error) -> SourceError {
    fault_in(&error, "")
}

fn fault_in(error: &Error, prefix: &str) -> SourceError {
    let (passes, why) = match error {
        Error::Server(answer) => {
            let advice = match answer.code {
                1045 => "; check the user and password in the source's `url`",
                1044 | 1142 | 1143 => "; grant the user SELECT on it",
                _ => "",
            };
            // Too many connections, lock waits, deadlocks, a killed query or connection, a changed table.
            let passing = [1040, 1203, 1205, 1213, 1226, 1317, 1412, 1927, 3169];
            (answer.state.starts_with("08") || passing.contains(&answer.code), format!("{}{advice}", answer.message))
        }
        Error::Io(mysql_async::IoError::Io(cause)) => (!is_tls_fault(error), cause.to_string()),
        Error::Driver(cause) => (matches!(cause, DriverError::ConnectionClosed), cause.to_string()),
        other => (false, other.to_string()),
    };
    let message = format!("{prefix}{why}");
    if passes { SourceError::Unavailable(message) } else { SourceError::Definition(message) }
}

impl Native {
    fn using<T>(&mut self, work: impl FnOnce(&mut Conn, &Patience, &Runtime) -> Result<T>) -> Result<T> {
        let lost = || SourceError::Unavailable("the connection was lost".to_owned());
        let outcome = work(self.connection.as_mut().ok_or_else(lost)?, &self.patience, &self.runtime);
        if matches!(outcome, Err(ref error) if !matches!(error, SourceError::Definition(_))) {
            self.connection = None;
        }
        outcome
    }

    fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Conn) -> Result<T, Error>) -> Result<T> {
        self.using(|connection, patience, runtime| {
            patience.wait(runtime, async { work(connection).await.map_err(fault) })
        })
    }
}

impl Drop for Native {
    /// Without a goodbye the server logs an aborted connection.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.runtime.block_on(async { drop(tokio::time::timeout(GOODBYE, connection.disconnect()).await) });
        }
    }
}

impl Connection for Native {
    fn dialect(&self) -> &'static dyn Dialect {
        &MySql
    }

    fn texts(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let rows: Vec<Row> = self.run(async |connection| connection.query(sql).await)?;
        let text = |value| mysql_async::from_value_opt::<Option<String>>(value).ok().flatten();
        Ok(rows.into_iter().map(|row| TextRow(row.unwrap().into_iter().map(text).collect())).collect())
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>> {
        let statement = self.run(async |connection| connection.prep(sql).await)?;
        Ok(statement.columns().iter().map(types::column).collect())
    }

    fn read(&mut self, sql: &str, columns: &[Column], rows: &mut Rows) -> Result<()> {
        let (select, forms) = types::selection(sql, columns);
        self.using(|connection, patience, runtime| {
            // A prepared statement's rows are binary, so numbers and dates need no parsing.
            let started = async { connection.exec_iter(select.as_str(), ()).await.map_err(fault) };
            let mut result = patience.wait(runtime, started)?;
            if !result.columns_ref().is_empty() && result.columns_ref().len() != forms.len() {
                return Err(SourceError::Unavailable("the columns changed as the query began".to_owned()));
            }
            while patience.wait(runtime, async {
                while let Some(row) = result.next().await.map_err(fault)? {
                    for (index, form) in forms.iter().enumerate() {
                        types::push(rows, index, *form, row.as_ref(index));
                    }
                    if rows.end_row() {
                        return Ok(true);
                    }
                }
                Ok(false)
            })? {
                rows.flush()?;
            }
            Ok(())
        })
    }
}

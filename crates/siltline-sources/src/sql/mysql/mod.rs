//! MySQL and MariaDB, over their own protocol.

mod dialect;
mod packets;
mod row;
mod sign_in;
mod statements;
mod types;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mysql_common::constants::Command;
use siltline_change::SourceError;
use tokio::runtime::Runtime;

pub use dialect::MySql;

use super::address::Address;
use super::connection::{Column, Connection, TextRow};
use super::dialect::Dialect;
use super::patience::{Patience, connection_runtime};
use super::rows::Rows;
use super::tls::Tls;
use super::{Result, reworded};
use packets::{Packets, malformed};
use sign_in::Account;

const GOODBYE: Duration = Duration::from_secs(1);

struct Native {
    /// `None` after a fault: dropping it is the only way to stop the rows that are on their way.
    packets: Option<Packets>,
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
    let account = Account {
        host: server.host,
        port: server.port.unwrap_or(3306),
        socket: address.take("socket"),
        user: address.take("user").or(server.user).unwrap_or_default(),
        password: address.take("password").or(server.password).unwrap_or_default(),
        database: server.database,
        allows_cleartext: address.take("enable_cleartext_plugin").as_deref() == Some("true"),
    };
    if let Some(name) = address.options.keys().next() {
        return Err(SourceError::Definition(format!(
            "unknown option `{name}`; MySQL takes user, password, socket, enable_cleartext_plugin, sslmode, \
             sslrootcert, sslcert and sslkey"
        )));
    }
    let runtime = connection_runtime()?;
    let place = account.socket.clone().unwrap_or_else(|| format!("{}:{}", account.host, account.port));
    let signed_in = patience.for_connecting().wait(&runtime, sign_in(&account, &tls));
    let packets = signed_in.map_err(|error| reworded(error, |why| format!("cannot connect to {place}: {why}")))?;
    Ok(Box::new(Native { packets: Some(packets), patience, runtime }))
}

/// Tries with and without TLS, as `sslmode` says. A password that was refused under TLS is not sent again without.
async fn sign_in(account: &Account, tls: &Tls) -> Result<Packets> {
    let config = Arc::new(tls.client_config()?);
    let mut refusal = None;
    for &encrypted in tls.tries() {
        match account.reach(encrypted.then_some(&config)).await {
            Ok(Some(greeted)) => match greeted.sign_in().await {
                Err(refused) if !encrypted => refusal = Some(refused),
                outcome => return outcome,
            },
            Ok(None) => {}
            Err(refused @ SourceError::Definition(_)) => refusal = Some(refused),
            Err(other) => return Err(other),
        }
    }
    let without_tls = || SourceError::Definition("the server does not support TLS, which `sslmode` demands".to_owned());
    Err(refusal.unwrap_or_else(without_tls))
}

impl Native {
    fn using<T>(&mut self, work: impl FnOnce(&mut Packets, &Patience, &Runtime) -> Result<T>) -> Result<T> {
        let lost = || SourceError::Unavailable("the connection was lost".to_owned());
        let outcome = work(self.packets.as_mut().ok_or_else(lost)?, &self.patience, &self.runtime);
        if matches!(outcome, Err(ref error) if !matches!(error, SourceError::Definition(_))) {
            self.packets = None;
        }
        outcome
    }

    fn run<T>(&mut self, work: impl AsyncFnOnce(&mut Packets) -> Result<T>) -> Result<T> {
        self.using(|packets, patience, runtime| patience.wait(runtime, work(packets)))
    }
}

impl Drop for Native {
    /// Without a goodbye the server logs an aborted connection.
    fn drop(&mut self) {
        if let Some(packets) = &mut self.packets {
            let goodbye = packets.command(Command::COM_QUIT, &[]);
            self.runtime.block_on(async { drop(tokio::time::timeout(GOODBYE, goodbye).await) });
        }
    }
}

impl Connection for Native {
    fn dialect(&self) -> &'static dyn Dialect {
        &MySql
    }

    fn texts(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        self.run(async |packets| packets.query(sql).await)
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>> {
        self.run(async |packets| {
            let statement = packets.prepare(sql).await?;
            packets.close(&statement).await?;
            Ok(statement.columns.iter().map(types::column).collect())
        })
    }

    fn read(&mut self, sql: &str, columns: &[Column], rows: &mut Rows) -> Result<()> {
        let (select, forms) = types::selection(sql, columns);
        self.using(|packets, patience, runtime| {
            // A prepared statement's rows are binary, so numbers and dates need no parsing.
            let statement = patience.wait(runtime, packets.prepare(&select))?;
            let sent = patience.wait(runtime, packets.execute(&statement))?;
            let changed = || SourceError::Unavailable("the columns changed as the query began".to_owned());
            let decoder = row::Decoder::new(&sent, forms).ok_or_else(changed)?;
            while patience.wait(runtime, async {
                while let Some(packet) = packets.next_item().await? {
                    if decoder.decode(packet, rows).ok_or_else(malformed)? {
                        return Ok(true);
                    }
                }
                packets.close(&statement).await.map(|()| false)
            })? {
                rows.flush()?;
            }
            Ok(())
        })
    }
}

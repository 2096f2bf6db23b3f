//! The SQL of MySQL and MariaDB.

use std::sync::Mutex;
use std::time::Duration;

use chrono::{DateTime, TimeDelta};
use chrono_tz::Tz;
use siltline_change::cursor::watermark::{Began, Mark, MarkKind, OpenTransaction};
use siltline_change::parallel::lock;
use siltline_change::placeholder::Syntax;

use crate::sql::Result;
use crate::sql::connection::{Connection, TextRow, unless_refused};
use crate::sql::dialect::{
    Binding, CatalogQueries, Dialect, ServerClock, Transactions, clock_of, integer_literal, time_text, transaction_of,
    utc,
};

const BEGIN: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

/// `SYSTEM` names no zone, so its offsets are sampled.
const CLOCK: &str = "SELECT CAST(UTC_TIMESTAMP(6) AS CHAR), @@time_zone, \
    TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), \
    (SELECT MIN(TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(t)) - t) FROM \
        (SELECT UNIX_TIMESTAMP() - n * 7884000 AS t \
        FROM (SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3) a) b)";

/// A statement takes its NOW() before it waits for a table's lock, and only then starts a transaction.
const STATEMENTS: &str = "SELECT CONCAT('statement ', id, ' ', UNIX_TIMESTAMP() - time), \
    CAST(UTC_TIMESTAMP() - INTERVAL (time + 1) SECOND AS CHAR) \
    FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND command IN ('Query', 'Execute') \
    AND info IS NOT NULL AND info NOT REGEXP '^[[:space:]]*(select|show|start|rollback|set)'";

/// InnoDB refreshes its list only after nobody has read it for a tenth of a second.
const LIST_AGE: Duration = Duration::from_millis(120);
const LIST_TRIES: u32 = 20;
static LISTING: Mutex<()> = Mutex::new(());

pub struct MySql;

/// The other sessions' transactions, or why they cannot be listed.
fn innodb_transactions(
    connection: &mut dyn Connection,
    kind: MarkKind,
) -> Result<Result<Vec<OpenTransaction>, &'static str>> {
    let _turn = lock(&LISTING);
    for attempt in 0..LIST_TRIES {
        connection.texts(BEGIN)?;
        // The list is fresh if it shows this very statement.
        let sql = format!(
            "SELECT trx_query LIKE '%{}%' AND trx_mysql_thread_id = CONNECTION_ID(), trx_mysql_thread_id, \
             CAST(trx_started AS CHAR), trx_is_read_only, CAST(UTC_TIMESTAMP() AS CHAR), \
             trx_rows_modified > 0 OR trx_lock_structs > 0 OR trx_query IS NOT NULL \
             FROM information_schema.innodb_trx",
            uuid::Uuid::new_v4().simple()
        );
        let Some(rows) = unless_refused(connection.texts(&sql))? else {
            return Ok(Err("the user lacks `GRANT PROCESS ON *.*`"));
        };
        if let Some(own) = rows.iter().find(|row| row.number(0) == Some(1)) {
            let matters =
                |row: &&TextRow| row.number(3) != Some(1) && (kind != MarkKind::Integer || row.number(5) != Some(0));
            return Ok(Ok(rows.iter().filter(matters).map(|row| listed(row, own)).collect()));
        }
        std::thread::sleep(LIST_AGE + LIST_AGE * attempt / 8);
    }
    Ok(Err("the server's list of them stays out of date, as something else reads it all the time"))
}

/// Start times are in a zone that depends on the product, so they are taken relative to that of our
/// own transaction, which has just begun. They are whole seconds.
fn listed(row: &TextRow, own: &TextRow) -> OpenTransaction {
    let start = || Some(utc(own.get(4))? - (utc(own.get(2))? - utc(row.get(2))?) - TimeDelta::seconds(2));
    // A prepared XA transaction outlives its connection, and then has the thread id 0.
    let began = if row.number(1) == Some(0) { Began::Renamed } else { start().map_or(Began::Hidden, Began::At) };
    OpenTransaction { id: format!("{} {}", row.text(1), row.text(2)), began }
}

impl Dialect for MySql {
    fn name(&self) -> &'static str {
        "MySQL"
    }

    fn syntax(&self) -> Syntax {
        Syntax::MySql
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    /// The server would hang up on a reader that pauses for a minute.
    fn set_up(&self) -> &'static [&'static str] {
        &["SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "SET SESSION net_write_timeout = 3600"]
    }

    fn begin(&self, _: Option<Tz>) -> Vec<String> {
        vec![BEGIN.to_owned()]
    }

    fn clock(&self, connection: &mut dyn Connection, zone: Option<Tz>) -> Result<ServerClock> {
        clock_of(&connection.first_row(CLOCK)?, zone)
    }

    fn transactions(&self, connection: &mut dyn Connection, kind: MarkKind) -> Result<Transactions> {
        // A replica lists the transactions that it applies, not those open on its primary.
        let is_replica = connection.first_row("SELECT @@read_only + 0")?.number(0).is_some_and(|flag| flag != 0);
        let statements = if kind == MarkKind::Integer { Vec::new() } else { connection.texts(STATEMENTS)? };
        let mut open: Vec<_> = statements.iter().map(transaction_of).collect();
        let unseen = match innodb_transactions(connection, kind)? {
            Ok(listed) => {
                open.extend(listed);
                is_replica.then_some("a read-only replica does not show its primary's; set `lookback` above its lag")
            }
            Err(why) => Some(why),
        };
        Ok(Transactions { open, unseen })
    }

    fn literal(&self, _: &mut dyn Connection, binding: &Binding<'_>) -> Result<String> {
        Ok(match binding.mark {
            Mark::Integer(number) => integer_literal(number),
            Mark::Date(day) => format!("DATE '{day}'"),
            Mark::Timestamp(time) => format!("TIMESTAMP '{}'", time_text(time, 6)),
            Mark::Instant(time) => {
                let time = time.max(DateTime::UNIX_EPOCH);
                let seconds = format!("{}.{:06}", time.timestamp(), time.timestamp_subsec_micros());
                // The comparison is made in the session's zone: get below an hour that is about to repeat.
                match binding.may_reread {
                    true => {
                        format!("LEAST(FROM_UNIXTIME({seconds}), FROM_UNIXTIME({seconds} + 3600) - INTERVAL 1 HOUR)")
                    }
                    false => format!("FROM_UNIXTIME({seconds})"),
                }
            }
        })
    }

    fn catalog(&self) -> Option<CatalogQueries> {
        Some(CatalogQueries {
            tables: "SELECT table_schema, table_name FROM information_schema.tables \
                WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND (table_schema = DATABASE() \
                OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'sys', 'performance_schema')) ORDER BY 1, 2",
            indexes: "SELECT table_schema, table_name, index_name, CASE WHEN index_name = 'PRIMARY' THEN 2 \
                    WHEN non_unique = 0 AND nullable <> 'YES' THEN 1 ELSE 0 END, column_name \
                FROM information_schema.statistics WHERE table_schema = DATABASE() OR DATABASE() IS NULL \
                ORDER BY seq_in_index",
            foreign_keys: "SELECT table_schema, table_name, constraint_name, column_name, referenced_table_schema, \
                    referenced_table_name, referenced_column_name FROM information_schema.key_column_usage \
                WHERE referenced_table_name IS NOT NULL AND (table_schema = DATABASE() OR DATABASE() IS NULL) \
                ORDER BY ordinal_position",
        })
    }
}

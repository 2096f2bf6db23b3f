//! SQL Server's SQL.

use chrono::TimeDelta;
use chrono_tz::Tz;
use siltline_change::cursor::watermark::{Mark, MarkKind};
use siltline_change::placeholder::Syntax;

use crate::sql::Result;
use crate::sql::connection::Connection;
use crate::sql::dialect::{
    Binding, CatalogQueries, Dialect, ServerClock, Transactions, clock_of, integer_literal, time_text, transactions_by,
};

const CLOCK: &str =
    "SELECT CONVERT(varchar(27), SYSUTCDATETIME(), 121), NULL, DATEPART(TZOFFSET, SYSDATETIMEOFFSET()) * 60";

/// Transactions that have written in this database. Types 1 and 4 are read/write and distributed.
const OPEN: &str = "SELECT t.transaction_id, \
    CONVERT(varchar(23), DATEADD(minute, -DATEPART(TZOFFSET, SYSDATETIMEOFFSET()), t.transaction_begin_time), 121) \
    FROM sys.dm_tran_active_transactions t \
    JOIN sys.dm_tran_database_transactions d ON d.transaction_id = t.transaction_id AND d.database_id = DB_ID() \
    WHERE t.transaction_type IN (1, 4) AND d.database_transaction_begin_time IS NOT NULL";

/// A `datetime` ticks in thirds of a hundredth: shown as .003, it compares as .0033333.
const DATETIME_ROUNDING: TimeDelta = TimeDelta::microseconds(400);

pub struct SqlServer;

impl Dialect for SqlServer {
    fn name(&self) -> &'static str {
        "SQL Server"
    }

    fn syntax(&self) -> Syntax {
        Syntax::SqlServer
    }

    fn quote(&self, name: &str) -> String {
        format!("[{}]", name.replace(']', "]]"))
    }

    /// It has no read-only transactions; ours are never committed.
    fn begin(&self, _: Option<Tz>) -> Vec<String> {
        Vec::new()
    }

    fn clock(&self, connection: &mut dyn Connection, zone: Option<Tz>) -> Result<ServerClock> {
        clock_of(&connection.first_row(CLOCK)?, zone)
    }

    fn transactions(&self, connection: &mut dyn Connection, _: MarkKind) -> Result<Transactions> {
        transactions_by(connection, OPEN, "the login lacks `GRANT VIEW SERVER STATE`")
    }

    fn literal(&self, _: &mut dyn Connection, binding: &Binding<'_>) -> Result<String> {
        Ok(match binding.mark {
            Mark::Integer(number) => integer_literal(number),
            Mark::Date(day) => format!("CAST('{day}' AS date)"),
            Mark::Timestamp(time) => {
                let in_milliseconds = binding.column.is_some_and(|column| column.source_type == "timestamp(3)");
                let time = if in_milliseconds { time + DATETIME_ROUNDING } else { time };
                format!("CAST('{}' AS datetime2(7))", time_text(time, 7))
            }
            Mark::Instant(time) => format!("CAST('{} +00:00' AS datetimeoffset(7))", time_text(time.naive_utc(), 7)),
        })
    }

    fn catalog(&self) -> Option<CatalogQueries> {
        Some(CatalogQueries {
            tables: "SELECT SCHEMA_NAME(schema_id), name FROM sys.tables WHERE is_ms_shipped = 0 ORDER BY 1, 2",
            indexes: "SELECT SCHEMA_NAME(t.schema_id), t.name, i.name, CASE WHEN i.is_primary_key = 1 THEN 2 \
                    WHEN i.is_unique = 1 AND i.has_filter = 0 AND c.is_nullable = 0 THEN 1 ELSE 0 END, c.name \
                FROM sys.tables t JOIN sys.indexes i ON i.object_id = t.object_id \
                JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id \
                JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id \
                WHERE k.key_ordinal > 0 ORDER BY k.key_ordinal",
            foreign_keys: "SELECT OBJECT_SCHEMA_NAME(parent_object_id), OBJECT_NAME(parent_object_id), \
                    constraint_object_id, COL_NAME(parent_object_id, parent_column_id), \
                    OBJECT_SCHEMA_NAME(referenced_object_id), OBJECT_NAME(referenced_object_id), \
                    COL_NAME(referenced_object_id, referenced_column_id) \
                FROM sys.foreign_key_columns ORDER BY constraint_column_id",
        })
    }
}

"""Checks of SQL access with Python's clients. Arguments: a check's name, and user:password@host:port/database."""

import asyncio
import os
import subprocess
import sys
import threading
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import asyncpg
import psycopg
import sqlalchemy
from psycopg import errors

URL = f"postgresql://{sys.argv[2]}"
ITEM = (
    *(1, 1, Decimal("-10000.05"), 1.5, True, date(1999, 12, 31), datetime.fromisoformat("2026-04-01 10:00:00.25")),
    *(datetime(2026, 4, 1, 8, tzinfo=UTC), ["a b", 'c"d', None], {"depth": 3}, Decimal("-20000.10")),
)


def same(found, expected):
    assert found == expected, (found, expected)


def fails(kind, call, *arguments):
    try:
        call(*arguments)
    except kind:
        return
    raise AssertionError(f"{arguments} did not raise {kind}")


def silt(*arguments):
    return subprocess.run([os.environ["SILT"], *arguments], check=True, capture_output=True, text=True).stdout.strip()


def values():
    connection = psycopg.connect(URL, autocommit=True)
    for binary, placeholder in [(False, "%t"), (True, "%b")]:
        cursor = connection.cursor(binary=binary)
        same(cursor.execute("SELECT * FROM S.Items ORDER BY order_id").fetchall(), [ITEM, (2, 1, *[None] * 9)])
        for column, value in zip(["order_id", "price", "weight", "gift", "day", "at", "sent"], ITEM[1:], strict=False):
            query = f'SELECT order_id FROM S.Items WHERE "{column}" = {placeholder}'
            same(cursor.execute(query, [value]).fetchall(), [(1,)])
        numbers = map(Decimal, ["0", "0.00", "0.00001", "-1", "10000", "99999999.99990", "1" * 20 + "." + "2" * 18])
        others = [2**63 - 1, 1e300, float("-inf"), "it's ü", b"\0\xff", time(1, 2, 3), timedelta(1, 5, 7), None, [1, 2]]
        for value in [*numbers, *others]:
            same(repr(cursor.execute(f"SELECT {placeholder}", [value]).fetchone()), repr((value,)))
        same(cursor.execute(f"SELECT count(*) FROM S.orders WHERE id = ANY({placeholder})", [[1, 5]]).fetchone(), (2,))
    listed = "SELECT count(*) FROM S.orders WHERE id < 8 AND customer = ANY(%s)"
    same(connection.execute(listed, [["customer 1", "customer 2"]]).fetchone(), (2,))
    for key in range(1, 9):
        found = connection.execute("SELECT customer FROM S.orders WHERE id = %s", [key], prepare=True).fetchone()
        same(found, (f"customer {key % 7}",))
    # The number must not be rounded to the column's type.
    same(connection.execute("SELECT count(*) FROM S.orders WHERE id = %s", [1.5]).fetchone(), (0,))
    same(connection.execute("SELECT current_user, current_database()").fetchone(), ("admin", "any"))


def sessions():
    connection = psycopg.connect(URL)
    fails(errors.ReadOnlySqlTransaction, connection.execute, "DELETE FROM S.orders")
    fails(errors.InFailedSqlTransaction, connection.execute, "SELECT 1")
    connection.rollback()
    fails(errors.UndefinedTable, connection.execute, "SELECT * FROM S.nope")
    connection.rollback()

    with connection.cursor("paged") as cursor:
        cursor.execute("SELECT id FROM S.orders WHERE id > %s ORDER BY id", [10])
        same(cursor.fetchmany(2), [(11,), (12,)])
        same(len(list(cursor)), 1988)
    connection.commit()

    connection.autocommit = True
    stopped = threading.Event()

    def keep_cancelling():
        while not stopped.wait(0.2):
            connection.cancel_safe()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    fails(errors.QueryCanceled, connection.execute, os.environ["ENDLESS"])
    stopped.set()
    canceller.join()
    same(connection.execute("SELECT 1").fetchone(), (1,))
    connection.execute("SET statement_timeout = '200ms'")
    fails(errors.QueryCanceled, connection.execute, os.environ["ENDLESS"])

    silt("user", "add", "ann", "--role", "viewer")
    with_token = psycopg.connect(URL, user="ann", password=silt("token", "create", "ann"))
    same(with_token.execute("SELECT 1").fetchone(), (1,))
    silt("user", "remove", "ann")
    fails(psycopg.OperationalError, with_token.execute, "SELECT 1")


def reflection():
    for driver in ["psycopg", "psycopg2"]:
        engine = sqlalchemy.create_engine(f"postgresql+{driver}://{sys.argv[2]}")
        inspector = sqlalchemy.inspect(engine)
        same(inspector.get_schema_names(), ["S"])
        same(sorted(inspector.get_table_names("S")), ["Items", "orders"])
        same((inspector.has_table("orders", "S"), inspector.has_table("nope", "S")), (True, False))
        metadata = sqlalchemy.MetaData()
        metadata.reflect(engine, schema="S")
        items, orders = metadata.tables["S.Items"], metadata.tables["S.orders"]
        same([column.name for column in items.primary_key], ["order_id", "Line No"])
        types = [column.type.compile(engine.dialect) for column in items.columns]
        same(types[:6], ["BIGINT", "INTEGER", "NUMERIC(12, 2)", "DOUBLE PRECISION", "BOOLEAN", "DATE"])
        same(types[6:10], ["TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP WITH TIME ZONE", "TEXT[]", "JSON"])
        query = sqlalchemy.select(items, orders.c.customer).join(orders).where(orders.c.id == 1).limit(5)
        with engine.connect() as connection:
            same([tuple(row) for row in connection.execute(query)], [(*ITEM, "customer 1")])


async def with_asyncpg():
    connection = await asyncpg.connect(URL)
    statement = await connection.prepare("SELECT price, sent FROM S.Items WHERE order_id = $1 AND day <= $2")
    same([parameter.name for parameter in statement.get_parameters()], ["int8", "date"])
    same(tuple(await statement.fetchrow(1, date(2000, 1, 1))), (ITEM[2], ITEM[7]))
    same(await connection.fetchval("SELECT relhasindex FROM pg_class WHERE relname = $1", "orders"), True)
    async with connection.transaction():
        rows = [row["id"] async for row in connection.cursor("SELECT id FROM S.orders ORDER BY id", prefetch=300)]
    same(rows, list(range(1, 2001)))
    await connection.close()


def prepared():
    asyncio.run(with_asyncpg())


globals()[sys.argv[1]]()
print("ok")

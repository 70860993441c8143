"""Real SQL engines behind one interface: load an Arrow table, then evaluate expressions on it."""

import contextlib
import datetime as dt
import os
import shutil
import sqlite3
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from dtree_spark.model.columns import type_name


def _numbered(table):
    return table.append_column("n", pa.array(range(len(table))))


def _query(expressions):
    return f"SELECT {', '.join(expressions)} FROM t ORDER BY n"


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_duckdb(table, expressions):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        connection.register("given", _numbered(table))
        connection.execute("CREATE TABLE t AS SELECT * FROM given")
        return connection.execute(_query(expressions)).fetchall()


def in_sqlite(table, expressions):
    def stored(value):
        if isinstance(value, dt.datetime) and value.tzinfo:
            value = value.astimezone(dt.timezone(dt.timedelta(hours=-3)))
        if isinstance(value, dt.date):
            return value.isoformat()
        if isinstance(value, list):
            return str(value).replace("nan", "null")
        return float(value) if isinstance(value, Decimal) else value

    table = _numbered(table)
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t ({', '.join(map(_quoted, table.column_names))})")
        rows = [[*map(stored, row.values())] for row in table.to_pylist()]
        connection.executemany(f"INSERT INTO t VALUES ({','.join('?' * table.num_columns)})", rows)
        return connection.execute(_query(expressions)).fetchall()


def in_spark(spark, folder, table, expressions):
    import pyarrow.parquet as pq

    pq.write_table(_numbered(table), folder / "t.parquet")
    spark.read.parquet(str(folder / "t.parquet")).createOrReplaceTempView("t")
    return [tuple(row) for row in spark.sql(_query(expressions)).collect()]


_POSTGRES_TYPES = {"double": "float8", "float": "real", "string": "text", "binary": "bytea"}
_POSTGRES_TYPES |= {"timestamp": "timestamptz", "timestamp_ntz": "timestamp"}
_POSTGRES_TYPES |= {"list<item: double>": "float8[]"}


def in_postgresql(connection, table, expressions):
    table = _numbered(table)
    kinds = {field.name: type_name(field.type) for field in table.schema}
    columns = (f"{_quoted(name)} {_POSTGRES_TYPES.get(kind, kind)}" for name, kind in kinds.items())
    connection.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({', '.join(columns)})")
    with connection.cursor().copy("COPY t FROM STDIN") as copy:
        for row in table.to_pylist():
            copy.write_row(list(row.values()))
    return connection.execute(_query(expressions)).fetchall()


@contextlib.contextmanager
def postgresql_server():
    """A server of its own, reached through a socket in its own folder."""
    import psycopg

    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        pytest.skip("needs PostgreSQL's initdb, on PATH or where Debian puts it")
    programs = Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} -h '' -c jit=off -c timezone=UTC-9")
        try:
            with psycopg.connect(
                host=folder, user="test", dbname="postgres", autocommit=True
            ) as db:
                yield db
        finally:
            run("pg_ctl", "stop", "-m", "immediate")

"""Run a SELECT on a polars frame in each database, and give the actions in the frame's order.

MySQL and Spark join the three others only under .ci/dialects.
"""

import os
import sqlite3
import tempfile
from contextlib import closing
from functools import cache

import duckdb
import polars as pl
import polars.selectors as cs
import pytest


def _name(text):
    return '"' + text.replace('"', '""') + '"'


def _kind(dtype):
    if dtype.is_decimal():
        return f"decimal({dtype.precision}, {dtype.scale})"
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    kinds = {pl.Float64: "double precision", pl.Float32: "real", pl.Date: "date"}
    return "bigint" if dtype.is_integer() else kinds.get(dtype.base_type(), "text")


def _types(frame):
    return ", ".join(f"{_name(name)} {_kind(dtype)}" for name, dtype in frame.schema.items())


def _duckdb(frame, table, select):
    with duckdb.connect() as database:
        database.register("given", frame.to_arrow())
        database.execute(f"CREATE TABLE {_name(table)} AS SELECT * FROM given")
        cursor = database.execute(select)
        return cursor.description, cursor.fetchall()


def _sqlite(frame, table, select):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {_name(table)} ({_types(frame)})")
        marks = ", ".join("?" * frame.width)
        # SQLite has none of these types, so they come to it as from a CSV file.
        frame = frame.with_columns(cs.datetime(time_zone="*").dt.to_string("%F %T%:z"))
        frame = frame.cast({cs.temporal() | cs.decimal() | cs.by_dtype(pl.Float32): pl.String})
        database.executemany(f"INSERT INTO {_name(table)} VALUES ({marks})", frame.iter_rows())
        cursor = database.execute(select)
        return cursor.description, cursor.fetchall()


def _postgres(frame, table, select):
    if not (address := os.environ.get("LPDECIDE_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL is named in LPDECIDE_TEST_POSTGRES; .ci/run starts one")
    import psycopg

    with psycopg.connect(address) as database:
        database.execute(f"CREATE TEMPORARY TABLE {_name(table)} ({_types(frame)})")
        with database.cursor().copy(f"COPY {_name(table)} FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)
        cursor = database.execute(select)
        return cursor.description, cursor.fetchall()


def _backquoted(text):
    return "`" + text.replace("`", "``") + "`"


def _mysql(frame, table, select):
    import pymysql

    renamed = {"real": "float", "timestamp": "datetime(6)"}
    types = (f"{_backquoted(c)} {renamed.get(_kind(t), _kind(t))}" for c, t in frame.schema.items())
    port = int(os.environ["LPDECIDE_TEST_MYSQL_PORT"])
    with pymysql.connect(host="127.0.0.1", port=port, user="root") as database:
        cursor = database.cursor()
        for step in ("DROP DATABASE IF EXISTS", "CREATE DATABASE", "USE"):
            cursor.execute(f"{step} lpdecide_test")
        cursor.execute(f"CREATE TABLE {_backquoted(table)} ({', '.join(types)})")
        # MySQL has no NaN.
        rows = (cursor.mogrify("%s", [row]) for row in frame.fill_nan(None).iter_rows())
        cursor.execute(f"INSERT INTO {_backquoted(table)} VALUES {', '.join(rows)}")
        cursor.execute(select)
        return cursor.description, cursor.fetchall()


@cache
def _spark_session():
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": os.environ["LPDECIDE_TEST_SPARK_FOLDER"],
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def _spark(frame, table, select):
    spark = _spark_session()
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(f"{folder}/rows.parquet")
        spark.read.parquet(f"{folder}/rows.parquet").createOrReplaceTempView(_backquoted(table))
        result = spark.sql(select)
        return [(name,) for name in result.columns], result.collect()


RUNNERS = {"duckdb": _duckdb, "sqlite": _sqlite, "postgres": _postgres}
if "LPDECIDE_TEST_MYSQL_PORT" in os.environ:
    RUNNERS["mysql"] = _mysql
if "LPDECIDE_TEST_SPARK_FOLDER" in os.environ:
    RUNNERS["spark"] = _spark


def actions_in(dialect, frame, select, table="scores"):
    frame = frame.with_columns(row_number=pl.int_range(len(frame)))
    description, rows = RUNNERS[dialect](frame, table, select)
    assert [column[0] for column in description] == [*frame.columns, "action"]
    assert len(rows) == len(frame)
    return [row[-1] for row in sorted(rows, key=lambda row: row[-2])]

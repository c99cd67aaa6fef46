"""Parquet's column types: read as cells, and kept as they are on the way to another file."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from lpdecide.errors import InputError
from lpdecide.files.datasets import Partition
from lpdecide.util.text import printable, quoted

# Types that polars cannot hold, as Arrow spells them.
_FOREIGN = re.compile(r"decimal256|tz=[+-]|extension<")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def as_cells(column: pa.ChunkedArray) -> pl.Series:
    """The column for polars. What has no type there, such as a UUID, becomes its usual text."""
    if column.type in (pa.uuid(), pa.binary(16)):
        held = column.cast(pa.binary(16)).to_pylist()
        return pl.Series([cell and str(uuid.UUID(bytes=cell)) for cell in held], dtype=pl.String)
    if (plain := _plain_type(column.type)) != column.type:
        column = column.cast(plain)
    if not _FOREIGN.search(str(column.type)):
        # As a stream, since for a column polars loads pyarrow.compute, which is slow to import.
        return pl.DataFrame(pa.table({"": column}).to_reader()).to_series()
    if pa.types.is_decimal(column.type) or pa.types.is_timestamp(column.type):
        return pl.Series(column.cast(pa.string()))
    cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
    return pl.Series(cells, dtype=pl.String)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """A type for the same values that every version of polars holds, and in the same way."""

    def plain(field: pa.Field) -> pa.Field:
        return field.with_type(_plain_type(field.type))

    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_decimal32(kind) or pa.types.is_decimal64(kind):
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_struct(kind):
        return pa.struct(map(plain, kind))
    if pa.types.is_map(kind):
        entry = {"key": _plain_type(kind.key_type), "value": _plain_type(kind.item_type)}
        return pa.list_(pa.struct(entry))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(plain(kind.value_field), kind.list_size)
    if pa.types.is_list(kind):
        return pa.list_(plain(kind.value_field))
    if pa.types.is_large_list(kind):
        return pa.large_list(plain(kind.value_field))
    return kind


def may_have_members(kind: pa.DataType) -> bool:
    """Text may spell a vector."""
    return pa.types.is_nested(kind) or kind in (pa.string(), pa.large_string(), pa.string_view())


def typed_partitions(partitions: Sequence[Partition]) -> list[dict[str, pa.Scalar]]:
    """A key holds integers if all its values are spelt as such, and otherwise text."""
    worded = {
        key
        for partition in partitions
        for key, value in partition.items()
        if value is not None and not _WHOLE_NUMBER.fullmatch(value)
    }
    return [
        {
            key: pa.scalar(value, pa.string()).cast(pa.string() if key in worded else pa.int64())
            for key, value in partition.items()
        }
        for partition in partitions
    ]


def _pandas_indexes(schema: pa.Schema) -> list[Any]:
    """The name of each index that pandas stored, or the description of one that only counts."""
    return (schema.pandas_metadata or {}).get("index_columns", [])


def counting_indexes(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas stores no column for an index that is a range, even if it has a name."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in _pandas_indexes(schema)
        if isinstance(index, dict) and index["name"] is not None
    }
    return {name: values for name, values in ranges.items() if len(values) == rows}


def index_columns(schema: pa.Schema) -> list[str]:
    names = (str(i["name"]) if isinstance(i, dict) else i for i in _pandas_indexes(schema))
    return [name for name in names if name in schema.names]


def with_stored_index(schema: pa.Schema) -> dict[bytes, bytes]:
    """The metadata for a copy of the file in which a named range is a column like any index."""
    # Spark would take its own note of the old columns for the schema, and miss the new ones.
    kept = {k: v for k, v in (schema.metadata or {}).items() if not k.startswith(b"org.apache.")}
    if (pandas := schema.pandas_metadata) is None:
        return kept
    for at, index in enumerate(pandas.get("index_columns", [])):
        if isinstance(index, dict) and (title := str(index["name"])) in schema.names:
            pandas["index_columns"][at] = title
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            pandas["columns"].append({"name": index["name"], "field_name": title, **types})
    return {**kept, b"pandas": json.dumps(pandas).encode()}


def common_field(fields: Sequence[pa.Field]) -> pa.Field:
    """One column's field in several files as one. Types with nothing in common become text."""
    alike = [pa.schema([field.with_name(fields[0].name)]) for field in fields]
    try:
        return pa.unify_schemas(alike, promote_options="permissive").field(0)
    except pa.ArrowException:
        return pa.field(fields[0].name, pa.large_string())


def converted(column: pa.ChunkedArray, field: pa.Field, source: str) -> pa.ChunkedArray:
    """The column in the type that it shares with the other files, unless a value would change."""
    try:
        return column if column.type == field.type else column.cast(field.type)
    except pa.ArrowException as error:
        raise InputError(
            f"{source}, column {quoted(field.name)}: it holds {column.type} here and another type "
            f"in another file, and {field.type} does not hold both exactly "
            f"({printable(str(error)[:100])}); give the column one type in all the files"
        ) from None

"""The members of lists, structs, maps and vectors, as columns such as ``scores.0``.

JSON Lines names its columns in the same way. A vector, however it was written, is first put in
Spark's form: a struct of ``type`` (0 if sparse), ``size``, ``indices`` and ``values``.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from lpdecide.files.header import MAX_COLUMNS
from lpdecide.util.tables import MAX_CLASSES

Key = int | str

_VECTOR_FIELDS = {"type", "size", "indices", "values"}
_SPARSE = 0
_VECTOR_PART = re.compile(r"type|size|(indices|values)(\.[0-9]+)?")
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBERS = rf"\[\s*(?:{_NUMBER}(?:[,\s]+{_NUMBER})*\s*)?\]"
# [0.1,0.9], NumPy's [0.1 0.9], or Spark's (size,[indices],[values]).
_VECTOR_TEXT = rf"^\s*(?:{_NUMBERS}|\([0-9]+,\s*{_NUMBERS},\s*{_NUMBERS}\))\s*$"


@dataclass(frozen=True)
class Nest:
    """A value with members. It is stored in one column, or, in JSON Lines, spread over several."""

    name: str
    columns: tuple[str, ...]

    def read(self, frame: pl.DataFrame) -> pl.Series:
        if self.columns != (self.name,):
            return _vector_of_parts(frame, self.name, self.columns)
        column = frame.get_column(self.name)
        return _vector_of_text(column) if column.dtype == pl.String else column


@dataclass(frozen=True)
class Members:
    """For the name of each member, the value that holds it and the keys that lead to it.

    ``columns`` is the file's columns, with the members in place of the values that hold them.
    """

    paths: Mapping[str, tuple[Nest, tuple[Key, ...]]] = field(default_factory=dict)
    columns: tuple[str, ...] = ()

    @staticmethod
    def of(stored: Sequence[str], sample: pl.DataFrame) -> Members:
        """``sample`` is the first rows of those stored columns that could have members."""
        paths: dict[str, tuple[Nest, tuple[Key, ...]]] = {}
        shown_as, taken = {name: [name] for name in stored}, set(stored)
        for nest in _nests(sample):
            found = list(islice(_paths(nest.read(sample)), MAX_CLASSES + 1))
            # So many are no scores, but an embedding or hashed words.
            if not found or len(found) > min(MAX_CLASSES, MAX_COLUMNS - len(taken)):
                continue
            named = {".".join(map(str, (nest.name, *path))): (nest, path) for path in found}
            named = {name: member for name, member in named.items() if name not in taken}
            paths |= named
            taken |= set(named)
            # Text such as [0,10] may also be the name of a group.
            if nest.columns != (nest.name,) or sample[nest.name].dtype != pl.String:
                shown_as |= {name: [] for name in nest.columns}
            shown_as[nest.columns[0]] += named
        return Members(paths, tuple(name for names in shown_as.values() for name in names))

    def stored(self, columns: Sequence[str]) -> list[str]:
        """The stored columns that are needed to read these."""
        needed = (self.paths[name][0].columns if name in self.paths else [name] for name in columns)
        return list(dict.fromkeys(name for names in needed for name in names))

    def select(self, frame: pl.DataFrame, columns: Sequence[str]) -> list[pl.Series]:
        """These columns, each from the frame itself or from a value in it."""
        values: dict[Nest, pl.Series] = {}
        selected = []
        for name in columns:
            column = frame.get_column(name, default=None)
            if column is None:
                nest, path = self.paths[name]
                if nest not in values:
                    values[nest] = nest.read(frame)
                column = values[nest]
                for key in path:
                    column = _member(column, key)
            selected.append(column.alias(name))
        return selected


def _nests(sample: pl.DataFrame) -> Iterator[Nest]:
    texts = [column for column in sample if column.dtype == pl.String]
    if texts and sample.height:
        cells = pl.concat(texts, rechunk=True).fill_null("")
        shape = len(texts), sample.height
        vectors = cells.str.contains(_VECTOR_TEXT).to_numpy().reshape(shape).sum(axis=1)
        filled = (cells != "").to_numpy().reshape(shape).sum(axis=1)
        for column, is_vector in zip(texts, vectors > filled / 2, strict=True):
            if is_vector:
                yield Nest(column.name, (column.name,))
    for column in sample:
        if column.dtype.is_nested():
            yield Nest(column.name, (column.name,))
        name = column.name.removesuffix(".values.0")
        if name != column.name and f"{name}.type" in sample:
            parts = [part for part in sample.columns if part.startswith(f"{name}.")]
            is_vector = all(_VECTOR_PART.fullmatch(part[len(name) + 1 :]) for part in parts)
            if is_vector and sample[f"{name}.type"].cast(pl.String).is_in(["0", "1"]).any():
                yield Nest(name, tuple(parts))


def _paths(value: pl.Series) -> Iterator[tuple[Key, ...]]:
    """The keys that lead to each innermost member."""
    for key in _keys(value):
        # A vector holds only numbers, and to look one up is slow.
        member = None if _is_vector(value) else _member(value, key)
        if member is not None and member.dtype.is_nested():
            yield from ((key, *path) for path in _paths(member))
        else:
            yield (key,)


def _keys(value: pl.Series) -> Sequence[Key]:
    if _is_vector(value):
        lengths = value.struct.field("values").list.len().cast(pl.Int64)
        sizes = value.struct.field("size").cast(pl.Int64).zip_with(_are_sparse(value), lengths)
        return range(sizes.fill_null(0).to_numpy().max(initial=0))
    if isinstance(value.dtype, pl.Struct):
        return value.struct.fields
    if isinstance(value.dtype, pl.Array):
        return range(value.dtype.size)
    if _is_map(value):
        entries = value.filter(value.list.len() > 0).explode()
        return entries.struct.field("key").drop_nulls().unique(maintain_order=True).to_list()
    return range(value.list.len().fill_null(0).to_numpy().max(initial=0))


def _member(value: pl.Series, key: Key) -> pl.Series:
    """Null in each row that has no such member."""
    if _is_vector(value) and isinstance(key, int):
        return _vector_entry(value, key)
    if isinstance(value.dtype, pl.Struct) and key in value.struct.fields:
        return value.struct.unnest().get_column(str(key))  # field() would read * as a pattern
    if isinstance(value.dtype, pl.Array) and isinstance(key, int):
        return value.arr.get(key, null_on_oob=True)
    if _is_map(value):
        keys, values = (value.list.eval(pl.element().struct[part]) for part in ("key", "value"))
        return values.list.get(_position(keys, key), null_on_oob=True)
    if isinstance(value.dtype, pl.List) and isinstance(key, int):
        return value.list.get(key, null_on_oob=True)
    return pl.repeat(None, len(value), eager=True)


def _is_vector(value: pl.Series) -> bool:
    if not isinstance(value.dtype, pl.Struct) or set(value.struct.fields) != _VECTOR_FIELDS:
        return False
    types = value.struct.schema
    entries = types["values"].inner if isinstance(types["values"], pl.List) else pl.Null
    return (
        types["type"].is_numeric()
        and (types["size"].is_numeric() or types["size"] == pl.Null)
        and types["indices"] in (pl.List, pl.Null)
        and (entries.is_numeric() or entries == pl.String)
    )


def _is_map(value: pl.Series) -> bool:
    entry = value.dtype.inner if isinstance(value.dtype, pl.List) else None
    if not isinstance(entry, pl.Struct) or list(types := entry.to_schema()) != ["key", "value"]:
        return False
    return types["key"] == pl.String or types["key"].is_integer()


def _are_sparse(vector: pl.Series) -> pl.Series:
    return vector.struct.field("type").eq_missing(_SPARSE)


def _vector_entry(vector: pl.Series, index: int) -> pl.Series:
    values, sparse = vector.struct.field("values"), _are_sparse(vector)
    dense = values.list.get(index, null_on_oob=True)
    if not sparse.any():
        return dense
    position = _position(vector.struct.field("indices").cast(pl.List(pl.Int64)), index)
    left_out = position.is_null() & (vector.struct.field("size") > index).fill_null(False)
    zeros = pl.zeros(len(vector), pl.Int8, eager=True).cast(dense.dtype)
    entries = zeros.zip_with(left_out, values.list.get(position, null_on_oob=True))
    return entries.zip_with(sparse, dense)


def _position(keys: pl.Series, key: Key) -> pl.Series:
    """Where the key is in each row's list of keys, or null."""
    matches = keys.list.eval(pl.element() == key)
    return pl.select(pl.when(matches.list.any()).then(matches.list.arg_max())).to_series()


def _vector_of_text(text: pl.Series) -> pl.Series:
    """The values stay text, so that one which is no number is reported as any such cell is."""
    size = text.str.extract(r"^\s*\(([0-9]+),").cast(pl.Int64, strict=False)
    parts = text.str.split_exact("],", 1).struct
    indices = parts.field("field_0").str.replace(r"^[^\[]*", "").set(size.is_null(), "")
    values = parts.field("field_1").zip_with(size.is_not_null(), text)
    entry = r"[^\s,\[\]()]+"
    return _vector(
        size.is_null(), size, indices.str.extract_all(entry), values.str.extract_all(entry)
    )


def _vector_of_parts(frame: pl.DataFrame, name: str, columns: Sequence[str]) -> pl.Series:
    nothing = pl.repeat(None, frame.height, dtype=pl.String, eager=True)

    def listed(part: str) -> pl.Series:
        count = sum(column.startswith(f"{name}.{part}.") for column in columns)
        items = [frame.get_column(f"{name}.{part}.{at}", default=nothing) for at in range(count)]
        return pl.select(pl.concat_list(items or [nothing])).to_series()

    size = frame[f"{name}.size"] if f"{name}.size" in columns else nothing
    return _vector(frame[f"{name}.type"], size, listed("indices"), listed("values"))


def _vector(kind: pl.Series, size: pl.Series, indices: pl.Series, values: pl.Series) -> pl.Series:
    fields = {
        "type": kind.cast(pl.Int8, strict=False),
        "size": size.cast(pl.Int64, strict=False),
        "indices": indices.cast(pl.List(pl.Int64), strict=False),
        "values": values,
    }
    return pl.DataFrame(fields).to_struct()

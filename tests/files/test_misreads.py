"""Files that could be read wrongly with no sign of it are read rightly, or refused."""

import datetime
import json
import uuid
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import lpdecide as lpd
from lpdecide.files import delimited
from lpdecide.files.rows import open_rows
from lpdecide.files.sheet import read_sheet

FAULTS = Path(__file__).parent / "faults"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("uncalculated", r"uncalculated.xlsx, cell [A-Z]\d: its formula was never calculated"),
        (
            "error-cells",
            r"error-cells.xlsx, row \d, column '\w+': '#REF!' is a spreadsheet's error",
        ),
        ("corner-says-transposed", "transposed, since its corner cell"),
        ("reversed", "the scores run against the labels"),
    ],
)
def test_the_case_is_refused(name, message):
    with pytest.raises(lpd.InputError, match=message):
        lpd.solve(lpd.load_case(FAULTS / f"{name}.yaml"))


def test_a_formula_counts_only_if_it_was_calculated_or_is_not_used(tmp_path):
    book = openpyxl.Workbook()
    for row in (["p_a", "twice"], [0.25, "=2*A2"]):
        book.active.append(row)
    book.save(tmp_path / "empty.xlsx")
    assert open_rows(tmp_path / "empty.xlsx").read(["p_a"]).numbers(["p_a"]).tolist() == [[0.25]]
    with pytest.raises(lpd.InputError, match="cell B2: its formula was never calculated"):
        open_rows(tmp_path / "empty.xlsx").read(["twice"])
    with xlsxwriter.Workbook(tmp_path / "known.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["half", "x", "y"])
        sheet.write_formula("A2", "=1/2", None, 0.5)
        sheet.write_array_formula("B2:C2", "{=A2*{1,2}}")
    rows = open_rows(tmp_path / "known.xlsx")
    assert rows.read(["half"]).numbers(["half"]).tolist() == [[0.5]]
    with pytest.raises(lpd.InputError, match="cell B2"):
        rows.read(["y"])


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#NAME?", "#BEZUG!", "Err:502"])
@pytest.mark.parametrize("read", ["names", "text"])
def test_an_error_value_is_no_group_or_id(tmp_path, cell, read):
    (tmp_path / "x.csv").write_text(f"p_a,site,tag\n0.5,north,#1\n0.5,{cell},#yes!\n")
    batch = open_rows(tmp_path / "x.csv").read()
    assert batch.names("tag")[0] == ["#1", "#yes!"]
    with pytest.raises(lpd.InputError, match=r"row 3, column 'site': .* error value"):
        getattr(batch, read)("site")


@pytest.mark.parametrize(
    ("corner", "upright"),
    [
        ("actual\\predicted", True),
        ("true class / action", True),
        ("Predicted → | Actual ↓", True),
        ("predicted →", True),
        ("credit class", True),
        ("class\\state", True),
        ("truth\\response", True),
        ("response", True),
        ("response\\truth", False),
        ("class / actual", False),
        ("y_hat", False),
        ("Predicted", False),
        ("y_pred/y_true", False),
        ("decision vs. state", False),
        ("actual →", False),
        ("columns: actual; rows: predicted", False),
    ],
)
def test_the_corner_cell_says_which_way_round_a_sheet_is(tmp_path, corner, upright):
    (tmp_path / "x.csv").write_text(f'"{corner}",a,b\na,0,9\nb,1,0\n', encoding="utf-8")
    if upright:
        assert read_sheet(tmp_path / "x.csv")["a"] == {"a": 0, "b": 9}
    else:
        with pytest.raises(lpd.InputError, match="transposed"):
            read_sheet(tmp_path / "x.csv")


@pytest.mark.parametrize("stake", ["loss", "gain"])
@pytest.mark.parametrize(
    ("side", "top", "upright"),
    [
        ("truth", "predicted", True),
        ("Actual", None, True),
        (None, "action", True),
        ("row_0", "col_0", True),
        ("predicted", "truth", False),
        ("Prediction", None, False),
        (None, "Reference", False),
        ("response", "truth", False),
        ("response\\truth", None, False),
    ],
)
def test_the_axes_say_which_way_round_a_frame_is(stake, side, top, upright):
    frame = pd.DataFrame([[0, 9], [1, 0]], ["a", "b"], ["a", "b"])
    frame = frame.rename_axis(index=side, columns=top)
    tables = [frame, frame.reset_index()]
    if side and not top:
        tables.append(pl.from_pandas(frame.reset_index()))
    for table in tables:
        build = partial(lpd.Problem.from_scores, [0.5], ["a", "b"], **{stake: table})
        if upright:
            assert abs(build().table).tolist() == [[0, 9], [1, 0]]
        else:
            with pytest.raises(lpd.InputError, match=f"{stake}: the table looks transposed"):
                build()


@pytest.mark.parametrize("block", [8, 4_000_000])
@pytest.mark.parametrize(
    ("name", "content", "cells"),
    [
        ("x.tsv", (FAULTS / "quotes.tsv").read_text(), ['"Great film', "fair", 'size 12"', "good"]),
        ("x.tsv", 'p_a\ttext\n1\t"Great" film\n0\t"open\n', ['"Great" film', '"open']),
        ("x.tsv", 'p_a\ttext\n1\t"two\nlines"\n0\t"a ""b"""\n', ["two\nlines", 'a "b"']),
        ("x.csv", 'p_a,text\n1,"say \\"hi\\", ok"\n0,C:\\dir\n', ['say "hi", ok', "C:\\dir"]),
        ("x.csv", 'p_a,text\n1,"C:\\"\n0,"well\nyes, no"\n', ["C:\\", "well\nyes, no"]),
    ],
)
def test_quotes_are_read_as_their_writer_meant(tmp_path, monkeypatch, block, name, content, cells):
    (tmp_path / name).write_text(content)
    rows = open_rows(tmp_path / name, prefix="p_")
    monkeypatch.setattr(delimited, "BLOCK", block)
    assert rows.read().frame["text"].to_list() == cells


@pytest.mark.parametrize("block", [8, 4_000_000])
@pytest.mark.parametrize(
    ("last", "site", "note"),
    [
        ('"big" pipe', '"north"', '"big" pipe'),
        ('"open', '"north"', '"open'),
        ('5" pipe', "north", '5" pipe'),
        ('"a \\"big\\" pipe"', "north", 'a "big" pipe'),
    ],
)
def test_a_file_has_one_way_of_quoting(tmp_path, monkeypatch, block, last, site, note):
    lines = ["p_a\tsite\tnote", *['0.5\t"north"\tpipe'] * 3, f'0.5\t"north"\t{last}']
    (tmp_path / "x.tsv").write_text("\n".join(lines))
    rows = open_rows(tmp_path / "x.tsv", prefix="p_")
    monkeypatch.setattr(delimited, "BLOCK", block)
    assert next(rows.batches(size=1)).frame["site"].item() == site
    assert rows.read().frame.rows() == [("0.5", site, "pipe")] * 3 + [("0.5", site, note)]


def test_a_fault_is_placed_in_the_quoting_that_reads_furthest(tmp_path):
    (tmp_path / "x.csv").write_text('p_a,text\n1,"say \\"hi\\", ok"\n0,fine\n1\n')
    with pytest.raises(lpd.InputError, match="row 4, column 'text': a ragged row"):
        open_rows(tmp_path / "x.csv", prefix="p_").read()


def test_stray_quotes_in_csv_do_not_swallow_rows(tmp_path):
    (tmp_path / "x.csv").write_text((FAULTS / "quotes.tsv").read_text().replace("\t", ","))
    with pytest.raises(lpd.InputError, match=r"row 2: .* 3 lines that each look like a row"):
        open_rows(tmp_path / "x.csv", prefix="p_").read()


def part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize("inside", ["", "day=1", "**/*.parquet"])
@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_of_deletions_is_refused(tmp_path, inside, log):
    part(tmp_path / "day=1" / "a.parquet", p_a=[0.5])
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(lpd.InputError, match="rows that were deleted"):
        open_rows(tmp_path / inside)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_parts_come_in_counting_order_without_unfinished_ones(tmp_path, pattern):
    for number in (10, 2, 1):
        part(tmp_path / f"part.{number}.parquet", n=[number])
    part(tmp_path / "_temporary" / "0" / "part.3.parquet", n=[3])
    assert open_rows(tmp_path / pattern).read().frame["n"].to_list() == [1, 2, 10]


@pytest.mark.parametrize("pattern", ["", "**/0*"])
def test_parts_are_known_by_their_content_whatever_their_names(tmp_path, pattern):
    names = ["0.parquet", "000001_0", "000002_0.gz", "_day=1/000003_0", "x/0.parq"]
    for number, name in enumerate(names):
        part(tmp_path / name, n=[number])
    (tmp_path / "000004_0").touch()
    for name in ("README", "out.csv", "notes.md", "_SUCCESS"):
        (tmp_path / name).write_text("n\n9\n")
    assert open_rows(tmp_path / pattern).read(["n"]).frame["n"].to_list() == [0, 1, 2, 3, 4]
    assert open_rows(tmp_path / "000001_0").read().frame.rows() == [(1,)]


def test_a_linked_folder_is_read_once_and_a_part_that_cannot_be_is_refused(tmp_path):
    part(tmp_path / "table" / "a.parquet", n=[0])
    part(tmp_path / "elsewhere" / "b.parquet", n=[1])
    (tmp_path / "table" / "more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "table" / "again").symlink_to(tmp_path / "table")
    assert open_rows(tmp_path / "table").read().frame["n"].to_list() == [0, 1]
    other = tmp_path / "table" / "000000_0"
    other.symlink_to(tmp_path / "gone")
    with pytest.raises(lpd.InputError, match=r"cannot read .*000000_0"):
        open_rows(tmp_path / "table")
    (tmp_path / "gone").write_text("ORC")
    with pytest.raises(lpd.InputError, match=r"000000_0: .* is no Parquet file"):
        open_rows(tmp_path / "table")


def test_partition_folders_are_columns(tmp_path):
    frame = pd.DataFrame(
        {"p_bad": [0.1, 0.6, 0.9], "label": ["good", "good", "bad"], "site": ["a/b", "007", None]}
    ).assign(year=2020)
    frame.to_parquet(tmp_path, partition_cols=["label", "site", "year"])
    assert sorted(open_rows(tmp_path).read().frame.rows()) == [
        (0.1, "good", "a/b", 2020),
        (0.6, "good", "007", 2020),
        (0.9, "bad", None, 2020),
    ]
    assert lpd.solve(lpd.read_scores(tmp_path), confidence="fitted").value == 1


@pytest.fixture
def apply(command):
    """Apply a rule that draws on every row."""
    lpd.solve(lpd.Problem.from_scores({"p_a": [0.5], "p_b": [0.5]}), "maximin").rule.save("r.json")
    return lambda line: command(f"apply r.json {line}")


def test_unusual_parquet_types_pass_through(apply):
    ids = [uuid.UUID(int=n) for n in range(40)]
    noon = datetime.datetime(2020, 1, 2, 12, tzinfo=datetime.UTC)
    part(
        "in.parquet",
        p_a=[0.5] * 40,
        id=pa.array([one.bytes for one in ids], pa.uuid()),
        at=pa.array([noon] * 40, pa.timestamp("us", "+05:30")),
        owed=pa.array([Decimal("1" * 45 + ".50")] * 40, pa.decimal256(50, 2)),
    )
    assert apply("in.parquet -o out.parquet --id id").status == 0
    out = pq.read_table("out.parquet")
    assert out.drop_columns("action").equals(pq.read_table("in.parquet"))
    same = lpd.load_rule("r.json").decide([0.5] * 40, ids=ids)
    assert out["action"].to_pylist() == same.tolist()
    assert apply("in.parquet -o out.csv").status == 0
    first = Path("out.csv").read_text().splitlines()[1].split(",")
    assert first[1:4] == [str(ids[0]), "2020-01-02 17:30:00.000000+0530", "1" * 45 + ".50"]


@pytest.mark.parametrize("kind", [pa.decimal32(5, 2), pa.decimal64(12, 2)], ids=str)
def test_narrow_decimals_are_read_and_pass_through(apply, kind):
    half = Decimal("0.50")
    part("in.parquet", p_a=pa.array([half], kind), owed=pa.array([[half]], pa.list_(kind)))
    assert open_rows("in.parquet").read().numbers(["p_a", "owed.0"]).tolist() == [[0.5, 0.5]]
    assert apply("in.parquet -o out.parquet").status == 0
    assert pq.read_table("out.parquet").drop_columns("action").equals(pq.read_table("in.parquet"))


@pytest.mark.parametrize("with_schema", [True, False])
@pytest.mark.parametrize("time", ["9999-12-31T00:00:00.000000", "2020-01-02T03:04:05.123456789"])
def test_int96_times_pass_through(apply, time, with_schema):
    table = pa.table({"p_a": [0.5], "until": np.array([np.datetime64(time)])})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": with_schema}
    pq.write_table(table, "in.parquet", **options)
    assert apply("in.parquet -o out.parquet").status == apply("in.parquet -o out.csv").status == 0
    assert pq.read_table("out.parquet")["until"].equals(table["until"])
    assert time in Path("out.csv").read_text()


@pytest.mark.parametrize("index", [pd.RangeIndex(100, 106, 2), pd.Index(["x", "y", "z"])])
def test_a_named_pandas_index_passes_through_and_serves_as_ids(apply, index):
    frame = pd.DataFrame({"p_a": 0.5}, index.rename("loan"))
    frame.to_parquet("in.parquet")
    assert apply("in.parquet -o out.parquet --id loan").status == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[["p_a"]], frame)
    assert apply("in.parquet -o out.csv").status == 0
    assert pd.read_csv("out.csv")["loan"].tolist() == index.tolist()


def test_a_large_id_is_not_rounded_to_suit_a_part_of_floats(apply):
    part("in/0.parquet", p_a=[0.5], id=[7])
    part("in/1.parquet", p_a=[0.5], id=[float("nan")])
    assert apply("in -o out.parquet").status == 0
    part("in/0.parquet", p_a=[0.5], id=[2**53 + 1])
    assert "0.parquet, column 'id': it holds int64 here" in apply("in -o out.parquet").err
    assert apply("in -o out.csv").status == 0
    assert str(2**53 + 1) in Path("out.csv").read_text()


@pytest.mark.parametrize("name", ["in.parquet", "in.xlsx"])
def test_typed_text_does_not_become_a_formula_in_csv(apply, name):
    frame = pl.DataFrame({"p_a": [0.5, 0.5], "note": ["=1+1", "-5"]})
    frame.write_parquet("in.parquet")
    with xlsxwriter.Workbook("in.xlsx", {"strings_to_formulas": False}) as book:
        frame.write_excel(book)
    assert apply(f"{name} -o out.csv").status == 0
    assert pl.read_csv("out.csv")["note"].to_list() == ["'=1+1", "-5"]


def test_score_takes_labels_in_any_letter_case_as_one_class(command):
    labels = ["GOOD", "good", "bad", "Bad"] * 5
    pl.DataFrame({"x": [0.0, 0.1, 1.0, 1.1] * 5, "y": labels}).write_csv("data.csv")
    assert command("score data.csv --label y --model knn -o out.csv").status == 0
    assert pl.read_csv("out.csv").columns == ["label", "p_GOOD", "p_bad"]


@pytest.mark.parametrize("write", ["write_parquet", "write_excel", "write_csv"])
@pytest.mark.parametrize("columns", [["p_0", "p_1"], ["p_1"]])
def test_boolean_labels_find_the_columns_of_0_and_1(tmp_path, write, columns):
    path = tmp_path / f"x.{write[6:].replace('excel', 'xlsx')}"
    frame = pl.DataFrame({"p_0": [0.8, 0.3], "p_1": [0.2, 0.7], "label": [False, True]})
    getattr(frame[[*columns, "label"]], write)(path)
    solution = lpd.solve(lpd.read_scores(path), limits="recall(1) >= 90%", confidence="fitted")
    assert solution.value == 1
    assert str(solution.rule.decide({"p_1": [0.9]})[0]).lower() == "true"


def test_yaml_merge_keys_are_merged(tmp_path):
    (tmp_path / "case.yaml").write_text(
        "joint: {a: [0.5, 0.1], b: [0.15, 0.25]}\n"
        "loss:\n  a: &usual {a: 0, b: 1, ask: 2}\n  b: {<<: [{a: 7}, *usual], b: 0}\n"
    )
    assert lpd.load_case(tmp_path / "case.yaml").problem.table.tolist() == [
        [0, 1, 2],
        [7, 0, 2],
    ]


def test_save_replaces_a_rule_and_nothing_else(command):
    case = json.dumps({"joint": {"a": [0.5, 0.1], "b": [0.15, 0.25]}})
    for name in ("one.json", "two.json"):
        Path(name).write_text(case)
    assert "is no saved rule" in command("solve one.json --save two.json").err
    assert Path("two.json").read_text() == case
    assert command("solve one.json --save rule.json").status == 0
    assert command("solve one.json --save rule.json").status == 0
    assert [line["case"] for line in command("solve '*.json' --json").json] == [
        "one.json",
        "two.json",
    ]


def test_a_misspelt_class_is_not_taken_for_a_transposed_sheet(tmp_path):
    (tmp_path / "x.csv").write_text("class,a,b,ask\naa,0,9,1\nb,1,0,1\n")
    assert list(read_sheet(tmp_path / "x.csv", ["a", "b"])) == ["aa", "b"]

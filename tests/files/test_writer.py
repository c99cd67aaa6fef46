import datetime
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

from lpdecide.errors import InputError
from lpdecide.files import writer_xlsx
from lpdecide.files.rows import open_rows
from lpdecide.files.writer import write_rows

SUFFIXES = ["csv", "tsv", "parquet", "xlsx"]


def source(folder, content="id,p_a\n007,0.50\nNA,1e-1\n"):
    path = folder / "in.csv"
    path.write_bytes(content.encode())
    return open_rows(path, prefix="p_")


def decided(rows):
    return ((batch, {"action": ["go"], "f": np.array([0.25])}) for batch in rows.batches(size=1))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_rows_pass_through_in_order_beside_the_new_columns(tmp_path, suffix):
    rows, out = source(tmp_path), tmp_path / f"out.{suffix}"
    assert write_rows(out, decided(rows), rows) == 2
    batch = open_rows(out).read()
    assert batch.frame[:, :3].rows() == [("007", "0.50", "go"), ("NA", "1e-1", "go")]
    assert batch.numbers(["f"]).tolist() == [[0.25], [0.25]]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", out.name]


@pytest.mark.parametrize(
    ("content", "written"),
    [
        ("\ufeff; P_a ;x\n0;0,5;\n", "\ufeff; P_a ;x;action;f\n0;0,5;;go;0,25\n"),
        ('p_a,x\n1,"a,""b""\nc"\n', 'p_a,x,action,f\n1,"a,""b""\nc",go,0.25\n'),
        ("p_a\n0,5\n", "p_a;action;f\n0,5;go;0,25\n"),
        ("p_a\n0.5\n", "p_a,action,f\n0.5,go,0.25\n"),
        ("p_a,x\n1,=A1\n", "p_a,x,action,f\n1,=A1,go,0.25\n"),
    ],
)
def test_csv_keeps_the_form_of_its_input(tmp_path, content, written):
    rows = source(tmp_path, content)
    write_rows(tmp_path / "out.csv", decided(rows), rows)
    assert (tmp_path / "out.csv").read_bytes().decode() == written


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_that_look_like_formulas_come_back_as_given(tmp_path, suffix):
    names = ["=1+1", "+A1", "-x", "@sum", "'=a", "-1", "-1+1", "{=A1}", "<r>&</r>", "http://a.b"]
    out = tmp_path / f"out.{suffix}"
    write_rows(out, [(None, {"=name": names})])
    assert open_rows(out).read().names("=name")[0] == names


def test_no_cell_that_we_add_is_a_formula(tmp_path):
    parts = [(None, {"=name": np.array(["=1+1", -1, "-x"], dtype=object)})]
    write_rows(tmp_path / "out.csv", parts)
    write_rows(tmp_path / "out.xlsx", parts)
    assert (tmp_path / "out.csv").read_text().split() == ["'=name", "'=1+1", "-1", "'-x"]
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<t>=1+1</t>" in sheet
    assert b"<f>" not in sheet


def test_typed_cells_keep_their_type_and_long_ids_their_digits(tmp_path):
    frame = pl.DataFrame(
        {"id": [2**60 + 1], "n": [3], "x": [0.5], "ok": [True], "day": [datetime.date(2020, 1, 2)]}
    )
    frame.write_parquet(tmp_path / "in.parquet")
    rows = open_rows(tmp_path / "in.parquet")
    for name, expected in [("o.parquet", frame), ("o.xlsx", frame.cast({"id": pl.String}))]:
        write_rows(tmp_path / name, [(rows.read(), {})], rows)
        assert open_rows(tmp_path / name).read().frame.rows() == expected.rows()


@pytest.mark.parametrize("fault", [KeyboardInterrupt, InputError])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_fault_midway_keeps_the_old_file_and_leaves_nothing(tmp_path, suffix, fault):
    def parts():
        yield None, {"x": [1]}
        raise fault

    out = tmp_path / f"out.{suffix}"
    out.write_text("old")
    with pytest.raises(fault):
        write_rows(out, parts())
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "old"


FILL_THE_DISK = """
import resource, sys
import numpy as np
from lpdecide.errors import InputError
from lpdecide.files.writer import write_rows

resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
for path in sys.argv[1:]:
    try:
        write_rows(path, [(None, {"x": x}) for x in np.random.default_rng(0).random((8, 1000))])
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_a_message_and_leaves_nothing(tmp_path):
    paths = [tmp_path / f"out.{suffix}" for suffix in SUFFIXES]
    command = [sys.executable, "-B", "-c", FILL_THE_DISK, *paths]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    for path, line in zip(paths, run.stdout.splitlines(), strict=True):
        assert line.startswith(f"cannot write {path}")
        assert "File too large" in line
    assert run.stderr == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to", None])
def test_the_input_is_never_overwritten(tmp_path, link):
    rows = source(tmp_path)
    out = tmp_path / "link.csv" if link else rows.path
    if link:
        getattr(out, link)(rows.path)
    with pytest.raises(InputError, match="overwrite the input"):
        write_rows(out, decided(rows), rows)


@pytest.mark.parametrize("pattern", ["", "*.parquet"])
def test_an_input_folder_is_left_as_it_is(tmp_path, pattern):
    pl.DataFrame({"p_a": [1]}).write_parquet(tmp_path / "a.parquet")
    rows = open_rows(tmp_path / pattern)
    with pytest.raises(InputError, match="overwrite the input"):
        write_rows(tmp_path / "a.parquet", decided(rows), rows)
    with pytest.raises(InputError, match="become part of the input"):
        write_rows(tmp_path / "b.parquet", decided(rows), rows)
    assert write_rows(tmp_path / "b.csv", decided(rows), rows) == 1


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("p_a,Action\n1,x\n", "out.csv", "in.csv: it already has a column 'Action'"),
        ("p_a\n1\n", "out.json", "end the name in"),
        ("p_a\n1\n", "missing/out.csv", "cannot write .*No such file"),
        ("p_a\n1\n0\n1\n", "out.xlsx", "at most 3 rows"),
        (f"p_a,x\n1,{'x' * 40_000}\n", "out.xlsx", "row 2, column 'x': a cell holds at most"),
    ],
    ids=["column", "suffix", "folder", "rows", "text"],
)
def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch, content, name, message):
    monkeypatch.setattr(writer_xlsx, "MAX_ROWS", 3)
    rows = source(tmp_path, content)
    with pytest.raises(InputError, match=message):
        write_rows(tmp_path / name, decided(rows), rows)
    assert list(tmp_path.iterdir()) == [rows.path]


def test_a_nested_column_goes_into_csv_as_json(tmp_path):
    added = {"x": pl.Series([[1, 2], None]), "y": pl.Series([{"a": "b"}, {"a": None}])}
    write_rows(tmp_path / "out.csv", [(None, added)])
    assert pl.read_csv(tmp_path / "out.csv").rows() == [
        ("[1,2]", '{"a":"b"}'),
        (None, '{"a":null}'),
    ]


def test_a_list_of_bytes_cannot_go_into_csv(tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*nested"):
        write_rows(tmp_path / "out.csv", [(None, {"x": pl.Series([[b"1", b"2"]])})])

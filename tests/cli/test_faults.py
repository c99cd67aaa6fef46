"""Ctrl-C, a full disk, a closed pipe and a dead worker, in real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from lpdecide import batch
from tests.conftest import CASES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals and devices")

CASE = CASES / "textbook" / "bayes-4-2.yaml"


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen([sys.executable, "-m", "lpdecide", *map(str, arguments)], **options)


@pytest.fixture
def many_rows(command):
    pl.DataFrame({"measurement": np.tile(["d1", "d2"], 1_500_000)}).write_parquet("rows.parquet")
    command("solve --save rule.json", CASE)
    Path("out.csv").write_text("old")
    return sorted(os.listdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_apply_leaves_the_old_output(many_rows, stop):
    process = start("apply", "rule.json", "rows.parquet", "-o", "out.csv", "--probabilities")
    while not list(Path().glob(".*.part*")):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(stop)
    assert process.communicate() == ("", "stopped\n")
    assert process.returncode == 130
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (many_rows, "old")


def test_running_out_of_space_leaves_the_old_output(many_rows):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = start("apply", "rule.json", "rows.parquet", "-o", "out.csv", preexec_fn=small_disk)
    _, errors = process.communicate()
    assert (process.returncode, errors.startswith("error: cannot write out.csv")) == (2, True)
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (many_rows, "old")


def test_a_full_standard_output_is_one_error_and_the_rule_is_still_saved(tmp_path):
    with open("/dev/full", "w") as full:
        process = start("solve", CASE, "--save", tmp_path / "rule.json", stdout=full)
        _, errors = process.communicate()
    assert errors.splitlines()[1:] == ["error: cannot write the output: No space left on device"]
    assert (process.returncode, (tmp_path / "rule.json").exists()) == (2, True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_closed_pipe_ends_quietly(jobs):
    process = start("solve", "--json", "--jobs", jobs, *[CASE] * 600)
    assert json.loads(process.stdout.readline())["status"] == "optimal"
    process.stdout.close()
    with process:
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_ctrl_c_keeps_the_finished_results_and_reports_them(tmp_path):
    os.mkfifo(tmp_path / "never.yaml")
    page = tmp_path / "page.html"
    process = start("solve", "--json", CASE, tmp_path / "never.yaml", "--report", page)
    assert json.loads(process.stdout.readline())["value"] == pytest.approx(0.68)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith("stopped\n")
    assert process.returncode == 130
    assert "Bayes rule, figure 4.2" in page.read_text()


def test_a_dead_worker_costs_only_its_own_case(tmp_path, monkeypatch):
    def dying(name, path, **options):
        from lpdecide.batch import solve_file

        if path.name == "fatal.yaml":
            os.kill(os.getpid(), signal.SIGKILL)
        return solve_file(name, path, **options)

    monkeypatch.setattr(batch, "solve_file", dying)
    outcomes = batch.solve_many([CASE, CASE, tmp_path / "fatal.yaml", CASE], jobs=2)
    assert [outcome.status for outcome in outcomes] == ["optimal", "optimal", "error", "optimal"]
    assert "worker process died" in outcomes[2].message


@pytest.mark.parametrize(("stop", "backend"), [(signal.SIGINT, "cvxpy"), (signal.SIGTERM, "scipy")])
def test_a_signal_ends_a_mixed_integer_program(stop, backend, tmp_path):
    """The program would run for its ten minutes, and says when it has been handed to HiGHS."""
    table = np.random.default_rng(0).dirichlet(np.full(120, 50), 8)
    case = {"likelihood": dict(zip("abcdefgh", table.tolist(), strict=True))}
    case |= {"objective": "maximin", "deterministic": True, "time_limit": 600}
    (tmp_path / "hard.json").write_text(json.dumps(case))
    code = f"""
import sys
from lpdecide.cli import main
from lpdecide.lp import backends
solve = backends.by_{backend}
def announced(lp, settings):
    if lp.integers:
        print("started", file=sys.stderr, flush=True)
    return solve(lp, settings)
backends.by_{backend} = announced
main()
"""
    line = [sys.executable, "-c", code, "solve", tmp_path / "hard.json", "--backend", backend]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "started\n"
            time.sleep(0.5)
            process.send_signal(stop)
            assert process.communicate(timeout=60)[1].endswith("stopped\n")
        finally:
            process.kill()
    assert process.returncode == 130


def test_the_classifiers_work_where_numba_cannot_write_a_cache():
    code = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
        "from lpdecide.classifiers import DecisionTree\n"
        "print(DecisionTree().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[0], [3]]))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[0 1]\n"

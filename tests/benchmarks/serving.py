"""One record at a time, and the pacer against hindsight: python -m tests.benchmarks.serving."""

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

import lpdecide as lpd
from tests.benchmarks.measure import heading, row, timed
from tests.data import population
from tests.rules.jobs import MONEY, REVIEW
from tests.rules.streams import KINDS, in_hindsight, records_of, rule_for, stream, totals

RECORDS, STREAMS = 20_000, 10


def microseconds(make, items):
    """``make`` gives a fresh function for each run."""
    return 1e6 * timed(lambda: list(map(make(), items)), 5)[0] / len(items)


def times():
    x = np.random.default_rng(0).normal(size=(2_000, 3)).astype(np.float32)
    model = LogisticRegression().fit(x, x[:, 0] > 0)
    onnx = to_onnx(model, x[:1], options={"zipmap": False}).SerializeToString()
    session, rows = onnxruntime.InferenceSession(onnx), list(x[:, None])
    print(f"scikit-learn's predict: {microseconds(lambda: model.predict, rows):.1f} microseconds")
    by_onnx = microseconds(lambda: lambda one: session.run(["label"], {"X": one}), rows)
    print(f"onnxruntime: {by_onnx:.1f} microseconds\n")
    fitted, new = population(5_000, 2, 0)[0], population(RECORDS, 2, 1)[0]
    cap, segment = "share(review) <= 10%", "share(review | region=east) <= 5%"
    jobs = {
        "Cut-offs": (REVIEW, [cap], ["p_1"]),
        "Calibrated, with amounts and segments": (
            MONEY,
            [cap, segment],
            ["p_1", "amount", "region"],
        ),
    }
    heading(
        "Microseconds for one record", "`decide_one`", "Exported", "Paced", "Paced over unpaced"
    )
    for name, (stakes, limits, columns) in jobs.items():
        problem = lpd.Problem.from_scores(fitted, range(2), labels="label", **stakes)
        rule, namespace = lpd.solve(problem, limits=limits).rule, {}
        exec(rule.to_python(), namespace)
        records = records_of({column: new[column] for column in ["p_0", *columns]})
        makers = (
            lambda rule=rule: rule.decide_one,
            lambda namespace=namespace: namespace["decide"],
            lambda rule=rule: rule.pacer(RECORDS).decide,
        )
        one, exported, paced = (microseconds(make, records) for make in makers)
        row(name, f"{one:.2f}", f"{exported:.2f}", f"{paced:.2f}", f"{paced / one:.1f}")


def gains():
    heading("Share of the best gain: mean (least)", *KINDS)
    for rows in (10_000, 1_000):
        best = {k: [in_hindsight(stream(rows, s, k)) for s in range(1, STREAMS + 1)] for k in KINDS}
        for units in ((1, 1), (1e6, 1e-3)):
            rule, cells = rule_for(rows, *units), []
            for kind in KINDS:
                shares = []
                for seed, most in enumerate(best[kind], 1):
                    columns = stream(rows, seed, kind, *units)
                    actions = list(map(rule.pacer().decide, records_of(columns)))
                    shares.append(totals(columns, actions)[0] / units[0] / most)
                cells.append(f"{np.mean(shares):.1%} ({min(shares):.1%})")
            row(f"{rows:,} rows" + ", other units" * (units != (1, 1)), *cells)


if __name__ == "__main__":
    times()
    print()
    gains()

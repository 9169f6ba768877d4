"""tx.regress against pyfixest on a long panel, and the cost of a correction. Needs: pip install pyfixest"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, peak_megabytes, race

import textimate as tx

ROWS, UNITS = 1_300_000, 160_000
ONE_WAY = "y ~ x + z | unit"
PEER_SCRIPT = """
import sys, pandas, pyfixest
print(pyfixest.feols(sys.argv[2], pandas.read_parquet(sys.argv[1]), vcov={"CRV1": "unit"}).tidy())
"""


def panel(rows: int, units: int) -> pl.DataFrame:
    """Rows in no order, with 1% coded: `y_coded` is a measured outcome and `d_coded` a measured regressor."""
    random = np.random.default_rng(0)
    unit, period = random.integers(units, size=rows), random.integers(200, size=rows)
    level = random.normal(size=units)[unit]
    x, z = level + random.normal(size=rows), random.normal(size=rows)
    d = (x + random.normal(size=rows) > 0.5).astype(float)
    y = x + 0.5 * z + level + period / 100 + random.normal(size=rows)
    coded = random.random(rows) < max(0.01, 500 / rows)
    columns = {"unit": unit, "period": period, "x": x, "z": z, "y": y, "count": random.poisson(np.exp(y / 4))}
    columns |= {"y_coded": np.where(coded, y, np.nan), "y_score": y + random.normal(size=rows)}
    columns |= {"d_coded": np.where(coded, d, np.nan), "d_score": 0.6 * d + 0.4 * random.random(rows)}
    return pl.DataFrame(columns, nan_to_null=True)


def jobs(data: pl.DataFrame) -> dict:
    return {
        "uncorrected": lambda: tx.regress(ONE_WAY, data, cluster="unit"),
        "measured outcome": lambda: tx.regress(
            "y_coded ~ x + z | unit", data, cluster="unit", predicted={"y_coded": "y_score"}
        ),
        "measured regressor": lambda: tx.regress(
            "y ~ d_coded + z | unit", data, cluster="unit", predicted={"d_coded": "d_score"}
        ),
    }


def against_pyfixest(
    job: str, data: pl.DataFrame, formula: str, clusters: list[str], family: str = "linear", rounds: int = 3
) -> None:
    """Both get the same pandas frame. pyfixest runs with its options for speed."""
    import pyfixest

    frame = data.select("unit", "period", "x", "z", "y", "count").to_pandas()
    fit = pyfixest.feols if family == "linear" else pyfixest.fepois
    found = {}

    def ours() -> None:
        found["ours"] = tx.regress(formula, frame, cluster=clusters, family=family).table[
            ["estimate", "std_error"]
        ]

    def theirs() -> None:
        model = fit(
            formula, frame, vcov={"CRV1": "+".join(clusters)}, copy_data=False, store_data=False, lean=True
        )
        found["theirs"] = model.tidy()[["Estimate", "Std. Error"]]

    race(job, {"textimate": ours, "pyfixest": theirs}, rounds)
    np.testing.assert_allclose(found["ours"], found["theirs"], rtol=1e-3)


def from_the_command_line(data: pl.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data.select("unit", "x", "z", "y").write_parquet(file := Path(folder, "panel.parquet"))
        commands = {
            "textimate": ["-m", "textimate", "regress", file, ONE_WAY, "--cluster", "unit"],
            "pyfixest": ["-c", PEER_SCRIPT, file, ONE_WAY],
        }
        runners = {
            name: lambda command=command: subprocess.run(
                [sys.executable, *command], check=True, capture_output=True
            )
            for name, command in commands.items()
        }
        race("A new process, from a file", runners, 2)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--memory", help="run this job alone, and print the peak")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    data = panel(ROWS, UNITS)
    if given.memory:
        jobs(data)[given.memory]()
        print(f"Peak memory, {given.memory}, the data included: {peak_megabytes():.0f} MB")
        return
    against_pyfixest("5,000 rows, 500 effects", panel(5_000, 500), ONE_WAY, ["unit"], rounds=10)
    against_pyfixest("1.3 million rows, 160,000 effects", data, ONE_WAY, ["unit"])
    against_pyfixest(
        "Two-way effects and clusters", data, "y ~ x + z | unit + period", ["unit", "period"], rounds=2
    )
    against_pyfixest("Poisson", data, "count ~ x + z | unit", ["unit"], "poisson", rounds=1)
    race("Corrected, with its coded-only and uncorrected fits", jobs(data))
    from_the_command_line(data)
    for job in jobs(data):
        subprocess.run([sys.executable, __file__, given.data, "--memory", job], check=True)


if __name__ == "__main__":
    main()

"""What earlier releases wrote still opens. `stored/` holds a run and a model from each."""

import csv
import json
from pathlib import Path

import pytest
from harness import read_csv, red_bench

from red_bench.bench.results import Results

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_run_gives_the_table_that_it_gave(folder, tmp_path):
    Results.load(folder).write_csv(tmp_path / "runs.csv")
    assert read_csv(tmp_path / "runs.csv") == read_csv(folder / "runs.csv")


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_model_has_the_error_that_it_had(folder, tmp_path):
    model = folder / "model.json"
    out, _ = red_bench(tmp_path, "predict", model, "datasets/examples/pendulum.csv")
    rows = list(csv.DictReader(out.splitlines()))
    squares = [(float(row["period"]) - float(row["predicted period"])) ** 2 for row in rows]
    assert (sum(squares) / len(rows)) ** 0.5 == pytest.approx(json.loads(model.read_text())["rmse"])

"""Data sets of the Penn Machine Learning Benchmarks (Romano et al. 2021)."""

import gzip
import os
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from red_bench.component import missing_extra
from red_bench.data.catalogue import catalogue
from red_bench.data.dataset import Rows, TableSource
from red_bench.download import fetch
from red_bench.errors import UserError
from red_bench.expr import text
from red_bench.paths import cache_dir
from red_bench.problem import Problem

_URL = "https://github.com/EpistasisLab/pmlb/raw/master/datasets/{0}/{0}.tsv.gz"


@dataclass(frozen=True)
class PMLBSource(TableSource):
    name: str

    def _file(self, folder: Path) -> Path:
        """The file in `pmlb`'s cache. We download it, as its client refuses the Feynman names."""
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise UserError(f"{self.name!r} is not the name of a PMLB data set")
        path = folder / self.name / f"{self.name}.tsv.gz"
        if not path.exists():
            fetch(_URL.format(self.name), None, path)
        with path.open("rb") as file:
            if file.read(100).startswith(b"version https://git-lfs"):
                raise UserError(
                    f"{path} is a Git LFS pointer, not the data; run `git lfs pull` in the clone "
                    "that it came from, or delete it to have it downloaded"
                )
        return path

    @cached_property
    def rows(self) -> Rows:
        if missing := missing_extra("pmlb", "pmlb"):
            raise UserError(missing)
        from pmlb import fetch_data

        folder = Path(os.environ.get("RED_BENCH_PMLB") or cache_dir("pmlb"))
        path = self._file(folder)
        try:
            frame = fetch_data(self.name, local_cache_dir=str(folder), dropna=False).astype(float)
            y = frame.pop("target").to_numpy()
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError) as error:
            raise UserError(f"{path} is not a PMLB table ({error}); delete it") from error
        complete = np.isfinite(frame.to_numpy()).all(axis=1) & np.isfinite(y)
        rows = Rows(Problem(frame.to_numpy(), y).take(complete), tuple(frame.columns))
        known = catalogue("feynman").get(re.sub("_I_15_1$", "_I_15_10", self.name))
        if known is None or len(known.names) != len(rows.names):
            return rows
        return rows.with_truth(text(known.expr, rows.names), np.flatnonzero(complete) + 2)

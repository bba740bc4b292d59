"""A fixture for tests on the real data sets. Use it through `pytest_plugins`."""

import tarfile
from functools import cache

import numpy as np
import pytest

from red_bench import download
from red_bench.data.real import REAL_SETS


@pytest.fixture(scope="module")
def real_rows(shared, tmp_path_factory):
    """A loader by name that reads the reference archive as its mirror, never the network."""
    folder = tmp_path_factory.mktemp("real")
    with tarfile.open(shared / "data" / "it" / "sources.tar.xz") as archive:
        archive.extractall(folder / "mirror", filter="data")

    @cache
    def load(name):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RED_BENCH_MIRROR", str(folder / "mirror"))
            patch.setattr(download, "cache_dir", folder.joinpath)
            return REAL_SETS[name].load(0, np.random.default_rng(0))

    return load

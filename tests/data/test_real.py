import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from red_bench import download
from red_bench.data.real import REAL_SETS, Part, RealSet
from red_bench.errors import UserError

pytest_plugins = ["real_data"]

TEXT = b"a,b,y\n1,2,3\n4,5,6\n7,8,9\n"
TINY = RealSet(
    ("a", "b"), (Part("https://origin.invalid/d/t.csv", hashlib.sha256(TEXT).hexdigest(), 0, 1, 2),)
)


def load(source):
    return source.load(0, np.random.default_rng(0))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    file = tmp_path / "mirror" / "d" / "t.csv"
    file.parent.mkdir(parents=True)
    file.write_bytes(TEXT)
    monkeypatch.setattr(download, "cache_dir", tmp_path.joinpath)
    monkeypatch.setenv("RED_BENCH_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return file


@pytest.mark.parametrize("name", [name for name in REAL_SETS if name != "cpu-prp"])
def test_rows_and_folds_are_the_published_ones(name, real_rows, shared):
    wanted = pd.read_csv(shared / "data" / "it" / f"{name}.csv.gz")
    rows = real_rows(name)
    np.testing.assert_allclose(rows.problem.X, wanted[list(rows.names)], rtol=1e-15)
    np.testing.assert_allclose(rows.problem.y, wanted.target, rtol=1e-15)
    np.testing.assert_array_equal(rows.fold, wanted.fold)
    assert REAL_SETS[name].folds == wanted.fold.max() + 1


def test_cpu_prp_predicts_the_measured_performance(real_rows):
    flawed, right = real_rows("cpu"), real_rows("cpu-prp")
    assert flawed.names == (*right.names, "prp")
    np.testing.assert_array_equal(np.c_[right.problem.X, right.problem.y], flawed.problem.X)
    assert REAL_SETS["cpu"].identity() != REAL_SETS["cpu-prp"].identity()


def test_a_file_is_downloaded_once(mirror, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=mirror.parents[1])
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RED_BENCH_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        with pytest.raises(UserError, match="404"):
            download.fetch("https://origin.invalid/absent.csv", "0" * 64)
        assert load(TINY).problem.y.tolist() == [3, 6, 9]
        server.shutdown()
    assert load(TINY).fold.tolist() == [-1, -1, 0]


@pytest.mark.parametrize("listening", [False, True])
def test_a_closed_or_silent_server_gives_advice(listening, mirror, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        monkeypatch.setenv("RED_BENCH_MIRROR", f"http://127.0.0.1:{port.getsockname()[1]}")
        with pytest.raises(UserError, match=r"no network.*FOLDER/d/t\.csv.*RED_BENCH_MIRROR"):
            load(TINY)


def test_a_changed_or_absent_file_is_refused(mirror):
    mirror.write_bytes(TEXT + b"0,0,0\n")
    with pytest.raises(UserError, match="SHA-256"):
        load(TINY)
    mirror.unlink()
    with pytest.raises(UserError, match="No such file"):
        load(TINY)


def test_a_damaged_cache_is_repaired(mirror, tmp_path):
    load(TINY)
    (cached,) = (tmp_path / "data").iterdir()
    cached.write_bytes(b"1,1,1\n")
    assert len(load(TINY).problem) == 3

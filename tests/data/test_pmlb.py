import gzip

import pytest

from red_bench.data.pmlb import PMLBSource
from red_bench.errors import UserError
from red_bench.expr import text

pytest.importorskip("pmlb")
NAME = "feynman_I_12_1"
ROWS = "mu\tNn\ttarget\n" + "".join(f"{i}\t{i + 1}\t{i * (i + 1)}\n" for i in range(1, 9))


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """The set's file on a stand-in for PMLB's server."""
    monkeypatch.setenv("RED_BENCH_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("RED_BENCH_PMLB", str(tmp_path / "cache"))
    path = tmp_path / f"mirror/EpistasisLab/pmlb/raw/master/datasets/{NAME}/{NAME}.tsv.gz"
    path.parent.mkdir(parents=True)
    return path


def test_a_feynman_set_is_cached_and_gets_its_formula(origin, tmp_path):
    origin.write_bytes(gzip.compress(ROWS.encode()))
    rows = PMLBSource(NAME).rows
    assert rows.problem.y.tolist() == [2, 6, 12, 20, 30, 42, 56, 72]
    assert text(rows.truth.expr, rows.names) == "mu*Nn"
    origin.unlink()
    assert len(PMLBSource(NAME).rows.problem) == 8
    assert [p.name for p in (tmp_path / "cache" / NAME).iterdir()] == [f"{NAME}.tsv.gz"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (gzip.compress(ROWS.encode())[:-9], "not a PMLB table"),
        (gzip.compress((ROWS + "6\t3\t0.5\n").encode()), "disagrees with line 10"),
    ],
    ids=["pointer", "cut", "wrong"],
)
def test_data_that_is_not_data(origin, content, message):
    origin.write_bytes(content)
    with pytest.raises(UserError, match=message):
        PMLBSource(NAME).identity()


def test_a_failed_download_leaves_nothing(origin, tmp_path):
    with pytest.raises(UserError, match="RED_BENCH_MIRROR"):
        PMLBSource(NAME).identity()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]

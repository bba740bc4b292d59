import psutil
import pytest
from harness import read_csv, records, run, start, survivors, toy, wait_until, write_config

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        env={"RED_BENCH_TEST": str(tmp_path)},
    ) as cluster:
        yield cluster


def children(folder):
    return [p for p in survivors(folder) if "red_bench.bench.task" in p.cmdline()]


@pytest.mark.slow
@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_dask_gives_the_same_table(tmp_path, cluster, lose_a_worker):
    systems = [toy("line", "Line", pause=0.05), toy("segfault", "Misbehaves", how="segfault")]
    systems[1]["seeds"] = [0]
    write_config(tmp_path, systems=systems, methods=["permute"], seeds=list(range(12)))
    process = start(tmp_path, "run", "c.yaml", "--scheduler", cluster.scheduler_address)
    if lose_a_worker:
        wait_until(lambda: len(records(tmp_path)) > 3)
        psutil.Process(cluster.workers[0].pid).kill()
    _, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    wait_until(lambda: not children(tmp_path))
    assert read_csv(tmp_path / "results/c/runs.csv", "seconds") == run(tmp_path, out="local")

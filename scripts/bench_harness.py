"""What the harness itself costs: per task, with two jobs, and to resume a large run."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from red_bench.bench.cases import cases
from red_bench.bench.planner import make_plan
from red_bench.expr import Expr, Var
from red_bench.problem import Problem
from red_bench.systems import System


class Idle(System):
    """Answers at once, or after a fixed amount of arithmetic."""

    work: int = 0

    def fit(self, problem: Problem, seed: int) -> Expr:
        sum(i * i for i in range(self.work))
        return Var(0)


def config(folder: Path, seeds: int, work: int = 0) -> Path:
    system = {"name": "idle", "file": str(Path(__file__).resolve()), "settings": {"work": work}}
    content = {"datasets": ["feynman-53"], "seeds": list(range(seeds)), "systems": [system]}
    (folder / "c.yaml").write_text(yaml.safe_dump(content))
    return folder / "c.yaml"


def timed(path: Path, out: str, jobs: int) -> float:
    command = [sys.executable, "-m", "red_bench", "run", path, "--out", out, "--jobs", str(jobs)]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=path.parent)
    return time.perf_counter() - started


def main(folder: Path) -> None:
    seconds = timed(config(folder, 60), "idle", 1)
    print(f"Overhead: {1000 * seconds / (53 * 60):.2f} ms a task, with sampling and scoring")

    busy = config(folder, 2, work=10_000_000)
    one, two = timed(busy, "one", 1), timed(busy, "two", 2)
    print(f"Two jobs: {one / two:.2f} times as fast as one ({two:.1f} s against {one:.1f} s)")

    # A finished run is made up by storing a real outcome under each task's key.
    large, path = config(folder, 1887), folder / "idle" / "records.jsonl"
    record = json.loads(path.read_text().partition("\n")[0])
    tasks = [task for case in cases(make_plan(large)) for task in case.advance(lambda _: None)]
    path.write_text("".join(json.dumps(record | {"key": task.key}) + "\n" for task in tasks))
    print(f"Resuming {len(tasks):,} finished records: {timed(large, 'idle', 1):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

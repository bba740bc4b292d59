"""`red-bench pretrain`"""

import math
from dataclasses import replace
from pathlib import Path

import click

from red_bench.component import missing_extra
from red_bench.errors import UserError


@click.command()
@click.argument("system", type=click.Choice(["nesymres", "symbolicgpt", "e2e"]), metavar="SYSTEM")
@click.option(
    "--preset",
    type=click.Choice(["small", "gpu", "smoke"]),
    default="small",
    show_default=True,
    help="Sizes and budget: `small` for one CPU core, `gpu` for a GPU, `smoke` for a quick check.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the checkpoint and the weights.  [default: results/pretrain/PRESET]",
)
@click.option("--steps", type=click.IntRange(min=1), help="Train to this step, not the preset's.")
@click.option(
    "--minutes",
    type=click.FloatRange(min=0, min_open=True),
    help="Save and stop after this long. The same command then goes on.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    help="Processes: one trains, the rest make examples.  [default: 1; up to 16 for `gpu`]",
)
def pretrain(
    system: str,
    preset: str,
    out: Path | None,
    steps: int | None,
    minutes: float | None,
    seed: int,
    device: str,
    jobs: int | None,
) -> None:
    """Train nesymres, symbolicgpt or e2e on random equations.

    A checkpoint is saved every minute, and the same command resumes from it. Prints the path of
    the weights, which the system's `weights` setting accepts.
    """
    if reason := missing_extra("torch", "neural") or missing_extra("safetensors", "neural"):
        raise UserError(reason)
    from red_bench.bench.backends import cores
    from red_bench.systems.neural.presets import PRESETS
    from red_bench.systems.neural.training import train

    plan = PRESETS[preset][system]
    plan = replace(plan, steps=steps or plan.steps)
    outcome = train(
        system,
        plan,
        out or Path("results", "pretrain", preset),
        seed=seed,
        device=device,
        jobs=jobs or (min(cores(), 16) if preset == "gpu" else 1),
        seconds=60 * minutes if minutes else math.inf,
    )
    state = "Finished" if outcome.step >= plan.steps else "Paused; run the command again to go on"
    click.echo(
        f"{state}: step {outcome.step:,} of {plan.steps:,}, loss {outcome.loss:.2f}", err=True
    )
    click.echo(outcome.weights)

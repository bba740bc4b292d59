"""The training loop. A folder holds one run: its checkpoint and its latest weights."""

import io
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from red_bench.errors import UserError
from red_bench.paths import write_whole
from red_bench.systems.neural.batches import PADDING, Chunks
from red_bench.systems.neural.network import Network, choose_device
from red_bench.systems.neural.optimiser import optimisers
from red_bench.systems.neural.presets import Plan
from red_bench.systems.neural.weights import NETWORKS, serialise

FORMAT = 1
_CHUNK = 16_384  # examples
_WARM_UP = 200  # steps
_COOL_DOWN = 0.4  # the share of steps over which the learning rate falls to 0
_SAVE_EVERY = 60.0  # seconds


@dataclass(frozen=True)
class Outcome:
    weights: Path
    step: int
    #: Cross-entropy per equation, in nats, over the latest steps.
    loss: float


class _Run:
    """A network in training, with all that it takes to go on after a break."""

    def __init__(self, system: str, plan: Plan, seed: int, device: torch.device):
        self.plan, self.device = plan, device
        self.identity = asdict(plan) | {"system": system, "seed": seed}
        del self.identity["steps"]
        # The average of recent weights is what is exported, so a run is of use before it ends.
        self.network, self.average = (_new(system, plan, seed).to(device) for _ in range(2))
        self.dtype = torch.bfloat16 if _has_bfloat16(device) else torch.float32
        self.optimisers = optimisers(self.network, plan.learning_rate, self.dtype)
        self.step, self.seconds, self.loss = 0, 0.0, torch.zeros((), device=device)
        self._parameters = [p for p in self.network.parameters() if p.requires_grad]
        self._averaged, self._current = (
            [t.detach() for t in (*net.parameters(), *net.buffers()) if t.is_floating_point()]
            for net in (self.average, self.network)
        )

    def learn(self, features: Tensor, tokens: Tensor) -> None:
        plan = self.plan
        tokens = tokens[:, : int((tokens != PADDING).sum(1).max())]
        features, tokens = features.to(self.device), tokens.to(self.device).long()
        wanted = tokens[:, 1:].flatten()
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            logits = self.network(features, tokens[:, :-1].clamp(min=0))
        loss = functional.cross_entropy(
            logits.flatten(0, 1).float(), wanted, ignore_index=PADDING, reduction="sum"
        ) / len(tokens)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, 20.0, foreach=True)
        cooling = (1 - self.step / plan.steps) / _COOL_DOWN
        self.step += 1
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = plan.learning_rate * min(self.step / _WARM_UP, 1, cooling)
            optimiser.step()
            optimiser.zero_grad()
        share = max(0.005, min(1, 10 / self.step))
        torch._foreach_lerp_(self._averaged, self._current, share)
        self.loss.lerp_(loss.detach(), share)

    def _parts(self) -> list[Any]:
        return [self.network, self.average, *self.optimisers]

    def save(self, checkpoint: Path, weights: Path) -> None:
        if not math.isfinite(self.loss):
            raise UserError(f"training diverged by step {self.step}; try another --seed")
        state = {"format": FORMAT, "identity": self.identity, "step": self.step, "loss": self.loss}
        state |= {"seconds": self.seconds, "parts": [part.state_dict() for part in self._parts()]}
        torch.save(state, content := io.BytesIO())
        write_whole(checkpoint, content.getvalue())
        record = {key: value for key, value in self.identity.items() if key != "sizes"}
        record |= {"steps": self.step, "examples": self.step * self.plan.batch_size}
        record |= {"device": self.device.type, "cpu_seconds": round(self.seconds)}
        write_whole(weights, serialise(self.average, record | {"loss": round(float(self.loss), 3)}))

    def restore(self, checkpoint: Path) -> None:
        advice = "choose another --out, or delete it to start again"
        try:
            state = torch.load(checkpoint, self.device, weights_only=True)
            version, identity = state["format"], state["identity"]
        except Exception as error:  # torch raises many kinds
            raise UserError(f"{checkpoint} is not a readable checkpoint; {advice}") from error
        if version != FORMAT:
            raise UserError(f"{checkpoint} has format {version}, not {FORMAT}; {advice}")
        if changed := [key for key, value in self.identity.items() if identity.get(key) != value]:
            raise UserError(f"{checkpoint} is of a run with other {', '.join(changed)}; {advice}")
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
        self.step, self.seconds, self.loss = state["step"], state["seconds"], state["loss"]


def _new(system: str, plan: Plan, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = NETWORKS[system].of(**plan.sizes)
        network.prepare_training()
    return network


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _batches(system: str, plan: Plan, seed: int, first: int, jobs: int) -> Iterator[Any]:
    """The batches from step `first` on. They do not depend on `jobs`."""
    each = min(max(_CHUNK // plan.batch_size, 1), 128)
    network = NETWORKS[system].of(**plan.sizes)
    chunks = Chunks(network, plan, each, seed)
    wanted = range(first // each, math.ceil(plan.steps / each))
    skip = first % each
    # Chunks travel as arrays: tensors would need more shared memory than containers tend to have.
    options: dict[str, Any] = {"sampler": wanted, "num_workers": jobs - 1, "collate_fn": tuple}
    for chunk in torch.utils.data.DataLoader(chunks, batch_size=None, **options):
        yield from list(zip(*map(torch.from_numpy, chunk), strict=True))[skip:]
        skip = 0


def train(
    system: str,
    plan: Plan,
    folder: Path,
    *,
    seed: int = 0,
    device: str = "auto",
    jobs: int = 1,
    seconds: float = math.inf,
) -> Outcome:
    """Train up to `plan.steps`, or for `seconds`, going on from the folder's checkpoint if any.

    With several `jobs`, one process trains and the others make examples.
    """
    deadline = time.monotonic() + seconds
    run = _Run(system, plan, seed, choose_device(device))
    checkpoint, weights = folder / f"{system}.checkpoint", folder / f"{system}.safetensors"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / f"{system}.lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"another process is training {system} in {folder}") from error
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from error
    with lock:
        if checkpoint.exists():
            run.restore(checkpoint)
        batches = _batches(system, plan, seed, run.step, jobs)
        saved, origin = time.monotonic(), time.process_time() - run.seconds
        with tqdm(
            desc=system, total=plan.steps, initial=run.step, unit="step", mininterval=1
        ) as bar:
            while run.step < plan.steps and time.monotonic() < deadline:
                run.learn(*next(batches))
                run.seconds = time.process_time() - origin
                if run.step % 20 == 0:
                    bar.set_postfix(loss=f"{run.loss:.2f}", refresh=False)
                bar.update()
                if time.monotonic() > saved + _SAVE_EVERY:
                    run.save(checkpoint, weights)
                    saved = time.monotonic()
        run.save(checkpoint, weights)
    return Outcome(weights, run.step, float(run.loss))

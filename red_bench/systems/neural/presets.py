"""Named training plans. This module loads without torch."""

from dataclasses import dataclass
from typing import Any

_GPU_ROWS = (32, 64, 128)


@dataclass(frozen=True)
class Plan:
    """All that determines a training run, but for its seed."""

    #: The network's `Sizes`.
    sizes: dict[str, Any]
    steps: int
    batch_size: int
    #: Rows per example; chunks of batches take these in turn.
    rows: tuple[int, ...]
    #: The most tokens in an equation.
    length: int
    learning_rate: float
    #: Examples per random skeleton. More are cheaper to make, but the network learns them by heart.
    tables: int = 16


def _nesymres(d: int, heads: int, inducing: int, seeds: int, depth: tuple[int, int]) -> dict:
    sizes = {"d": d, "heads": heads, "inducing": inducing, "seeds": seeds, "ffn": 2 * d}
    return sizes | {"enc_blocks": depth[0], "dec_layers": depth[1], "positions": 40, "outputs": 34}


def _symbolicgpt(d: int, heads: int, layers: int, variables: int) -> dict:
    sizes = {"d": d, "heads": heads, "layers": layers, "variables": variables}
    return sizes | {"block": 100, "scaled": True}


def _e2e(d: int, heads: int, depth: tuple[int, int], variables: int, digits: int) -> dict:
    sizes = {"d": d, "heads": heads, "enc_layers": depth[0], "dec_layers": depth[1]}
    sizes |= {"token_dim": 4 * digits, "digits": digits, "max_exponent": 8}
    return sizes | {"positions": 100, "max_variables": variables, "scaled": True}


#: `small` made the shipped weights on one CPU core. `gpu` makes files of just under 10 MB.
#: `smoke` only shows that training works.
PRESETS: dict[str, dict[str, Plan]] = {
    "small": {
        "nesymres": Plan(_nesymres(96, 4, 8, 4, (2, 2)), 4_000, 128, (24,), 24, 3e-3),
        "symbolicgpt": Plan(_symbolicgpt(64, 2, 2, 3), 4_000, 128, (32, 48), 44, 4e-3),
        "e2e": Plan(_e2e(64, 2, (2, 2), 3, 2), 3_000, 128, (32,), 48, 4e-3),
    },
    "gpu": {
        "nesymres": Plan(_nesymres(256, 8, 16, 8, (2, 3)), 20_000, 2048, _GPU_ROWS, 32, 2e-3, 4),
        "symbolicgpt": Plan(_symbolicgpt(224, 7, 5, 5), 20_000, 2048, _GPU_ROWS, 80, 2e-3, 4),
        "e2e": Plan(_e2e(192, 6, (4, 4), 5, 3), 15_000, 2048, _GPU_ROWS, 90, 2e-3, 4),
    },
    "smoke": {
        "nesymres": Plan(_nesymres(16, 2, 2, 2, (0, 1)), 40, 16, (8,), 24, 1e-2),
        "symbolicgpt": Plan(_symbolicgpt(16, 2, 1, 3), 40, 16, (8,), 44, 1e-2),
        "e2e": Plan(_e2e(16, 2, (1, 1), 3, 2), 40, 16, (8,), 48, 1e-2),
    },
}

"""Networks to and from files."""

import json
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from typing import Any

from safetensors.torch import save

from red_bench.systems.neural.e2e import E2ENetwork
from red_bench.systems.neural.nesymres import NeSymReSNetwork
from red_bench.systems.neural.network import Network
from red_bench.systems.neural.symbolicgpt import SymbolicGPTNetwork

FORMAT = 1
NETWORKS: dict[str, Any] = {
    kind.name: kind for kind in (NeSymReSNetwork, SymbolicGPTNetwork, E2ENetwork)
}


def serialise(network: Network, training: dict[str, Any]) -> bytes:
    """A safetensors file in half precision, which says how it was trained and how to load it."""
    # By attribute, since training may compute a weight from other parameters.
    names = NETWORKS[network.name](network.config).state_dict()
    tensors = {name: attrgetter(name)(network).detach().cpu() for name in names}
    tensors = {name: t.half() if t.ndim > 1 else t for name, t in tensors.items()}
    about = {"format": FORMAT, "system": network.name, "sizes": asdict(network.config)}
    return save(tensors, {"red-bench": json.dumps(about | {"training": training})})

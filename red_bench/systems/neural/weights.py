"""Networks to and from files: our safetensors, and the authors' checkpoints."""

import json
import re
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from red_bench.errors import UserError
from red_bench.systems.neural.e2e import E2ENetwork
from red_bench.systems.neural.nesymres import NeSymReSNetwork
from red_bench.systems.neural.network import Network, choose_device
from red_bench.systems.neural.pickles import read_checkpoint
from red_bench.systems.neural.sources import is_ours
from red_bench.systems.neural.symbolicgpt import SymbolicGPTNetwork

FORMAT = 1
NETWORKS: dict[str, Any] = {
    kind.name: kind for kind in (NeSymReSNetwork, SymbolicGPTNetwork, E2ENetwork)
}
#: Entries of the authors' files that their networks never read.
_UNUSED = re.compile(r"enc\.(mean|std)|vars_emb\.weight|blocks\.\d+\.attn\.mask")
_LIMITS = {"digits": 4, "max_exponent": 100}
_LIMITS |= dict.fromkeys(("layers", "enc_layers", "dec_layers", "enc_blocks"), 256)


@dataclass(frozen=True)
class Model:
    network: Network
    #: Whether `red-bench pretrain` made it, rather than the authors' code.
    ours: bool
    #: What the file says about its training, if it is ours, or else about decoding.
    notes: dict[str, Any] = field(default_factory=dict)


def serialise(network: Network, training: dict[str, Any]) -> bytes:
    """A safetensors file in half precision, which says how it was trained and how to load it."""
    # By attribute, since training may compute a weight from other parameters.
    names = _empty(network.name, asdict(network.config)).state_dict()
    tensors = {name: attrgetter(name)(network).detach().cpu() for name in names}
    tensors = {name: t.half() if t.ndim > 1 else t for name, t in tensors.items()}
    about = {"format": FORMAT, "system": network.name, "sizes": asdict(network.config)}
    return save(tensors, {"red-bench": json.dumps(about | {"training": training})})


class _Uninitialised(torch.overrides.TorchFunctionMode):
    """Skips random filling, which on the meta device imports torch's compiler: a second or two."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", "") == "torch.nn.init":
            return kwargs["tensor"]
        return function(*args, **kwargs or {})


def _empty(system: str, sizes: dict[str, Any]) -> Network:
    """A network that has shapes but takes no memory."""
    with torch.device("meta"), _Uninitialised():
        return NETWORKS[system].of(**sizes)


def build(system: str, sizes: dict[str, Any], tensors: dict[str, Tensor]) -> Network:
    """The network of these sizes, ready to answer. Raises ValueError unless all tensors fit it."""
    for name, size in sizes.items():
        if not (isinstance(size, int) and 0 <= size <= _LIMITS.get(name, 2**16)):
            raise ValueError(f"{name} cannot be {size!r}")
    network = _empty(system, sizes)
    if not network.config.heads or network.config.d % network.config.heads:
        raise ValueError(f"{network.config.heads} heads cannot share width {network.config.d}")
    given = {name: t for name, t in tensors.items() if not _UNUSED.fullmatch(name)}
    wanted = network.state_dict()
    for name in sorted(given.keys() | wanted.keys()):
        if name not in given or name not in wanted:
            raise ValueError(f"the tensor {name} is {'unknown' if name in given else 'missing'}")
        if (found := list(given[name].shape)) != (shape := list(wanted[name].shape)):
            raise ValueError(f"the tensor {name} has shape {found}, not {shape}")
        given[name] = given[name].to(wanted[name].dtype)
        if not given[name].isfinite().all():
            raise ValueError(f"the tensor {name} is not finite")
    network.load_state_dict(given, assign=True)
    return network.eval().requires_grad_(False)


def sizes_of(system: str, tensors: dict[str, Tensor]) -> dict[str, int]:
    """The sizes that an official file's tensors show. The others keep their published values."""

    def count(prefix: str) -> int:
        return len({n.removeprefix(prefix).split(".")[0] for n in tensors if n.startswith(prefix)})

    def shape(name: str, *axes: str) -> dict[str, int]:
        if name not in tensors:
            raise ValueError(f"the tensor {name} is missing")
        return {axis: n for axis, n in zip(axes, tensors[name].shape, strict=True) if axis}

    if system == "nesymres":
        return {
            **shape("enc.selfatt1.I", "", "inducing", "d"),
            **shape("enc.outatt.S", "", "seeds", ""),
            **shape("decoder_transfomer.layers.0.linear1.weight", "ffn", ""),
            **shape("pos_embedding.weight", "positions", ""),
            **shape("fc_out.weight", "outputs", ""),
            "enc_blocks": count("enc.selfatt."),
            "dec_layers": count("decoder_transfomer.layers."),
        }
    if system == "symbolicgpt":  # only the vocabulary for 9 variables is known
        return shape("pos_emb", "", "block", "d") | {"layers": count("blocks.")}
    return {
        **shape("embedder.embeddings.weight", "", "token_dim"),
        **shape("decoder.position_embeddings.weight", "positions", "d"),
        "enc_layers": count("encoder.ffns."),
        "dec_layers": count("decoder.ffns."),
    }


def _load_ours(system: str, path: Path) -> Model:
    with safe_open(path, "pt") as file:
        about = json.loads((file.metadata() or {}).get("red-bench", "null"))
        if not isinstance(about, dict):
            raise ValueError("it was not made by `red-bench pretrain`")
        if about["format"] != FORMAT:
            raise ValueError(f"it has format {about['format']}, and this version reads {FORMAT}")
        if about["system"] != system:
            raise ValueError(f"it is for {about['system']}")
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    return Model(build(system, about["sizes"], tensors), True, about["training"])


def _load_theirs(system: str, path: Path) -> Model:
    checkpoint = read_checkpoint(path)
    sizes = sizes_of(system, checkpoint.tensors)
    if heads := checkpoint.settings.get("decoder.n_heads"):
        sizes["heads"] = heads
    network = build(system, sizes, checkpoint.tensors)
    if checkpoint.words not in (None, network.words):
        raise ValueError("its vocabulary is not the published one")
    return Model(network, False, checkpoint.settings)


def load(system: str, path: Path, device: str = "cpu") -> Model:
    """The model in the file. It is kept for later calls, until the file changes."""
    status = path.stat()
    return _load(system, path, choose_device(device), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=3)
def _load(system: str, path: Path, device: torch.device, stamp: object) -> Model:
    try:
        model = (_load_ours if is_ours(path) else _load_theirs)(system, path)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise UserError(f"{path} does not hold weights for {system}: {error}") from error
    model.network.to(device)
    return model

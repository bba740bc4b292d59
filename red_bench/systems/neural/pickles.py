"""Reads tensors and settings from a file made by `torch.save`, and runs none of its code.

Nothing that the pickle names is imported. Each name becomes an inert class whose instances only
record what they were given, and tensors are made afterwards from those records. `torch.load` is
not used: unless it is restricted to plain tensors, it hands some files to the TorchScript loader.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from red_bench.errors import UserError

MAX_BYTES = 4 * 2**30  # unpacked; the largest published file has 375 MB
_MAX_MODULES = 100_000
_DTYPES = {
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.BoolStorage": torch.bool,
}


class _Inert:
    """Stands in for any class, function or object."""

    origin = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any, **_: Any) -> "_Inert":
        made = super().__new__(cls)
        made.args = args
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any, **_: Any) -> "_Inert":
        return _Inert()

    def _ignore(self, *_: Any) -> None:
        pass

    __setitem__ = append = extend = add = _ignore


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        return type("Inert", (_Inert,), {"origin": f"{module}.{name}"})

    def persistent_load(self, reference: Any) -> Any:
        return reference  # ("storage", type, file name, device, length)


@dataclass
class Checkpoint:
    tensors: dict[str, Tensor]
    #: Of a pickled module: the numbers and texts among its attributes, such as "decoder.n_heads".
    settings: dict[str, Any] = field(default_factory=dict)
    #: and its decoder's vocabulary.
    words: tuple[str, ...] | None = None


def _attributes(record: Any) -> dict[Any, Any]:
    state = getattr(record, "state", None)
    return state if isinstance(state, dict) else {}


def _modules(root: Any) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Each module's prefix in the state dict, and its attributes."""
    stack = [("", root)]
    for _ in range(_MAX_MODULES):
        if not stack:
            return
        prefix, module = stack.pop()
        if len(prefix) > 1000:
            break
        yield prefix, (attributes := _attributes(module))
        stack += [(f"{prefix}{name}.", m) for name, m in attributes.get("_modules", {}).items()]
    raise ValueError("its modules are too many or nested too deeply")


class _Archive:
    def __init__(self, archive: zipfile.ZipFile):
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GiB")
        self.archive, self.folder = archive, archive.namelist()[0].partition("/")[0]
        self.storages: dict[tuple[str, str], Tensor] = {}

    def checkpoint(self) -> Checkpoint:
        with self.archive.open(f"{self.folder}/data.pkl") as file:
            root = _Unpickler(file).load()
        if isinstance(root, dict):
            entries = root.get("state_dict", root)
            return Checkpoint({name: self.tensor(record) for name, record in entries.items()})
        found = Checkpoint({})
        for prefix, attributes in _modules(root):
            entries = {**attributes.get("_parameters", {}), **attributes.get("_buffers", {})}
            found.tensors |= {prefix + n: self.tensor(r) for n, r in entries.items() if r}
            plain = {k: v for k, v in attributes.items() if isinstance(v, int | float | str)}
            found.settings |= {prefix + name: value for name, value in plain.items()}
            if prefix == "decoder." and (words := attributes.get("id2word")):
                found.words = tuple(words[i] for i in range(len(words)))
        return found

    def tensor(self, record: Any) -> Tensor:
        if getattr(record, "origin", "").startswith("torch._utils._rebuild_parameter"):
            record = record.args[0]
        if getattr(record, "origin", "") != "torch._utils._rebuild_tensor_v2":
            raise ValueError("an entry of its state dict is not a plain tensor")
        (_, kind, name, _, _), offset, shape, strides = record.args[:4]
        if (key := (name, kind.origin)) not in self.storages:
            content = bytearray(self.archive.read(f"{self.folder}/data/{name}"))
            self.storages[key] = torch.frombuffer(content, dtype=_DTYPES[kind.origin])
        tensor = self.storages[key].as_strided(shape, strides, offset)
        if tensor.numel() > len(self.storages[key]):
            raise ValueError("a tensor is larger than its data")
        return tensor


def read_checkpoint(path: Path) -> Checkpoint:
    """From a state dict, a Lightning checkpoint or a pickled module, saved on any device."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _Archive(archive).checkpoint()
    except Exception as error:  # a damaged pickle can raise almost anything
        raise UserError(
            f"{path} is not a whole checkpoint from torch 1.6 or later: {error}"
        ) from error

"""Checkpoints in the layouts of the neural systems' authors, for tests."""

import sys
import types
import zlib
from argparse import Namespace
from collections import OrderedDict, defaultdict
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np


def filled(shapes):
    """A state dict of random values, each tensor seeded by its name."""
    import torch

    state = OrderedDict()
    for name, shape in shapes.items():
        z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        if name.endswith("num_batches_tracked"):
            state[name] = torch.tensor(0)
            continue
        if name.endswith("attn.mask"):
            z = np.tril(np.ones(shape))
        elif len(shape) > 1:
            z = z / np.sqrt([n for n in shape if n > 1][-1])
        else:
            z = np.exp(0.2 * z) if name.endswith((".weight", "running_var")) else 0.1 * z
        state[name] = torch.tensor(z, dtype=torch.float32)
    if "decoder.proj.weight" in state:
        state["decoder.proj.weight"] = state["decoder.embeddings.weight"]
    return state


def save_as_authors(name, state, path, heads=4, words=None):
    """Write the state dict in the layout of that system's published file, as if from a GPU.

    The classes that the file names exist only while it is written.
    """
    import sympy
    import torch

    module = types.ModuleType("authors_package")
    for kind, base in ("ModelCheckpoint", object), ("ModelWrapper", torch.nn.Module):
        setattr(module, kind, type(kind, (base,), {"__module__": module.__name__}))
    content = state
    if name == "nesymres":
        callbacks = {module.ModelCheckpoint: {"best_model_score": torch.tensor(0.5)}}
        adam = [{"state": {0: {"exp_avg": torch.zeros(3)}}}]
        content = {"epoch": 3, "callbacks": callbacks, "optimizer_states": adam}
        content["state_dict"] = state
    if name == "e2e":
        content = module.ModelWrapper()
        for key, tensor in state.items():
            *parents, leaf = key.split(".")
            owner = content
            for part in parents:
                if not hasattr(owner, part):
                    owner.add_module(part, torch.nn.Module())
                owner = getattr(owner, part)
            owner.register_parameter(leaf, torch.nn.Parameter(tensor))
        content.decoder.register_parameter("absent", None)
        content.decoder.n_heads, content.decoder.id2word = heads, dict(enumerate(words or ()))
        content.beam_type, content.beam_size, content.beam_temperature = "search", 3, 0.2
        content.max_generated_output_len = 12
        symbols = {sympy.Symbol("x"): sympy.pi, "acos": sympy.acos, "e": sympy.E}
        content.env = Namespace(
            params=Namespace(path=Path("dump"), dtype=torch.float32, device=torch.device("cpu")),
            odds=[np.arange(3.0), {1, 2}, defaultdict(float, a=1), symbols, b"bytes"],
            calls=[partial(torch.nn.functional.relu), "abc".upper],
        )
    on_gpu = mock.patch("torch.serialization.location_tag", return_value="cuda:0")
    with mock.patch.dict(sys.modules, authors_package=module), on_gpu:
        torch.save(content, path)
    return path

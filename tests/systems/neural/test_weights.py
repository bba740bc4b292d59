# ruff: noqa: E402
"""Files of weights: reading them safely, finding them and naming them."""

import hashlib
import os
import shutil
import zipfile
from dataclasses import asdict, replace
from urllib.parse import urlsplit

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from neural_files import save_as_authors
from safetensors.torch import save_file

from red_bench.errors import UserError
from red_bench.expr import evaluate
from red_bench.problem import Problem
from red_bench.systems import SYSTEMS
from red_bench.systems.neural import pickles, sources, weights
from red_bench.systems.neural.pickles import read_checkpoint
from red_bench.systems.neural.weights import NETWORKS, load, serialise

each = pytest.mark.parametrize("name", NETWORKS)
SIZES = {
    "nesymres": {"d": 16, "inducing": 2, "seeds": 2, "enc_blocks": 1, "dec_layers": 1, "ffn": 8},
    "symbolicgpt": {"d": 16, "layers": 1},
    "e2e": {"token_dim": 2, "d": 8, "enc_layers": 1, "dec_layers": 2, "heads": 4, "positions": 20},
}
X = np.random.default_rng(0).uniform(1, 3, (30, 2))


def network_for(name):
    torch.manual_seed(0)
    return NETWORKS[name].of(**SIZES[name])


def authors_file(name, path, change=dict):
    network = network_for(name)
    return save_as_authors(name, change(network.state_dict()), path, words=network.words)


@each
def test_a_local_checkpoint_loads_and_answers(name, tmp_path):
    path = authors_file(name, tmp_path / "model.pt")
    system, original = SYSTEMS.find(name)(weights=str(path)), network_for(name)
    model = system.model()
    assert model.network.config == original.config
    for key, tensor in original.state_dict().items():
        assert torch.equal(model.network.state_dict()[key], tensor)
    assert np.isfinite(evaluate(system.fit(Problem(X, X.prod(1)), 0), X)).all()
    assert "unverified" in system.version()
    assert hashlib.sha256(path.read_bytes()).hexdigest()[:12] in system.version()
    widths = {"nesymres": ("beam", 2), "symbolicgpt": ("samples", 1), "e2e": ("beam", 3)}
    assert system.setting(widths[name][0], model) == widths[name][1]  # E2E's is the file's own


@each
def test_our_format_keeps_sizes_and_values(name, tmp_path):
    network, path = network_for(name), tmp_path / "official.pt"
    network.prepare_training()
    path.write_bytes(serialise(network, {"steps": 7}))
    model, tokens = load(name, path), torch.tensor([[network.start, 4, 5]])
    assert (model.ours, model.notes, model.network.config) == (True, {"steps": 7}, network.config)
    logits = [
        n.next_logits(tokens, n.read(X, X[:, 0]), None) for n in (network.eval(), model.network)
    ]
    assert torch.allclose(*logits, atol=0.02)
    assert "not the published" in SYSTEMS.find(name)(weights=str(path)).version()


def test_no_code_in_a_file_runs(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path, strided = tmp_path / "model.pt", torch.arange(12.0).reshape(3, 4)[1:].T
    torch.save({"state_dict": {"w": strided}, "extra": MakesFolder()}, path)
    assert torch.equal(read_checkpoint(path).tensors["w"], strided)
    torch.save({"w": MakesFolder()}, path)
    with pytest.raises(UserError, match="not a plain tensor"):
        read_checkpoint(path)
    assert not (tmp_path / "made").exists()


def test_files_that_would_fill_the_memory_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "model.pt"
    torch.save({"w": torch.zeros(1).expand(10**6, 10**6)}, path)
    with pytest.raises(UserError, match="larger than its data"):
        read_checkpoint(path)
    loop = torch.nn.Module()
    loop.add_module("again", loop)
    torch.save(loop, path)
    with pytest.raises(UserError, match="nested too deeply"):
        read_checkpoint(path)
    with pytest.raises(ValueError, match="dec_layers cannot be"):
        weights.build("e2e", {"dec_layers": 10**9}, {})
    monkeypatch.setattr(pickles, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="unpacks to more"):
        read_checkpoint(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s | {"extra.weight": torch.ones(1)}, "extra.weight is unknown"),
        (lambda s: {k: v for k, v in s.items() if k != "ln_f.bias"}, "ln_f.bias is missing"),
        (lambda s: s | {"head.weight": torch.ones(50, 16)}, r"shape \[50, 16\], not \[54, 16\]"),
        (lambda s: s | {"ln_f.bias": torch.full([16], torch.nan)}, "not finite"),
    ],
)
def test_tensors_that_do_not_fit_are_named(change, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load("symbolicgpt", authors_file("symbolicgpt", tmp_path / "model.pt", change))


def test_other_files_are_refused_with_the_cause(tmp_path, monkeypatch):
    def refused(name, content, message):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        path.write_bytes(content)
        with pytest.raises(UserError, match=message):
            load(name, path)

    ours = serialise(network_for("nesymres"), {})
    theirs = authors_file("nesymres", tmp_path / "theirs").read_bytes()
    refused("e2e", ours, "it is for nesymres")
    refused("e2e", theirs, "does not hold weights for e2e")
    refused("nesymres", ours[:-9], "does not hold weights")
    for content in theirs[:5000], b"", b"version https://git-lfs":
        refused("nesymres", content, "not a whole checkpoint")
    save_file({"w": torch.ones(1)}, tmp_path / "foreign")
    refused("e2e", (tmp_path / "foreign").read_bytes(), "not made by")
    other = save_as_authors("e2e", network_for("e2e").state_dict(), tmp_path / "v", words="ab")
    refused("e2e", other.read_bytes(), "vocabulary")
    monkeypatch.setattr(weights, "FORMAT", 2)
    refused("nesymres", ours, "format 1")


@pytest.fixture
def mirrored(tmp_path, monkeypatch):
    """Where, in a local folder that stands in for the hosts, a system's download must lie."""
    monkeypatch.setenv("RED_BENCH_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setattr(sources, "cache_dir", tmp_path.joinpath)

    def place(name):
        path = tmp_path / "mirror" / urlsplit(sources.RELEASES[name].url).path.lstrip("/")
        path.parent.mkdir(parents=True)
        return path

    return place


@each
def test_official_weights_are_fetched_once(name, mirrored, tmp_path, monkeypatch):
    file, release, served = (
        authors_file(name, tmp_path / "f"),
        sources.RELEASES[name],
        mirrored(name),
    )
    system = SYSTEMS.find(name)(weights="official")
    assert "cannot get" in system.missing()
    served.write_text("<html>Sign in</html>")
    assert ("SHA-256" if release.sha256 else "did not give the checkpoint") in system.missing()
    if release.archived:
        with zipfile.ZipFile(served, "w") as archive:
            archive.write(file, f"Models/{release.name}")
    else:
        shutil.copy(file, served)
    sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
    monkeypatch.setitem(sources.RELEASES, name, replace(release, sha256=release.sha256 and sha256))
    assert system.missing() is None
    served.unlink()
    assert system.version().startswith(f"the published weights, SHA-256 {sha256[:12]}")
    assert asdict(system.model().network.config).items() >= SIZES[name].items()
    assert [path.name for path in (tmp_path / "weights" / name).iterdir()] == [release.name]

# ruff: noqa: E402
"""Each stage against the outputs of the authors' code."""

import hashlib

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from neural_files import filled, save_as_authors

from red_bench.systems.neural.decoding import beam_search, nucleus, sample
from red_bench.systems.neural.e2e import Numbers
from red_bench.systems.neural.frame import Frame
from red_bench.systems.neural.nesymres import float_codes
from red_bench.systems.neural.network import Cache, attend
from red_bench.systems.neural.pickles import read_checkpoint
from red_bench.systems.neural.weights import NETWORKS, build, load, sizes_of

each = pytest.mark.parametrize("name", NETWORKS)
END_BIAS = {"nesymres": "fc_out.bias", "e2e": "decoder.proj.bias"}


def tiny(contract, name, end_bias=0.0):
    spec = contract(name)["tiny"]
    state = filled(spec["shapes"])
    if end_bias:
        state[END_BIAS[name]][NETWORKS[name].end] += end_bias
    return build(name, spec["config"], state)


def rows(case):
    X, y = np.array(case["X"]), np.array(case["y"])
    if case.get("rescale"):
        X = Frame.standard(X, np.array(True)).apply(X)
    extra = (case.get("pad_to") or len(y)) - len(y)
    return np.pad(X, ((0, extra), (0, 0))), np.pad(y, (0, extra))


def first_memory(contract, network):
    return network.read(*rows(contract(network.name)["tiny"]["cases"][0]))


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found).squeeze(), expected, rtol=0, atol=2e-5)


@each
def test_every_stage_matches_through_a_file_in_the_authors_layout(contract, name, tmp_path):
    spec = contract(name)
    path = save_as_authors(name, filled(spec["tiny"]["shapes"]), tmp_path / "model")
    tensors = read_checkpoint(path).tensors
    for key, values in spec["tiny"]["fill_probe"].items():
        close(tensors[key].flatten()[:3], values)
    assert sizes_of(name, tensors).items() <= spec["tiny"]["config"].items()
    network = build(name, spec["tiny"]["config"], tensors)
    for case in spec["tiny"]["cases"]:
        features = torch.from_numpy(network.features(*rows(case)))[None]
        if name == "nesymres":
            bits = [[2 * int(bit) - 1 for bit in row] for row in case["encoded"]]
            assert network.bits(features)[0].tolist() == bits
        else:
            close(features[0, : len(case["y"])], case["encoded"])
        close(network.encode(features), case["encoder_output"])
        logits = network(features, torch.tensor([case["tokens"]]))[0]
        close(logits[:, spec.get("logit_ids", slice(None))], case["logits"])
        if name == "e2e":
            close(network.embedder(features), case["embedder_output"])
            close(logits.logsumexp(-1), case["logsumexp"])


@pytest.mark.slow
@each
def test_the_published_sizes_match(contract, name, tmp_path):
    spec = contract(name)
    official, case = spec["official"], spec["tiny"]["cases"][0]
    path = save_as_authors(name, filled(official["shapes"]), tmp_path / "model", heads=16)
    network = load(name, path).network
    path.unlink()
    assert network.config == network.sizes_type() == network.sizes_type(**official["config"])
    logits = network.next_logits(torch.tensor([case["tokens"]]), network.read(*rows(case)), Cache())
    close(logits[0, spec.get("logit_ids", slice(None))], official["last_logits"])


def test_vocabularies_match(contract):
    for name in ("nesymres", "symbolicgpt"):
        assert list(NETWORKS[name].words) == contract(name)["vocabulary"]
    network, expected = tiny(contract, "e2e"), contract("e2e")["vocabulary"]
    for side, words in ("input", network.input_words), ("output", network.words):
        assert hashlib.sha256("\n".join(words).encode()).hexdigest() == expected[f"{side}_sha256"]


def test_number_codes_match(contract):
    values, codes = zip(*contract("nesymres")["float_codes"], strict=True)
    assert tuple(f"{code:016b}" for code in float_codes(np.array(values))) == codes
    values, codes = zip(*contract("e2e")["float_codes"], strict=True)
    numbers = Numbers(4, 100)
    assert tuple([numbers.words[i] for i in ids] for ids in numbers.ids(np.array(values))) == codes


def test_bit_codes_are_float16_where_that_is_exact():
    halves = np.random.default_rng(0).uniform(-6e4, 6e4, 1000).astype(np.float16)
    assert (float_codes(halves.astype(float)) == halves.view(np.uint16)).all()
    assert float_codes(np.array([np.nextafter(8, 0)])) == 0b0_10001_1111111111


@pytest.mark.parametrize("digits", [2, 4])
def test_number_tokens_round_as_printf_does(digits):
    rng, numbers = np.random.default_rng(0), Numbers(digits, 100)
    ties = [float(f"{rng.integers(10 ** (digits - 1), 10**digits)}5e{e}") for e in range(-90, 90)]
    powers = 10.0 ** np.arange(-90, 90)
    values = np.r_[ties, powers, np.nextafter(powers, 0), rng.normal(size=180) * powers]
    for value, ids in zip(values, numbers.ids(values), strict=True):
        sign, mantissa, power = (numbers.words[i] for i in ids)
        assert float(sign + mantissa[1:] + power) == float(f"{value:.{digits - 1}e}")


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize("name", END_BIAS)
def test_beams_match(contract, name, cached):
    for beam in contract(name)["tiny"]["beams"]:
        network = tiny(contract, name, beam["end_bias"])
        memory, steps = first_memory(contract, network), beam.get("max_len", 60) - 1
        found = beam_search(
            network, memory, beam["beam_size"], steps, hasty=name == "e2e", cached=cached
        )
        assert [tokens for _, tokens in found] == [h["tokens"] for h in beam["hypotheses"]]
        close([score for score, _ in found], [h["score"] for h in beam["hypotheses"]])


def test_greedy_sequences_match(contract):
    network, greedy = tiny(contract, "symbolicgpt"), contract("symbolicgpt")["tiny"]["greedy"]
    assert greedy["steps"] > network.positions  # so the window slides
    found = sample(network, first_memory(contract, network), [0], greedy["steps"], None)
    assert found == [greedy["tokens"]]
    network, greedy = tiny(contract, "e2e"), contract("e2e")["tiny"]["greedy"]
    found = sample(network, first_memory(contract, network), [0], greedy["max_len"] - 2, None)
    assert [*found[0], network.end] == greedy["tokens"]


def test_the_nucleus_matches_and_draws_follow_it(contract):
    spec, network = contract("symbolicgpt")["tiny"], tiny(contract, "symbolicgpt")
    kept = nucleus(torch.tensor(spec["cases"][0]["logits"][:4]).softmax(-1), 0.7)
    assert [row.nonzero()[:, 0].tolist() for row in kept] == spec["nucleus"]["kept"]
    generator, memory = torch.Generator().manual_seed(0), first_memory(contract, network)
    drawn = sample(network, memory, [1.0] * 4000, 1, generator, top_p=0.7)
    shares = np.bincount([[*tokens, network.end][1] for tokens in drawn], minlength=54) / 4000
    assert ((shares > 0) == (kept[0] > 0).numpy()).all()
    np.testing.assert_allclose(shares, kept[0] / kept[0].sum(), atol=0.02)


@each
@torch.no_grad()
def test_the_cache_changes_nothing(name):
    from red_bench.systems.neural.presets import PRESETS

    torch.manual_seed(0)
    network = NETWORKS[name].of(**PRESETS["smoke"][name].sizes).eval()
    X = np.random.default_rng(0).normal(size=(9, 2))
    memory, cache = network.read(X, X.prod(1)), Cache()
    tokens = torch.full((4, 1), network.start)
    for _ in range(12):
        close(network.next_logits(tokens, memory, cache), network.next_logits(tokens, memory, None))
        parents = torch.randint(4, (4,))
        tokens = torch.cat([tokens[parents], torch.randint(12, (4, 1))], 1)
        cache.select(parents)
    draws = [
        sample(network, memory, [30.0] * 20, 30, torch.Generator().manual_seed(1), cached=cached)
        for cached in (True, False)
    ]
    assert draws[0] == draws[1]
    assert len({len(tokens) for tokens in draws[0]}) > 1


def test_attention_in_bfloat16_agrees_with_torchs():
    qkv = torch.randn(3, 2, 6, 8, generator=torch.Generator().manual_seed(0))
    mask = torch.ones(6, 6, dtype=torch.bool).tril()
    assert torch.allclose(
        attend(*qkv.bfloat16(), 2, mask).float(), attend(*qkv, 2, mask), atol=0.03
    )

"""Beam search and sampling. All sequences for one prompt advance as one batch."""

import torch
from torch import Tensor

from red_bench.systems.neural.network import Cache, Network


def beam_search(
    network: Network,
    memory: Tensor,
    width: int,
    steps: int,
    *,
    length_penalty: float = 1.0,
    hasty: bool = False,
    cached: bool = True,
) -> list[tuple[float, list[int]]]:
    """The best finished sequences with their scores, best first, without their end token.

    A score is the log probability over `length ** length_penalty`. The search ends when no live
    sequence can overtake those finished or, if `hasty`, as soon as `width` are.
    """
    tokens, sums = torch.tensor([[network.start]], device=memory.device), torch.zeros(1)
    cache = Cache() if cached else None
    finished: list[tuple[float, list[int]]] = []
    for length in range(1, steps + 1):
        logits = network.next_logits(tokens, memory, cache).cpu()
        totals = (sums[:, None] + logits.log_softmax(-1)).flatten()
        best, places = totals.topk(min(2 * width, len(totals)))
        live: list[tuple[float, int, int]] = []
        for total, place in zip(best.tolist(), places.tolist(), strict=True):
            parent, token = divmod(place, logits.shape[1])
            if token == network.end or length == steps:
                finished.append((total / length**length_penalty, tokens[parent].tolist()))
            else:
                live.append((total, parent, token))
            if len(live) == width:
                break
        finished = sorted(finished, key=lambda pair: -pair[0])[:width]
        full = len(finished) == width
        if not live or (full and (hasty or live[0][0] / steps**length_penalty < finished[-1][0])):
            break
        sums, parents, chosen = (torch.tensor(column) for column in zip(*live, strict=True))
        parents = parents.to(tokens.device)
        tokens = torch.cat([tokens[parents], chosen[:, None].to(tokens.device)], 1)
        if cache:
            cache.select(parents)
    return finished


def nucleus(probabilities: Tensor, top_p: float) -> Tensor:
    """Zero for all but the likeliest tokens, up to the first that takes their sum past `top_p`."""
    ranked, order = probabilities.sort(-1, descending=True)
    return probabilities.scatter(-1, order, ranked * (ranked.cumsum(-1) - ranked <= top_p))


def sample(
    network: Network,
    memory: Tensor,
    temperatures: list[float],
    steps: int,
    generator: torch.Generator,
    *,
    top_p: float = 1.0,
    cached: bool = True,
) -> list[list[int]]:
    """One sequence per temperature, of at most `steps` new tokens, without its end token.

    At temperature 0 the likeliest token is taken. Draws are made on the CPU, whatever the device.
    """
    tokens = torch.full((len(temperatures), 1), network.start, device=memory.device)
    heat, live = torch.tensor(temperatures)[:, None], torch.arange(len(temperatures))
    cache = Cache() if cached else None
    sequences = [[network.start] for _ in temperatures]
    for _ in range(steps):
        logits = network.next_logits(tokens, memory, cache).cpu()
        logits = logits - logits.amax(-1, keepdim=True)
        probabilities = (logits / heat[live].clamp(min=1e-30)).softmax(-1)
        running = (nucleus(probabilities, top_p) if top_p < 1 else probabilities).cumsum(-1)
        draws = (1 - torch.rand(len(live), 1, generator=generator)) * running[:, -1:]
        chosen = (running < draws).sum(-1)
        going = (chosen != network.end).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(live):
            live, chosen, going = live[going], chosen[going], going.to(tokens.device)
            tokens = tokens[going]
            if cache:
                cache.select(going)
        for sequence, token in zip(live.tolist(), chosen.tolist(), strict=True):
            sequences[sequence].append(token)
        tokens = torch.cat([tokens, chosen[:, None].to(tokens.device)], 1)
    return sequences

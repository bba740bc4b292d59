"""Batches of training examples, a chunk at a time. A chunk depends on its number and seed alone."""

from dataclasses import dataclass
from random import Random

import numpy as np
import torch

from red_bench.problem import Array
from red_bench.seeds import rng_for, seed_for
from red_bench.systems.neural.network import Network
from red_bench.systems.neural.presets import Plan
from red_bench.systems.neural.recipes import RECIPES

PADDING = -1
_GROUP = 4  # batches that share out their examples by length, to save padding


@dataclass
class Chunks(torch.utils.data.Dataset):
    """`chunks[i]` holds the features and the tokens of `batches` batches, stacked."""

    network: Network
    plan: Plan
    batches: int
    seed: int

    def __getitem__(self, index: int) -> tuple[Array, Array]:
        random, rng = Random(seed_for(self.seed, index)), rng_for(self.seed, index, "tables")
        features, tokens = self._examples(self.plan.rows[index % len(self.plan.rows)], random, rng)
        order = rng.permutation(len(tokens))
        lengths = (tokens[order] != PADDING).sum(1)
        order = order[
            np.lexsort([lengths, np.arange(len(order)) // (_GROUP * self.plan.batch_size)])
        ]
        order = order.reshape(self.batches, self.plan.batch_size)
        return features[order], tokens[order]

    @np.errstate(all="ignore")
    def _examples(self, rows: int, random: Random, rng: np.random.Generator) -> tuple[Array, Array]:
        recipe, count = (
            RECIPES[self.network.name](self.network),
            self.batches * self.plan.batch_size,
        )
        tokens = np.full((count, self.plan.length), PADDING, np.int16)
        by_width: dict[int, list[tuple[Array, Array]]] = {}
        inputs: dict[int, list[Array]] = {}
        done = 0
        while done < count:
            if (skeleton := recipe.skeleton(random)) is None:
                continue
            words, columns = recipe.words(skeleton), skeleton.columns
            if len(words) + 2 > self.plan.length or not all(word in recipe.ids for word in words):
                continue
            if not inputs.get(columns):
                inputs[columns] = np.split(
                    recipe.inputs(32 * self.plan.tables, rows, columns, rng), 32
                )
            tables, values = recipe.tables(skeleton, inputs[columns].pop(), rng)
            y = tables[..., -1]
            usable = np.flatnonzero(np.ptp(y, axis=1) > 1e-3 * np.abs(y).max(1))[: count - done]
            if len(usable):
                places = done + np.arange(len(usable))
                tokens[places, : len(words) + 2] = recipe.tokens(words, values[usable])
                by_width.setdefault(columns, []).append((places, tables[usable]))
                done += len(usable)

        # Tables of one width are encoded together.
        parts = [map(np.concatenate, zip(*found, strict=True)) for found in by_width.values()]
        places, tables = zip(*parts, strict=True)
        features = np.concatenate([self.network.features(t[..., :-1], t[..., -1]) for t in tables])
        return features, tokens[np.concatenate(places)]

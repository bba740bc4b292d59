"""Trees whose nodes are open or frozen, and the random changes that respect that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from red_bench.expr import OPERATORS
from red_bench.systems.gp.prefix import Token

T = TypeVar("T")


class Node(NamedTuple):
    token: Token
    frozen: bool = False

    @property
    def arity(self) -> int:
        return OPERATORS[self.token].arity if isinstance(self.token, str) else 0

    @property
    def is_parameter(self) -> bool:
        return isinstance(self.token, float) and not self.frozen


#: Nodes in prefix order.
Tree = tuple[Node, ...]
CONSTANT = Node(1.0)


def _end(tree: Tree, at: int) -> int:
    missing = 1
    while missing:
        missing, at = missing + tree[at].arity - 1, at + 1
    return at


def _subtree(tree: Tree, at: int) -> Tree:
    return tree[at : _end(tree, at)]


def _graft(tree: Tree, at: int, new: Tree) -> Tree:
    return tree[:at] + new + tree[_end(tree, at) :]


def _open(tree: Tree) -> list[int]:
    return [at for at, node in enumerate(tree) if not node.frozen]


@dataclass(frozen=True)
class Variation:
    """The changes of one stage, in which a new leaf is a constant or the stage's own variable."""

    operators: Sequence[str]
    variable: int
    rng: np.random.Generator

    def first_trees(self) -> list[Tree]:
        return [self._with_leaves(symbol) for symbol in self._symbols()]

    def cross(self, a: Tree, b: Tree) -> tuple[Tree, Tree]:
        if not (_open(a) and _open(b)):
            return a, b
        i, j = self._any(_open(a)), self._any(_open(b))
        return _graft(a, i, _subtree(b, j)), _graft(b, j, _subtree(a, i))

    def mutate(self, tree: Tree) -> Tree:
        """A changed tree, or the very same if no node qualifies for the change that was drawn."""
        change, places = self._any(
            [
                (self._grow, [at for at in _open(tree) if not tree[at].arity]),
                (self._replace, _open(tree)),
                (self._insert, list(range(len(tree)))),
                (self._shrink, _open(tree)),
            ]
        )
        return change(tree, self._any(places)) if places else tree

    def _grow(self, tree: Tree, at: int) -> Tree:
        return _graft(tree, at, self._with_leaves(self._any(self._symbols())))

    def _replace(self, tree: Tree, at: int) -> Tree:
        alike = [symbol for symbol in self._symbols() if symbol.arity == tree[at].arity]
        return (*tree[:at], self._any(alike), *tree[at + 1 :])

    def _insert(self, tree: Tree, at: int) -> Tree:
        operator, *leaves = self._with_leaves(Node(self._any(self.operators)))
        side = self._any(range(len(leaves)))
        return _graft(
            tree, at, (operator, *leaves[:side], *_subtree(tree, at), *leaves[side + 1 :])
        )

    def _shrink(self, tree: Tree, at: int) -> Tree:
        if not tree[at].arity:
            return self._replace(tree, at)
        child = self._any([at + 1, _end(tree, at + 1)][: tree[at].arity])
        return _graft(tree, at, _subtree(tree, child))

    def _leaves(self) -> list[Node]:
        return [Node(self.variable), CONSTANT]

    def _symbols(self) -> list[Node]:
        return [*map(Node, self.operators), *self._leaves()]

    def _with_leaves(self, symbol: Node) -> Tree:
        return (symbol, *[self._any(self._leaves()) for _ in range(symbol.arity)])

    def _any(self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

"""The stages and generations of CVGP."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Ge, Interval, MinLen

from red_bench.expr import OPERATORS, Expr, simplify
from red_bench.methods.base import Context, Method
from red_bench.methods.cvgp.variation import Variation

if TYPE_CHECKING:
    from red_bench.methods.cvgp.trials import Scored, Trials

    OperatorName = str
else:
    OperatorName = Literal[tuple(OPERATORS)]

Count = Annotated[int, Ge(1)]
Chance = Annotated[float, Interval(ge=0, le=1)]
_OPERATORS = ("add", "sub", "mul", "div", "sin", "cos", "pinv", "ppow", "exp")


class CVGP(Method):
    """Genetic programming that frees one variable at a time. It experiments on the true formula."""

    needs = ()
    needs_truth = True
    needs_system = False

    #: Of all stages together.
    generations: Count = 30
    population_size: Count = 25
    hall_of_fame: Count = 10
    tournament_size: Count = 3
    p_crossover: Chance = 0.5
    p_mutation: Chance = 0.5
    trials: Count = 5
    #: Per trial.
    rows: Count = 256
    #: The MSE that every trial must reach for a tree to be frozen.
    error_threshold: Annotated[float, Ge(0)] = 0.001
    #: The standard deviation across trials up to which a constant is frozen with it.
    constant_threshold: Annotated[float, Ge(0)] = 0.01
    operators: Annotated[tuple[OperatorName, ...], MinLen(1)] = _OPERATORS

    def warm_up(self) -> None:
        from red_bench.expr.constants import warm_up

        warm_up()

    def propose(self, context: Context) -> Iterator[Expr]:
        from red_bench.methods.cvgp.trials import Trials

        assert context.truth is not None
        rng, stages = context.rng("cvgp"), len(context.truth.names)
        trees = Variation(self.operators, 0, rng).first_trees()
        for stage in range(stages):
            last = stage == stages - 1  # nothing is held, so one large trial does
            number, rows = (1, self.trials * self.rows) if last else (self.trials, self.rows)
            trials = Trials(context.truth, stage + 1, number, rows, rng)
            variation = Variation(self.operators, stage, rng)
            population = [trials.score(tree) for tree in trees]
            share, remainder = divmod(self.generations, stages)
            for _ in range(share + remainder * (stage == 0)):
                if not context.out_of_time():
                    population = self._generation(population, variation, trials)
            trees = [s.freeze(self.error_threshold, self.constant_threshold) for s in population]
        yield simplify(min(population, key=lambda scored: scored.rank()).expr())

    def _generation(
        self, population: list["Scored"], variation: Variation, trials: "Trials"
    ) -> list["Scored"]:
        """The children of tournament winners, and the hall of fame: the best so far."""
        rng, ranked = variation.rng, sorted(population, key=lambda scored: scored.rank())
        places = rng.integers(len(ranked), size=(self.population_size, self.tournament_size))
        parents = [ranked[place] for place in places.min(axis=1)]
        trees = [parent.tree for parent in parents]
        for i in range(1, len(trees), 2):
            if rng.random() < self.p_crossover:
                trees[i - 1], trees[i] = variation.cross(trees[i - 1], trees[i])
        trees = [variation.mutate(t) if rng.random() < self.p_mutation else t for t in trees]
        children = [
            parent if tree is parent.tree else trials.score(tree)
            for parent, tree in zip(parents, trees, strict=True)
        ]
        return children + ranked[: self.hall_of_fame]

"""scikit-learn's regressors, to compare the equation discovery systems with."""

import warnings
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt

from red_bench.problem import Array, Problem
from red_bench.systems.base import Baseline


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    size: int

    def predict(self, X: Array) -> Array:
        return self.estimator.predict(X)


class _Estimator(Baseline):
    #: Whether the estimator sees inputs of mean 0 and variance 1.
    standardised: ClassVar[bool] = False

    def build(self, seed: int) -> Any:
        raise NotImplementedError

    def size(self, estimator: Any) -> int:
        return int(np.count_nonzero(estimator.coef_))

    def version(self) -> str:
        return f"scikit-learn {version('scikit-learn')}"

    def warm_up(self) -> None:
        X = np.random.default_rng(0).random((12, 2))
        self.fit(Problem(X, X.sum(axis=1)), 0)

    def fit(self, problem: Problem, seed: int) -> Fitted:
        from sklearn.dummy import DummyRegressor
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        if problem.y.min() == problem.y.max():
            return Fitted(DummyRegressor().fit(problem.X, problem.y), 0)
        estimator = self.build(seed)
        pipeline = make_pipeline(StandardScaler(), estimator) if self.standardised else estimator
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the iterations are a budget
            pipeline.fit(problem.X, problem.y)
        return Fitted(pipeline, self.size(estimator))


class Ridge(_Estimator):
    """Linear regression with an l2 penalty, chosen by leaving one row out."""

    def build(self, seed: int) -> Any:
        from sklearn.linear_model import RidgeCV

        return RidgeCV()


class Lars(_Estimator):
    """The Lasso by least angle regression, on standardised inputs."""

    standardised = True

    def build(self, seed: int) -> Any:
        from sklearn.linear_model import LassoLarsCV

        return LassoLarsCV(cv=3)


class Lasso(_Estimator):
    """Linear regression with an l1 penalty, chosen on three folds."""

    def build(self, seed: int) -> Any:
        from sklearn.linear_model import LassoCV

        return LassoCV(cv=3)


class ElasticNet(_Estimator):
    """Linear regression with l1 and l2 penalties, chosen on three folds."""

    def build(self, seed: int) -> Any:
        from sklearn.linear_model import ElasticNetCV

        return ElasticNetCV(cv=3)


class MLP(_Estimator):
    """A neural network with one hidden layer. Its size is its number of weights."""

    standardised = True

    units: Annotated[int, Ge(1)] = 50
    #: The steps of L-BFGS.
    iterations: Annotated[int, Ge(1)] = 200
    #: The l2 penalty, for a standardised target.
    penalty: Annotated[float, Ge(0)] = 0.1

    def build(self, seed: int) -> Any:
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.neural_network import MLPRegressor
        from sklearn.preprocessing import StandardScaler

        network = MLPRegressor(
            hidden_layer_sizes=(self.units,),
            solver="lbfgs",
            alpha=self.penalty,
            max_iter=self.iterations,
            random_state=seed,
        )
        return TransformedTargetRegressor(network, transformer=StandardScaler())

    def size(self, estimator: Any) -> int:
        return int(sum(map(np.count_nonzero, estimator.regressor_.coefs_)))


class GradientBoosting(_Estimator):
    """Boosted regression trees. Their size is the number of inputs used, summed over trees."""

    trees: Annotated[int, Ge(1)] = 200
    depth: Annotated[int, Ge(1)] = 5
    learning_rate: Annotated[float, Gt(0)] = 0.1
    #: The most inputs that a split chooses from. Of more, it draws this many.
    inputs: Annotated[int, Ge(1)] = 8

    def build(self, seed: int) -> Any:
        from sklearn.ensemble import GradientBoostingRegressor

        return GradientBoostingRegressor(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.learning_rate,
            max_features=self.inputs,
            random_state=seed,
        )

    def size(self, estimator: Any) -> int:
        splits = [tree.tree_.feature for tree in estimator.estimators_.ravel()]
        return sum(len(set(inputs[inputs >= 0])) for inputs in splits)  # a leaf's is negative

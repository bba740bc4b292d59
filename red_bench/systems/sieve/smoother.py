"""Made-up rows between and a little beyond the measured ones, labelled by a smooth model.

A long equation can do anything where there are no rows, such as between the levels of an
experiment. Judged on these rows too, it has to stay near a Gaussian process there, as far as that
process is sure (Rasmussen and Williams, 2006). scikit-learn's would hold rows x rows x columns
numbers for one gradient, and take a minute.
"""

from functools import lru_cache

import numpy as np

from red_bench.problem import Array, Problem
from red_bench.systems.sieve.judge import Judge, spread

_TUNING_ROWS, _LABELLING_ROWS, _MADE_UP_ROWS = 600, 1500, 1200
_WEIGHT = 0.3  # the most that made-up rows weigh in all, beside the real ones
_MARGIN = 0.4  # of a column's range, that made-up rows may lie outside it
_SCATTER = 0.6  # the most, in standard deviations, that they stray from a line through two rows


def _matern(left: Array, right: Array) -> tuple[Array, Array]:
    """The Matérn 5/2 kernel, and minus its derivative by half the squared distance."""
    squares = np.vecdot(left, left)[:, None] + np.vecdot(right, right) - 2 * left @ right.T
    distance = np.sqrt(np.maximum(squares, 0))
    decay = np.exp(-distance)
    return (1 + distance + distance**2 / 3) * decay, (1 + distance) * decay / 3


def _linear(left: Array, right: Array) -> Array:
    return 1 + left @ right.T / left.shape[1]


def _noisiness(rows: Problem) -> Array:
    return np.ones(len(rows)) if rows.weights is None else 1 / rows.weights


def _tuned(rows: Problem) -> tuple[Array, Array]:
    """The likeliest scale for each column, and the variances of curve, plane and noise."""
    from scipy.linalg import lapack
    from scipy.optimize import minimize

    columns, plane, noisiness = rows.X.shape[1], _linear(rows.X, rows.X), _noisiness(rows)
    prior = np.append(np.full(columns, -np.log(columns) / 2), [0.0, -1.0, -3.0])

    def surprise(logs: Array) -> tuple[float, Array]:
        scaled, sizes = rows.X * np.exp(logs[:columns]), np.exp(logs[columns:])
        curve, slope = _matern(scaled, scaled)
        parts = sizes[0] * curve, sizes[1] * plane, np.diag(sizes[2] * noisiness)
        root = lapack.dpotrf(sum(parts), lower=True)[0]
        inverse = lapack.dpotri(root, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        pull = inverse @ rows.y
        change = inverse - np.outer(pull, pull)
        slope *= sizes[0] * change
        by_scale = np.vecdot(scaled.T, (slope @ scaled).T) - slope.sum(axis=1) @ scaled**2
        gradient = np.append(by_scale, [np.vdot(change, part) / 2 for part in parts])
        value = rows.y @ pull / 2 + np.log(np.diag(root)).sum() + np.square(logs - prior).sum() / 8
        return value, gradient + (logs - prior) / 4

    bounds = [(-12, 6)] * len(prior)
    found = minimize(surprise, prior, jac=True, bounds=bounds, options={"maxfun": 30})
    return np.exp(found.x[:columns]), np.exp(found.x[columns:])


def _predicted(rows: Problem, X: Array) -> tuple[Array, Array]:
    """The mean at X, and what each is worth, in measured rows. All are in standard units."""
    from scipy.linalg import lapack, solve_triangular

    scales, (curve, plane, noise) = _tuned(spread(rows, _TUNING_ROWS))
    rows = spread(rows, _LABELLING_ROWS)

    def covariance(other: Array) -> Array:
        return curve * _matern(rows.X * scales, other * scales)[0] + plane * _linear(rows.X, other)

    root = lapack.dpotrf(covariance(rows.X) + np.diag(noise * _noisiness(rows)), lower=True)[0]
    known = solve_triangular(root, np.c_[rows.y, covariance(X)], lower=True, check_finite=False).T
    doubt = curve + plane * (1 + np.mean(X**2, axis=1)) - np.vecdot(known[1:], known[1:])
    # The power softens the doubt, since an equation's own error is above the noise too.
    return known[1:] @ known[0], (noise / (noise + np.maximum(doubt, 0))) ** 0.7


def _nearby(X: Array, count: int) -> Array:
    """Rows near lines through two of X; in a quarter of them, one column may have any value.

    No column changes its sign or comes much nearer to 0.
    """
    rng = np.random.default_rng(0)
    first, second = X[rng.integers(len(X), size=(2, count))]
    rows = first + (second - first) * rng.uniform(-0.5, 0.5, (count, 1))
    rows += rng.uniform(0, _SCATTER, (count, 1)) * rng.normal(0, X.std(axis=0), rows.shape)
    low, high, margin = X.min(axis=0), X.max(axis=0), _MARGIN * np.ptp(X, axis=0)
    least = np.where(low >= 0, np.maximum(low - margin, 0.7 * low), low - margin)
    most = np.where(high <= 0, np.minimum(high + margin, 0.7 * high), high + margin)
    far = np.arange(count // 4)
    column = far % X.shape[1]
    rows[far, column] = rng.uniform(least[column], most[column])
    return rows.clip(least, most)


@lru_cache(maxsize=2)  # a search, its edits and the pick all ask for the same
def _made_up(table: bytes, rows: int) -> Problem:
    columns = np.frombuffer(table).reshape(rows, -1)
    real = Problem(columns[:, :-2], columns[:, -2], columns[:, -1])
    X = _nearby(real.X, min(5 * rows, _MADE_UP_ROWS))
    centre, width = real.X.mean(axis=0), real.X.std(axis=0)
    width[np.ptp(real.X, axis=0) == 0] = np.inf
    level, height = np.average(real.y, weights=real.weights), np.sqrt(real.variance())
    standard = Problem((real.X - centre) / width, (real.y - level) / height, real.weights)
    mean, worth = _predicted(standard, (X - centre) / width)
    made_up = Problem(X, level + height * mean, _WEIGHT * worth * rows / len(X))
    return made_up.take(np.isfinite(mean * worth))


def padded(judge: Judge) -> Judge:
    """A judge of made-up rows too."""
    weights = judge.rows * judge.scale**2
    made_up = _made_up(np.column_stack([judge.X, judge.y, weights]).tobytes(), len(weights))
    wider = judge.on(Problem(judge.X, judge.y, weights).join(made_up))
    wider.real, wider.rows = judge.real, judge.rows  # they are no further evidence
    return wider

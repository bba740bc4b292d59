"""Levenberg-Marquardt on a flat program, with exact derivatives by reverse accumulation.

Slots hold, in order: the columns of X that the program reads, its parameters, its fixed numbers
and its steps' results. Rows are taken a block at a time, so memory does not grow with them.
"""

from typing import NamedTuple

import numpy as np

from red_bench.compiled import kernel
from red_bench.expr.kernels import apply, pull
from red_bench.problem import Array

BLOCK = 256


class Program(NamedTuple):
    columns: Array  # of X, one per input slot
    numbers: Array
    forward: Array  # rows of (code, a, b, out)
    backward: Array  # rows of (slope code, a, b, out, child)
    result: int


@kernel(fastmath={"reassoc", "contract"}, _nrt=False)
def _dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@kernel(_nrt=False)
def _fill(row: Array, value: float, n: int) -> None:
    for i in range(n):
        row[i] = value


@kernel(_nrt=False)
def sweep(
    program: Program,
    X: Array,
    y: Array,
    scale: Array,
    at: Array,
    work: Array,
    normal: Array,
    limit: float,
) -> float:
    """The sum of squares of `scale * (y - program)` at parameters `at`, or inf from `limit` up.

    `normal` receives the lower triangle of JᵀJ, with Jᵀr as a last row. A derivative that is not
    finite counts as 0.
    """
    values, slopes, errors = work[0], work[1], work[2, 0]
    first, count, width = len(program.columns), len(at), min(BLOCK, len(y))
    for j in range(count):
        _fill(values[first + j], at[j], width)
    for j in range(len(program.numbers)):
        _fill(values[first + count + j], program.numbers[j], width)
    for j in range(count + 1):
        _fill(normal[j], 0.0, count)
    squares = 0.0
    for start in range(0, len(y), BLOCK):
        n = min(BLOCK, len(y) - start)
        for j in range(first):
            for i in range(n):
                values[j, i] = X[start + i, program.columns[j]]
        for step in program.forward:
            apply(step[0], values, step[1], step[2], step[3], n)
        for i in range(n):
            errors[i] = scale[start + i] * (y[start + i] - values[program.result, i])
        squares += _dot(errors, errors, n)
        if not squares < limit:
            return np.inf
        for j in range(first, len(slopes)):
            _fill(slopes[j], 0.0, n)
        for i in range(n):
            slopes[program.result, i] = scale[start + i]
        for step in program.backward:
            pull(step[0], values, slopes, step[1], step[2], step[3], step[4], n)
        for j in range(count):
            column = slopes[first + j]
            for i in range(n):
                column[i] = column[i] if np.isfinite(column[i]) else 0.0
            normal[count, j] += _dot(column, errors, n)
            for k in range(j + 1):
                normal[j, k] += _dot(column, slopes[first + k], n)
    return squares


@kernel(_nrt=False)
def _damped_step(normal: Array, damping: float, lower: Array, step: Array) -> float:
    """Solve (JᵀJ + damping·diag) step = Jᵀr by Cholesky. Returns the predicted fall in squares."""
    count = len(step)
    for j in range(count + 1):
        for k in range(min(j + 1, count)):
            rest = normal[j, k] - _dot(lower[j], lower[k], k)
            if j == k:
                rest += damping * normal[j, j]
                lower[j, j] = np.sqrt(rest) if 0 < rest < np.inf else np.inf  # inf: stays put
            else:
                lower[j, k] = rest / lower[k, k] if lower[k, k] < np.inf else 0.0
    fall = 0.0
    for j in range(count - 1, -1, -1):
        rest = lower[count, j]
        for k in range(j + 1, count):
            rest -= lower[k, j] * step[k]
        step[j] = rest / lower[j, j]
        if step[j] != 0:
            fall += step[j] * (normal[count, j] + damping * normal[j, j] * step[j])
    return fall


@kernel
def minimise(
    program: Program,
    X: Array,
    y: Array,
    scale: Array,
    at: Array,
    work: Array,
    evaluations: int,
    tolerance: float,
) -> float:
    """Move `at` downhill, in place, and return its sum of squares. It never gets worse.

    Stops when a step is expected to gain less than `tolerance` of the sum.
    """
    count = len(at)
    matrices, vectors = np.empty((3, count + 1, count)), np.empty((2, count))
    normal, tried, lower, step, trial = (
        matrices[0],
        matrices[1],
        matrices[2],
        vectors[0],
        vectors[1],
    )
    best = sweep(program, X, y, scale, at, work, normal, np.inf)
    damping, growth = 1e-4, 2.0
    for _ in range(evaluations - 1 if best < np.inf else 0):
        expected = _damped_step(normal, damping, lower, step)
        moved = False
        for j in range(count):
            trial[j] = at[j] + step[j]
            moved |= abs(step[j]) > 1e-15 * abs(at[j])
        if not (moved and expected > tolerance * best):
            break
        squares = sweep(program, X, y, scale, trial, work, tried, best)
        if squares < best:
            gain = (best - squares) / expected
            damping, growth = max(damping * max(0.1, 1 - (2 * gain - 1) ** 3), 1e-15), 2.0
            best, normal, tried = squares, tried, normal
            for j in range(count):
                at[j] = trial[j]
        else:
            damping, growth = damping * growth, 2 * growth
    return best

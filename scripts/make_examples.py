"""Write datasets/examples/pendulum.csv: simulated periods of a pendulum, timed to about 2 ms."""

import numpy as np
from scipy.special import ellipk

from red_bench.paths import BUNDLED

rng = np.random.default_rng(0)
length = rng.uniform(0.2, 2.0, 60).round(3)  # m
angle = rng.uniform(0.05, 0.8, 60).round(2)  # rad
period = 4 * np.sqrt(length / 9.81) * ellipk(np.sin(angle / 2) ** 2) + rng.normal(0, 0.002, 60)  # s
np.savetxt(
    BUNDLED / "datasets" / "examples" / "pendulum.csv",
    np.column_stack([length, angle, period]),
    fmt=["%.3f", "%.2f", "%.3f"],
    delimiter=",",
    header="length,angle,period",
    comments="",
)

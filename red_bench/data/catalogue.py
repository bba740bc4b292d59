"""The bundled catalogues of formulas: one CSV file each in `datasets/`."""

from functools import cache

from red_bench.data.formula import Formula
from red_bench.paths import bundled_rows


@cache
def catalogue(name: str) -> dict[str, Formula]:
    """The formulas of `datasets/<name>.csv`, by data set name."""
    return {row["name"]: _formula(row) for row in bundled_rows(name)}


def _formula(row: dict[str, str]) -> Formula:
    fields = [variable.split(":") for variable in row["variables"].split()]
    return Formula.parse(row["formula"], {name: (float(a), float(b)) for name, a, b in fields})


def paper_sets() -> dict[str, Formula]:
    """The 53 Feynman sets of the RED paper: those with at most three variables."""
    return {name: f for name, f in catalogue("feynman").items() if len(f.names) <= 3}

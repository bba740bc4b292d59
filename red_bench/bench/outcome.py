"""What a task leaves behind. These are the stored records; `docs/formats.md` describes them."""

from typing import NotRequired, TypedDict

FAILED = ("error", "timeout", "crashed")


class Score(TypedDict):
    """One equation with its errors. An error that is not finite is None."""

    equation: str | None
    train_mse: float | None
    validation_mse: float | None
    test_mse: float | None
    test_nmse: float | None
    operators: int | None
    terms: int
    recovered: bool | None
    #: The rest is only given for a proposal: the work done by then, and whether it was kept.
    seconds: NotRequired[float]
    queries: NotRequired[int]
    kept: NotRequired[bool]


class Outcome(TypedDict):
    status: str
    cause: NotRequired[str]
    candidates: NotRequired[list[Score]]
    queries: NotRequired[int]
    seconds: NotRequired[float]
    #: The rest is only given with status "ok".
    answer: NotRequired[Score]
    srbench: NotRequired[bool | None]
    #: The answer over x0, x1... as the method gave it, for the methods that start from it.
    tree: NotRequired[str]
    #: How the answer came about, as (how, before, after).
    steps: NotRequired[list[list[str]]]
    #: The limits under which a task failed.
    limits: NotRequired[dict[str, float]]

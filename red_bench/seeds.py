"""Seeds and keys that come from what a piece of work is, never from when or where it runs."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """A stable hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def seed_for(*parts: object) -> int:
    """A seed below 2**31, which every library accepts."""
    return int(digest(*parts), 16) % 2**31


def rng_for(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))

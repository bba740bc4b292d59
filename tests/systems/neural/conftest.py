import json
from functools import cache

import pytest


@pytest.fixture(scope="session")
def contract(shared):
    """What the authors' code computes with weights that `neural_files.filled` makes."""
    return cache(lambda name: json.loads((shared / "neural" / f"{name}.json").read_text()))

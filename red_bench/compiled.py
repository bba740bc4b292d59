"""Compilation with numba, cached safely between runs."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from red_bench.paths import PACKAGE, cache_dir


@cache
def _stamp(folder: Path) -> str:
    table = PACKAGE / "expr" / "operators.py"
    paths = sorted({*folder.glob("*.py"), *table.parent.glob("*.py")})
    sources = [text for path in paths if b"@kernel" in (text := path.read_bytes())]
    return hashlib.sha256(b"".join([table.read_bytes(), *sources])).hexdigest()[:16]


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` with NumPy's error model and a cache on disk; use as `@kernel` or `@kernel()`.

    numba notices changes to a kernel's own file only, so a kernel that calls into another file
    would go stale unseen. The cache folder is therefore named by a hash of the operator table and
    of all files with kernels in `expr` and in the kernel's folder.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    config: Any = numba.config
    before = config.CACHE_DIR
    config.CACHE_DIR = str(cache_dir("kernels", _stamp(Path(inspect.getfile(function)).parent)))
    try:
        return numba.njit(cache=True, error_model="numpy", **options)(function)
    finally:
        config.CACHE_DIR = before

"""Control Variable Genetic Programming, after Jiang and Xue (ECML-PKDD 2023)."""

from red_bench.methods.cvgp.method import CVGP

__all__ = ["CVGP"]

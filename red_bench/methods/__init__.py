"""Methods, by name. Each is imported only when it is asked for."""

from red_bench.methods.base import Candidate, Context, Method, Step
from red_bench.registry import Registry

__all__ = ["METHODS", "Candidate", "Context", "Method", "Step"]

METHODS = Registry(
    "method",
    (Method,),
    {
        "classic": "red_bench.methods.classic:Classic",
        "seeded-gplearn": "red_bench.methods.seeded_gplearn:SeededGPLearn",
        "hyper": "red_bench.methods.hyper:Hyper",
        "refit": "red_bench.methods.refit:Refit",
        "permute": "red_bench.methods.permute:Permute",
        "cvgp": "red_bench.methods.cvgp:CVGP",
        "red": "red_bench.methods.red:RED",
        "red-plus": "red_bench.methods.red_plus.method:REDPlus",
    },
)

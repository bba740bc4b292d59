"""Random trees for property tests."""

from hypothesis import strategies as st

from red_bench.expr import OPERATORS, Call, Const, Var

PLAIN = [name for name, op in OPERATORS.items() if not op.plain]


def trees(operators=tuple(OPERATORS), leaves=8):
    """Trees over three columns in which every operator has a variable below it."""
    variable = st.builds(Var, st.integers(0, 2))
    constant = st.builds(
        Const, st.sampled_from([-2.0, -0.7, 0.5, 1.0, 2.0, 3.0, 1.2345678912345e-3])
    )

    def grow(children):
        def apply(name):
            if OPERATORS[name].arity == 1:
                args = st.tuples(children)
            else:
                args = st.tuples(children, children | constant) | st.tuples(constant, children)
            return st.builds(Call, st.just(name), args)

        return st.sampled_from(list(operators)).flatmap(apply)

    return st.recursive(variable, grow, max_leaves=leaves)

import pytest

from red_bench.expr import parse, text
from red_bench.methods import Step
from red_bench.refine.display import short_decimal, told, with_tidy_signs


def story(answer, *pairs):
    steps = [Step(parse(before), parse(after), "search") for before, after in pairs]
    return [(text(step.before), text(step.after)) for step in told(steps, parse(answer))]


def test_a_detour_is_one_step_about_the_part_that_changed():
    steps = ("2*sin(x0)", "3*exp(x0)"), ("3.1*exp(x0)", "4*sin(x0**2)")
    assert story("4*sin(x0**2)", *steps) == [("x0", "x0**2")]


def test_steps_that_do_not_lead_to_the_answer_are_not_told():
    assert story("cos(x0)", ("x0", "sqrt(x0)")) == []


@pytest.mark.parametrize(
    ("value", "error", "short"),
    [(6.6259996, 2e-6, 6.626), (6.62597, 2e-6, 6.62597), (6.6259, 1e-3, 6.6259)],
)
def test_a_decimal_is_shortened_only_beyond_chance(value, error, short):
    assert short_decimal(value, error) == short


def test_signs():
    assert text(with_tidy_signs(parse("x0 + -2*x1/x0 - -3"))) == "x0 - 2*x1/x0 + 3"

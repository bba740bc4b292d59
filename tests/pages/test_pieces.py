from xml.etree import ElementTree

import pytest

from red_bench.expr import parse
from red_bench.pages import csv_cell, render_page, typeset
from red_bench.pages.figures import figure, label, svg

HOSTILE = '<script>alert("$x^$")</script>'


@pytest.mark.parametrize("cell", ["=1+1", "+x", "-x*2", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_a_formula_stays_text(cell):
    assert csv_cell(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-1.5e-3", "+2", "x - 1", ""])
def test_numbers_and_words_stay_as_they_are(cell):
    assert csv_cell(cell) == cell


def test_typeset_equations_are_well_formed_and_hold_names_as_text():
    expr = parse("-x0**2/(3e-9*x1) - sqrt(abs(x0))*where(abs(x1) > 0.001, 1/x1, 0)")
    root = ElementTree.fromstring(typeset(expr, ["lambda", HOSTILE], target="T_0"))
    assert {"λ", HOSTILE, "T"} <= {node.text for node in root.iter("mi")}
    assert len(list(root.iter("mfrac"))) == 2


@pytest.mark.parametrize(
    ("source", "reads"),
    [("(-2)**x0", "(−2)x0"), ("x0 - (x1 - 1)", "x0−(x1−1)"), ("2*3*(-x0)", "2·3(−x0)")],
)
def test_typeset_parentheses(source, reads):
    assert "".join(ElementTree.fromstring(typeset(parse(source))).itertext()) == reads


def test_figures_hold_text_as_text_and_share_no_ids():
    roots = []
    for name in HOSTILE, "温度":
        with figure() as drawing:
            drawing.subplots().set_xlabel(label(name))
            roots.append(ElementTree.fromstring(svg(drawing, name)))
        assert name in "".join(roots[-1].itertext())
    first, second = ({node.get("id") for node in root.iter()} for root in roots)
    assert first & second == {None}


def test_templates_escape(tmp_path):
    template = tmp_path / "page.html"
    template.write_text('{% extends "base.html" %}{% block body %}{{ name }}{% endblock %}')
    assert "<script" not in render_page(template, name=HOSTILE)

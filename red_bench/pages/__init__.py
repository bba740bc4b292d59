"""What all pages share: templates, typeset equations, figures and spreadsheet-safe cells.

Figures need matplotlib, so they are imported on their own, from `red_bench.pages.figures`.
"""

from red_bench.pages.cells import csv_cell
from red_bench.pages.mathml import typeset
from red_bench.pages.templates import render_page

__all__ = ["csv_cell", "render_page", "typeset"]

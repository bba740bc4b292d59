"""Users' tables, as people save them: `read_table(path).dataset(target)`.

`files` turns a file into rows of cells, `layout` finds the header and the data among them,
`numbers` reads the cells, `intruders` takes out totals, and `table` picks columns and rows.
"""

from red_bench.data.tables.files import Format
from red_bench.data.tables.layout import read_table
from red_bench.data.tables.names import match_name, without_unit
from red_bench.data.tables.table import Column, Dataset, Table, name_lines

__all__ = [
    "Column",
    "Dataset",
    "Format",
    "Table",
    "match_name",
    "name_lines",
    "read_table",
    "without_unit",
]

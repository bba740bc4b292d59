"""Finding the table in a sheet: titles, the header, a row of units, the data and totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from red_bench.data.tables.files import HEAD, MAX_CELLS, MAX_COLUMNS, Format, Row, open_sheet
from red_bench.data.tables.intruders import check_one_table, without_totals
from red_bench.data.tables.names import tidy_name
from red_bench.data.tables.numbers import Readings, is_missing, is_number, read_column, spelling
from red_bench.data.tables.table import Column, Table, name_lines
from red_bench.errors import UserError
from red_bench.problem import Array

_TEXT = np.dtypes.StringDType()
_SYMBOL = (
    r"(?:[pnuµμmcdhkMG]?(?:m|g|s|A|K|mol|Hz|N|Pa|J|W|Wh|C|V|F|Ω|[oO]hm|S|T|L|l|M|eV|bar|rad|cal|B)"
    r"|°[CF]?|deg ?[CF]?|%|min|hr?|sec|days?|years?|yr|atm|psi|rpm|pp[mb]|dB|lbs?|ft|in|mph|Å"
    r"|[$€£1]|USD|EUR|a\.?u\.?|units?|counts?|pcs)(?:\^?-?[0-9]|[⁻¹²³]+)?"
)
_UNIT = re.compile(rf"\(.*\)|\[.*\]|{_SYMBOL}(?:[ /*·.]{_SYMBOL})*")


def read_table(path: str | Path, form: Format | None = None) -> Table:
    """Read a CSV, TSV or workbook. Whatever is skipped is named in the table's `notes`."""
    path, form = Path(path), form or Format()
    sheet = open_sheet(path, form)
    rows = (row for row in sheet.rows if "".join(row[1]).strip())
    head = [Row(*row) for row in islice(rows, HEAD)]
    if not head:
        raise UserError(f"{path} is empty")
    if (widest := max(len(row.cells) for row in head)) > MAX_COLUMNS:
        raise UserError(f"{path} has {widest:,} columns; the limit is {MAX_COLUMNS:,}")
    notes = sheet.notes
    header, first = _find_header(path, head, notes)
    width = len(header.cells) if header else max(len(row.cells) for row in head[first:])
    lines, cells = _gather(chain(head[first:], rows), width, sheet.separator)

    typed = [tidy_name(cell) for cell in header.cells] if header else [""] * width
    kept = [i for i in range(width) if typed[i] or np.strings.str_len(cells[i]).any()]
    names = _distinct([typed[i] or f"column {i + 1}" for i in kept], notes) if header else None
    readings = [read_column(cells[i]) for i in kept]
    shown = set().union(*(r.marks for r in readings if 2 * len(r.words) < len(lines)))
    columns = []
    for at, (i, read) in enumerate(zip(kept, readings, strict=True)):
        name = names[at] if names else f"x{at}"
        column = Column(name, i, cells[i], read.point, np.array(read.words, int), read.unit)
        column.unnamed = bool(header) and typed[i] in ("", "Unnamed: 0")
        _choose_mark(column, read, lines, form.decimal, shown, sheet.separator)
        columns.append(column)
    table = Table(str(path), columns, lines, notes, has_header=header is not None)
    check_one_table(table)
    return without_totals(table)


def _find_header(path: Path, head: list[Row], notes: list[str]) -> tuple[Row | None, int]:
    """The header, if there is one, and the index of the first row of data."""
    # 12 kg is a number in a column of such cells, but 2theta above bare numbers is a name.
    bare = {i for row in head[-3:] for i, cell in enumerate(row.cells) if is_number(cell)}
    numbers = [
        {i for i, cell in enumerate(row.cells) if (is_number if i in bare else spelling)(cell)}
        for row in head
    ]
    counts = Counter(chain.from_iterable(numbers[len(head) // 2 :] + numbers[-3:]))
    if not counts:
        raise UserError(f"{path} has no rows of numbers" + " below its header" * (len(head) == 1))
    numeric = {i for i, count in counts.items() if 2 * count > max(counts.values())}
    full = [2 * len(found & numeric) > len(numeric) for found in numbers]
    run = next((i for i in range(len(head)) if all(full[i : i + 3])), len(head))
    first = full.index(True) if True in full and run > len(head) - 3 else run

    def words(at: int) -> int:
        cells = head[at].cells
        return sum(
            not (is_number(cells[i]) or is_missing(cells[i])) for i in numeric if i < len(cells)
        )

    def names(at: int) -> bool:
        """Whether the row could name the numeric columns. An index may go unnamed."""
        filled = sum(bool(cell.strip()) for i, cell in enumerate(head[at].cells) if i in numeric)
        blank_start = not head[at].cells[0].strip()
        return (
            2 * words(at) >= filled > 0
            and words(at) > 0
            and 2 * (filled + blank_start) > len(numeric)
        )

    candidates = [at for at in range(first) if names(at)]
    # A row of data with a word in it is no header, if there is a better one.
    candidates = [at for at in candidates if not numbers[at] & numeric] or candidates[:1]
    if not candidates:
        first = next(at for at, found in enumerate(numbers) if found & numeric)
        _check_no_short_header(head, first)
        if _is_series(head[first:], numeric):
            _skipped(head[:first], "above the header", notes)
            notes.append(f"Took the numbers on line {head[first].line} for the columns' names.")
            return head[first], first + 1
        first += _is_numbering(head[first:])
        _skipped(head[:first], "above the data", notes)
        notes.append("The file has no header, so its columns are called x0, x1 and so on.")
        return None, first
    at = last = candidates[-1]
    while at - 1 in candidates and _is_units(head[at], head[at - 1], numeric):
        at -= 1
    _skipped(head[:at], "above the header", notes)
    _skipped(head[at + 1 : last + 1], "below the header, taken for units", notes)
    return head[at], last + 1


def _is_units(row: Row, above: Row, numeric: set[int]) -> bool:
    own, upper = ([c.strip() for i, c in enumerate(r.cells) if i in numeric] for r in (row, above))
    if len(set(upper) - {""}) < len(numeric) or above.line < row.line - 1:
        return False  # the row above names groups of columns, or is a title
    units = sum(len(c) < 40 and bool(_UNIT.fullmatch(c) or is_missing(c)) for c in own)
    return 2 * units >= len(own) or len(set(own)) < len(own)


def _check_no_short_header(head: list[Row], first: int) -> None:
    """Refuse `x,y` above `1,5,2,5`, which is no title above four columns."""
    above, row = head[first - 1], head[first]
    is_adjacent = above.line == row.line - 1 and not above.cells[0].startswith("#")
    if is_adjacent and 1 < len(above.cells) < len(row.cells) and all(above.cells):
        raise UserError(
            f"line {row.line} has {len(row.cells)} cells, but the header has {len(above.cells)}; "
            "with decimal commas, separate the cells by semicolons"
        )


def _is_series(rows: list[Row], numeric: set[int]) -> bool:
    """Whether the first row is a rising series, such as years, far from all values below it."""
    if len(numeric) < 2 or len(rows) < 3 or max(numeric) >= len(rows[0].cells):
        return False
    tops = []
    for i in sorted(numeric):
        read = (spelling(row.cells[i]) for row in rows if i < len(row.cells))
        values = [np.fmin(each.point, each.comma) for each in read if each]
        if not rows[0].cells[i].strip().isdecimal() or len(values) < 3:
            return False
        low, high = min(values[1:]), max(values[1:])
        if not (low < high and abs(values[0] - np.clip(values[0], low, high)) > 2 * (high - low)):
            return False
        tops.append(values[0])
    return bool((np.diff(tops) > 0).all())


def _is_numbering(rows: list[Row]) -> bool:
    """Whether the first row is the 0, 1, 2... that pandas writes for columns without names."""
    top = [cell for cell in rows[0].cells if cell]
    whole = [all(cell.isdigit() for cell in row.cells) for row in rows[1:]]
    return (
        len(top) > 1 and top == [str(i) for i in range(len(top))] and whole != [] and not any(whole)
    )


def _skipped(rows: list[Row], where: str, notes: list[str]) -> None:
    if rows:
        notes.append(f"Skipped {name_lines([row.line for row in rows])} {where}.")


def _distinct(names: list[str], notes: list[str]) -> list[str]:
    result: list[str] = []
    for name in names:
        new, count = name, 1
        while new in result or (count > 1 and new in names):
            count += 1
            new = f"{name} #{count}"
        if new != name:
            notes.append(f"Another column is also called {name!r}; it is {new!r} here.")
        result.append(new)
    return result


def _gather(
    rows: Iterable[tuple[int, list[str]]], width: int, separator: str
) -> tuple[Array, list[Array]]:
    """Line numbers and one array of strings per column, which is far smaller than lists."""
    lines: list[int] = []

    def fitted() -> Iterator[list[str]]:
        for line, cells in rows:
            lines.append(line)
            yield cells if len(cells) == width else _fit(line, cells, width, separator)

    stream = fitted()
    blocks: list[Array] = [np.empty((0, width), _TEXT)]
    while block := list(islice(stream, 1 + 100_000 // width)):
        blocks.append(np.array(block, dtype=_TEXT))
        if len(lines) * width > MAX_CELLS:
            raise UserError(f"the table has more than the limit of {MAX_CELLS:,} cells")
    return np.array(lines, int), [np.concatenate([b[:, i] for b in blocks]) for i in range(width)]


def _fit(line: int, cells: list[str], width: int, separator: str) -> list[str]:
    """A row of the wrong length, cut or padded if that cannot put a number in the wrong column."""
    surplus = "".join(cells[width:]).strip()
    if (surplus or (separator == " " and len(cells) < width)) and sum(map(is_number, cells)) > (
        not surplus or width > 1
    ):
        hint = "; put quotes around cells that hold a comma" if separator == "," else ""
        raise UserError(f"line {line} has {len(cells)} cells, but the header has {width}{hint}")
    if surplus or (separator == " " and len(cells) < width):
        return [separator.join(cells)] + [""] * (width - 1)
    return (cells + [""] * width)[:width]


def _choose_mark(
    column: Column, read: Readings, lines: Array, given: str | None, shown: set[str], separator: str
) -> None:
    """Settle cells such as 1,234 by the column's other cells, other columns or the separator."""
    if not len(doubtful := read.doubtful()):
        return
    cell = column.cells[doubtful[0]].strip()
    marks = {given} if given else read.marks or shown
    if not marks:
        # Semicolons are how spreadsheets make room for decimal commas.
        usual = "," if separator == ";" else "."
        has_point = np.abs(read.point[doubtful]) < np.abs(read.comma[doubtful])
        if (has_point == (usual == ".")).all():
            marks = {usual}
    if marks == {","}:
        column.values = read.comma
    elif marks != {"."}:
        a, b = sorted([read.point[doubtful[0]], read.comma[doubtful[0]]], key=abs)
        column.doubt = (
            f"{cell!r} (line {lines[doubtful[0]]}, column {column.name!r}) could mean {a:g} or "
            f"{b:g}; give the file's decimal mark with --decimal point or --decimal comma"
        )

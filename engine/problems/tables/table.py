"""What every format is read into, how its columns are found, and the limits on it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, TypeVar

from engine.errors import UserError

MOST_BYTES = 1 << 30
MOST_ROWS = 1_000_000
MOST_TITLE_ROWS = 50

T = TypeVar("T")
Row = dict[str, Any]
Likelihood = Literal["unlikely", "possible", "likely"]


@dataclass(frozen=True)
class Columns:
    usual: Mapping[str, Sequence[str]]
    """For each role, the names that it goes by. Of several that are present, the first wins."""
    required: Sequence[str]
    named: Mapping[str, str] = field(default_factory=dict)
    """The user's, which replace the usual ones and have to be there."""

    def find(self, header: Sequence[Any]) -> dict[str, int]:
        """Each role's place in the header."""
        names, places = [_folded(name) for name in header], {}
        taken = {_folded(name) for name in self.named.values()}
        for role in self.usual:
            wanted = [_folded(name) for name in self._names(role)]
            for name in wanted:
                if name in names and (role in self.named or name not in taken):
                    places[role] = names.index(name)
                    break
        return places

    def fault(self, header: Sequence[Any]) -> str | None:
        places, names = self.find(header), [_folded(name) for name in header]
        for role in (*self.required, *self.named):
            if role not in places:
                present = ", ".join(str(name).strip()[:30] for name in header[:12] if not is_blank(name))
                advice = "" if role in self.named else f"; name the right one with columns.{role}"
                return (
                    f"there is no column {' or '.join(self._names(role))} among {present or 'none'}{advice}"
                )
        twice = (str(header[place]).strip() for place in places.values() if names.count(names[place]) > 1)
        return next((f"two columns are named {name}" for name in twice), None)

    def _names(self, role: str) -> Sequence[str]:
        return [self.named[role]] if role in self.named else self.usual[role]


@dataclass(frozen=True)
class Table:
    source: str
    rows: list[tuple[int, Row]]
    """Each row's number as its user would find it, and its cells by role."""
    columns: dict[str, str]
    """By role."""
    unused: list[str]
    decimal_commas: Likelihood = "unlikely"
    """Programs write none, spreadsheets may, and those that write semicolons mostly do."""

    def converted(self, convert: Callable[[Row, int], T]) -> list[T]:
        """`convert` also gets the row's rank. Its `ValueError` is reported with the file and the row."""
        results = []
        for rank, (number, row) in enumerate(self.rows, 1):
            try:
                results.append(convert(row, rank))
            except ValueError as error:
                raise UserError(f"{self.source}, row {number}: {error}") from error
        return results


def from_records(source: str, records: Iterable[tuple[int, Any]], columns: Columns) -> Table:
    """For formats in which each row names its own cells."""
    rows, used, names = [], dict[str, str](), dict[str, None]()
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    for number, record in limited(source, records):
        if not isinstance(record, dict):
            raise UserError(f"{source}, row {number}: it is not an object with named fields")
        if all(map(is_blank, record.values())):
            continue
        if (header := tuple(record)) not in layouts:
            layouts[header] = {role: header[place] for role, place in columns.find(header).items()}
            used, names = layouts[header] | used, names | dict.fromkeys(header)
        rows.append((number, {role: record[name] for role, name in layouts[header].items()}))
    read = {name for layout in layouts.values() for name in layout.values()}
    unused = [name for name in names if name not in read]
    if rows and (fault := columns.fault([*dict.fromkeys(used.values()), *unused])):
        raise UserError(f"{source}: {fault}")
    return _checked(Table(source, rows, used, unused))


def from_grid(source: str, grid: Iterable[Sequence[Any]], columns: Columns) -> Table:
    """For formats with a header, which may have a title above it."""
    lines = [line for line in limited(source, enumerate(grid, 1)) if not all(map(is_blank, line[1]))]
    if not lines:
        raise UserError(f"{source} has no rows")
    start = header_place([cells for _, cells in lines[:MOST_TITLE_ROWS]], columns)
    header_number, header = lines[start]
    if fault := columns.fault(header):
        raise UserError(f"{source}, row {header_number}: {fault}")
    places, rows = columns.find(header), []
    titles = {_folded(header[at]) for role, at in places.items() if len(role) > 1}
    width = max(place for place, name in enumerate(header) if not is_blank(name)) + 1
    for number, cells in lines[start + 1 :]:
        if not all(map(is_blank, cells[width:])):
            raise UserError(
                f"{source}, row {number}: it has a cell beyond the header's {width} columns; "
                "a cell that holds the separator has to be in quotes"
            )
        row = {role: cells[at] for role, at in places.items() if at < len(cells)}
        # Files that were joined end to end repeat their header.
        if not all(row.get(role) and _folded(row[role]) in titles for role in columns.required[::-1]):
            rows.append((number, row))
        elif columns.find(cells) != places:
            raise UserError(
                f"{source}, row {number}: it is a second header, with its columns in another order"
            )
    names = [str(name).strip() for name in header]
    unused = [name for at, name in enumerate(names) if at not in places.values() and not is_blank(header[at])]
    return _checked(Table(source, rows, {role: names[at] for role, at in places.items()}, unused, "possible"))


def header_place(top: Sequence[Sequence[Any]], columns: Columns) -> int:
    return max(range(len(top)), key=lambda place: header_likeness(top[place], columns))


def header_likeness(cells: Sequence[Any], columns: Columns) -> tuple[int, bool]:
    """How many of the required columns it names, and whether it is more than a title."""
    found = columns.find(cells)
    return sum(role in found for role in columns.required), sum(not is_blank(cell) for cell in cells) > 1


def is_blank(cell: Any) -> bool:
    """NaN is how pandas writes an empty cell."""
    return cell is None or (not cell.strip() if isinstance(cell, str) else cell != cell)


def text_of(row: Row, role: str) -> str:
    cell = row.get(role)
    if is_blank(cell):
        return ""
    if isinstance(cell, ValueError):
        # A reader's complaint about a cell counts only if the cell is used.
        raise cell
    if isinstance(cell, list | dict | bytes):
        raise ValueError(f"its {role} must be text, not a {type(cell).__name__}")
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        # JSON can spell one, and no tokenizer or database takes it.
        raise ValueError(f"its {role} holds half of a character") from error
    return text.replace("\r\n", "\n").replace("\u00a0", " ").strip()


def too_large(source: str) -> UserError:
    return UserError(f"{source} holds over {MOST_BYTES >> 30} GiB, which is the most that finsd reads")


def too_long(source: str) -> UserError:
    return UserError(f"{source} has over {MOST_ROWS:,} rows, which is the most that finsd reads")


def limited(source: str, rows: Iterable[T]) -> Iterator[T]:
    # A full spreadsheet, empty rows and all, is still within this.
    most = max(MOST_ROWS, 1 << 20)
    if len(taken := list(islice(rows, most + 1))) > most:
        raise too_long(source)
    return iter(taken)


def _checked(table: Table) -> Table:
    if not table.rows:
        raise UserError(f"{table.source} has no rows")
    if len(table.rows) > MOST_ROWS:
        raise too_long(table.source)
    return table


def _folded(name: Any) -> str:
    return "".join(filter(str.isalnum, name[:200].casefold())) if isinstance(name, str) else str(name)

"""Reads a right answer as people type it: `$1,250.00`, `(300)`, `12.5%`, `TRUE`, a letter or a few words."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from engine.problems.problem import Answer
from engine.problems.tables.table import Likelihood

DecimalMark = Literal["auto", "point", "comma"]

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|JPY|CAD|AUD|CHF|CNY|INR)"
_AMOUNT = re.compile(
    rf"(?P<before>(?:[-+(]|{_CURRENCY}| ){{0,6}})(?P<digits>[\d.,]*\d(?:[ ']\d{{3}})*[\d.,]*)"
    rf"(?P<exponent>[eE][-+]?\d{{1,3}})?(?P<after>(?:[-)%]|{_CURRENCY}| ){{0,6}})",
    re.ASCII,
)
_SIGNS = {"": 1, "+|": 1, "-|": -1, "|-": -1, "(|)": -1}
_SYMBOLS = str.maketrans(
    dict.fromkeys("\u2212\u2013", "-") | dict.fromkeys("\u00a0\u2009\u202f", " ") | {"’": "'"}
)
_WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d\d(?=,))*(?:,\d{3})+)(?:\.\d*)?")
_SWAPPED = str.maketrans(".,", ",.")
_NO_ANSWER = re.compile(
    r"#[A-Z/0]+[!?]|#?N/A|<NA>|Err:\d+|=[A-Z\d(].*|NaN|NULL|-+|-?inf(?:inity)?", re.IGNORECASE
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY} *-|- *{_CURRENCY}")
_BARE = re.compile(r"[-(]?\d+,\d+\)?")
_LONGEST_AMOUNT = 60
_ADVICE = "set data.decimal to point or comma"


@dataclass(frozen=True)
class Truths:
    """Whether a comma is a decimal mark shows only in a file's answers as a whole."""

    mark: DecimalMark
    examples: dict[str, tuple[int, str]]
    """For each mark, the first row that can only be read with it."""
    commas: Likelihood

    @classmethod
    def among(cls, cells: Iterable[tuple[int, Any]], mark: DecimalMark, commas: Likelihood) -> "Truths":
        examples: dict[str, tuple[int, str]] = {}
        for number, cell in cells:
            if (
                isinstance(cell, str)
                and ("," in cell or "." in cell)
                and len(readings := _readings(cell)) == 1
            ):
                examples.setdefault(next(iter(readings)), (number, cell.strip()))
        return cls(mark, examples, commas)

    def read(self, cell: Any) -> Answer:
        if isinstance(cell, bool):
            return cell
        if isinstance(cell, int | float | Decimal):
            return _number(Decimal(str(cell)))
        if not isinstance(cell, str):
            raise ValueError(f"its answer must be a number, a boolean or text, not a {type(cell).__name__}")
        if _NO_ANSWER.fullmatch(cell):
            raise ValueError(f"its answer is {cell}, which is a placeholder or a formula")
        if cell.lower() in ("true", "false"):
            return cell.lower() == "true"
        if _ACCOUNTING_ZERO.fullmatch(cell):
            return 0
        amount = self._chosen(cell, _readings(cell))
        return cell if amount is None else _number(amount)

    def _chosen(self, cell: str, readings: dict[str, Decimal]) -> Decimal | None:
        if self.mark == "comma" and list(readings) == ["point"]:
            raise ValueError(f"its answer {cell} has a decimal point, and data.decimal is comma")
        if self.mark != "auto":
            return readings.get(self.mark)
        if len(set(readings.values())) == 2 and (reason := self._doubt(cell)):
            both = " or ".join(str(_number(value)) for value in readings.values())
            raise ValueError(f"its answer {cell} could be {both}, since {reason}; {_ADVICE}")
        if list(readings) == ["comma"] and "point" in self.examples:
            number, other = self.examples["point"]
            raise ValueError(
                f"its answer {cell} has a decimal comma, and row {number} has {other}; {_ADVICE}"
            )
        may_be_a_pair = self.commas == "unlikely" or (self.commas == "possible" and cell.startswith("("))
        if list(readings) == ["comma"] and may_be_a_pair and _BARE.fullmatch(cell):
            raise ValueError(f"its answer {cell} could be one number or two; {_ADVICE}")
        return next(iter(readings.values()), None)

    def _doubt(self, cell: str) -> str | None:
        if "comma" in self.examples:
            return "row {} has {}".format(*self.examples["comma"])
        if self.commas == "likely" and "point" not in self.examples and not set(cell) & set("$£"):
            return "files with semicolons often have decimal commas"
        return None


def _readings(cell: str) -> dict[str, Decimal]:
    """Its value under each decimal mark with which it is well formed, the point first."""
    amount = _AMOUNT.fullmatch(cell.strip().translate(_SYMBOLS)) if len(cell) <= _LONGEST_AMOUNT else None
    if amount is None:
        return {}
    around = [re.sub(r"[^-+()]", "", amount[side]) for side in ("before", "after")]
    sign, digits = _SIGNS.get("|".join(around) if any(around) else ""), re.sub("[ ']", "", amount["digits"])
    return {
        mark: sign * Decimal(spelled.replace(",", "") + (amount["exponent"] or ""))
        for mark, spelled in (("point", digits), ("comma", digits.translate(_SWAPPED)))
        if sign and _WITH_POINT.fullmatch(spelled)
    }


def _number(value: Decimal) -> int | float:
    """A whole number is an int, so that 5 and 5.00 make one problem."""
    if not math.isfinite(value):
        raise ValueError("its answer is not a finite number")
    return int(value) if value == value.to_integral_value() else float(value)

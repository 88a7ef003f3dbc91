"""Draws curves as lines of text: a title that reads the value, the plot, and whole-number ticks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.text import Text

from engine.analysis.curves import Point
from finsd_tui.views.braille import Canvas
from finsd_tui.views.numbers import percent, short
from finsd_tui.views.text import cell, literal

# A series has a shape as well as a colour.
PENS = (("●", "cyan"), ("◆", "magenta"), ("▲", "yellow"), ("■", "green"), ("▼", "red"), ("○", "blue"))
AXIS_WIDTH = 6


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    by_epoch: bool
    is_rate: bool = False

    def spell(self, value: float) -> str:
        return percent(value) if self.is_rate and math.isfinite(value) else short(value)


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Plot:
    metric: Metric
    series: Sequence[Series] = ()
    last_epoch: int = 0

    @property
    def positions(self) -> list[int]:
        return sorted({point.x for series in self.series for point in series.points})

    @property
    def x_range(self) -> tuple[int, int]:
        last = max((series.points[-1].last_x for series in self.series if series.points), default=0)
        return (0, max(last, self.last_epoch, 1)) if self.metric.by_epoch else (1, max(last, 2))


def legend(names: Sequence[str]) -> Text:
    return Text("  ").join(
        literal(f"{mark} {name}", colour) for name, (mark, colour) in zip(names, PENS, strict=False)
    )


def draw(plot: Plot, width: int, height: int, cursor: int | None = None, log: bool = False) -> list[Text]:
    title = cell(_title(plot, cursor, log, width), width)
    scale: Callable[[float], float] = _log if log else float
    values = [
        v for series in plot.series for p in series.points for v in (scale(p.low), scale(p.high)) if v == v
    ]
    if height < 3 or width < AXIS_WIDTH + 4:
        return [title]
    if not plot.positions:
        return [title, Text(" " * AXIS_WIDTH + "no values yet", "dim")]
    canvas = Canvas(width - AXIS_WIDTH, height - 2)
    ticks = y_ticks(values or [0.0], canvas.rows, log, 1 if plot.metric.is_rate and not log else math.inf)
    first, last = plot.x_range

    def across(x: int) -> int:
        return round((x - first) / (last - first) * (2 * canvas.columns - 1))

    def down(value: float) -> int:
        # The end ticks lie in the middle of their rows, level with their labels.
        return 1 + round((ticks[-1] - value) / (ticks[-1] - ticks[0]) * (4 * canvas.rows - 3))

    base = plot.series[0].points[:1]
    if plot.metric.by_epoch and base and base[0].x == 0 and not math.isnan(scale(base[0].mean)):
        canvas.across(down(scale(base[0].mean)))
    if cursor is not None:
        canvas.down(across(min(cursor, last)))
    for series, pen in reversed(list(zip(plot.series, PENS, strict=False))):
        _trace(canvas, series.points, pen, across, scale, down)
    roomy = canvas.rows >= 2 * len(ticks) - 1
    shown = (
        ticks
        if roomy
        else ticks[:: len(ticks) // 2 if len(ticks) % 2 and canvas.rows > 4 else len(ticks) - 1]
    )
    labels = {down(tick) // 4: y_label(10**tick if log else tick, plot.metric) for tick in shown}
    rows = [
        Text.assemble(
            (f"{labels.get(row, ''):>{AXIS_WIDTH - 1}}{'┤' if row in labels else '│'}", "dim"),
            canvas.row(row),
        )
        for row in range(canvas.rows)
    ]
    return [title, *rows, _x_axis(plot, canvas.columns, across)]


def _trace(
    canvas: Canvas,
    points: Sequence[Point],
    pen: tuple[str, str],
    across: Callable[[int], int],
    scale: Callable[[float], float],
    down: Callable[[float], int],
) -> None:
    """Each column of dots spans all its values, so a spike shows. A value that is not finite leaves a gap."""
    mark, colour = pen
    previous = None
    for x, group in groupby(points, lambda point: across(point.x)):
        column = list(group)
        if ends := [v for p in column for v in (scale(p.low), scale(p.high)) if v == v]:
            canvas.line((x, down(min(ends))), (x, down(max(ends))), colour)
        means = [scale(point.mean) for point in column]
        if any(map(math.isnan, means)):
            previous = None
            if any(math.isnan(point.mean) for point in column):
                canvas.glyph(x, 0, "×", "bold red")
            continue
        if previous:
            canvas.line(previous, (x, down(means[0])), colour)
        previous = x, down(means[-1])
        if 2 * len(points) <= canvas.columns or column[-1] is points[-1]:
            canvas.glyph(*previous, mark, colour)


def _title(plot: Plot, cursor: int | None, log: bool, width: int) -> Text:
    readings, where = [], ""
    for series, (mark, colour) in zip(plot.series, PENS, strict=False):
        at = series.points[-1:] if cursor is None else [p for p in series.points if p.x <= cursor <= p.last_x]
        for point in at:
            spread = f" ({short(point.low)} to {short(point.high)})" * (
                point.x < point.last_x and cursor is not None
            )
            readings.append(
                Text(f"{mark * (len(plot.series) > 1)}{plot.metric.spell(point.mean)}{spread}", colour)
            )
            if cursor is not None and not where:
                steps = f"step {point.x}" if point.x == point.last_x else f"steps {point.x}–{point.last_x}"
                where = f"epoch {point.x}" if plot.metric.by_epoch else steps
    reading = Text(" ").join([Text(where, "dim")] * bool(where) + readings)
    name = Text(plot.metric.title + " (log)" * log, "bold")
    if cursor is None and len(readings) > 1 and name.cell_len + reading.cell_len >= width:
        return name
    name.truncate(max(width - reading.cell_len - 2, 8), overflow="ellipsis")
    return Text.assemble(name, " ", reading)


def _log(value: float) -> float:
    return math.log10(value) if value > 0 else math.nan


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))


def y_ticks(values: list[float], rows: int, log: bool, ceiling: float) -> list[float]:
    low, high = min(values), max(values)
    # Labels have three digits, so a narrower range would show the same one twice.
    if (missing := (0.1 if log else abs(high) * 0.1 or (not low)) - (high - low)) > 0:
        high = min(high + missing / 2, ceiling)
        low = low - missing / 2 if log else max(low - missing / 2, min(low, 0))
    step = _round_step((high - low) / max(4, min(rows // 4, 8)))
    step = max(step, 1) if log and high - low > 1 else step
    return [step * n for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def y_label(value: float, metric: Metric) -> str:
    label = f"{100 * value:.3g}%" if metric.is_rate else short(value)
    return label if len(label) < AXIS_WIDTH else f"{value:.0e}".replace("e-0", "e-").replace("e+", "e")


def _x_axis(plot: Plot, columns: int, across: Callable[[int], int]) -> Text:
    first, last = plot.x_range
    step = int(
        _round_step(
            max(1, (last - first) * (len(short(last)) + (1 if plot.metric.by_epoch else 3)) / columns)
        )
    )
    line = ""
    for x in sorted({first, *range(step, last + 1, step)}):
        label = f"{x // 1000}k" if x and x % 1000 == 0 else str(x)
        start = min(max(across(x) // 2 - len(label) // 2, 0), columns - len(label))
        if start > len(line) or not line:
            line = line.ljust(start) + label
    return Text(("epoch" if plot.metric.by_epoch else "step").rjust(AXIS_WIDTH - 1) + " " + line, "dim")

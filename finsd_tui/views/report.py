"""One self-contained HTML page about some runs."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from engine.analysis.comparison import compare
from engine.analysis.curves import Curves, read_curves
from engine.analysis.diff import diff, telling_pair
from engine.analysis.entries import find_entries, group_by_arm
from engine.analysis.item import outcomes, pick, read_attempt
from engine.store.items import read_items
from engine.store.marks import read_mark
from engine.store.runs import Run
from engine.store.workspace import Workspace
from finsd_tui.views.comparison import HEADER, cells, in_words
from finsd_tui.views.diff import diff_title
from finsd_tui.views.item import attempt_strip
from finsd_tui.views.metrics import RESULTS
from finsd_tui.views.plot import Metric, Plot, Series, y_label, y_ticks
from finsd_tui.views.text import literal

_WIDTH, _HEIGHT = 280, 140


def report_page(workspace: Workspace, names: Sequence[str], margin: float) -> str:
    entries = find_entries(workspace, names, base=True)
    arms = group_by_arm(entries)
    rows = compare(arms, margin)
    # A run's curves take the colour of its arm. The base row has none of its own.
    drawn = {
        entry.run.id: (row.name, entry.run) for row, arm in zip(rows, arms, strict=True) for entry in arm
    }
    legend = list(dict.fromkeys(name for name, _ in drawn.values()))
    curves = [(legend.index(name), run.name, read_curves(workspace, run.id)) for name, run in drawn.values()]
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=_visible)
    return environment.from_string(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    ).render(
        title=", ".join(names),
        header=HEADER,
        rows=[[text.plain for text in cells(row)] for row in rows],
        findings=[[line.plain for line in in_words(row, rows[0], margin)] for row in rows[1:]],
        legend=legend,
        charts=[chart for metric in RESULTS if (chart := _chart(metric, curves))],
        cases=[case for _, run in drawn.values() for case in _cases(workspace, run)],
        width=_WIDTH,
        height=_HEIGHT,
    )


def _visible(value: object) -> object:
    return literal(value).plain if type(value) is str else value


def _chart(metric: Metric, curves: Sequence[tuple[int, str, Curves]]) -> dict[str, Any] | None:
    plot = Plot(metric, [Series(name, its[metric.key]) for _, name, its in curves])
    values = [point.mean for series in plot.series for point in series.points if math.isfinite(point.mean)]
    if not values:
        return None
    ticks, (first, last) = y_ticks(values, 0, False, 1 if metric.is_rate else math.inf), plot.x_range

    def down(value: float) -> float:
        return round(_HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    lines = []
    for (pen, *_), series in zip(curves, plot.series, strict=True):
        path, move = "", "M"
        for point in series.points:
            if finite := math.isfinite(point.mean):
                path += f"{move}{_WIDTH * (point.x - first) / (last - first):.1f} {down(point.mean)}h0"
            move = "L" if finite else "M"
        lines.append({"pen": pen, "name": series.name, "path": path})
    labels = [(down(tick), y_label(tick, metric)) for tick in ticks]
    return {"metric": metric, "lines": lines, "labels": labels, "first": first, "last": last}


def _cases(workspace: Workspace, run: Run) -> Iterator[dict[str, Any]]:
    for item in read_items(
        workspace, "run_id = ? AND items.id IN (SELECT item_id FROM marks WHERE marked)", run.id
    ):
        if made := outcomes(workspace, item.id):
            ends = ([o for o in made if o.checkpoint == end.checkpoint] for end in (made[0], made[-1]))
            left, right = (read_attempt(workspace, outcome.id) for outcome in telling_pair(*ends))
            yield {
                "run": run.name,
                "problem": item.problem,
                "note": read_mark(workspace, item.id).note,
                "marks": attempt_strip(made, None).plain,
                "diagnosis": read_attempt(workspace, pick(made, None).id).diagnosis,
                "titles": [diff_title(run.name, attempt).plain for attempt in (left, right)],
                "diff": diff(left, right),
            }

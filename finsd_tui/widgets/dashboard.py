"""Six charts of one run, or of several overlaid."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Grid

from engine.analysis.curves import Curves, Stamp, curves_stamp, read_curves
from engine.store.runs import Run
from engine.store.workspace import Workspace
from finsd_tui.views.metrics import OTHER_ACCURACIES, RESULTS, TRAINING, WINDOW
from finsd_tui.views.plot import Plot, Series
from finsd_tui.widgets.chart import Chart

_RUNS_REMEMBERED = 12
_STEPS_READ_AT_ONCE = 2000


class Dashboard(Grid):
    def __init__(self) -> None:
        super().__init__()
        self.charts = [Chart(Plot(metric)) for metric in RESULTS]
        self._training = False
        self._runs: Sequence[Run] = ()
        self._curves: dict[int, tuple[Stamp, Curves]] = {}
        self._loading = False

    def compose(self) -> ComposeResult:
        yield from self.charts

    def show(self, workspace: Workspace, runs: Sequence[Run]) -> None:
        """Long curves take a moment to read, so that happens beside the keyboard, one read at a time."""
        self._runs, self._workspace = runs, workspace
        kept = {run.id for run in runs} | set(list(self._curves)[-_RUNS_REMEMBERED:])
        self._curves = {id: known for id, known in self._curves.items() if id in kept}
        for run in runs:
            stamp, known = curves_stamp(workspace, run.id), self._curves.get(run.id)
            if known and known[0] == stamp:
                continue
            if stamp.steps <= _STEPS_READ_AT_ONCE:
                self._curves[run.id] = stamp, read_curves(workspace, run.id)
            elif not self._loading:
                self._loading = True
                self.run_worker(partial(self._read, run.id, stamp), thread=True, exit_on_error=False)
        self._draw()

    def switch_metrics(self) -> None:
        self._training = not self._training
        self._draw()

    def _read(self, run_id: int, stamp: Stamp) -> None:
        try:
            with Workspace(self._workspace.root) as workspace:
                curves = read_curves(workspace, run_id)
            self.app.call_from_thread(self._arrived, run_id, stamp, curves)
        except BaseException:
            self._loading = False
            raise

    def _arrived(self, run_id: int, stamp: Stamp, curves: Curves) -> None:
        self._curves[run_id], self._loading = (stamp, curves), False
        self.show(self._workspace, self._runs)

    def _draw(self) -> None:
        curves = [self._curves[run.id][1] if run.id in self._curves else {} for run in self._runs]
        metrics = list(TRAINING if self._training else RESULTS)
        others = [metric for metric in OTHER_ACCURACIES if any(its.get(metric.key) for its in curves)]
        if others and not self._training:
            metrics[metrics.index(WINDOW)] = others[0]
        last_epoch = max((run.epochs for run in self._runs), default=0)
        for chart, metric in zip(self.charts, metrics, strict=True):
            series = [
                Series(run.name, its.get(metric.key, ())) for run, its in zip(self._runs, curves, strict=True)
            ]
            chart.show(Plot(metric, series, last_epoch))

    def on_chart_zoomed(self, event: Chart.Zoomed) -> None:
        self.zoom(None if self.has_class("zoomed") else event.chart)

    def zoom(self, chosen: Chart | None) -> None:
        self.set_class(chosen is not None, "zoomed")
        self.screen.set_class(chosen is not None, "zoomed")
        for chart in self.charts:
            chart.display = chosen in (None, chart)

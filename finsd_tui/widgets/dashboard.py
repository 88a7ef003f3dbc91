"""Six charts of one run, or of several overlaid."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Grid

from engine.analysis.curves import Curves, curves_stamp, read_curves
from engine.store.runs import Run
from engine.store.workspace import Workspace
from finsd_tui.views.plot import Metric, Plot, Series
from finsd_tui.widgets.chart import Chart

_KL = Metric("kl", "KL per token", by_epoch=False)
_WINDOW = Metric("window_tokens", "Window length", by_epoch=False)
_RESULTS = (
    _KL,
    Metric("fixed_kl", "KL, fixed windows", by_epoch=True),
    Metric("accuracy", "Accuracy", by_epoch=True, is_rate=True),
    _WINDOW,
    Metric("mean_tokens", "Answer length", by_epoch=True),
    Metric("completion_rate", "Completion", by_epoch=True, is_rate=True),
)
_TRAINING = (
    _KL,
    Metric("grad_norm", "Gradient norm", by_epoch=False),
    Metric("entropy", "Entropy", by_epoch=False),
    _WINDOW,
    Metric("prefix_age", "Prefix age", by_epoch=False),
    Metric("seconds", "Seconds a step", by_epoch=False),
)
_DEV_ACCURACY = Metric("dev_accuracy", "Dev accuracy", by_epoch=True, is_rate=True)
_RUNS_REMEMBERED = 12


class Dashboard(Grid):
    def __init__(self) -> None:
        super().__init__()
        self.charts = [Chart(Plot(metric)) for metric in _RESULTS]
        self._training = False
        self._runs: Sequence[Run] = ()
        self._curves: dict[int, tuple[object, Curves]] = {}
        self._loading = False

    def compose(self) -> ComposeResult:
        yield from self.charts

    def show(self, workspace: Workspace, runs: Sequence[Run]) -> None:
        """Long curves take a moment to read, so that happens beside the keyboard, one read at a time."""
        self._runs, self._workspace = runs, workspace
        stamps = {run.id: curves_stamp(workspace, run.id) for run in runs}
        stale = {id: stamp for id, stamp in stamps.items() if self._curves.get(id, (None,))[0] != stamp}
        if stale and not self._loading:
            self._loading = True
            self.run_worker(partial(self._read, stale), thread=True, exit_on_error=False)
        if not stale:
            self._draw()

    def switch_metrics(self) -> None:
        self._training = not self._training
        self._draw()

    def _read(self, stamps: dict[int, tuple[object, ...]]) -> None:
        try:
            with Workspace(self._workspace.root) as workspace:
                read = {id: (stamp, read_curves(workspace, id)) for id, stamp in stamps.items()}
        finally:
            self._loading = False
        self.app.call_from_thread(self._arrived, read)

    def _arrived(self, read: dict[int, tuple[object, Curves]]) -> None:
        shown = {run.id for run in self._runs}
        kept = [id for id in self._curves if id in shown] + list(self._curves)[-_RUNS_REMEMBERED:]
        self._curves = {id: self._curves[id] for id in kept} | read
        self._draw()
        self.show(self._workspace, self._runs)

    def _draw(self) -> None:
        if any(run.id not in self._curves for run in self._runs):
            return
        curves = [self._curves[run.id][1] for run in self._runs]
        metrics = list(_TRAINING if self._training else _RESULTS)
        if not self._training and any(its["dev_accuracy"] for its in curves):
            metrics[metrics.index(_WINDOW)] = _DEV_ACCURACY
        last_epoch = max((run.epochs for run in self._runs), default=0)
        for chart, metric in zip(self.charts, metrics, strict=True):
            series = [Series(run.name, its[metric.key]) for run, its in zip(self._runs, curves, strict=True)]
            chart.show(Plot(metric, series, last_epoch))

    def on_chart_zoomed(self, event: Chart.Zoomed) -> None:
        self.zoom(None if self.has_class("zoomed") else event.chart)

    def zoom(self, chosen: Chart | None) -> None:
        self.set_class(chosen is not None, "zoomed")
        self.screen.set_class(chosen is not None, "zoomed")
        for chart in self.charts:
            chart.display = chosen in (None, chart)

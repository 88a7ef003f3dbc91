"""The first page: every run, and the chosen one's health and curves."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from engine.analysis.report_card import alerts, latest_funnel
from engine.errors import UserError
from engine.jobs.stopping import request_stop
from engine.store.runs import Run, list_runs
from finsd_tui.screens.dialogs import Ask, Confirm, whole_number
from finsd_tui.screens.page import Page
from finsd_tui.views.plot import PENS, legend
from finsd_tui.views.run import health, name_width, progress_line, run_line, status, study_brackets
from finsd_tui.views.text import literal
from finsd_tui.widgets.chart import Chart
from finsd_tui.widgets.dashboard import Dashboard
from finsd_tui.widgets.lines import Lines
from finsd_tui.widgets.row_list import RowList

_FOR_THE_LIST = ("find", "launch", "clone", "stop", "resume", "overlay")
_WELCOME = """There are no runs in {root} yet.

Press  n  to launch one. The practice preset needs no GPU and no download, and takes under a minute.

From a shell:  finsd run practice"""
_NOTHING_MEASURED = """The run ended before anything was measured.

Press  4  for its log,  r  to try again, or  c  to launch it with other settings."""


class RunsScreen(Page):
    """Runs are ◌ queued, ● running, ✓ done, ■ stopped, ✗ failed or ? lost, and a bracket joins a study's.
    On the right are the latest accuracy and its change from the base model in points, with ! for an alert.
    In a chart, ┄ is the base model and × a value that was not finite."""

    AUTO_FOCUS = "RowList"
    FIND_HINT = "filter by name or state"
    BINDINGS = [
        Binding("enter", "app.open_page('items')", "Items", show=False, tooltip="Browse the run's problems"),
        Binding("n", "launch", "New", tooltip="Launch a run from a preset"),
        Binding("c", "clone", "Clone", tooltip="Launch a run with this one's settings"),
        Binding("s", "stop", "Stop", tooltip="Stop the run; it can be resumed"),
        Binding("r", "resume", "Resume", tooltip="Go on from the last checkpoint"),
        Binding("e", "add_epochs", "Add epochs", show=False, tooltip="Train an ended run for longer"),
        Binding("R,f2", "rename", "Rename", show=False, tooltip="Give the run another name"),
        Binding("x,delete", "delete", "Delete", show=False, tooltip="Delete the run, after asking"),
        Binding("space", "overlay", "Overlay", tooltip="Keep this run's curves on the charts"),
        Binding("m", "metrics", "Metrics", tooltip="Switch between results and per-step training charts"),
        Binding("tab", "app.focus_next", "Charts", tooltip="Move between the list and the charts"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list = RowList[Run](self._line, lambda run: run.id, id="runs")
        self.dashboard = Dashboard()
        self._welcome, self._legend = Lines(wrap=True, id="welcome"), Lines(id="legend")
        self._health = Lines(wrap=True, id="health")
        self._all: list[Run] = []
        self._names = 0
        self._brackets: dict[int, str] = {}
        self._offered: object = None

    def body(self) -> ComposeResult:
        yield from (self.list, self._welcome, self._health, self._legend, self.dashboard)

    def reload(self) -> None:
        self._all = list_runs(self.workspace)
        words = self.finding.lower().split()
        runs = [
            run
            for run in self._all
            if all(word in f"{run.name} {run.state} {status(run)}".lower() for word in words)
        ]
        self._names, self._brackets = name_width(runs, self.app.size.width), study_brackets(runs)
        self.list.styles.height = min(len(runs), max(4, (self.app.size.height - 9) // 3))
        if runs != self.list.rows or self._chosen_id() != self.app.run_id:
            self.list.show(runs, self.app.run_id)
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        run = self.list.current
        self.app.run_id = self._chosen_id()
        overlaid = [each for id in self.app.overlaid for each in self._all if each.id == id]
        overlaid = overlaid or self._other_arms(run)
        shown = overlaid + [run] * (run not in overlaid) if run else []
        self._legend.show(
            *[legend([_short_name(each, shown) for each in shown])]
            * (len(shown) > 1 or self.has_class("zoomed"))
        )
        lines = health(latest_funnel(self.workspace, run), alerts(self.workspace, run)) if run else []
        self._health.show(*([progress_line(run), *lines] if run else []))
        self._health.display = run is not None
        notice = self._notice(shown)
        self._welcome.display, self.dashboard.display = bool(notice), not notice
        self._welcome.show(literal(notice))
        self.dashboard.show(self.workspace, shown)
        if self._offered != (offered := run and (run.state, run.kind)):
            self._offered = offered
            self.refresh_bindings()

    def _other_arms(self, run: Run | None) -> list[Run]:
        """A study's arms are charted together, a seed at a time, where they are few enough to tell apart."""
        if run is None or run.study is None:
            return []
        arms: dict[str | None, list[Run]] = {}
        for each in self._all:
            if each.study == run.study:
                arms.setdefault(each.arm, []).append(each)
        seed = [each.id for each in arms[run.arm]].index(run.id)
        return [seeds[seed] for seeds in arms.values() if seed < len(seeds)] if len(arms) <= len(PENS) else []

    def _notice(self, shown: list[Run]) -> str:
        """What stands in for charts that would stay empty."""
        if not shown:
            return "No run matches." if self._all else _WELCOME.format(root=self.workspace.root)
        return _NOTHING_MEASURED if all(run.cause and run.accuracy is None for run in shown) else ""

    def on_row_list_chosen(self) -> None:
        self.app.action_open_page("items")

    def on_chart_zoomed(self) -> None:
        self.on_row_list_moved()

    def leave(self) -> None:
        if self.has_class("zoomed"):
            self.dashboard.zoom(None)
            self.on_chart_zoomed()
        else:
            self.focus_body()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self.list.current
        if run is None:
            return action in ("launch", "find", "back")
        if isinstance(self.focused, Chart) and action in _FOR_THE_LIST:
            return False
        if run.kind != "train" and action in ("clone", "add_epochs", "overlay"):
            return False
        resumable = not run.active and run.state != "done"
        return {
            "stop": run.active,
            "resume": resumable,
            "add_epochs": not run.active,
            "delete": not run.active,
        }.get(action, True)

    def action_launch(self) -> None:
        from engine.spec.draft import Draft
        from finsd_tui.screens.launch import LaunchScreen

        self.app.push_screen(LaunchScreen(Draft("practice")))

    def action_clone(self) -> None:
        from engine.spec.draft import Draft
        from engine.store.runs import stored_settings
        from finsd_tui.screens.launch import LaunchScreen

        run = self._run()
        self.app.push_screen(
            LaunchScreen(Draft.like(run.spec, stored_settings(self.workspace, run.id)), run.name)
        )

    def action_stop(self) -> None:
        run = self._run()
        self.app.push_screen(
            Confirm(f"Stop {run.name}? It can be resumed.", lambda: request_stop(self.workspace, run))
        )

    def action_resume(self) -> None:
        from engine.jobs.launch import resume

        resume(self.workspace, [self._run()])
        self.reload()

    def action_add_epochs(self) -> None:
        from engine.jobs.launch import resume

        def add(typed: str) -> None:
            resume(self.workspace, [run], whole_number(typed))

        run = self._run()
        self.app.push_screen(Ask(f"{run.name} is set to {run.epochs} epochs. How many more?", "1", add))

    def action_rename(self) -> None:
        from engine.store.editing import rename_run

        run = self._run()
        self.app.push_screen(
            Ask(f"Rename {run.name} to:", run.name, lambda name: rename_run(self.workspace, run, name))
        )

    def action_delete(self) -> None:
        from engine.store.editing import delete_run

        run = self._run()
        question = f"Delete {run.name}, with its records and adapters? This cannot be undone."
        self.app.push_screen(Confirm(question, lambda: delete_run(self.workspace, run)))

    def action_overlay(self) -> None:
        run = self._run()
        overlaid = [id for id in self.app.overlaid if any(each.id == id for each in self._all)]
        if run.id not in overlaid and len(overlaid) >= len(PENS) - 1:
            raise UserError(f"at most {len(PENS) - 1} runs can be kept on the charts")
        self.app.overlaid = [id for id in overlaid if id != run.id] + [run.id] * (run.id not in overlaid)
        self.list.refresh()
        self.on_row_list_moved()

    def action_metrics(self) -> None:
        self.dashboard.switch_metrics()

    def _run(self) -> Run:
        assert self.list.current is not None, "check_action offers nothing on an empty list"
        return self.list.current

    def _chosen_id(self) -> int | None:
        return self.list.current.id if self.list.current else None

    def _line(self, run: Run) -> Text:
        pinned = (" +", "bold") if run.id in self.app.overlaid else "  "
        bracket = self._brackets.get(run.id, " " * bool(self._brackets))
        return Text.assemble(
            (bracket, "dim"), run_line(run, self._names, self.list.line_width - 2 - len(bracket)), pinned
        )


def _short_name(run: Run, among: list[Run]) -> str:
    """Within one study, the arm says all, if it is there only once."""
    is_enough = all(each.study == run.study and (each is run or each.arm != run.arm) for each in among)
    return run.arm if run.arm and is_enough else run.name

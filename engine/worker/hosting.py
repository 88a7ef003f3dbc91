"""Serves the requests of a job's runs together. A stop or an error in one run leaves the others going."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field

from engine.jobs.failures import explain
from engine.method.context import Stage
from engine.models.roster import Roster
from engine.models.sampling import Sampled, Sampler, Tick, gathered
from engine.store.generations import (
    Generation,
    Maker,
    Request,
    find_generation,
    generation_key,
    store_generation,
)
from engine.store.progress import Progress
from engine.store.recorder import Recorder
from engine.store.runs import State
from engine.store.workspace import Workspace
from engine.worker.threads import ThreadShare

_STORE_EVERY_SECONDS = 0.25


@dataclass(eq=False)
class Guest:
    recorder: Recorder
    progress: Progress
    stage: Stage[None] = field(init=False)
    ended: bool = False

    def resume(self, generations: list[Generation] | None) -> list[Request]:
        """Runs the loop up to its next batch of requests."""
        try:
            return next(self.stage) if generations is None else self.stage.send(generations)
        except StopIteration:
            self.end("done")
        except Exception as error:
            self.fail(error)
        return []

    def receive(self, asked: list[Request], made: list[Generation], tick: Tick) -> None:
        if self.ended:
            return
        self.recorder.use(made)
        self.progress.advance(len(made), tokens=tick.new_tokens)
        for check in tick.checks:
            if any(request.policy == check.policy for request in asked):
                self.recorder.sampler_check(check.policy.digest, check.gap, check.effect)

    def fail(self, error: Exception) -> None:
        self.end("failed", explain(error, self.progress.phase), "".join(traceback.format_exception(error)))

    def end(self, state: State, cause: str | None = None, details: str = "") -> None:
        self.ended = True
        self.recorder.end(state, cause, details)


class Host:
    def __init__(
        self, workspace: Workspace, roster: Roster, guests: list[Guest], samplers: tuple[Sampler, Sampler]
    ) -> None:
        """`samplers` are the students' and any other model's."""
        self._workspace, self._roster, self._guests, self._samplers = workspace, roster, guests, samplers
        # Rounding varies with the number of threads, and float32 promises identical reruns.
        self._threads = ThreadShare() if roster.base.dtype != "float32" else None

    def serve_all(self) -> None:
        asked = {guest: guest.resume(None) for guest in self._guests}
        while asked := {guest: requests for guest, requests in asked.items() if not guest.ended}:
            answers = self._serve(asked)
            asked = {guest: guest.resume(answers[guest]) for guest in answers if not guest.ended}

    def _serve(self, asked: dict[Guest, list[Request]]) -> dict[Guest, list[Generation]]:
        try:
            return self._answer(asked)
        except Exception as error:
            if len(asked) == 1:
                next(iter(asked)).fail(error)
                return {}
        # Served one at a time, only the runs that the error belongs to meet it again.
        alone = [self._serve({guest: requests}) for guest, requests in asked.items() if not guest.ended]
        return {guest: generations for answers in alone for guest, generations in answers.items()}

    def _answer(self, asked: dict[Guest, list[Request]]) -> dict[Guest, list[Generation]]:
        keys = {
            request: generation_key(self._maker(request), request)
            for batch in asked.values()
            for request in batch
        }
        known, waiting = self._look_up(
            {guest: [keys[r] for r in requests] for guest, requests in asked.items()}
        )
        distinct = list({key: request for request, key in keys.items() if key in waiting}.values())

        def wanted(request: Request) -> bool:
            return not all(guest.ended for guest in waiting[keys[request]])

        # A sampler that is left suspended by an error would keep its adapters in effect.
        with closing(self._sample(distinct, wanted)) as ticks:
            for tick in gathered(ticks, _STORE_EVERY_SECONDS):
                with self._workspace.writing():
                    made = {keys[r.request]: self._store(keys[r.request], r) for r in tick.finished}
                    for guest, requests in asked.items():
                        guest.receive(
                            requests, [made[k] for k in made for g in waiting[k] if g is guest], tick
                        )
                known |= made
                self._obey_stops()
                if self._threads:
                    self._threads.adjust()
        return {
            guest: [known[keys[r]] for r in requests] for guest, requests in asked.items() if not guest.ended
        }

    def _sample(
        self, requests: list[Request], wanted: Callable[[Request], bool]
    ) -> Generator[Tick, None, None]:
        for sampler in dict.fromkeys(self._samplers):
            if its := [request for request in requests if self._sampler(request) is sampler]:
                yield from sampler.sample(its, wanted)

    def _look_up(self, asked: dict[Guest, list[str]]) -> tuple[dict[str, Generation], dict[str, list[Guest]]]:
        """The generations that are stored already, and who waits for each of the others."""
        known, waiting = {}, defaultdict(list)
        with self._workspace.writing():
            for guest, keys in asked.items():
                for key in keys:
                    if found := find_generation(self._workspace, key):
                        known[key] = found
                    else:
                        waiting[key].append(guest)
                reused = [known[key] for key in keys if key in known]
                guest.recorder.use(reused)
                guest.progress.advance(0, reused=len(reused))
        return known, waiting

    def _sampler(self, request: Request) -> Sampler:
        return self._samplers[request.policy.model is not None]

    def _maker(self, request: Request) -> Maker:
        model = self._roster.model_of(request.policy)
        return Maker(model.revision, model.dtype, model.context, self._sampler(request).name)

    def _store(self, key: str, result: Sampled) -> Generation:
        text = "".join(
            self._roster.model_of(result.request.policy).chat.pieces(
                result.tokens[:-1] if result.finish == "stop" else result.tokens
            )
        )
        return store_generation(
            self._workspace,
            key,
            self._maker(result.request),
            result.request,
            result.tokens,
            text,
            result.finish,
        )

    def _obey_stops(self) -> None:
        for guest in self._guests:
            sql = "SELECT stop_requested FROM runs WHERE id = ?"
            if not guest.ended and self._workspace.value(sql, guest.recorder.run.id):
                guest.end("stopped")

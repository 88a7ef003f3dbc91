"""The vLLM sampler. It hands each new adapter to the server, and makes sure that it took effect."""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from engine.errors import UserError
from engine.models.base import BaseModel
from engine.models.sampling import Check, Sampled, Tick, room_for
from engine.models.speaker import Speaker
from engine.models.vllm.completions import Stalled, request_body, stream
from engine.models.vllm.server import Server
from engine.spec.settings import SamplerSettings
from engine.store.generations import BASE, Policy, Request, Tokens

_PROBE_TOKENS = 256
# Nats a token. Kernels and packing account for hundredths; another model, for whole ones.
_ANOTHER_MODEL = 1.0
_NOTICEABLE = 1e-3


class VllmSampler:
    def __init__(
        self, base: BaseModel, settings: SamplerSettings, adapters: Path, server: Server | None
    ) -> None:
        """`adapters` is a folder that the server can read under the same path."""
        self._base, self._settings, self._adapters, self._server = base, settings, adapters, server
        self._url = settings.url.rstrip("/").removesuffix("/v1") if settings.url else "http://vllm"
        self._socket = str(server.socket) if server else None
        self._served: dict[str, tuple[Policy, str]] = {}
        self._failure: UserError | None = None
        if server:
            self._wait_for(server)
        with self._reporting():
            [model, *_] = (each for each in self._call("/v1/models")["data"] if not each.get("parent"))
            version = self._call("/version")["version"]
        if model["max_model_len"] < base.context:
            raise UserError(f"the server's context is shorter; set model.context={model['max_model_len']}")
        self._model: str = model["id"]
        mode = [f"at {self._url}"] if settings.url else ["batch-invariant"] * settings.batch_invariant
        self.name = " ".join([f"vllm/{version}", *mode, *settings.vllm_args.split()])

    def sample(self, requests: Sequence[Request], wanted: Callable[[Request], bool]) -> Iterator[Tick]:
        context, decode = self._base.context, cache(self._base.chat.decode)
        fitting = [request for request in requests if room_for(request, context) > 0]
        yield Tick(
            0, [Sampled(request, (), "context") for request in requests if room_for(request, context) <= 0]
        )
        with self._reporting():
            for policy, probe in {
                request.policy: request.prompt[:_PROBE_TOKENS] for request in fitting
            }.items():
                if self._served.get(policy.adapter or "", (None,))[0] != policy:
                    yield Tick(0, [], [self._serve(policy, probe)])
            bodies = {
                r: request_body(
                    r, self._served[r.policy.adapter or ""][1], context, list(map(decode, r.openings))
                )
                for r in fitting
            }
            yield from stream(self._async_client, bodies, context, wanted, self._settings.timeout)

    def close(self) -> None:
        """A server that outlives the job is left as it was found."""
        with suppress(httpx.HTTPError):
            for adapter in [] if self._failure else list(self._served):
                self._unload(adapter)

    def _serve(self, policy: Policy, probe: Tokens) -> Check:
        """vLLM caches weights and prefixes by name and path, so each version gets new ones."""
        name = self._model
        if policy.adapter:
            self._unload(policy.adapter)
            name = f"finsd-{policy.digest[:12]}-{secrets.token_hex(4)}"
            self._base.save_adapter(policy.adapter, self._adapters / name)
            self._call("/v1/load_lora_adapter", lora_name=name, lora_path=str(self._adapters / name))
        check = self._check(policy, name, probe)
        self._served[policy.adapter or ""] = policy, name
        return check

    def _unload(self, adapter: str) -> None:
        if adapter and adapter in self._served:
            _, name = self._served.pop(adapter)
            self._call("/v1/unload_lora_adapter", lora_name=name)
            shutil.rmtree(self._adapters / name)

    def _check(self, policy: Policy, name: str, probe: Tokens) -> Check:
        """An adapter that matches no module costs vLLM only a line in its log, and the base model answers."""
        ours, ours_base = (
            np.array(Speaker(self._base, p).log_probabilities(probe[:1], probe[1:])) for p in (policy, BASE)
        )
        theirs, theirs_base = (
            np.array(self._log_probabilities(model, probe)) for model in (name, self._model)
        )
        gap, base_gap, effect, observed, missed = (
            float(np.abs(difference).mean())
            for difference in (
                theirs - ours,
                theirs_base - ours_base,
                ours - ours_base,
                theirs - theirs_base,
                (theirs - theirs_base) - (ours - ours_base),
            )
        )
        if not base_gap < _ANOTHER_MODEL:
            raise UserError(
                f"vLLM is serving another model: it is {base_gap:.1f} nats a token from model.name"
            )
        # Below the two sides' own disagreement, only a complete absence of effect is evidence.
        if effect > _NOTICEABLE and (observed == 0 or (effect > 4 * base_gap and missed > effect / 2)):
            raise UserError(
                f"the adapter is not in effect in vLLM: it moves a probe by {observed:.2g} nats a token "
                f"there and {effect:.2g} in the trainer; use other lora.targets, or sampler.backend=torch"
            )
        return Check(policy, gap, effect)

    def _log_probabilities(self, model: str, probe: Tokens) -> list[float]:
        reply = self._call(
            "/v1/completions",
            model=model,
            prompt=probe,
            max_tokens=1,
            prompt_logprobs=0,
            add_special_tokens=False,
        )
        scored = reply["choices"][0]["prompt_logprobs"][1:]
        return [position[str(token)]["logprob"] for position, token in zip(scored, probe[1:], strict=True)]

    def _wait_for(self, server: Server) -> None:
        """Compiling for a large model takes many minutes, so it has hung only if its log has stopped too."""
        size, grew = -1, time.monotonic()
        while True:
            server.raise_if_dead()
            with suppress(httpx.HTTPError):
                self._call("/health")
                return
            if (now := server.log.stat().st_size) != size:
                size, grew = now, time.monotonic()
            if time.monotonic() - grew > max(self._settings.timeout, 1200):
                raise server.failure("hung while starting")
            time.sleep(0.25)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """A server that has died or hung fails the job's other runs at once, without another wait."""
        if self._failure:
            raise self._failure
        try:
            yield
        except (httpx.HTTPError, Stalled) as error:
            stalled = isinstance(error, Stalled | httpx.TimeoutException)
            what = (
                f"gave nothing for {self._settings.timeout:g} s"
                if stalled
                else f"failed: {error or 'no connection'}"
            )
            failure = self._server.failure(what) if self._server else UserError(f"vLLM at {self._url} {what}")
            if stalled or isinstance(error, httpx.TransportError):
                self._failure = failure
            raise failure from error

    def _call(self, path: str, **body: Any) -> Any:
        transport = httpx.HTTPTransport(uds=self._socket)
        with httpx.Client(base_url=self._url, transport=transport, timeout=self._settings.timeout) as client:
            response = client.post(path, json=body) if body else client.get(path)
        if response.is_error:
            raise httpx.HTTPError(f"{response.status_code} from {path}: {response.text[:300]}")
        return response.json() if "json" in response.headers.get("content-type", "") else None

    def _async_client(self) -> httpx.AsyncClient:
        transport = httpx.AsyncHTTPTransport(
            uds=self._socket, limits=httpx.Limits(max_keepalive_connections=0)
        )
        return httpx.AsyncClient(base_url=self._url, transport=transport, timeout=None)

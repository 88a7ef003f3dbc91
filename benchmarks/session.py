"""A program on a pseudo-terminal, timed by what it writes."""

import fcntl
import os
import pty
import re
import select
import struct
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil

_IDLE_SECONDS = 10
_QUIET_SECONDS = 0.4


class Session:
    """A program on a 160×48 pseudo-terminal."""

    def __init__(self, command: Sequence[str]) -> None:
        self._terminal, its_end = pty.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        # As in an installed package, bytecode is cached.
        environment = os.environ | {
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self._began, self._output = time.perf_counter(), b""
        self.process = psutil.Popen(command, stdin=its_end, stdout=its_end, stderr=its_end, env=environment)
        os.close(its_end)

    def seconds_until(self, *marks: str) -> float:
        while not all(mark.encode() in re.sub(rb"\x1b\[[\d;]*m", b"", self._output) for mark in marks):
            if not self._read(30):
                raise TimeoutError(f"{marks} never appeared")
        return time.perf_counter() - self._began

    def press(self, key: str, must_paint: bool = True) -> float:
        """Milliseconds from the key to the last byte that it caused."""
        pressed = last = time.perf_counter()
        os.write(self._terminal, key.encode())
        while self._read(_QUIET_SECONDS):
            last = time.perf_counter()
        if key and must_paint and last == pressed:
            raise RuntimeError(f"the key {key!r} painted nothing")
        return 1000 * (last - pressed)

    def idle(self) -> dict[str, float]:
        self.press("")
        used, written = sum(self.process.cpu_times()[:2]), len(self._output)
        time.sleep(_IDLE_SECONDS)
        share = (sum(self.process.cpu_times()[:2]) - used) / _IDLE_SECONDS
        self.press("")
        return {"idle_cpu_percent": 100 * share, "idle_bytes": len(self._output) - written}

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._terminal)

    def _read(self, seconds: float) -> bool:
        ready = bool(select.select([self._terminal], [], [], seconds)[0])
        self._output += os.read(self._terminal, 1 << 20) if ready else b""
        return ready


@contextmanager
def opened(*arguments: object) -> Iterator[Session]:
    session = Session([sys.executable, *map(str, arguments)])
    try:
        yield session
    finally:
        session.close()

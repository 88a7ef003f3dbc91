"""The `open_app` fixture: the real app, driven by Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from finsd_tui.app import FinsdApp


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.pilot.pause()

    async def type(self, text):
        await self.pilot.press(*text)
        await self.pilot.pause()

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    def line(self, words):
        return next(line for line in self.screen.splitlines() if words in line)

    async def sees(self, *texts, seconds=60):
        """White space is ignored, so that wrapping does not matter."""
        deadline = time.monotonic() + seconds
        while not all("".join(text.split()) in "".join(self.screen.split()) for text in texts):
            assert time.monotonic() < deadline, f"{texts} never appeared on\n{self.screen}"
            await asyncio.sleep(0.05)


@pytest.fixture
def open_app():
    @asynccontextmanager
    async def opened(finsd, size=(80, 24)):
        async with FinsdApp(finsd.root).run_test(size=size, notifications=True) as pilot:
            await pilot.pause()
            yield User(pilot)

    return opened

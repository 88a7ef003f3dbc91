"""Qwen3 and DeepSeek-R1: reasoning between `<think>` and `</think>`, then the answer."""

import re

from engine.models.formats.plain import Parts, Plain


class Think(Plain):
    reasoning_end = "</think>"
    after_reasoning = "</think>\n\n"

    def __init__(self, opened: bool) -> None:
        self._opening = re.compile(r"(\s*<think>)?" if opened else r"\s*<think>")

    def split(self, reply: str) -> Parts:
        opening = self._opening.match(reply)
        if opening is None:
            return Parts(None, 0)
        end = reply.find("</think>")
        if end < 0:
            return Parts((opening.end(), len(reply)), len(reply))
        return Parts((opening.end(), end), end + len("</think>"))

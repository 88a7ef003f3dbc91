"""GPT-OSS: reasoning in the analysis channel, the answer in the final one."""

import re

from engine.models.formats.plain import Parts, Plain

_ANALYSIS = re.compile(r"<\|channel\|>analysis<\|message\|>(.*?)(?:<\|end\|>|\Z)", re.DOTALL)
_FINAL = re.compile(r"<\|channel\|>final.{0,40}?<\|message\|>")


class Harmony(Plain):
    reasoning_end = "<|end|>"
    without_reasoning = "<|channel|>final<|message|>"
    after_reasoning = f"<|end|><|start|>assistant{without_reasoning}"

    def split(self, reply: str) -> Parts:
        analysis, final = _ANALYSIS.match(reply), _FINAL.search(reply)
        return Parts(analysis.span(1) if analysis else None, final.end() if final else len(reply))

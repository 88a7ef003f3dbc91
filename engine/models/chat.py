"""The one place where text becomes token ids and token ids become text."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from tokenizers.decoders import DecodeStream

from engine.errors import UserError
from engine.models.formats import detect_format
from engine.store.generations import Tokens

# Some templates print today's date, which would make each day's prompts different ones.
_FIXED_DATE = "{%- macro strftime_now(format) -%}2026-01-01{%- endmacro -%}"
_MARKER = re.compile(r"<.+>|\[.+\]")
_REASONING_OPTIONS: dict[str, dict[str, object]] = {
    "default": {},
    "on": {"enable_thinking": True},
    "off": {"enable_thinking": False},
}


class Chat:
    def __init__(self, tokenizer: Any, stop_ids: Iterable[int], reasoning: str = "default") -> None:
        if not tokenizer.chat_template:
            raise UserError(f"{tokenizer.name_or_path} has no chat template; set model.name to a chat model")
        self._tokenizer = tokenizer
        self._template = _FIXED_DATE + tokenizer.get_chat_template()
        self._options = _REASONING_OPTIONS.get(reasoning, {"reasoning_effort": reasoning})
        if any(name not in self._template for name in self._options):
            raise UserError(f"model.reasoning={reasoning} means nothing to the chat template of this model")
        self.stop_ids: Tokens = tuple(sorted(set(stop_ids)))
        # SentencePiece puts a space before whatever it encodes. After a line break it does not.
        self._anchor = "\n" if self.piece(self._encode("a")[0]).startswith(" ") else ""
        markers = [token for token in tokenizer.get_added_vocab() if _MARKER.fullmatch(token)]
        self._marker = re.compile("|".join(map(re.escape, markers)) or "(?!)")
        # Left to itself, transformers defuses only the markers that the template happens to spell out.
        tokenizer.chat_control_tokens = [*markers, *(tokenizer.chat_control_tokens or ())]
        self.format = detect_format(tokenizer.get_added_vocab(), self.decode(self.prompt("?")))

    @property
    def vocabulary(self) -> dict[str, int]:
        vocabulary: dict[str, int] = self._tokenizer.get_vocab()
        return vocabulary

    def prompt(self, message: str) -> Tokens:
        """One user turn, ready for the reply. Control strings inside the message stay text."""
        encoded = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": message}],
            chat_template=self._template,
            add_generation_prompt=True,
            sanitize_control_tokens=True,
            **self._options,
        )
        return tuple(encoded["input_ids"])

    def encode(self, text: str, *, markers: bool = False) -> Tokens:
        """Text that continues other text. Control strings become control tokens only with `markers`."""
        # A tokenizer splits only the tokens that it calls special, and Qwen3's `</think>` is not one.
        breaks = [] if markers else sorted({m.start() + 1 for m in self._marker.finditer(text)})
        skipped = len(self._encode(self._anchor))
        parts = (self._anchor + text[start:end] for start, end in pairwise([0, *breaks, len(text)]))
        return tuple(token for part in parts for token in self._encode(part, markers)[skipped:])

    def _encode(self, text: str, markers: bool = False) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=not markers))

    def decode(self, tokens: Tokens) -> str:
        text: str = self._tokenizer.backend_tokenizer.decode(tokens, skip_special_tokens=False)
        return text

    def pieces(self, tokens: Tokens, after_text: bool = False) -> list[str]:
        """Each token's text. A character that spans several tokens belongs to the last of them."""
        backend, pieces, start = self._tokenizer.backend_tokenizer, [], 0
        stream = DecodeStream(list(self.stop_ids[:1]) if after_text else None, skip_special_tokens=False)
        for token in tokens:
            try:
                pieces.append(stream.step(backend, token) or "")
            except Exception:
                # With byte fallback a broken byte spoils those before it, and the stream gives up.
                pieces.append(f"\ufffd{self.piece(token)}")
                stream, start = DecodeStream(list(self.stop_ids[:1]), skip_special_tokens=False), len(pieces)
        if pieces and not pieces[-1]:
            # The stream holds back text that ends in a broken character.
            pieces[-1] = self.decode(tokens[start:])[sum(map(len, pieces[start:])) :]
        return pieces

    def piece(self, token: int) -> str:
        """One token's text, with the leading space that some tokenizers drop at the start."""
        anchor = self.stop_ids[:1]
        return self.decode((*anchor, token))[len(self.decode(anchor)) :]

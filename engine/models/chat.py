"""The one place where text becomes token ids and token ids become text."""

from collections.abc import Iterable
from typing import Any

from tokenizers.decoders import DecodeStream

from engine.errors import UserError
from engine.models.formats import detect_format
from engine.store.generations import Tokens

# Some templates print today's date, which would make each day's prompts different ones.
_FIXED_DATE = "{%- macro strftime_now(format) -%}2026-01-01{%- endmacro -%}"


class Chat:
    def __init__(self, tokenizer: Any, stop_ids: Iterable[int]) -> None:
        if not tokenizer.chat_template:
            raise UserError(f"{tokenizer.name_or_path} has no chat template; set model.name to a chat model")
        self._tokenizer = tokenizer
        self._template = _FIXED_DATE + tokenizer.get_chat_template()
        self.stop_ids: Tokens = tuple(sorted(set(stop_ids)))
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
        )
        return tuple(encoded["input_ids"])

    def encode(self, text: str, *, markers: bool = False) -> Tokens:
        """Control strings become control tokens only with `markers`."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=not markers))

    def decode(self, tokens: Tokens) -> str:
        text: str = self._tokenizer.backend_tokenizer.decode(tokens, skip_special_tokens=False)
        return text

    def pieces(self, tokens: Tokens) -> list[str]:
        """Each token's text. A character that spans several tokens belongs to the last of them."""
        stream, backend = DecodeStream(skip_special_tokens=False), self._tokenizer.backend_tokenizer
        pieces = [stream.step(backend, token) or "" for token in tokens]
        if pieces and not pieces[-1]:
            # The stream holds back text that ends in a broken character.
            pieces[-1] = self.decode(tokens)[sum(map(len, pieces)) :]
        return pieces

    def piece(self, token: int) -> str:
        """One token's text, with the leading space that some tokenizers drop at the start."""
        anchor = self.stop_ids[:1]
        return self.decode((*anchor, token))[len(self.decode(anchor)) :]

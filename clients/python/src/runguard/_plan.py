"""What the gate is told of a call that is about to be made, so that it can hold the likely cost."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass

CALL_ID = "runguard.call.id"
"""Any span with this attribute ends the hold."""

_BYTES_PER_NUMBER = 4
_TEXT_KEYS = frozenset(("content", "text", "input", "prompt"))
_SHORTEST_ENCODED = 256
_ENCODED = re.compile(rf"data:[^,\s]*,|[\w+/=-]{{{_SHORTEST_ENCODED}}}", re.ASCII)


@dataclass(frozen=True)
class Plan:
    provider: str | None
    model: str | None
    server_address: str | None
    server_port: int | None
    input_bytes: int
    max_output_tokens: int | None = None
    may_shrink: bool = False
    """Whether the app may yet trim the input. Such a call is held, and never refused for its size."""
    call: str = field(default_factory=lambda: secrets.token_hex(12))


def text_bytes(value: object, is_text: bool = True) -> int:
    """The size of what a model reads as text, without images, files and signatures. It uses up no iterator."""
    if isinstance(value, str):
        if not is_text and len(value) >= _SHORTEST_ENCODED and _ENCODED.match(value):
            return 0
        return len(value) if value.isascii() else len(value.encode(errors="replace"))
    size = 0
    if isinstance(value, (list, tuple)):
        for item in value:
            size += text_bytes(item, is_text)
        return size
    if isinstance(value, (dict, Mapping)):
        for key, item in value.items():
            size += text_bytes(item, key in _TEXT_KEYS)
        return size
    if isinstance(value, int | float):
        return _BYTES_PER_NUMBER
    if is_dataclass(value) or hasattr(value, "model_dump"):
        return text_bytes(dict(getattr(value, "__dict__", {})))
    return 0

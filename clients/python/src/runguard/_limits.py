"""The limits that an app may set, and how they travel to the collector."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

from runguard._log import warn_once

# The collector ignores a limit that it cannot hold.
_HIGHEST = 1_000_000_000


class LimitOptions(TypedDict, total=False):
    """Limits for a session. Each can tighten the collector's own, and never loosen it."""

    budget_usd: float | None
    """The spend at which the session is stopped."""
    max_validation_divergence: int | None
    """How many validation failures in a row, without progress, are allowed."""
    max_tool_repeats: int | None
    """How many equal tool calls with equal outcomes are allowed."""
    max_nesting_depth: int | None
    """How deep agents may call each other. A top-level run has depth 1."""
    cost_drift_ratio: float | None
    """How many times dearer than the session's early turns a turn may become."""


class _Rule(NamedTuple):
    collector_name: str
    kind: type[int] | type[float]
    above: int = 0
    # The collector's counts trip when they are reached, and a maximum when it is passed.
    offset: int = 0


_RULES = {
    "budget_usd": _Rule("budget_usd", float),
    "max_validation_divergence": _Rule("validation_failures", int, offset=1),
    "max_tool_repeats": _Rule("tool_repeats", int, offset=1),
    "max_nesting_depth": _Rule("max_depth", int),
    "cost_drift_ratio": _Rule("cost_drift_ratio", float, above=1),
}


@dataclass(frozen=True)
class Limits:
    _values: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, options: Mapping[str, object]) -> Limits:
        values: dict[str, float] = {}
        for name, value in options.items():
            if (rule := _RULES.get(name)) is None:
                raise TypeError(f"unknown option {name!r}; the limits are {', '.join(_RULES)}")
            if value is None:
                continue
            if isinstance(value, bool) or not isinstance(value, (int, rule.kind)):
                raise TypeError(f"{name} must be of type {rule.kind.__name__}, not {value!r}")
            if not rule.above < value <= _HIGHEST:
                raise ValueError(f"{name} must be above {rule.above} and at most {_HIGHEST:,}, not {value!r}")
            values[name] = rule.kind(value)
        return cls(values)

    def tightened(self, other: Limits) -> Limits:
        lower = {name: min(value, self._values.get(name, value)) for name, value in other._values.items()}
        return Limits({**self._values, **lower})

    @property
    def budget_usd(self) -> float | None:
        return self._values.get("budget_usd")

    def attributes(self) -> dict[str, float]:
        return {
            f"runguard.limit.{_RULES[name].collector_name}": value + _RULES[name].offset
            for name, value in self._values.items()
        }

    def warn_if_looser(self, collectors: Mapping[str, float]) -> None:
        for name, value in self._values.items():
            rule = _RULES[name]
            # Whoever gives the very count at which the collector trips means it to stop there, and it does.
            if (theirs := collectors.get(rule.collector_name)) and value > theirs:
                warn_once(
                    f"RunGuard: {name}=%g has no effect, because the collector's limit of %g is tighter.",
                    value,
                    theirs - rule.offset,
                )

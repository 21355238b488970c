"""The refusals that the gate has given, so that each holds for its cooldown while the gate gives no answer."""

import copy
import math
import time
from collections.abc import Hashable
from dataclasses import dataclass
from urllib.parse import unquote

from runguard._question import Question
from runguard._recent import Recent
from runguard._verdict import BreakerOpen, Budget, Verdict


@dataclass(frozen=True)
class _Held:
    refusal: BreakerOpen
    learnt: float
    until: float
    size: int
    """It holds for calls of at least this many bytes."""


class Refusals:
    """Times are by `time.monotonic`."""

    def __init__(self) -> None:
        self._held: Recent[_Held] = Recent()

    def note(self, question: Question, verdict: Verdict, asked: float, now: float) -> None:
        if verdict.pause:
            return
        refusal = verdict.refusal if verdict.enforced else None
        if refusal is None:
            for key in (question.asker, _payer(question)):
                held = self._held.get(key)
                # An answer that was overtaken by a parallel call's refusal does not lift it.
                if held and held.learnt <= asked and question.size >= held.size:
                    self._held.pop(key)
            return
        # The refusal itself will be raised, and its traceback would keep the app's frames alive.
        refusal = copy.copy(refusal)
        seconds = refusal.cooldown_remaining_seconds
        size = question.size if refusal.pattern == "would_exceed" else 0
        self._held.put(question.asker, _Held(refusal, now, math.inf if seconds is None else now + seconds, size))
        if refusal.budget and _names_key(question, refusal.budget):
            until_renewal = refusal.budget.renews_at.timestamp() - time.time()
            self._held.put(_payer(question), _Held(refusal, now, now + until_renewal, size))

    def standing(self, question: Question, now: float) -> BreakerOpen | None:
        for key in (question.asker, _payer(question)):
            held = self._held.get(key)
            if held and now < held.until and question.size >= held.size:
                refusal = copy.copy(held.refusal)
                refusal.session_id = question.session_id or refusal.session_id
                refusal.cooldown_remaining_seconds = None if held.until == math.inf else math.ceil(held.until - now)
                return refusal
        return None


def _payer(question: Question) -> Hashable:
    """What a new session has in common with one whose period budget is spent."""
    return frozenset(question.baggage.items())


def _names_key(question: Question, budget: Budget) -> bool:
    """A budget can also be kept by an attribute that only the spans have, which tells nothing of other sessions."""
    return {unquote(value) for value in budget.key.split("/") if value} <= set(question.baggage.values())

"""Turns verdicts into what a call must do. The gate repeats itself, so this remembers what has been acted on."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from runguard._log import logger
from runguard._question import Question
from runguard._recent import Recent
from runguard._settings import Settings
from runguard._verdict import BreakerOpen, LoopWarning, Verdict

_LAST_CALL = (
    "[RunGuard] This task has been stopped because it is not making progress, and no more tools can be used. "
    "Give your final answer now with what you have, and say what is still missing."
)


@dataclass(frozen=True)
class Ruling:
    """How a model call goes ahead, if it does."""

    refusal: BreakerOpen | None = None
    """To be raised instead of making the call."""
    warning: LoopWarning | None = None
    """To be shown to the model."""
    last_before: BreakerOpen | None = None
    """Set if this call is the last one, without tools: the refusal that it puts off."""
    callback: Callable[[], object] | None = None
    """The app's `on_trip` or `on_warning`, if one is due."""

    @property
    def note(self) -> str | None:
        """What the model is told with this request alone."""
        return _LAST_CALL if self.last_before else self.warning.message if self.warning else None


@dataclass(eq=False)
class _Trip:
    learnt: float
    last_call_made: bool = False


class Rulings:
    def __init__(self) -> None:
        self._trips: Recent[_Trip] = Recent()
        self._warnings: Recent[object] = Recent()

    def rule(self, question: Question, asked: float, verdict: Verdict, settings: Settings) -> Ruling:
        """`asked` is when the gate was asked, by `time.monotonic`."""
        session = question.asker
        settings.limits.warn_if_looser(verdict.limits)
        if verdict.refusal:
            return self._refuse(question, verdict.refusal, verdict, settings)
        # An answer that was overtaken by a parallel call's refusal does not end the trip.
        if (trip := self._trips.get(session)) and trip.learnt <= asked:
            self._trips.pop(session)
        mark, warning = object(), verdict.warning if question.is_for_a_reply else None
        if warning is None or self._warnings.claim((session, warning.id), mark) is not mark:
            return Ruling()
        callback = partial(settings.on_warning, warning) if settings.on_warning else None
        return Ruling(warning=None if settings.deliver_warnings is False else warning, callback=callback)

    def _refuse(self, question: Question, refusal: BreakerOpen, verdict: Verdict, settings: Settings) -> Ruling:
        new = _Trip(time.monotonic())
        trip = self._trips.claim(question.asker, new)
        if not verdict.enforced:
            if trip is new:
                logger.warning("RunGuard is only observing, and would have refused: %s", refusal)
            return Ruling()
        callback = partial(settings.on_trip, refusal) if settings.on_trip and trip is new else None
        if settings.last_answer and question.is_for_a_reply and verdict.is_for_a_loop and not trip.last_call_made:
            trip.last_call_made = True
            return Ruling(last_before=refusal, callback=callback)
        return Ruling(refusal, callback=callback)

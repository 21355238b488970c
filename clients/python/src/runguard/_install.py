"""Turning the guard on and off."""

import functools
from typing import Unpack

from runguard._client import Options, flush, replace_client
from runguard._log import warn_once
from runguard._pydantic_ai import UnsupportedRelease, require_supported_release
from runguard._scope import guards_everything
from runguard._sdks.hooks import hook_sdks
from runguard._sdks.unguarded import watch_imports


def configure(**options: Unpack[Options]) -> None:
    """Sets the gate's address and the process's options, and guards nothing outside `guard` and `session`.

    `install` does this too. Each call replaces the whole configuration.
    """
    if options.get("sdks"):
        hook_sdks()
    replace_client(**options)
    if options.get("sdks"):
        watch_imports()


def install(**options: Unpack[Options]) -> None:
    """Guards every Pydantic AI call in the process, and with `sdks=True` every `openai` and `anthropic` call.

    A session is the outermost conversation, unless `guard` or `session` says otherwise.
    Calling it again replaces the options.
    """
    obstacle = hook_pydantic_ai()
    if obstacle and not options.get("sdks"):
        raise ImportError(obstacle)
    configure(**options)
    guards_everything.set()


def uninstall() -> None:
    """Stops guarding new runs outside `guard` and `session`, and posts the spans that are still waiting."""
    guards_everything.clear()
    flush()


@functools.cache
def hook_pydantic_ai() -> str | None:
    """Returns why its agents cannot be guarded, if they cannot."""
    try:
        require_supported_release()
    except ModuleNotFoundError:
        return "runguard.install() needs Pydantic AI; with other frameworks use install(sdks=True)"
    except UnsupportedRelease as error:
        warn_once("%s", error)
        return str(error)
    from runguard._pydantic_ai.capability import RunGuard
    from runguard._pydantic_ai.every_run import add_to_runs
    from runguard._pydantic_ai.outside_runs import guard_calls_outside_runs

    add_to_runs(RunGuard)
    guard_calls_outside_runs()
    return None

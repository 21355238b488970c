"""Wraps the one method through which each SDK sends every request, outside the SDK's own retries."""

import functools
import importlib
import importlib.util
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any

from runguard._sdks import app_spans, smolagents
from runguard._sdks.call import never_failing
from runguard._sdks.exchange import Exchange, begin

_SDKS = ("openai", "anthropic")

_hooked: set[str] = set()
_hooking = threading.Lock()


def hook_sdks() -> None:
    """Only the first call has an effect. The hooks do nothing of their own while the `sdks` option is off."""
    installed = [sdk for sdk in _SDKS if importlib.util.find_spec(sdk)]
    if not installed:
        raise ImportError("sdks=True needs the openai or the anthropic package; with others use runguard.check()")
    for sdk in installed:
        _once(sdk, functools.partial(_hook, sdk))
    _once("tracing", app_spans.follow)
    if importlib.util.find_spec("smolagents"):
        _once("smolagents", smolagents.let_refusals_through)


def hook_loaded_sdks() -> None:
    """For Pydantic AI, which has loaded the one that its model needs."""
    for sdk in _SDKS:
        if sdk in sys.modules:
            _once(sdk, functools.partial(_hook, sdk))


def _once(name: str, hook: Callable[[], None]) -> None:
    if name not in _hooked:
        with _hooking:
            if name not in _hooked:
                hook()
                _hooked.add(name)


def _hook(sdk: str) -> None:
    clients = importlib.import_module(f"{sdk}._base_client")
    for base, wrap in ((clients.SyncAPIClient, _guarded), (clients.AsyncAPIClient, _guarded_async)):
        # An instrumentation that came first may have put its own wrapper on a subclass.
        for client in _family(base):
            if "request" in vars(client):
                client.request = wrap(sdk, inspect.getattr_static(client, "request"))


def _family(base: type) -> set[Any]:
    return {base}.union(*map(_family, base.__subclasses__()))


def _begin(sdk: str, client: Any, options: Any) -> Exchange | None:
    with never_failing():
        return begin(sdk, client, options)
    return None


def _guarded(sdk: str, request: Any) -> Callable[..., Any]:
    @functools.wraps(request)
    def guarded(self: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        send, is_stream = functools.partial(request.__get__(self), cast_to, **how), bool(how.get("stream"))
        if not (exchange := _begin(sdk, self, options)):
            return send(options)
        if exchange.call:
            exchange.call.ask()
        try:
            with exchange.sending():
                try:
                    result = send(exchange.options)
                except Exception as error:
                    if not exchange.gives_way_to(error):
                        raise
                    result = send(exchange.options)
                if response := exchange.unread_response(result, is_stream):
                    response.read()
        except Exception:
            exchange.deliver()
            raise
        exchange.take(result, is_stream)
        exchange.deliver()
        return result

    return guarded


def _guarded_async(sdk: str, request: Any) -> Callable[..., Any]:
    @functools.wraps(request)
    async def guarded(self: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        send, is_stream = functools.partial(request.__get__(self), cast_to, **how), bool(how.get("stream"))
        if not (exchange := _begin(sdk, self, options)):
            return await send(options)
        if exchange.call:
            await exchange.call.ask_async()
        try:
            with exchange.sending():
                try:
                    result = await send(exchange.options)
                except Exception as error:
                    if not exchange.gives_way_to(error):
                        raise
                    result = await send(exchange.options)
                if response := exchange.unread_response(result, is_stream):
                    await response.aread()
        except Exception:
            await exchange.deliver_async()
            raise
        exchange.take(result, is_stream)
        await exchange.deliver_async()
        return result

    return guarded

"""A call in the SDK's own terms: its request options, and the kinds of result that it can give."""

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit

from runguard._client import current_client
from runguard._plan import Plan, text_bytes
from runguard._scope import Layer, OuterCall, calling, inside_call, is_guarded
from runguard._sdks import background, routes, streams
from runguard._sdks.api import Json, Reply, ReplyFormat, plain
from runguard._sdks.call import Call, never_failing
from runguard._sdks.chat import Chat
from runguard._sdks.messages import Messages
from runguard._sdks.responses import Responses
from runguard._sdks.step import Step
from runguard._tap import USAGE

# By a word in the name of the client's class. These have prices of their own.
_CLOUDS = {"Azure": "azure.ai.openai", "Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}

_OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

_servers_without_stream_options: set[str] = set()

# Records a reply or an error, and returns the call whose spans are now waiting, if any are.
_Record = Callable[[Reply, BaseException | None], Call | None]


def begin(sdk: str, client: Any, options: Any) -> "Exchange | None":
    """Returns None for a request that is to be left alone."""
    outer = inside_call.get()
    if (outer and outer.layer is Layer.SDK) or not (outer or current_client().sdks):
        return None
    method, path = options.method.lower(), urlsplit(options.url).path
    if outer and outer.layer is Layer.AGENT:
        return _beneath_agent(options, path, outer)
    if routes.retrieves_a_response(method, path):
        return _retrieval(options, Call(_about(sdk, client, options, "chat")) if is_guarded() else None)
    if not is_guarded() or not routes.may_cost(method, path):
        return None
    if outer:
        outer.is_recorded_beneath = True
    if path in routes.STEPS:
        return _StepExchange(client, options, path, _about(sdk, client, options, "chat"))
    about = _about(sdk, client, options, routes.SIDE_CALLS.get(path))
    if path in routes.SIDE_CALLS:
        call = Call(about, _plan(about, _body(options)))
        return Exchange(options, call, ReplyFormat(), functools.partial(_record, call))
    call = Call(about)
    call.say_uncounted(f"calls to {routes.family(path)}")
    return Exchange(options, call)


def _body(options: Any) -> Json:
    return {**(options.json_data if isinstance(options.json_data, dict) else {}), **(options.extra_json or {})}


def _plan(about: Json, body: Json) -> Plan:
    """Beneath a call that has been let through, it is that call's, which is then held once."""
    outer = inside_call.get()
    if outer and outer.plan:
        return outer.plan
    cap = next((body[key] for key in _OUTPUT_CAPS if isinstance(body.get(key), int)), None)
    server = about["server.address"], about["server.port"]
    size = text_bytes({key: value for key, value in body.items() if key != "model"})
    return Plan(about["gen_ai.provider.name"], about["gen_ai.request.model"], *server, size, cap)


def _about(sdk: str, client: Any, options: Any, operation: str | None) -> Json:
    body, url = _body(options), client.base_url
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": next((name for word, name in _CLOUDS.items() if word in type(client).__name__), sdk),
        "gen_ai.request.model": plain(body.get("model")),
        "server.address": url.host,
        "server.port": url.port or (443 if url.scheme == "https" else 80),
    }


def _record(call: Call, reply: Reply, error: BaseException | None) -> Call:
    call.record(reply, error)
    return call


def _retrieval(options: Any, retrieving: Call | None) -> "Exchange":
    """It is never refused, since the money has been spent."""
    return Exchange(options, None, Responses({}), lambda reply, _: background.charge(reply, retrieving))


def _beneath_agent(options: Any, path: str, outer: OuterCall) -> "Exchange":
    if (report := outer.report_usage) and routes.STEPS.get(path) is Messages:
        return Exchange(options, None, Messages({}), lambda reply, _: report(reply.billing.get(USAGE)))
    return Exchange(options, None)


class Exchange:
    """`call` is asked about before it is sent. Without a `format`, the reply passes unread."""

    hides_usage = False

    def __init__(
        self, options: Any, call: Call | None, format: ReplyFormat | None = None, record: _Record = lambda *_: None
    ) -> None:
        self.call, self._format, self._record = call, format, record
        self.options = copy.copy(options)
        self._streamed: Json = {}
        self._has_ended = False
        self._undelivered: Call | None = None
        if format and callable(parse := options.post_parser):
            # A reply is billed even if it then fails the caller's schema.
            self.options.post_parser = lambda reply: parse(self._read(reply))

    @contextmanager
    def sending(self) -> Iterator[None]:
        self.options.headers = {**(self.options.headers or {}), **current_client().marks}
        try:
            with calling(OuterCall(Layer.SDK)), self.call.sending() if self.call else nullcontext():
                yield
        except BaseException as error:
            self.end(error=error)
            raise

    def gives_way_to(self, error: Exception) -> bool:
        """Whether the error came of what the client added to the request, which it has now taken out."""
        return False

    def unread_response(self, result: Any, is_stream: bool) -> Any:
        """The HTTP response whose body `take` needs, if there is one."""
        return getattr(result, "http_response", None) if self._format and not is_stream else None

    def take(self, result: Any, is_stream: bool) -> None:
        if not self._format:
            return
        response = getattr(result, "http_response", None)
        with never_failing():
            if is_stream:
                streams.watch(response or result.response, self)
                return
            if response is None:
                self._read(result)
            else:
                self.end(response.json() if response.content.lstrip().startswith(b"{") else None)
        # A reply that could not be read has ended too.
        self.end()

    def _read(self, reply: Any) -> Any:
        with never_failing():
            if self._format and not self._has_ended:
                self.end(self._format.as_json(reply))
        return reply

    def see(self, event: Json) -> None:
        with never_failing():
            if self._format:
                self._format.assemble(self._streamed, event)

    def end(self, reply: Json | None = None, error: BaseException | None = None) -> None:
        """Records the reply, or else what has been streamed of it. Only the first call counts."""
        if self._format and not self._has_ended:
            self._has_ended = True
            with never_failing():
                self._undelivered = self._record(self._format.read_reply(reply or self._streamed), error)
            if self.call:
                self.call.release()

    def deliver(self) -> None:
        call, self._undelivered = self._undelivered, None
        if call:
            current_client().gate.deliver(call.question)

    async def deliver_async(self) -> None:
        call, self._undelivered = self._undelivered, None
        if call:
            await current_client().gate.deliver_async(call.question)


class _StepExchange(Exchange):
    def __init__(self, client: Any, options: Any, path: str, about: Json) -> None:
        # What the caller gives as extra_body overrides the rest.
        extra = dict(options.extra_json or {})
        self._body = {**options.json_data, **{key: extra.pop(key) for key in [*extra] if key in options.json_data}}
        api = routes.STEPS[path](self._body)
        step = Step(api, about, _plan(about, {**self._body, **extra}))
        super().__init__(options, step, api, functools.partial(_record, step))
        self.options.json_data, self.options.extra_json = self._body, extra or None
        self._server, self._stream_options = str(client.base_url), self._body.get("stream_options")
        if isinstance(api, Chat) and self._server not in _servers_without_stream_options:
            self.hides_usage = api.ask_for_usage()

    def gives_way_to(self, error: Exception) -> bool:
        is_rejection = getattr(error, "status_code", None) in (400, 422) and "stream_options" in str(error)
        if not (self.hides_usage and is_rejection):
            return False
        _servers_without_stream_options.add(self._server)
        self.hides_usage = False
        del self._body["stream_options"]
        if self._stream_options:
            self._body["stream_options"] = self._stream_options
        return True

"""The real LiteLLM proxy, with the shipped config, against the built collector. The application is not traced."""

import json
import signal
import uuid

import pytest
from openai import BadRequestError, OpenAI
from recorder import guarded, programs

from examples.collector import Collector, wait_until
from examples.stacks.model import Model, healthy, runaway

TOKEN = "agents-token"
CREDENTIALS = {"RUNGUARD_TOKEN": TOKEN, "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {TOKEN}"}


class Stack:
    """One proxy serves all the tests, since it takes long to start."""

    def __init__(self):
        self.script, self.first_step = runaway, 0
        self.collector = Collector(token=TOKEN)
        self.model = Model(lambda step, request: self.script(step - self.first_step, request), limit=1000)

    def begin(self, script):
        self.script, self.first_step, self.model.bill_usd = script, self.model.steps, 0.0
        self.session_id = str(uuid.uuid4())
        return {"x-litellm-session-id": self.session_id}

    @property
    def steps(self):
        return self.model.steps - self.first_step

    def session(self):
        return self.collector.session(self.session_id)


@pytest.fixture(scope="module")
def stack():
    stack = Stack()
    with (
        stack.collector as collector,
        stack.model as model,
        guarded.litellm_proxy(model.url, collector.gate_url, collector.otlp_url, **CREDENTIALS) as stack.url,
    ):
        yield stack


def ten_times(step, request):
    return runaway(step, request) if step < 10 else None


def test_a_loop_is_stopped(stack):
    refusal = guarded.ask_through(stack.url, stack.begin(ten_times))
    assert "was called 4 times" in refusal
    assert stack.steps == 4
    assert stack.session()["service"] == "litellm"


def test_a_loop_that_names_no_session_is_stopped(stack):
    stack.begin(ten_times)
    assert guarded.ask_through(stack.url, {})
    assert stack.steps == 4


def test_a_streamed_loop_is_stopped(stack):
    client = OpenAI(base_url=stack.url, api_key=programs.LITELLM_KEY, default_headers=stack.begin(ten_times))
    tools = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]
    messages = [{"role": "user", "content": guarded.PROMPT}]
    with pytest.raises(BadRequestError, match="runguard_breaker_open"):
        for _ in range(10):
            with client.chat.completions.stream(model="gpt-4o", messages=messages, tools=tools) as stream:
                (call,) = stream.get_final_completion().choices[0].message.tool_calls
            function = {"name": call.function.name, "arguments": call.function.arguments}
            messages.append(
                {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]}
            )
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "Nothing."})
    assert stack.steps == 4


def test_claude_code_behind_the_proxy_is_stopped(stack):
    stack.begin(ten_times)
    settings = {"env": {"ANTHROPIC_API_KEY": programs.LITELLM_KEY}}
    account = programs.claude_code(stack.url, guarded.PROMPT, stack.session_id, settings)
    assert "runguard_breaker_open" in account["result"]
    assert stack.steps == 4


def test_a_healthy_run_finishes_and_is_charged_its_bill(stack):
    assert not guarded.ask_through(stack.url, stack.begin(healthy))
    bill = pytest.approx(stack.model.bill_usd, rel=0.01)
    wait_until(lambda: stack.session()["cost_usd"] == bill, "the proxy's spans")
    assert (stack.session()["model_calls"], stack.session()["tool_calls"]) == (6, 5)


def test_no_prompt_or_result_goes_on_to_the_backend(stack):
    assert guarded.ask_through(stack.url, stack.begin(ten_times))
    # The refused call's spans come last.
    wait_until(lambda: stack.session()["model_calls"] >= 4, "the proxy's spans")
    wait_until(lambda: stack.collector.exported("BLOCKED") or stack.collector.exported("breaker_open"), "the refusal")
    exported = json.dumps(stack.collector.exported())
    assert stack.session_id in exported
    assert "gift card" not in exported and "No pages match" not in exported


def test_three_equal_calls_are_not_taken_for_six(stack):
    def patient(step, request):
        if step:
            wait_until(lambda: stack.session()["model_calls"] == step, "the proxy's spans")
        return runaway(step, request) if step < 3 else "another query" if step == 3 else None

    assert not guarded.ask_through(stack.url, stack.begin(patient))
    assert stack.steps == 5


def test_calls_go_through_while_the_gate_is_down(stack):
    stack.collector.stop()
    try:
        assert not guarded.ask_through(stack.url, stack.begin(ten_times))
        assert stack.steps == 11
    finally:
        stack.collector.start()


def test_calls_go_through_while_the_gate_hangs(stack):
    stack.collector.process.send_signal(signal.SIGSTOP)
    try:
        assert not guarded.ask_through(stack.url, stack.begin(lambda step, request: None))
        assert stack.steps == 1
    finally:
        stack.collector.process.send_signal(signal.SIGCONT)

"""The programs of the table. Each is one agent with a tool `search(query)`, asked whether a gift card can be refunded.

A program runs from the repository's root, and finds in its environment:

    MODEL_URL          the scripted model, which serves gpt-4o and claude-sonnet-4-5
    RUNGUARD_ENDPOINT  the gate
    OTLP_ENDPOINT      the collector's OTLP/HTTP receiver, for a program that exports spans
    SESSION_ID         a UUID, which it makes its session

Its last line of output is `finished` or `stopped`. By then it has delivered its spans and ended what it started.

A proxied program knows nothing of RunGuard and names no session. Its provider's base URL is the proxy's.
"""

from dataclasses import dataclass, field

from examples.stacks.wire import Json


@dataclass(frozen=True)
class Row:
    name: str
    command: list[str]
    settings: Json = field(default_factory=dict)
    """The collector's, under `runguard:`."""
    proxied: bool = False
    needs_tls: bool = False
    noisy: bool = False
    """Whether its tool's results differ each time, so that a loop takes longer to show."""


def python(program: str, *arguments: str, environment: str = ".venv") -> list[str]:
    return [f"{environment}/bin/python", "-m", f"examples.stacks.{program}", *arguments]


def configured(program: str) -> list[str]:
    """A program that is guarded by its config in deploy/ alone."""
    return ["env", "PYTHONPATH=tools", "build/recorder/guarded/bin/python", "-m", "recorder.guarded", program]


# The first row is the one that the others are compared with.
ROWS = [
    Row("Pydantic AI", python("with_pydantic_ai")),
    Row("openai, by hand", python("with_openai")),
    Row("anthropic, by hand", python("with_anthropic")),
    Row("LangGraph", python("with_langgraph", environment="build/frameworks")),
    Row("OpenAI Agents SDK", python("with_openai_agents", environment="build/frameworks")),
    Row("smolagents", python("with_smolagents", environment="build/frameworks")),
    Row("CrewAI", python("with_crewai", environment="build/crewai")),
    Row("Vercel AI SDK", ["node", "clients/typescript/example/agent.js"]),
    Row("LiteLLM proxy", configured("litellm")),
    Row("Claude Code", configured("claude-code")),
    Row("openai-go", ["build/proxied/with_openai_go"], proxied=True),
    Row("OpenAI Node SDK", ["node", "examples/stacks/node/with_openai.js"], proxied=True),
    Row("google-genai", python("with_google_genai", environment="build/proxied"), proxied=True),
    Row("boto3", python("with_boto3", environment="build/proxied"), proxied=True, needs_tls=True),
    Row("Codex", python("with_coding_agent", "codex"), proxied=True, noisy=True),
    Row("Gemini CLI", python("with_coding_agent", "gemini"), proxied=True),
]

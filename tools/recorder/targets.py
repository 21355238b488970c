"""The directories of testdata/recorded, testdata/runs and testdata/bills, and how each is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Target:
    requirements: str  # in requirements/; also names the virtual environment
    module: str  # in frameworks/
    scenarios: Sequence[str]  # functions in the module `scripts`
    environment: Mapping[str, str] = field(default_factory=dict)
    scripts: str = "scenarios"


_COMMON = (
    "healthy",
    "streamed",
    "mcp",
    "fanout",
    "storm",
    "storm_in_one_run",
    "recursion",
    "cascade",
    "budget",
    "drift",
)
_ADK = (*_COMMON, "parallel_tools", "distinct_calls_no_content")
_OPENAI_AGENTS = (*_COMMON, "handoffs", "cascade_redacted")
_SHOW_TOOL_DATA = {"OPENAI_AGENTS_DONT_LOG_TOOL_DATA": "0"}  # or validation errors name no field
_PYDANTIC_FAULTS = ("storm", "cascade", "cascade_output", "cascade_prompted_output")

_RECORDED = {
    "agent-framework": Target("agent-framework", "agent_framework", (*_COMMON, "mcp_storm", "cascade_unnamed_fields")),
    "google-adk": Target("google-adk", "google_adk", (*_ADK, "mcp_storm")),
    "google-adk-schema1": Target("google-adk", "google_adk", _ADK, {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}),
    "langgraph": Target("langgraph", "langgraph", (*_COMMON, "mcp_storm")),
    "openai-agents-openinference": Target(
        "openai-agents-openinference", "openai_agents_openinference", (*_OPENAI_AGENTS, "mcp_storm"), _SHOW_TOOL_DATA
    ),
    "openai-agents-otel": Target("openai-agents-otel", "openai_agents_otel", _OPENAI_AGENTS, _SHOW_TOOL_DATA),
    "pydantic-ai-1": Target("pydantic-ai-1", "pydantic_ai", (*_COMMON, "cascade_output")),
    "pydantic-ai-logfire": Target("pydantic-ai-logfire", "pydantic_ai_logfire", (*_COMMON, "cascade_output")),
    **{
        f"pydantic-ai-format{version}": Target(
            "pydantic-ai", "pydantic_ai", _PYDANTIC_FAULTS, {"INSTRUMENTATION_VERSION": version}
        )
        for version in ("3", "4", "5", "6")
    },
    "strands": Target("strands", "strands", (*_COMMON, "mcp_storm", "reused_agent")),
    "strands-latest-conventions": Target(
        "strands",
        "strands",
        ("healthy", "storm", "storm_in_one_run", "cascade"),
        {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"},
    ),
}

_WITH_TOOLS = ("long_run", "late_storm", "noisy_loop", "noisy_progress")
_WITHOUT_TOOLS = ("text_loop", "text_progress")
_ALL_RUNS = (*_WITH_TOOLS, *_WITHOUT_TOOLS)
_FIRST_LOOK = ("short_run", "short_storm")  # for those that have nothing in recorded/
_QUIET_CREWAI = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
}
_ANTHROPIC_CONTENT = {"ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content"}


def _runs(requirements: str, module: str, scenarios: Sequence[str], **environment: str) -> Target:
    return Target(requirements, module, (*_FIRST_LOOK, *scenarios), environment, "runs")


_RUNS = {
    **{
        name: replace(target, scenarios=_ALL_RUNS, scripts="runs")
        for name, target in _RECORDED.items()
        if not name.startswith("pydantic-ai-format")
    },
    "pydantic-ai": Target("pydantic-ai", "pydantic_ai", _ALL_RUNS, scripts="runs"),
    "anthropic": _runs("anthropic", "anthropic", _ALL_RUNS, **_ANTHROPIC_CONTENT),
    "claude-code": Target(
        "claude-code",
        "claude_code",
        (*_FIRST_LOOK, *_WITH_TOOLS, "failing_storm", "edits_between_tests"),
        scripts="coding",
    ),
    "crewai": _runs("crewai", "crewai", _WITH_TOOLS, **_QUIET_CREWAI),
    "crewai-alone": _runs("crewai", "crewai_alone", (), **_QUIET_CREWAI),
    "litellm": _runs("litellm", "litellm", _ALL_RUNS),
    "llamaindex": _runs("llamaindex", "llamaindex", _ALL_RUNS),
    "smolagents": _runs("smolagents", "smolagents", _WITH_TOOLS, HF_HUB_OFFLINE="1"),
}

_BILLS = {
    "botocore": Target("botocore", "botocore", ("partly_cached",), scripts="bills"),
    "claude-code-old": Target("claude-code-old", "claude_code", _FIRST_LOOK, scripts="coding"),
    "codex": Target("codex", "codex", ("commands",), scripts="bills"),
    "genkit": Target("genkit", "genkit", _FIRST_LOOK, scripts="runs"),
    "litellm-cache": Target("litellm", "litellm_cache", ("one_question",), scripts="bills"),
    "litellm-old-cache": Target("litellm-old", "litellm_cache", ("one_question",), scripts="bills"),
    "spring-ai": Target("spring-ai", "spring_ai", _FIRST_LOOK, scripts="runs"),
}

FOLDERS = {"recorded": _RECORDED, "runs": _RUNS, "bills": _BILLS}

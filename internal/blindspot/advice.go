package blindspot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai"
)

// advice is what to do about one instrumentation's blind spots.
type advice struct {
	// scopes are the names of its instrumentation scopes. One that ends in a star is a prefix.
	scopes []string
	// content is a sentence that says how to get messages, arguments and results. It and fixes outrank a cause's own fix.
	content string
	fixes   map[string]string
	// lacks is what it cannot record, whatever is set.
	lacks []string
}

const (
	capture  = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
	optIn    = "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
	logsOnly = "This instrumentation puts content only in log events, which RunGuard does not read. " +
		"Add one that puts it on spans, such as OpenInference's, or guard the calls with a RunGuard client or proxy."
	cannotFix = "This instrumentation has no setting that records it. The budget still holds."
)

func turnOn(how string) string { return "Turn on content capture: " + how + "." }

func sessionBy(how string) map[string]string {
	return map[string]string{SessionID: "Name the session: " + how + "."}
}

var (
	generalAdvice = advice{content: turnOn("see the instrumentation's docs. Many have " + capture + ", which some want true and others SPAN_ONLY")}

	openInferenceContent = turnOn("leave OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS unset")
)

// instrumentations is searched in order.
var instrumentations = []advice{
	{scopes: []string{"pydantic-ai"}, content: turnOn("include_content=True in InstrumentationSettings")},
	{
		scopes:  []string{"openinference.instrumentation.langchain", "@arizeai/openinference-instrumentation-langchain"},
		content: openInferenceContent, fixes: sessionBy("configurable.thread_id in the call's config, or session.id on a parent span"),
	},
	{scopes: []string{"openinference.*", "@arizeai/*"}, content: openInferenceContent},
	{scopes: []string{"gcp.vertex.agent"}, content: turnOn(capture + "=SPAN_ONLY and ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true")},
	{scopes: []string{"agent_framework"}, content: turnOn("enable_sensitive_data=True")},
	{scopes: []string{"com.anthropic.sdk.*"}, content: turnOn("ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content")},
	{scopes: []string{"ai", "gen_ai"}, content: turnOn("recordInputs and recordOutputs in the telemetry settings")},
	{scopes: []string{"@mastra/*"}, lacks: []string{Replies}, content: turnOn("leave hideInput and hideOutput unset in tracingOptions")},
	{
		scopes:  []string{"litellm"},
		content: turnOn(capture + "=SPAN_ONLY, with turn_off_message_logging unset. The prompts then reach your tracing backend too"),
		fixes:   sessionBy("have the apps send the header x-litellm-session-id"),
	},
	{scopes: []string{"opentelemetry.instrumentation.openai_v2"}, content: turnOn(capture + "=SPAN_ONLY together with " + optIn)},
	{
		scopes:  []string{"opentelemetry.instrumentation.genai.*", "opentelemetry.instrumentation.google_genai", "opentelemetry.util.genai*"},
		content: turnOn(capture + "=SPAN_ONLY, and in older releases also " + optIn),
	},
	{
		scopes: []string{
			"@traceloop/*", "traceloop.tracer", "opentelemetry.instrumentation.openai.*", "opentelemetry.instrumentation.anthropic",
			"opentelemetry.instrumentation.bedrock", "opentelemetry.instrumentation.langchain",
		},
		content: turnOn("TRACELOOP_TRACE_CONTENT=true"),
	},
	{
		scopes: []string{
			"@opentelemetry/instrumentation-openai", "opentelemetry.instrumentation.botocore*", "opentelemetry.instrumentation.vertexai",
			"io.opentelemetry.openai-java*",
		},
		content: logsOnly,
	},
	{scopes: []string{"Experimental.Microsoft.Extensions.AI", "Experimental.Microsoft.Agents.AI"}, content: turnOn(capture + "=true, or EnableSensitiveData")},
	{
		scopes: []string{"semantic_kernel*"}, lacks: []string{Messages},
		content: turnOn("SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true"),
	},
	{scopes: []string{"org.springframework.*"}, lacks: []string{Messages}, content: turnOn("spring.ai.tools.observations.include-content=true")},
	{
		scopes:  []string{"io.quarkus.opentelemetry"},
		content: turnOn("include-tool-arguments and include-tool-result under quarkus.langchain4j.tracing"), lacks: []string{Messages},
	},
	{
		scopes: []string{"com.anthropic.claude_code.tracing"}, lacks: []string{Messages},
		content: "Add RunGuard's hooks to Claude Code's settings. They tell of every tool call, where its spans can show only commands and files.",
	},
	{
		scopes: []string{"gemini-cli"}, content: turnOn("GEMINI_TELEMETRY_TRACES_ENABLED=true"),
		fixes: map[string]string{Usage: "Set GEMINI_TELEMETRY_TRACES_ENABLED=true, without which its token counts are only in log events."},
	},
	{
		scopes:  []string{"langfuse-sdk", "mlflow"},
		content: "Export the inputs and outputs too. Langfuse's API needs io among its fields.", fixes: sessionBy("give each trace its session's id, and export that too"),
	},
	{
		scopes: []string{genai.ProxyScope}, lacks: []string{ToolCalls, Content, Results, Messages, Replies},
		fixes: map[string]string{
			KnownFormat: "The proxy passed these calls on unread and uncharged, and its own metrics say why. " +
				"Make them with an API that it reads, or guard them with a RunGuard client.",
		},
	},
	{
		scopes: []string{"runguard"}, content: turnOn("leave the client's include_content on"),
		fixes: map[string]string{KnownFormat: "The Python client cannot count these calls, such as batches, speech and realtime, and the app's log names them. " +
			"Limit them at the provider."},
	},
	{scopes: []string{"codex*"}, content: "Codex puts content only in log events, which RunGuard does not read. Send its calls through RunGuard's proxy."},
	{scopes: []string{"copilot*", "github.copilot*"}, content: turnOn("COPILOT_OTEL_CAPTURE_CONTENT=true in VS Code, and " + capture + "=true for the CLI")},
}

func adviceFor(scope string) *advice {
	matches := func(name string) bool {
		prefix, isPrefix := strings.CutSuffix(name, "*")
		return scope == name || isPrefix && strings.HasPrefix(scope, prefix)
	}
	for i := range instrumentations {
		if slices.ContainsFunc(instrumentations[i].scopes, matches) {
			return &instrumentations[i]
		}
	}
	return &generalAdvice
}

func (a *advice) canFix(missing string) bool { return !slices.Contains(a.lacks, missing) }

func (a *advice) fix(c *cause) string {
	if !a.canFix(c.missing) {
		return cannotFix
	}
	return cmp.Or(a.fixes[c.missing], c.fix, a.content)
}

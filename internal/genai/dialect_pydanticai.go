package genai

import (
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

var (
	pydanticAgent            = newField()
	pydanticRunID            = newField()
	pydanticRootConversation = newField()
	pydanticFailureStage     = newField()
	pydanticDeferral         = newField()
	pydanticParameters       = newField()
	pydanticRunInput         = newField()
	pydanticRunOutput        = newField()
	pydanticRunCacheRead     = newField()
	pydanticRunCacheWrite    = newField()
)

// pydanticAI is Pydantic AI, instrumentation versions 2 to 6.
var pydanticAI = dialect{
	scopes: []string{"pydantic-ai"},
	traits: pydanticTraits,
	keys: map[field][]string{
		toolArguments:            {"tool_arguments"},
		toolResult:               {"tool_response"},
		cost:                     {"operation.cost"},
		requestModel:             {"model_name"},
		cacheReadTokens:          {"gen_ai.usage.details.cache_read_tokens"},
		audioInput:               {"gen_ai.usage.details.input_audio_tokens"},
		audioOutput:              {"gen_ai.usage.details.output_audio_tokens"},
		audioCached:              {"gen_ai.usage.details.cache_audio_read_tokens"},
		cacheWriteTokens:         {"gen_ai.usage.details.cache_write_tokens"},
		pydanticRunID:            {"gen_ai.agent.call.id"},
		pydanticAgent:            {"agent_name"},
		pydanticRootConversation: {"pydantic_ai.root_conversation_id"},
		pydanticFailureStage:     {"pydantic_ai.tool.failure_stage"},
		pydanticDeferral:         {"pydantic_ai.tool.deferral.name"},
		pydanticParameters:       {"model_request_parameters"},
		pydanticRunInput:         {"gen_ai.aggregated_usage.input_tokens"},
		pydanticRunOutput:        {"gen_ai.aggregated_usage.output_tokens"},
		pydanticRunCacheRead:     {"gen_ai.aggregated_usage.cache_read.input_tokens"},
		pydanticRunCacheWrite:    {"gen_ai.aggregated_usage.cache_creation.input_tokens"},
	},
	rejections: []rejection{
		{" validation error", asUser | inMessage, after(":\n```json", (*scratch).addIssueList)},
		{"Validation feedback:", asUser, after(":\n```json", (*scratch).addIssueList)},
		{"Your previous response failed ", asUser, after("<pyai:validation_errors>", (*scratch).addIssueList)},
		// Newer releases send the bare list. It may come inside a string, or with its keys sorted.
		{`[{"type":`, inMessage, (*scratch).addIssueList},
		{`[{\"type\":`, inMessage, (*scratch).addIssueList},
		{`[{"ctx":`, inMessage, (*scratch).addIssueList},
		{`[{"input":`, inMessage, (*scratch).addIssueList},
		{`[{"loc":`, inMessage, (*scratch).addIssueList},
	},
	marks:  setOf(pydanticAgent, pydanticRunID, pydanticRootConversation, pydanticFailureStage, pydanticDeferral, pydanticRunInput, pydanticRunOutput),
	refine: refinePydantic,
}

func pydanticTraits(version string) traits {
	first, rest, _ := strings.Cut(version, ".")
	second, _, _ := strings.Cut(rest, ".")
	major, _ := strconv.Atoi("0" + first)
	minor, _ := strconv.Atoi("0" + second)
	if major > 2 || major == 2 && minor >= 33 {
		return toolSpans | groupedResults | rejectionSpans
	}
	return toolSpans | groupedResults
}

func refinePydantic(r *reading) {
	if !r.has(operation) {
		// Early 1.x releases name the operation on model calls only.
		switch name := r.span.Name(); {
		case r.has(pydanticAgent) && (name == "agent run" || strings.HasPrefix(name, "invoke_agent")):
			r.Kind = Run
		case r.has(toolName):
			r.Kind = ToolCall
		}
	}
	if root := r.str(pydanticRootConversation); root != "" && !isPlaceholder(root) {
		// A sub-agent's conversation id is generated; this is its caller's.
		if own := *r.reader.keys.slot("gen_ai.conversation.id"); own != nil && r.Session.ID != "" && r.Session.Rank == own.rank {
			r.Session.ID = root
		}
	}
	switch r.Kind {
	case Run:
		if !r.has(agentName) {
			r.alias(agentName, pydanticAgent)
		}
		r.alias(inputTokens, pydanticRunInput)
		r.alias(outputTokens, pydanticRunOutput)
		r.alias(cacheReadTokens, pydanticRunCacheRead)
		r.alias(cacheWriteTokens, pydanticRunCacheWrite)
		if r.Failed {
			r.Invalid = pydanticLastFailure(r)
		}
	case ModelCall:
		if r.scope.traits&rejectionSpans != 0 {
			r.hasOwnSpan = isPydanticFunctionTool
		}
	case ToolCall:
		refinePydanticTool(r)
	default:
	}
}

// isPydanticFunctionTool tells the app's tools from output tools, which get no span.
func isPydanticFunctionTool(r *reading, name string) bool {
	parameters, _ := r.text(pydanticParameters)
	for tool := range rawjson.Elements(rawjson.Get(parameters, "function_tools")) {
		if rawjson.Inner(rawjson.Get(tool, "name")) == name {
			return true
		}
	}
	return false
}

func refinePydanticTool(r *reading) {
	if r.has(pydanticDeferral) {
		// The call waits for approval or an outside result, and has not run.
		r.Kind, r.Failed = Other, false
		return
	}
	if !r.Failed {
		return
	}
	e := r.exception()
	result, recorded := r.text(toolResult)
	if r.str(pydanticFailureStage) == "validation" {
		switch {
		case r.rejects(result, inMessage) || e.class() == "ValidationError" && r.addPydanticText(e.message):
			r.Invalid = r.validation()
		case e.class() == "ValidationError" || result == "" && e.kind == "":
			r.Invalid = blindValidation
		}
		return
	}
	// The try that exhausts the retries has the same error as those before it, in other words.
	if recorded {
		r.replace(toolResult, strings.TrimSuffix(result, "\n\nFix the errors and try again."))
	} else if _, cause, found := strings.Cut(e.stack, ".ModelRetry: "); found && ranOutOfRetries(e) {
		cause, _, _ = strings.Cut(cause, "\n\nThe above exception")
		r.replace(toolResult, cause)
	}
}

func ranOutOfRetries(e exception) bool {
	return strings.HasSuffix(e.kind, "RetriesExceeded") ||
		e.class() == "UnexpectedModelBehavior" && (strings.HasPrefix(e.message, "Exceeded maximum") || strings.Contains(e.message, "exceeded max retries"))
}

// pydanticLastFailure returns the validation failure that used up a run's
// retries. No later message repeats it, so only the stack trace has it.
func pydanticLastFailure(r *reading) *Validation {
	e := r.exception()
	if !ranOutOfRetries(e) {
		return nil
	}
	if e.stack == "" && e.class() == "OutputRetriesExceeded" {
		return blindValidation
	}
	stack := e.stack[max(0, len(e.stack)-maxRejectionBytes):]
	at := strings.LastIndex(stack, "ValidationError: ")
	if at < 0 {
		return nil
	}
	frames := stack[max(0, strings.LastIndex(stack[:at], "Traceback (most recent call last)")):at]
	if strings.HasPrefix(e.message, "Tool ") && strings.Contains(frames, "_function_schema.py") {
		// The tool was running, so its arguments had passed.
		return nil
	}
	if !r.addPydanticText(stack[at:]) {
		return nil
	}
	return r.validation()
}

package genai

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

var langChainMetadata = newField()

// langChain is LangChain and LangGraph, in JavaScript and Python, as OpenInference records them.
var langChain = dialect{
	scopes: []string{"@arizeai/openinference-instrumentation-langchain", "openinference.instrumentation.langchain"},
	keys:   map[field][]string{langChainMetadata: {"metadata"}},
	rejections: []rejection{
		{"Error invoking tool '", inMessage, addLangChainIssues},
		{"Received tool input did not match expected schema", byFramework, certain((*scratch).addZodText)},
	},
	marks:  setOf(langChainMetadata),
	refine: refineLangChain,
}

// graphPosition is where in a graph a span is, from its metadata.
type graphPosition struct {
	agent, node, namespace, integration string
}

func refineLangChain(r *reading) {
	if !r.has(openInferenceKind) {
		return
	}
	var at graphPosition
	for key, value := range rawjson.Members(r.str(langChainMetadata)) {
		switch key {
		case "lc_agent_name":
			at.agent = r.name(rawjson.Inner(value))
		case "langgraph_node":
			at.node = rawjson.Inner(value)
		case "langgraph_checkpoint_ns":
			at.namespace = rawjson.Inner(value)
		case "ls_integration":
			at.integration = rawjson.Inner(value)
		}
	}
	if at == (graphPosition{}) && !r.inScope {
		return
	}
	if at.node != "" {
		// Outside a graph, the app may run the tools itself.
		r.scope.traits |= toolSpans
	}
	switch kind := r.str(openInferenceKind); kind {
	case "CHAIN", "AGENT":
		// The instrumentation calls any span an agent that has the word in its name.
		r.Kind = Other
		if name := r.span.Name(); at.isAgent(name) {
			r.Kind, r.Agent = Run, name
		}
		return
	case "LLM":
		if history, ok := langChainHistory(r.str(openInferenceInput)); ok {
			r.replace(inputMessages, history)
		}
	case "TOOL":
		refineLangChainTool(r)
	}
	r.Agent = at.agent
	if r.Depth == 0 && at.namespace != "" {
		r.Depth = at.depth()
	}
}

func (at graphPosition) isAgent(span string) bool {
	if at.agent != "" && span == at.agent {
		return true
	}
	// An agent without a name has the default one, as every other graph does.
	return span == "LangGraph" && (at.integration == "langchain_create_agent" || at.node == "tools") || span == "AgentExecutor"
}

// depth counts the graphs that tools have called. Other subgraphs are steps of a workflow.
func (at graphPosition) depth() int {
	callers := at.namespace[:max(0, strings.LastIndexByte(at.namespace, '|'))]
	depth := 1
	for segment := range strings.SplitSeq(callers, "|") {
		if strings.HasPrefix(segment, "tools:") {
			depth++
		}
	}
	return depth
}

// langChainHistory returns the messages in {"messages": [[...]]}. Unlike the
// flat attributes, they are whole however many there are.
func langChainHistory(input string) (string, bool) {
	t := rawjson.Tail(input)
	ok := strings.HasPrefix(input, `{"messages":`) && t.Take('}') && t.Take(']') && t.Last() == ']'
	return string(t), ok
}

// langChainRole reads the class path of a serialized message.
func langChainRole(class string) role {
	switch {
	case strings.Contains(class, `"HumanMessage`):
		return userRole
	case strings.Contains(class, `"AIMessage`):
		return assistantRole
	case strings.Contains(class, `"ToolMessage`):
		return toolRole
	}
	return systemRole
}

// refineLangChainTool takes the result out of its message, which also holds the call's id.
func refineLangChainTool(r *reading) {
	output, _ := r.text(toolResult)
	if e := r.exception(); e.class() == "ValidationError" && strings.Contains(e.stack, ", in _parse_input") && r.addPydanticText(e.message) {
		r.Invalid = r.validation()
	}
	for _, message := range [...]string{rawjson.Get(output, "output", "kwargs"), rawjson.Get(output, "data"), rawjson.Get(output, "kwargs"), output} {
		var result, status string
		isMessage := false
		for key, value := range rawjson.Members(message) {
			switch key {
			case "content":
				result = value
			case "status":
				status = value
			case "tool_call_id":
				isMessage = true
			}
		}
		if isMessage {
			r.replace(toolResult, r.withoutBlockIDs(r.decode(result)))
			r.Failed = r.Failed || status == `"error"`
			return
		}
	}
}

// withoutBlockIDs takes out the random id that LangChain gives each content block.
func (s *scratch) withoutBlockIDs(result string) string {
	const member = `, "id": "lc_`
	if !strings.HasPrefix(result, "[") || !strings.Contains(result, member) {
		return result
	}
	start := len(s.arena)
	for result != "" {
		before, id, _ := strings.Cut(result, member)
		s.arena = append(s.arena, before...)
		_, result, _ = strings.Cut(id, `"`)
	}
	return s.since(start)
}

// addLangChainIssues reads what follows the rejected arguments, which come
// first and on one line.
func addLangChainIssues(s *scratch, text string) bool {
	first, issues, _ := strings.Cut(text, "\n")
	switch {
	case strings.HasSuffix(first, "Received tool input did not match expected schema"):
		s.addZodText(issues)
		return true
	case strings.HasSuffix(first, " with error:"):
		s.addLabelledLines(issues, "")
		return true
	}
	return false
}
